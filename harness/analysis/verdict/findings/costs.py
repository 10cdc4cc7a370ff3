"""What a candidate costs or gains beside its speed."""

from collections.abc import Iterator, Sequence
from typing import Self

from harness.analysis.timing.arm import Arm
from harness.analysis.timing.goals import shortfall
from harness.analysis.timing.loads import meets
from harness.analysis.timing.measures import MEASURES, WHOLE_STEP, family_of
from harness.analysis.timing.pairing import MARGIN, SHOWN, Delta
from harness.analysis.timing.requests import limits_s
from harness.analysis.timing.samples import Sample, by_case, figure, figures, mean_count
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.findings.base import Cost, Found
from harness.analysis.verdict.findings.lasting import MemoryGrows
from harness.records.base import Number
from harness.records.finding import AnyFinding, Effect
from harness.records.manifest import BASELINE, Requires

STEADY_MEMORY = ("rss_bytes", "gpu_allocated_bytes", "gpu_reserved_bytes")


def _is_real_gain(comparison: Comparison, delta: Delta) -> bool:
    measure, pairing = MEASURES[delta.measure], comparison.pairing
    mean = pairing.first_delta(measure.held_to, delta.case)
    if mean and not mean.gain.above(SHOWN):
        return False
    if delta.measure in ("load_rss_bytes", "gpu_load_bytes", "gpu_load_reserved_bytes"):
        # Memory that only moved between loading and running, or from the host to the GPU, was not saved.
        steady = [pairing.delta(name, delta.case) for name in STEADY_MEMORY]
        return not any(other and other.proven_worse for other in steady)
    if measure.resource or delta.measure == comparison.manifest.policy.measure:
        return True
    # A gain in speed is one more thing to say only where the speedup does not say it.
    whole = pairing.first_delta(WHOLE_STEP, delta.case)
    if not comparison.bounds or comparison.clears_bar or (whole and (whole.proven_worse or measure.of_the_whole)):
        return False  # a median that the mean does not bear out only shows bursts
    return delta.gain.above(max(comparison.bounds))


class SecondaryGain(Found):
    """In some case, a measure is proven to improve in a way that the speedup does not show."""

    example = "It is no faster, and needs half the memory."
    advice = "Offer it to those who need that."
    by_case = True
    stored_as = "side-gain"
    effect: Effect = "side-gain"
    shift: Delta

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        for delta in comparison.moved:
            if delta.proven_better and _is_real_gain(comparison, delta):
                yield cls(shift=delta)


class OnlyItFits(Found):
    """It fits where the baseline runs out of memory."""

    example = "Offloading lets the model run on a smaller GPU."
    advice = "Offer it to those with such a machine."
    by_case = True
    effect: Effect = "side-gain"

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if comparison.cases_only_it_fits:
            yield cls()


class MeetsGoal(Found):
    """It meets the study's goal where the baseline misses it."""

    example = "The p90 step falls from 104 ms to 96 ms, and the goal is 100 ms."
    advice = "Offer it to those who have that goal."
    by_case = True
    effect: Effect = "side-gain"
    shift: Delta
    goal: float

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        goal = comparison.manifest.policy.goal
        for case, samples in by_case(comparison.candidate.samples).items():
            for name in goal if meets(figures(samples), goal) and not shortfall(samples, goal) else ():
                delta = comparison.pairing.delta(name, case)
                if delta and delta.gain.above(1) and not MEASURES[name].meets(delta.baseline, goal[name]):
                    yield cls(shift=delta, goal=goal[name])


def _within_goal(comparison: Comparison, delta: Delta) -> bool:
    """A goal for one statistic, such as a p99, covers the others of its family while they stay under it too."""
    goal = comparison.manifest.policy.goal
    named = [name for name in family_of(delta.measure) if name in goal]
    return any(MEASURES[name].meets(delta.candidate, goal[name]) for name in named)


