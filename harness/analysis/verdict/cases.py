"""The rule again, in each case alone. What is wrong with a candidate anywhere, such as its output, counts in all."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.timing.arm import Arm
from harness.analysis.timing.measures import COLD, MEASURES, WORK_RATES
from harness.analysis.timing.samples import Sample, figure
from harness.analysis.verdict import rule
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decision import InCase
from harness.analysis.verdict.findings.base import Found
from harness.analysis.verdict.findings.costs import Regression, SecondaryGain
from harness.analysis.verdict.findings.evidence import Failed
from harness.analysis.verdict.findings.parts import PastPeak
from harness.analysis.verdict.findings.speed import Speed, UnderBar
from harness.records.finding import Finding, having
from harness.records.interval import Interval
from harness.stats import intervals


def spread_of(samples: Sequence[Sample], measure: str) -> Interval | None:
    """The figure is a median over rounds, and the interval that of their mean, widened to hold it."""
    interval = intervals.paired([value for sample in samples if (value := sample.values.get(measure))])
    if not interval or not interval.low or not interval.high or not (value := figure(measure, samples)):
        return None
    return Interval(
        estimate=value, low=min(interval.low, value), high=max(interval.high, value), rounds=interval.rounds
    )


def figures_of(arm: Arm, measure: str) -> InCase:
    """Of an arm in one case. A preliminary timing is not like the others, and is left out."""
    if arm.basis == "accuracy":
        return InCase()
    measures = {name: value for name, value in arm.measures.items() if name in (measure, *WORK_RATES)}
    return InCase(measures=measures, interval=spread_of(arm.samples, measure))


def figures_by_case(arm: Arm, cases: Sequence[str], measure: str) -> dict[str, InCase]:
    """Of a variant that is not judged."""
    impossible, found = {finding.case: finding for finding in PastPeak.of(arm)}, {}
    for case in cases:
        failure = next((Failed(failure=each) for each in arm.failures if each.case == case), None)
        figures = figures_of(arm.in_case(case) if len(cases) > 1 else arm, measure)
        found[case] = figures.model_copy(update={"finding": impossible.get(case, failure)})
    return found


@dataclass(frozen=True)
class JudgedCase:
    comparison: Comparison
    findings: list[Finding]

    @property
    def wins(self) -> bool:
        """Against the baseline, with or without a cost."""
        kept = rule.status(self.findings) in ("recommended", "opt-in")
        return kept and bool(having("win", self.findings)) and not self.comparison.variant.twin

    @property
    def loses(self) -> bool:
        """It is proven to be slower by as much as a win takes."""
        return any(isinstance(each, UnderBar) and each.speedup.below(1 / each.bar) for each in self.findings)

    @property
    def record(self) -> InCase:
        comparison, ground = self.comparison, rule.grounds(self.findings)[0]
        if ground.effect == "side-gain":  # which a table of speeds does not show
            ground = next((each for each in self.findings if isinstance(each, Speed)), ground)
        costs = having("price", self.findings) if ground.effect == "win" else []
        speedup = comparison.speedup if comparison.candidate.basis != "accuracy" else None
        judged = {"speedup": speedup, "status": rule.status(self.findings), "finding": [*costs, ground][0]}
        return figures_of(comparison.candidate, comparison.measure).model_copy(update=judged)

    def gain_beside(self, findings: Sequence[Finding]) -> list[Finding]:
        """To win one case is a secondary gain of a candidate that does not win them together."""
        comparison = self.comparison
        told = [each.shift.case for each in findings if isinstance(each, SecondaryGain)]
        delta = comparison.pairing.delta(comparison.measure, comparison.case)
        is_new = self.wins and not having("win", findings) and comparison.case not in told
        return [SecondaryGain(shift=delta)] if delta and is_new else []


def _holds_in(comparison: Comparison, finding: Finding) -> bool:
    """Of the findings on all the cases together. A launch has one start-up, whichever case it was timed in."""
    if isinstance(finding, Regression) and MEASURES[name := finding.shift.measure].resource:
        return name in COLD or finding.shift.case is None or not comparison.pairing.delta(name)
    return not (isinstance(finding, Found) and finding.by_case)


def judge_case(comparison: Comparison, kinds: Sequence[type[Found]], overall: Sequence[Finding]) -> JudgedCase:
    own = [finding for kind in kinds if kind.by_case for finding in kind.in_comparison(comparison)]
    return JudgedCase(comparison, [*own, *(finding for finding in overall if _holds_in(comparison, finding))])
