"""What a candidate costs or gains beside its speed."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from harness.analysis.finding import AnyFinding, Effect, Finding
from harness.analysis.timing.arm import Arm
from harness.analysis.timing.measures import MEASURES, WHOLE_STEP
from harness.analysis.timing.pairing import MARGIN, MOVED, Delta
from harness.analysis.timing.samples import Sample, by_case, figure, mean_count
from harness.analysis.verdict.findings.shortcuts import ReadsPreparedFiles
from harness.analysis.verdict.stopping import has_looks
from harness.records.base import Number
from harness.records.manifest import BASELINE, Requires

if TYPE_CHECKING:
    from harness.analysis.verdict.comparison import Comparison

STEADY_MEMORY = ("rss_bytes", "gpu_allocated_bytes", "gpu_reserved_bytes")


def _is_real_gain(comparison: "Comparison", shift: Delta) -> bool:
    measure, pairing = MEASURES[shift.measure], comparison.pairing
    mean = pairing.first_shift(measure.held_to, shift.case)
    if mean and not mean.gain.above(MOVED):
        return False
    if shift.measure in ("load_rss_bytes", "gpu_load_bytes"):
        # Memory that only moved between loading and running, or from the host to the GPU, was not saved.
        steady = [pairing.shift(name, shift.case) for name in STEADY_MEMORY]
        return not any(other and other.proven_worse for other in steady)
    if measure.resource or shift.measure == comparison.manifest.policy.measure:
        return True
    # A gain in speed is one more thing to say only where the speedup does not say it.
    whole = pairing.first_shift(WHOLE_STEP, shift.case)
    if not comparison.bounds or min(comparison.bounds) >= comparison.bar or (whole and whole.proven_worse):
        return False
    return shift.gain.above(max(comparison.bounds))


class SideGain(Finding):
    """In some case, a measure is proven to improve in a way that the speedup does not show."""

    effect: Effect = "side-gain"
    shift: Delta

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        for shift in comparison.moved:
            if shift.proven_better and _is_real_gain(comparison, shift):
                yield cls(shift=shift)


class OnlyItFits(Finding):
    """It fits where the baseline runs out of memory."""

    effect: Effect = "side-gain"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if comparison.cases_only_it_fits:
            yield cls()


def _order_of_prices(shift: Delta) -> tuple[bool, bool]:
    """Start-up and memory come first, and the step's own times last, as they often repeat a reason."""
    return not MEASURES[shift.measure].resource, shift.measure.endswith("step_s")


class Price(Finding):
    """In some case, a measure is proven to get worse. For one case of several, a slowdown past the bar is enough."""

    effect: Effect = "price"
    shift: Delta

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        for shift in sorted(comparison.moved, key=_order_of_prices):
            slower_case = shift.case and shift.measure in WHOLE_STEP and shift.gain.below(1 / comparison.bar)
            if shift.proven_worse or (slower_case and len(comparison.against.cases) > 1):
                yield cls(shift=shift)


class LikelyPrice(Finding):
    """With `rounds: auto`, a price by its estimate that the rounds have neither proven nor cleared."""

    effect: Effect = "price"
    shift: Delta

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if not has_looks(comparison.manifest):
            return
        for shift in sorted(comparison.shifts, key=_order_of_prices):
            measure = MEASURES[shift.measure]
            if shift.likely_worse and shift.gain.low is not None and measure.trade and not measure.thin_tail:
                yield cls(shift=shift)


class FewerCompleted(Finding):
    """Its files do not count failures, but fewer completed requests give them away."""

    effect: Effect = "price"
    baseline: float
    candidate: float

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if mean_count("failed", comparison.candidate.samples) is not None:
            return
        baseline = mean_count("completed", comparison.baseline.samples)
        candidate = mean_count("completed", comparison.candidate.samples)
        if baseline and candidate and candidate < baseline:
            yield cls(baseline=baseline, candidate=candidate)