def _tokens_a_chunk(comparison: Comparison, case: str | None) -> float:
    """The candidate's over the baseline's. A mean gap is the time of one chunk, and TPOT that of one token."""
    gap = comparison.pairing.first_delta(("mean_itl_s", "itl_s"), case)
    token = comparison.pairing.first_delta(("mean_tpot_s", "tpot_s"), case)
    return max(token.gain.estimate / gap.gain.estimate, 1) if gap and token else 1


def _is_a_harmless_gap(comparison: Comparison, delta: Delta) -> bool:
    """Speculative decoding sends more tokens in each chunk. Continuous batching pauses a reply to begin another,
    which is within a goal for TPOT unless a pause is longer than any time that the goal allows."""
    if delta.measure not in family_of("itl_s"):
        return False
    if delta.gain.estimate * _tokens_a_chunk(comparison, delta.case) >= 1 / MARGIN:
        return True
    limits = limits_s(comparison.manifest.policy.goal)
    token = comparison.pairing.delta("tpot_s", delta.case)
    alone = [point.case for point in comparison.candidate.sweep if point.samples[0].work.get("concurrency") == 1]
    is_within = delta.case not in alone and token and token.candidate <= limits.get("tpot", 0)
    return bool(is_within) and delta.candidate <= max(limits["tpot"], limits.get("ttft", 0))


class Regression(Cost):
    """In some case, a measure gets worse by more than the margin, and no goal of the study covers it."""

    example = "It is twice as fast, and needs 30% more memory."
    advice = (
        "Offer it as an option. If a time may rise that far, say so with a `goal`. "
        "If your users never meet a cold start, add `compiler_cache: warm` and measure again."
    )
    by_case = True
    stored_as = "price"
    shift: Delta
    settled: bool = True
    """Otherwise its estimate is past the margin, and the rounds have neither proven nor cleared that."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        found = []
        for delta in comparison.moved:
            slower_case = delta.case and delta.measure in WHOLE_STEP and delta.gain.below(1 / comparison.bar)
            if delta.proven_worse or (slower_case and len(comparison.against.cases) > 1):
                found.append(delta)
        proven = len(found)
        for delta in comparison.deltas + comparison.compiling_deltas:
            measure = MEASURES[delta.measure]
            if delta.likely_worse and delta.gain.low and measure.trade and not measure.thin_tail and delta not in found:
                found.append(delta)
        # The step's own times come last, as they often repeat a reason.
        for delta in sorted(found, key=lambda d: (not MEASURES[d.measure].resource, d.measure.endswith("step_s"))):
            if not _within_goal(comparison, delta) and not _is_a_harmless_gap(comparison, delta):
                yield cls(shift=delta, settled=delta in found[:proven])


class FewerCompleted(Cost):
    """The imported files have no count of failures, but it completed fewer requests."""

    example = "It completes 490 requests, and the baseline 500."
    advice = "Find out what became of the others."
    baseline: float
    candidate: float

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if mean_count("failed", comparison.candidate.samples) is not None:
            return
        baseline = mean_count("completed", comparison.baseline.samples)
        candidate = mean_count("completed", comparison.candidate.samples)
        if baseline and candidate and candidate < baseline:
            yield cls(baseline=baseline, candidate=candidate)


def _gpus(arm: Arm) -> int:
    return max((len(run.gpus) for run in arm.counted_runs), default=0)


class MoreGpus(Cost):
    """It used more GPUs than the baseline, and does not say that it requires them."""

    example = "It shards the model over two GPUs."
    advice = "Offer it as an option, and state its need with `requires: {gpus: 2}`."
    baseline: int
    candidate: int

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        baseline, candidate = _gpus(comparison.baseline), _gpus(comparison.candidate)
        if candidate > baseline > 0 and not comparison.variant.requires.gpus:
            yield cls(baseline=baseline, candidate=candidate)


class NeedsHardware(Cost):
    """It requires hardware that the baseline does not."""

    example = "It has `requires: {cuda: true}`, and the baseline runs anywhere."
    advice = "Offer it to those who have that hardware."
    requires: Requires

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        baseline, candidate = comparison.baseline.variant.requires.hardware, comparison.variant.requires.hardware
        if extra := dict(candidate.items() - baseline.items()):
            yield cls(requires=Requires.model_validate(extra))


class Prewarm(Cost):
    """Users would have to take a manual step first."""

    example = "It has `prewarm: make engines`."
    advice = "Have the code take that step itself, or offer it as an option."
    step: str

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if step := comparison.variant.terms.prewarm:
            yield cls(step=step)


class Unapproved(Cost):
    """It changes the output, and nobody has agreed to that."""

    example = "It has `kind: approximate`, and passes its limits."
    advice = "Look at its outputs, and record who agreed under `approved`."

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        terms = comparison.variant.terms
        if terms.kind == "approximate" and not terms.approved:
            yield cls()


class HistoryCut(Cost):
    """A shallow clone hides some of its commits, and one of those may be an approximation without approval."""

    example = "CI checks out a merge commit with `fetch-depth: 2`."
    advice = "Run `git fetch --unshallow`, or set `fetch-depth: 0`."

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if comparison.variant.history_cut:
            yield cls()


class MissedGoal(Cost):
    """In some case it does not reach a goal. In a sweep, it does not at any load."""

    example = "It gives 19 frames a second, and the goal is 24."
    advice = "Look for a further gain, or change the `goal`."
    by_case = True
    measure: str
    goal: float
    reached: Number | None
    """In its worst case. None if it was not measured in all."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        candidate = comparison.candidate
        if not candidate.samples:
            return
        samples = candidate.samples
        if candidate.sweep:  # its heavier loads are there to find where the goal is lost
            if candidate.load_reached or (comparison.case and not comparison.against.load_reached):
                return
            samples = list(candidate.sweep[0].samples)
        for name, goal in comparison.manifest.policy.goal.items():
            reached = candidate.capacity if name == "capacity" else _worst_case(name, samples)
            if reached is None or not MEASURES[name].meets(reached, goal):
                yield cls(measure=name, goal=goal, reached=reached)


