"""What requests show of failures and of goals, once chance is allowed for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from harness.analysis.timing.goals import shortfall
from harness.analysis.timing.samples import Sample, by_case, mean_count
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.findings.base import Found, Missing
from harness.records.finding import Effect
from harness.stats.sampling import difference_of_shares
from harness.thresholds import THRESHOLDS

DELTAS = THRESHOLDS.deltas


class Failures(NamedTuple):
    failed: int
    sent: int
    """0 where only failures are counted."""


def _failures(samples: Sequence[Sample]) -> Failures:
    failed = sum(sample.counts.get("failed", 0) for sample in samples)
    is_known = samples and all("completed" in sample.counts for sample in samples)
    return Failures(failed, failed + sum(sample.counts["completed"] for sample in samples) if is_known else 0)


def _rise(own: Failures, usual: Failures) -> tuple[float, float]:
    """In the share that fails. It is looked at after every round, so a proof of a rise has to be stronger."""
    return difference_of_shares(own, usual, DELTAS.failures_z)[0], difference_of_shares(own, usual)[1]


def _by_case(comparison: Comparison) -> Iterator[tuple[str, Sequence[Sample], Sequence[Sample]]]:
    baseline = by_case(comparison.baseline.samples)
    for case, after in by_case(comparison.candidate.samples).items():
        yield case, baseline.get(case, []), after


class MoreFailures(Found):
    """In some case, a greater share of its requests is proven to fail than of the baseline's."""

    example = "Its server refuses 40 requests of 100, and the baseline's 2."
    advice = "Read the server's log."
    effect: Effect = "failed"
    case: str
    baseline: float | None
    candidate: float
    """In a run, on average."""
    totals: tuple[Failures, Failures] | None = None
    """Its own and the baseline's, where it is known how many were sent."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        for case, before, after in _by_case(comparison):
            own, usual = _failures(after), _failures(before)
            baseline, candidate = mean_count("failed", before), mean_count("failed", after) or 0
            totals = (own, usual) if own.sent and usual.sent else None
            if _rise(*totals)[0] > 0 if totals else candidate > (baseline or 0):
                yield cls(case=case, baseline=baseline, candidate=candidate, totals=totals)
                return


class FailuresUnsettled(Missing):
    """More of its requests failed than of the baseline's, and they are too few to tell that from chance."""

    example = "2 of its 48 requests fail, and none of the baseline's."
    advice = "Read the server's log. Raise `load.requests`, or import more files."
    case: str
    baseline: Failures
    candidate: Failures

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        for case, before, after in _by_case(comparison):
            own, usual = _failures(after), _failures(before)
            if own.sent and usual.sent and own.failed / own.sent > DELTAS.margin * usual.failed / usual.sent:
                low, high = _rise(own, usual)
                if low <= 0 and high > DELTAS.failures:
                    yield cls(case=case, baseline=usual, candidate=own)
                    return


class GoalUnsettled(Missing):
    """Its figures lie within the goal, but the requests are too few to show that."""

    example = "The goal is a p99, which takes 662 requests, and there were 48."
    advice = "Raise `load.requests` as the reason says, or remove it."
    by_case = True
    case: str
    measure: str
    requests: int
    needed: int | None
    rounds: int

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        """A lighter load that is proven will do, if the baseline holds no more."""
        candidate, goal = comparison.candidate, comparison.manifest.policy.goal
        reached, met, usual = candidate.load_reached, candidate.load_met, comparison.baseline.load_reached
        if not reached or not comparison.gained or (met and (not usual or met.weight >= usual.weight)):
            return
        if lacking := shortfall(reached.samples, goal):
            yield cls(case=reached.case, rounds=len(reached.samples), **lacking._asdict())
