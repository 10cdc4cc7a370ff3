"""Holds figures of a part of a step, or of its work, to what the whole step and the device allow."""

from collections.abc import Iterator
from typing import Self

from harness.analysis.timing.arm import Arm
from harness.analysis.timing.measures import WHOLE_STEP, WORK_RATES, stage_in
from harness.analysis.timing.pairing import Delta
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.findings.base import Found, Missing
from harness.records.finding import Effect
from harness.thresholds import THRESHOLDS

DELTAS = THRESHOLDS.deltas


def _whole_step(comparison: Comparison) -> Delta | None:
    """Beside a stage that wins."""
    wins = stage_in(comparison.measure) and comparison.clears_bar
    return comparison.pairing.first_delta(WHOLE_STEP) if wins else None


class StepInDoubt(Missing):
    """A stage decides, and wins. But the rounds do not yet show that the whole step is no slower."""

    example = "The denoiser gains 1.2×, and the whole step 1.02× (0.90 to 1.15)."
    advice = "Add `--resume` or, with a fixed number, more rounds."
    by_case = True
    shift: Delta

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        whole = _whole_step(comparison)
        if whole and whole.gain.least < 1 / comparison.bar <= whole.gain.most:
            yield cls(shift=whole)


class WorkLeftTheStage(Missing):
    """A stage decides, and wins. But the whole step is proven to save under half of what the stage does."""

    example = "The change does half of the denoiser's work just before the `with` block."
    advice = "Look at the other stages, and keep all of this one's work inside it."
    by_case = True
    stage_s: float
    whole_s: float
    """What each saves in a step."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        whole, stage = _whole_step(comparison), comparison.pairing.delta(comparison.measure)
        if whole and stage:
            stage_s = stage.baseline * (1 - 1 / stage.gain.least)
            if THRESHOLDS.repeats.alike * whole.baseline * (1 - 1 / whole.gain.most) < stage_s:
                yield cls(stage_s=stage.baseline - stage.candidate, whole_s=whole.baseline - whole.candidate)


def _peak(arm: Arm, measure: str) -> float | None:
    """Of all the devices that it uses."""
    gpus = max((len(run.gpus) for run in arm.counted_runs), default=0)
    for run in arm.result.runs:
        rate = run.resolved.get(measure) if run.purpose == "peaks" and run.resolved.get("on_gpu") == bool(gpus) else 0
        if rate and isinstance(rate, float):
            return rate * max(gpus, 1)
    return None


class PastPeak(Found):
    """By what it gives to `probe.work`, one side computes or moves data far faster than the device can."""

    example = "9 TFLOP/s on a processor that was measured at 200 GFLOP/s."
    advice = "Check the amounts, and that the step does all of its work and waits for it."
    effect: Effect = "void"
    variant: str
    case: str
    measure: str
    rate: float
    peak: float

    @classmethod
    def of(cls, arm: Arm) -> Iterator[Self]:
        for name in WORK_RATES:
            if name in arm.measures and (peak := _peak(arm, name)):
                is_narrow = arm.variant.terms.kind == "approximate" or any(run.gpus for run in arm.counted_runs)
                most = peak * DELTAS.past_peak * (DELTAS.narrow_types if is_narrow else 1)
                for case in arm.cases:
                    if (rate := arm.in_case(case).measures.get(name, 0)) > most:
                        yield cls(variant=arm.name, case=case, measure=name, rate=rate, peak=peak)

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        yield from [*cls.of(comparison.against), *cls.of(comparison.candidate)][:1]