class HoldsLessLoad(Cost):
    """It meets the goal only up to a lighter load than the baseline does."""

    example = "It meets the goal with 4 users, and the baseline with 8."
    advice = "Use it only under the lighter load."
    baseline: str
    candidate: str

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        baseline, candidate = comparison.baseline.load_reached, comparison.candidate.load_reached
        if baseline and candidate and candidate.weight < baseline.weight:
            yield cls(baseline=baseline.case, candidate=candidate.case)


def _worst_case(name: str, samples: Sequence[Sample]) -> float | None:
    values = []
    for rounds in by_case(samples).values():
        if (value := figure(name, rounds)) is None:
            return None
        values.append(value)
    return min(values) if MEASURES[name].higher_is_better else max(values)


class InheritedCost(Cost):
    """An earlier commit that it contains has a cost, which it still pays."""

    example = "It follows a commit that quantizes without approval."
    advice = "Settle the earlier commit's cost."
    stored_as = "inherited-price"
    commit: str
    """Empty where the cost crept in over several."""
    cause: AnyFinding

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        told = {delta.subject for delta in comparison.moved if delta.proven_worse}
        for verdict in comparison.contained:
            for cost in verdict.findings:
                if isinstance(cost, Unapproved | HistoryCut | Prewarm | NeedsHardware | MemoryGrows):
                    yield cls(commit=verdict.name, cause=cost)
                elif isinstance(cost, Regression) and cost.settled and cost.shift.subject not in told:
                    delta = comparison.since(verdict.against).pairing.delta(*cost.shift.subject)
                    if delta and delta.past_noise and delta.gain.estimate < 1 / MARGIN:  # a later one may undo it
                        told.add(delta.subject)
                        yield cls(commit=verdict.name, cause=Regression(shift=delta))
        for cost in Regression.in_comparison(comparison.since(BASELINE)) if comparison.against_name != BASELINE else ():
            if cost.settled and cost.shift.subject not in told:
                yield cls(commit="", cause=cost)
