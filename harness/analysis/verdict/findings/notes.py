"""What is worth knowing about a change, and changes no status."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import TYPE_CHECKING, Literal, Self

from harness.analysis.finding import Effect, Finding
from harness.analysis.timing.arm import Arm
from harness.analysis.timing.fading import until_measured_s
from harness.analysis.timing.samples import Sample, one_of_each
from harness.records.manifest import BASELINE, CLASSES
from harness.stats.intervals import Interval

if TYPE_CHECKING:
    from harness.analysis.verdict.comparison import Comparison


class Reverts(Finding):
    """It brings back the code of the variant that it was timed against."""

    effect: Effect = "note"
    to: str

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if comparison.against.name in comparison.variant.restores:
            yield cls(to=comparison.against.name)


class ContainsRejected(Finding):
    """Earlier commits that were rejected are still in it."""

    effect: Effect = "note"
    commits: list[str]

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if commits := [verdict.name for verdict in comparison.contained if verdict.status == "rejected"]:
            yield cls(commits=commits)


class FirstLook(Finding):
    """It had no rounds, so its figures are those of its one run in the check pass."""

    effect: Effect = "note"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if comparison.candidate.first_look and comparison.candidate.samples:
            yield cls()


class OwnBaseline(Finding):
    """In its first look, solo rounds or job, the baseline was over 3% from the figure in the baseline's row."""

    effect: Effect = "note"
    measure: str
    own: float
    shown: float

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        own, shown = (arm.measures.get(comparison.measure) for arm in (comparison.baseline, comparison.arms(BASELINE)))
        if own and shown and comparison.speedup and not math.isclose(own, shown, rel_tol=0.03):
            yield cls(measure=comparison.measure, own=own, shown=shown)


class Unsettled(Finding):
    """With `rounds: auto`, more rounds could still change what is said of it."""

    effect: Effect = "note"
    rounds: int
    cause: Literal["open", "hopeless", "last-look", "no-more-looks"]


class ColdStart(Finding):
    """Its first run compiled, and so took longer to its first output than the rounds did."""

    effect: Effect = "note"
    cold_s: float
    warm_s: float

    @classmethod
    def in_arm(cls, arm: Arm) -> Iterator[Self]:
        cold_s, warm_s = arm.measures.get("cold_first_output_s"), arm.measures.get("first_output_s")
        if cold_s and warm_s:
            yield cls(cold_s=cold_s, warm_s=warm_s)


class UnknownClass(Finding):
    """A commit's trailer names no class of change."""

    effect: Effect = "note"
    name: str

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        for name in comparison.variant.classes:
            if name not in CLASSES:
                yield cls(name=name)


class UnknownStage(Finding):
    """The stage that it should shrink does not exist."""

    effect: Effect = "note"
    stage: str
    stages: list[str]

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        stage, stages = comparison.variant.stage, comparison.against.stages_s
        if stage and stage not in stages and comparison.candidate.measures and comparison.against.measures:
            yield cls(stage=stage, stages=list(stages))


class WrongStage(Finding):
    """Under half of the gain came from the stage that it should shrink."""

    effect: Effect = "note"
    stage: str
    share: float
    source: str | None
    """The stage that gave most of the gain, if one did."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        stage = comparison.variant.stage
        before, after = (one_of_each(arm.by_stage.values()) for arm in (comparison.against, comparison.candidate))
        saved_s = before.step_s - after.step_s
        if stage not in before.stages_s or not comparison.gained or saved_s <= 0:
            return
        shares = {name: (seconds - after.stages_s.get(name, 0)) / saved_s for name, seconds in before.stages_s.items()}
        if shares[stage] < 0.5:
            largest = max(shares, key=shares.__getitem__)
            yield cls(stage=stage, share=max(shares[stage], 0), source=largest if shares[largest] >= 0.5 else None)


def _settling_s(sample: Sample) -> float:
    """What a run spends before its steady state, beyond what as many steady steps would take."""
    if not sample.timed:
        return 0
    run, step_s = sample.timed.run, sample.values.get("mean_step_s", 0)
    return (run.startup_s or 0) + sum(seconds - step_s for seconds in run.steps.in_phase("warmup").seconds)


def _compiling_s(arm: Arm) -> float:
    cold = arm.cold_run
    warm_s = [until_measured_s(run) for run in arm.counted_runs if cold and run.case == cold.case]
    return max(until_measured_s(cold) - fmean(warm_s), 0) if cold and warm_s else 0


class BreakEven(Finding):
    """It takes longer to start, and its gain pays that back after some steps."""

    effect: Effect = "note"
    cost_s: float
    steps: int

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        mean = comparison.pairing.shift("mean_step_s")
        if not comparison.gained or not mean or mean.candidate >= mean.baseline:
            return
        costs = [_settling_s(pair.candidate) - _settling_s(pair.baseline) for pair in comparison.pairing.pairs]
        saved_s = (mean.baseline - mean.candidate) * max(
            (len(pair.steps) for pair in comparison.pairing.pairs), default=0
        )
        if comparison.candidate.cold_run:  # the rounds were spared what it takes to compile
            costs = [cost_s + _compiling_s(comparison.candidate) - _compiling_s(comparison.against) for cost_s in costs]
        if min(costs, default=0) > min(1, max(saved_s, 0.1)):
            steps = fmean(costs) / (mean.baseline - mean.candidate)
            yield cls(cost_s=fmean(costs), steps=math.ceil(round(steps, 6)))


class Scaling(Finding):
    """How well it uses another number of ranks than the baseline's."""

    effect: Effect = "note"
    ranks: int
    efficiency: Interval

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if comparison.scaling:
            yield cls(ranks=comparison.variant.ranks, efficiency=comparison.scaling)


class DiminishingReturns(Finding):
    """The last two changes of a chain each gained less than the bar."""

    effect: Effect = "stop"
    bar: float
