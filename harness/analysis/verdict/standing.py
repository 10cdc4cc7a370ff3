"""With `rounds: auto`: whether more rounds could still change what is said of a candidate."""

from collections.abc import Iterator, Sequence

from harness.analysis.finding import Effect, Finding
from harness.analysis.timing.deciding import disagreement
from harness.analysis.timing.measures import MEASURES
from harness.analysis.timing.pairing import MARGIN
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decision import Standing
from harness.analysis.verdict.findings.evidence import TooFewRounds
from harness.analysis.verdict.findings.notes import Unsettled
from harness.analysis.verdict.findings.speed import MayBeLuck, MeanUnproven, StraddlesBar
from harness.analysis.verdict.findings.trades import LikelyPrice, Price
from harness.analysis.verdict.stopping import LEAST_ROUNDS, LOOKS, Question
from harness.records.manifest import Measured

RULES_OUT: tuple[Effect, ...] = ("blocked", "failed", "void", "damage")


def _questions(comparison: Comparison, findings: Sequence[Finding]) -> Iterator[Question]:
    effects = {finding.effect for finding in findings}
    priced = any(isinstance(finding, Price) for finding in findings)  # a second price changes no status
    for finding in findings:
        match finding:
            case StraddlesBar():
                yield Question(finding.speedup, finding.bar)
            case MayBeLuck():
                yield Question(finding.speedup, finding.bar, finding.contenders)
            case MeanUnproven():
                yield Question(finding.shift.gain, 1)
            case LikelyPrice() if effects & {"win", "side-gain"} and not priced:
                yield Question(finding.shift.gain, 1 / MARGIN)
    stands_in = comparison.deciding and comparison.deciding.measure == comparison.measure
    if stands_in and (found := disagreement(comparison.pairing, comparison.measure, comparison.manifest.policy)):
        mean, threshold = found
        if max(mean.gain.estimate, threshold) > comparison.bar:
            yield Question(mean.gain, threshold)
    if "under-bar" not in effects or not comparison.speedup or comparison.measure == "capacity":
        return
    if (
        comparison.speedup.estimate < 1 / comparison.bar <= comparison.speedup.most
    ):  # the gate fails only a proven slowdown
        yield Question(comparison.speedup, 1 / comparison.bar)
    for shift in comparison.shifts if "side-gain" not in effects else ():
        measure = MEASURES[shift.measure]
        if measure.trade and not measure.restates and shift.likely_better:
            yield Question(shift.gain, MARGIN)


def standing(comparison: Comparison, findings: Sequence[Finding]) -> Standing:
    manifest, rounds = comparison.manifest, comparison.candidate.rounds
    assert isinstance(manifest, Measured)
    if any(finding.effect in RULES_OUT for finding in findings):
        return "ruled-out"
    too_few = rounds < LEAST_ROUNDS or any(isinstance(finding, TooFewRounds) for finding in findings)
    questions = [question for question in _questions(comparison, findings) if question.ratio.low is not None]
    if not manifest.gating_cases or not (too_few or (questions and len(comparison.variant.classes) < 2)):
        return "settled"
    if rounds >= manifest.rounds:
        return "at-last-look"
    hopeless = not too_few and all(question.hopeless(manifest.rounds) for question in questions)
    return "hopeless" if hopeless and manifest.gives_up else "open"


def unsettled(comparison: Comparison, found: Standing | None) -> Iterator[Unsettled]:
    """Why a finished result has no more rounds of it."""
    rounds = comparison.candidate.rounds
    if not comparison.manifest.complete or not rounds:
        return
    match found:
        case "open":
            yield Unsettled(rounds=rounds, cause="open")
        case "hopeless":
            yield Unsettled(rounds=rounds, cause="hopeless")
        case "at-last-look":
            yield Unsettled(rounds=rounds, cause="last-look" if rounds < max(LOOKS) else "no-more-looks")
