"""Which candidate to run, in all cases and in each. The highest figure among equals is only the luckiest."""

from collections.abc import Mapping, Sequence

from harness.analysis.timing.measures import WHOLE_STEP, geometric_mean, stage_in
from harness.analysis.timing.pairing import SHOWN
from harness.analysis.verdict import rule
from harness.analysis.verdict.cases import JudgedCase
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.crossovers import crossovers
from harness.analysis.verdict.decision import Crossover, Verdict
from harness.records.manifest import BASELINE, Manifest, Variant
from harness.stats import intervals


def _changes(variant: Variant, baseline: Variant) -> int:
    variables = len(variant.env.items() - baseline.env.items())
    process = ("python", "revision", "ranks", "server", "command")
    return len(variant.changed) + variables + sum(getattr(variant, key) != getattr(baseline, key) for key in process)


def _gains(comparison: Comparison, measure: str = "") -> dict[int, float]:
    """By round. A ratio of sizes has none."""
    return comparison.pairing.gains(measure or comparison.measure) or {
        0: comparison.speedup.estimate if comparison.speedup else 0
    }


def _estimate(comparison: Comparison) -> float:
    return geometric_mean(list(_gains(comparison).values()))


def _lower_bound(comparison: Comparison) -> float:
    gain = intervals.paired(list(_gains(comparison).values()))
    return gain.least if gain else 0


def _told_apart(leader: Comparison, other: Comparison, measure: str = "") -> bool:
    """Round by round where they ran together, which takes out the baseline's noise."""
    ours, theirs = _gains(leader, measure), _gains(other, measure)
    shared = sorted(ours.keys() & theirs.keys())
    together = leader.manifest.group_of(leader.variant.name) is other.manifest.group_of(other.variant.name)
    together = together and leader.candidate.basis == other.candidate.basis and len(shared) > 2
    lead = intervals.paired([ours[number] / theirs[number] for number in shared]) if together else None
    return (lead or intervals.unpaired(list(ours.values()), list(theirs.values()))).least > SHOWN


def _fastest(winners: Sequence[Comparison]) -> list[str]:
    """The one to prefer, and the others that cannot be told apart from the leader."""
    if not winners:
        return []
    if stage_in(winners[0].measure):  # a stage's gain is worth nothing where the whole step loses by it
        winners = [each for each in winners if not any(_told_apart(other, each, WHOLE_STEP[0]) for other in winners)]
    leader, baseline = max(winners, key=_estimate), winners[0].manifest.baseline
    equals = [comparison for comparison in winners if comparison is leader or not _told_apart(leader, comparison)]
    equals.sort(key=lambda t: (t.variant.terms.kind != "exact", _changes(t.variant, baseline), -_lower_bound(t)))
    return [comparison.variant.name for comparison in equals]


def pick(comparisons: Sequence[Comparison], verdicts: Sequence[Verdict]) -> tuple[str, list[str]]:
    """Its name, and those of the others that cannot be told apart from the fastest. In a chain, it is the last."""
    recommended = {verdict.name for verdict in verdicts if verdict.status == "recommended"}
    winners = [each for each in comparisons if each.variant.name in recommended and not each.variant.twin]
    if not winners:
        return "", []
    if winners[0].manifest.is_chain:
        return winners[-1].variant.name, []
    first, *others = _fastest(winners)
    return first, others


class Contest:
    """Of all the candidates, in each case."""

    def __init__(self, cases: Mapping[str, Mapping[str, JudgedCase]]) -> None:
        """By case, and then by candidate."""
        self._cases = cases
        self.picks = {case: self._pick(case) for case in cases}
        self.winners = {case: self._winners(case) for case in cases}

    def _pick(self, case: str) -> str:
        wins = [each for each in self._cases[case].values() if each.wins]
        return [*_fastest([each.comparison for each in wins if rule.status(each.findings) == "recommended"]), BASELINE][
            0
        ]

    def _winners(self, case: str) -> list[str]:
        """The baseline wins only where all whose output is sound are proven to be slower."""
        judged = self._cases[case].values()
        rivals = [each for each in judged if each.comparison.speedup and not each.comparison.damaged]
        rivals = [each for each in rivals if not each.comparison.variant.twin]
        if rivals and all(each.loses for each in rivals):
            return [BASELINE]
        return _fastest([each.comparison for each in judged if each.wins])

    def _beats(self, leader: str, other: str, case: str) -> bool:
        return self._cases[case][other].loses if leader == BASELINE else other not in self.winners[case]

    def crossovers(self, manifest: Manifest) -> list[Crossover]:
        leaders = {case: [*winners, BASELINE][0] for case, winners in self.winners.items()}
        return crossovers(manifest, leaders, self._beats)