def _gpus(arm: Arm) -> int:
    return max((len(run.gpus) for run in arm.counted_runs), default=0)


class MoreGpus(Finding):
    """It used more GPUs than the baseline, and does not say that it requires them."""

    effect: Effect = "price"
    baseline: int
    candidate: int

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        baseline, candidate = _gpus(comparison.baseline), _gpus(comparison.candidate)
        if candidate > baseline > 0 and not comparison.variant.requires.gpus:
            yield cls(baseline=baseline, candidate=candidate)


class NeedsHardware(Finding):
    """It requires hardware that the baseline does not."""

    effect: Effect = "price"
    requires: Requires

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        baseline, candidate = comparison.baseline.variant.requires.hardware, comparison.variant.requires.hardware
        if extra := dict(candidate.items() - baseline.items()):
            yield cls(requires=Requires.model_validate(extra))


class Prewarm(Finding):
    """Users would have to take a manual step first."""

    effect: Effect = "price"
    step: str

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if step := comparison.variant.terms.prewarm:
            yield cls(step=step)


class Unapproved(Finding):
    """It changes the output, and nobody has agreed to that."""

    effect: Effect = "price"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        terms = comparison.variant.terms
        if terms.kind == "approximate" and not terms.approved:
            yield cls()


class MissedGoal(Finding):
    """In some case it does not reach a goal. In a sweep, it does not at any load."""

    effect: Effect = "price"
    measure: str
    goal: float
    reached: Number | None
    """In its worst case. None if it was not measured in all."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        candidate = comparison.candidate
        if not candidate.samples:
            return
        samples = candidate.samples
        if candidate.sweep:  # its heavier loads are there to find where the goal is lost
            if candidate.load_met:
                return
            samples = list(candidate.sweep[0].samples)
        for name, goal in comparison.manifest.policy.goal.items():
            reached = candidate.capacity if name == "capacity" else _worst_case(name, samples)
            if reached is None or not MEASURES[name].meets(reached, goal):
                yield cls(measure=name, goal=goal, reached=reached)


class HoldsLessLoad(Finding):
    """It meets the goal only up to a lighter load than the baseline does."""

    effect: Effect = "price"
    baseline: str
    candidate: str

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        baseline, candidate = comparison.baseline.load_met, comparison.candidate.load_met
        if baseline and candidate and candidate.weight < baseline.weight:
            yield cls(baseline=baseline.case, candidate=candidate.case)


def _worst_case(name: str, samples: Sequence[Sample]) -> float | None:
    values = []
    for rounds in by_case(samples).values():
        if (value := figure(name, rounds)) is None:
            return None
        values.append(value)
    return min(values) if MEASURES[name].higher_is_better else max(values)


class InheritedPrice(Finding):
    """An earlier commit that it contains has a price, which it still pays."""

    effect: Effect = "price"
    commit: str
    """Empty where the price crept in over several."""
    cause: AnyFinding

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        told = {(shift.measure, shift.case) for shift in comparison.moved if shift.proven_worse}
        for verdict in comparison.contained:
            since_then = comparison.since(verdict.against)
            for price in verdict.findings:
                if isinstance(price, Unapproved | Prewarm | NeedsHardware | ReadsPreparedFiles):
                    yield cls(commit=verdict.name, cause=price)
                elif isinstance(price, Price) and (price.shift.measure, price.shift.case) not in told:
                    shift = since_then.pairing.shift(price.shift.measure, price.shift.case)
                    if shift and shift.past_noise and shift.gain.estimate < 1 / MARGIN:  # a later one may undo it
                        told.add((shift.measure, shift.case))
                        yield cls(commit=verdict.name, cause=Price(shift=shift))
        if comparison.against.name != BASELINE:
            for price in Price.in_comparison(comparison.since(BASELINE)):
                if (price.shift.measure, price.shift.case) not in told:
                    yield cls(commit="", cause=price)
