"""For CI, the other reading of the same findings: did a change do harm? Most changes are not meant to be faster."""

from collections.abc import Sequence
from typing import get_args

from harness.analysis.verdict.decision import Decision, Gate, GateOutcome, Verdict
from harness.analysis.verdict.findings.serving import GoalUnsettled
from harness.analysis.verdict.findings.speed import Speed
from harness.records.finding import Effect, Finding, having
from harness.records.manifest import Manifest

BEFORE_SPEED: dict[Effect, GateOutcome] = {
    "blocked": "no-evidence",
    "failed": "failed",
    "void": "no-evidence",
    "damage": "quality",
}
AFTER_A_SLOWDOWN: dict[Effect, GateOutcome] = {
    "slower": "slower",
    "missing": "no-evidence",
    "unmeasured": "no-evidence",
}
PASSING: tuple[GateOutcome, ...] = ("passed", "noisy")


def _first(outcomes: dict[Effect, GateOutcome], findings: Sequence[Finding]) -> Gate | None:
    for effect, outcome in outcomes.items():
        if found := having(effect, findings):
            return Gate(outcome=outcome, finding=found[0])
    return None


def gate(findings: Sequence[Finding]) -> Gate:
    """A slowdown is proven when the whole interval is worse than the bar's inverse."""
    if found := _first(BEFORE_SPEED, findings):
        return found
    speed = next((finding for finding in findings if isinstance(finding, Speed)), None)
    if speed and speed.speedup.most < 1 / speed.bar:
        return Gate(outcome="slower", finding=speed)
    if found := _first(AFTER_A_SLOWDOWN, [each for each in findings if not isinstance(each, GoalUnsettled)]):
        return found
    assert speed, "without one, the speedup is unmeasured"
    return Gate(outcome="passed" if speed.speedup.least >= 1 / speed.bar else "noisy", finding=speed)


def gated(manifest: Manifest, decision: Decision) -> list[Verdict]:
    """An idea or an A/A control changes nothing."""
    rows = zip(manifest.candidates, decision.candidates, strict=True)
    return [verdict for variant, verdict in rows if not variant.hypothesis and not variant.twin]


def worst(outcomes: Sequence[GateOutcome]) -> GateOutcome:
    return min(outcomes, key=get_args(GateOutcome).index, default="no-evidence")


def overall(verdicts: Sequence[Verdict]) -> GateOutcome:
    return worst([verdict.gate.outcome for verdict in verdicts])
