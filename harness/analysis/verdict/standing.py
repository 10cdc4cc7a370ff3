"""Whether more rounds could still change what is said of a candidate."""

from collections.abc import Iterator, Sequence

from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decision import Standing
from harness.analysis.verdict.findings.costs import Regression
from harness.analysis.verdict.findings.evidence import TooFewRounds
from harness.analysis.verdict.findings.serving import FailuresUnsettled, GoalUnsettled
from harness.analysis.verdict.findings.speed import MayBeLuck, StraddlesBar
from harness.records.finding import Effect, Finding
from harness.records.manifest import Measured
from harness.stats.sequential import Question
from harness.thresholds import THRESHOLDS

RULES_OUT: tuple[Effect, ...] = ("blocked", "failed", "void", "damage")
ROUNDS, MARGIN = THRESHOLDS.rounds, THRESHOLDS.deltas.margin


def _questions(comparison: Comparison, findings: Sequence[Finding]) -> Iterator[Question]:
    effects, alpha, speedup = {finding.effect for finding in findings}, comparison.pairing.alpha, comparison.speedup
    regressed = any(isinstance(finding, Regression) and finding.settled for finding in findings)
    for finding in findings:
        match finding:
            case StraddlesBar():
                yield Question(finding.speedup, finding.bar, alpha)
            case MayBeLuck():
                yield Question(finding.speedup, finding.bar, alpha, finding.contenders)
            case Regression() if effects & {"win", "side-gain"} and not regressed:  # a second changes no status
                yield Question(finding.shift.gain, 1 / MARGIN, alpha)
    if "under-bar" not in effects or not speedup or comparison.measure == "capacity":
        return
    if speedup.estimate < 1 / comparison.bar <= speedup.most:  # the gate fails only a proven slowdown
        yield Question(speedup, 1 / comparison.bar, alpha)
    for delta in comparison.deltas if "side-gain" not in effects else ():
        if MEASURES[delta.measure].trade and not MEASURES[delta.measure].restates and delta.likely_better:
            yield Question(delta.gain, MARGIN, alpha)


def _wants_requests(manifest: Measured, finding: Finding) -> bool:
    """And the rounds that are left could bring enough."""
    if isinstance(finding, GoalUnsettled):
        return bool(finding.needed and finding.needed <= finding.requests / finding.rounds * manifest.rounds)
    return isinstance(finding, FailuresUnsettled)


def standing(manifest: Measured, comparison: Comparison, findings: Sequence[Finding]) -> Standing:
    rounds = comparison.confirmation.candidate.rounds
    if any(finding.effect in RULES_OUT for finding in findings):
        return "ruled-out"
    too_few = rounds < ROUNDS.least or any(isinstance(finding, TooFewRounds) for finding in findings)
    too_few = too_few or any(_wants_requests(manifest, finding) for finding in findings)
    questions = [question for question in _questions(comparison, findings) if question.ratio.low is not None]
    is_open = questions and len(comparison.variant.classes) < 2 and not comparison.confirmation.overrules
    if not manifest.gating_cases or not (too_few or is_open):
        return "settled"
    if rounds >= manifest.rounds:
        return "at-last-look"
    may_stop = manifest.gives_up and not too_few and rounds >= ROUNDS.futility_from
    return "hopeless" if may_stop and all(q.power(manifest.rounds) < ROUNDS.futility for q in questions) else "open"
