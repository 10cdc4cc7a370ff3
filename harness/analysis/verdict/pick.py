"""Which of several Recommended candidates to run. The highest figure among equals is only the luckiest."""

from collections.abc import Sequence

from harness.analysis.timing.measures import WHOLE_STEP, geometric_mean
from harness.analysis.timing.pairing import MOVED
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decision import Verdict
from harness.records.manifest import Variant
from harness.stats import intervals


def _changes(variant: Variant, baseline: Variant) -> int:
    variables = len(variant.env.items() - baseline.env.items())
    process = [
        variant.python != baseline.python,
        variant.revision != baseline.revision,
        variant.ranks != baseline.ranks,
        variant.server != baseline.server,
        variant.command != baseline.command,
    ]
    return len(variant.changed) + variables + sum(process)


def _gains(comparison: Comparison) -> dict[int, float]:
    """By round. Winners' speedups may be of different parts of a step, so the whole step is what they are set by."""
    whole = comparison.pairing.first_shift(WHOLE_STEP)
    by_whole_step = whole and comparison.manifest.target == "latency" and not comparison.manifest.policy.measure
    shift = whole if by_whole_step or comparison.backlog_share else comparison.deciding
    if not shift or comparison.measure == "capacity":
        return {0: comparison.speedup.estimate if comparison.speedup else 0}
    return {
        number: gain / (1 + comparison.backlog_share)
        for number, gain in comparison.pairing.gains(shift.measure).items()
    }


def _estimate(comparison: Comparison) -> float:
    return geometric_mean(list(_gains(comparison).values()))


def _lower_bound(comparison: Comparison) -> float:
    gain = intervals.paired(list(_gains(comparison).values()))
    return gain.least if gain else 0


def _told_apart(leader: Comparison, other: Comparison) -> bool:
    """Round by round where they ran together, which takes out the baseline's noise."""
    ours, theirs = _gains(leader), _gains(other)
    shared = sorted(ours.keys() & theirs.keys())
    together = leader.against is other.against and len(shared) > 2
    lead = intervals.paired([ours[number] / theirs[number] for number in shared]) if together else None
    return (lead or intervals.unpaired(list(ours.values()), list(theirs.values()))).least > MOVED


def pick(comparisons: Sequence[Comparison], verdicts: Sequence[Verdict]) -> tuple[str, list[str]]:
    """Its name, and those of the others that cannot be told apart from the fastest. In a chain, it is the last."""
    winners = []
    for comparison, verdict in zip(comparisons, verdicts, strict=True):
        if verdict.status == "recommended" and not comparison.variant.twin:
            winners.append(comparison)
    if not winners:
        return "", []
    if winners[0].manifest.is_chain:
        return winners[-1].variant.name, []
    leader, baseline = max(winners, key=_estimate), winners[0].manifest.baseline
    equals = [comparison for comparison in winners if comparison is leader or not _told_apart(leader, comparison)]
    equals.sort(key=lambda t: (t.variant.terms.kind != "exact", _changes(t.variant, baseline), -_lower_bound(t)))
    first, *others = (comparison.variant.name for comparison in equals)
    return first, others
