"""The verdict rule: one reading of a candidate's findings. The first ground gives the status, and all are kept."""

from collections.abc import Sequence

from harness.analysis.verdict.findings.costs import MeetsGoal, SecondaryGain
from harness.analysis.verdict.findings.speed import Lowered
from harness.records.finding import Effect, Finding, having
from harness.records.policy import Status

RULE_VERSION = 3
RANK: list[Status] = ["rejected", "deferred", "opt-in", "recommended"]
STATUS: dict[Effect, Status] = {
    "blocked": "deferred",
    "failed": "rejected",
    "void": "deferred",
    "damage": "rejected",
    "mixed": "rejected",
    "under-bar": "rejected",
    "slower": "rejected",
    "missing": "deferred",
    "win": "recommended",
    "side-gain": "opt-in",
    "straddles": "deferred",
}
"""In order of precedence."""
FINAL: tuple[Effect, ...] = ("blocked", "failed")
"""After one of these, nothing else is worth saying."""
EXCUSED_BY_A_SECONDARY_GAIN: tuple[Effect, ...] = ("under-bar", "slower")


def _own_grounds(findings: Sequence[Finding]) -> list[Finding]:
    grounds = [finding for effect in STATUS for finding in having(effect, findings)]
    if grounds and grounds[0].effect in FINAL:
        return grounds[:1]
    if any(isinstance(finding, SecondaryGain | MeetsGoal) for finding in grounds):
        grounds = [finding for finding in grounds if finding.effect not in EXCUSED_BY_A_SECONDARY_GAIN]
    return grounds or having("unmeasured", findings)


def _status_from(ground: Finding, findings: Sequence[Finding]) -> Status:
    if isinstance(ground, Lowered):
        return ground.status
    if ground.effect == "win" and having("price", findings):
        return "opt-in"
    return STATUS.get(ground.effect, "deferred")


def grounds(findings: Sequence[Finding]) -> list[Finding]:
    """The findings that bear on the status. The one that gives it comes first. A study can only lower it."""
    found = _own_grounds(findings)
    earned = _status_from(found[0], findings)
    for finding in findings:
        if isinstance(finding, Lowered) and RANK.index(finding.status) < RANK.index(earned):
            return [finding, *found]
    return found


def status(findings: Sequence[Finding]) -> Status:
    return _status_from(grounds(findings)[0], findings)


def grounds_first(findings: Sequence[Finding]) -> list[Finding]:
    first = grounds(findings)
    return first + [finding for finding in findings if finding not in first]
