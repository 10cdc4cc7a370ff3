"""Whether more rounds could still change what is said of a candidate."""

from collections.abc import Iterator, Sequence

from harness.analysis.timing.measures import COLD, MEASURES
from harness.analysis.verdict.cases import JudgedCase
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decision import Standing
from harness.analysis.verdict.findings.costs import Regression
from harness.analysis.verdict.findings.evidence import TooFewRounds
from harness.analysis.verdict.findings.parts import StepInDoubt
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
    costs = [finding for finding in findings if isinstance(finding, Regression)]
    regressed = any(cost.settled or cost.shift.measure in COLD for cost in costs)  # no round starts cold
    for finding in findings:
        match finding:
            case StraddlesBar() if comparison.case or not (regressed and "side-gain" in effects):  # an opt-in anyway
                yield Question(finding.speedup, finding.bar, alpha)
            case MayBeLuck():
                yield Question(finding.speedup, finding.bar, alpha, finding.contenders)
            case StepInDoubt():
                yield Question(finding.shift.gain, 1 / comparison.bar, alpha)
            case Regression() if effects & {"win", "side-gain"} and not regressed:  # a second changes no status
                yield Question(finding.shift.gain, 1 / MARGIN, alpha)
    if "under-bar" not in effects or not speedup or comparison.measure == "capacity":
        return
    if speedup.estimate < 1 / comparison.bar <= speedup.most:  # the gate fails only a proven slowdown
        yield Question(speedup, 1 / comparison.bar, alpha)
    for delta in comparison.deltas if "side-gain" not in effects else ():
        if MEASURES[delta.measure].trade and not MEASURES[delta.measure].restates and delta.likely_better:
            yield Question(delta.gain, MARGIN, alpha)


def _open(judged: JudgedCase) -> list[Question]:
    questions = [] if judged.comparison.confirmation.overrules else _questions(judged.comparison, judged.findings)
    return [question for question in questions if question.ratio.low is not None]


def _wants_requests(manifest: Measured, finding: Finding) -> bool:
    """And the rounds that are left could bring enough."""
    if isinstance(finding, GoalUnsettled):
        return bool(finding.needed and finding.needed <= finding.requests / finding.rounds * manifest.rounds)
    return isinstance(finding, FailuresUnsettled)


def standing(
    manifest: Measured, comparison: Comparison, findings: Sequence[Finding], cases: Sequence[JudgedCase] = ()
) -> Standing:
    """Some of many cases always lie near the bar, so those alone get no rounds once it may stop for futility."""
    rounds = comparison.confirmation.candidate.rounds
    if comparison.variant.reference:  # it runs for as long as any candidate does
        return "ruled-out" if comparison.failure or comparison.variant.not_run else "settled"
    if any(finding.effect in RULES_OUT for finding in findings):
        return "ruled-out"
    too_few = rounds < ROUNDS.least or any(isinstance(finding, TooFewRounds) for finding in findings)
    too_few = too_few or any(_wants_requests(manifest, finding) for finding in findings)
    questions, in_cases = _open(JudgedCase(comparison, [*findings])), [q for each in cases for q in _open(each)]
    is_open = (questions or in_cases) and len(comparison.variant.classes) < 2
    if not manifest.gating_cases or not (too_few or is_open):
        return "settled"
    if rounds >= manifest.rounds:
        return "at-last-look"
    may_stop = manifest.gives_up and not too_few and rounds >= ROUNDS.futility_from
    is_a_table = manifest.of_functions and cases  # whose reader waits for it, and wants no verdict over all cases
    is_futile = is_a_table or all(question.power(manifest.rounds) < ROUNDS.futility for question in questions)
    return "hopeless" if may_stop and is_futile else "open"
