"""What a candidate costs or gains beside its speed."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Self

from harness.analysis.findings.base import Effect, Finding
from harness.analysis.measures import MEASURES
from harness.analysis.pairing import Shift
from harness.analysis.samples import Sample, by_case, figure
from harness.analysis.side import Side
from harness.records.base import Number
from harness.records.manifest import Requires

if TYPE_CHECKING:
    from harness.analysis.trial import Trial


class SideGain(Finding):
    """A measure other than speed is proven to improve."""

    effect: Effect = "side-gain"
    shift: Shift

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        shifts = {shift.measure: shift for shift in trial.overall_shifts}
        # Memory that only moved between loading and running, or from the host to the GPU, was not saved.
        moved = any(shifts[name].proven_worse for name in ("rss_bytes", "gpu_allocated_bytes") if name in shifts)
        for name, shift in shifts.items():
            if MEASURES[name].side_gain and shift.proven_better and not (moved and name == "load_rss_bytes"):
                yield cls(shift=shift)


class OnlyItFits(Finding):
    """It fits where the baseline runs out of memory."""

    effect: Effect = "side-gain"

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if trial.cases_only_it_fits:
            yield cls()


def _order_of_prices(shift: Shift) -> tuple[bool, bool]:
    """Start-up and memory come first. The mean step comes last, as it often repeats a reason."""
    return not MEASURES[shift.measure].side_gain, shift.measure == "mean_step_s"


class Price(Finding):
    """A measure is proven to get worse."""

    effect: Effect = "price"
    shift: Shift

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        worse = [shift for shift in trial.overall_shifts if MEASURES[shift.measure].price and shift.proven_worse]
        for shift in sorted(worse, key=_order_of_prices):
            yield cls(shift=shift)


class SlowerCase(Finding):
    """One of several cases is proven to be slower."""

    effect: Effect = "price"
    shift: Shift

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if len(trial.manifest.gating_cases) > 1:
            for shift in trial.shifts:
                if shift.measure == trial.measure and shift.proven_worse:
                    yield cls(shift=shift)


def _mean_count(name: str, samples: Sequence[Sample]) -> float | None:
    counts = [sample.counts[name] for sample in samples if name in sample.counts]
    return fmean(counts) if counts else None


class MoreFailures(Finding):
    """It fails more requests in a run than the baseline."""

    effect: Effect = "price"
    baseline: float | None
    candidate: float

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        baseline = _mean_count("failed", trial.baseline.samples)
        candidate = _mean_count("failed", trial.candidate.samples)
        if candidate and candidate > (baseline or 0):
            yield cls(baseline=baseline, candidate=candidate)


class FewerCompleted(Finding):
    """Its files do not count failures, but fewer completed requests give them away."""

    effect: Effect = "price"
    baseline: float
    candidate: float

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if _mean_count("failed", trial.candidate.samples) is not None:
            return
        baseline = _mean_count("completed", trial.baseline.samples)
        candidate = _mean_count("completed", trial.candidate.samples)
        if baseline and candidate and candidate < baseline:
            yield cls(baseline=baseline, candidate=candidate)


def _gpus(side: Side) -> int:
    return max((len(run.gpus) for run in side.counted_runs), default=0)


class MoreGpus(Finding):
    """It used more GPUs than the baseline, and does not say that it requires them."""

    effect: Effect = "price"
    baseline: int
    candidate: int

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        baseline, candidate = _gpus(trial.baseline), _gpus(trial.candidate)
        if candidate > baseline > 0 and not trial.variant.requires.gpus:
            yield cls(baseline=baseline, candidate=candidate)


class NeedsHardware(Finding):
    """It requires hardware that the baseline does not."""

    effect: Effect = "price"
    requires: Requires

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        baseline, candidate = trial.baseline.variant.requires.hardware, trial.variant.requires.hardware
        if extra := dict(candidate.items() - baseline.items()):
            yield cls(requires=Requires.model_validate(extra))


class Prewarm(Finding):
    """Users would have to take a manual step first."""

    effect: Effect = "price"
    step: str

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if step := trial.variant.terms.prewarm:
            yield cls(step=step)


class Unapproved(Finding):
    """It changes the output, and nobody has agreed to that."""

    effect: Effect = "price"

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        terms = trial.variant.terms
        if terms.kind == "approximate" and not terms.approved:
            yield cls()


class MissedGoal(Finding):
    """In some case it does not reach a goal."""

    effect: Effect = "price"
    measure: str
    goal: float
    reached: Number | None
    """In its worst case. None if it was not measured in all."""

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        candidate = trial.candidate
        if not candidate.samples:
            return
        for name, goal in trial.manifest.policy.goal.items():
            reached = candidate.capacity if name == "capacity" else _worst_case(name, candidate.samples)
            if reached is None or not MEASURES[name].meets(reached, goal):
                yield cls(measure=name, goal=goal, reached=reached)


def _worst_case(name: str, samples: Sequence[Sample]) -> float | None:
    values = []
    for rounds in by_case(samples).values():
        if (value := figure(name, rounds)) is None:
            return None
        values.append(value)
    return min(values) if MEASURES[name].higher_is_better else max(values)
