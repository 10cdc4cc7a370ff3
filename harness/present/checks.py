"""Quality checks in words."""

import math
from dataclasses import dataclass

from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import METRICS
from harness.present import findings, outputs, wording
from harness.present.deciding_checks import deciding_check
from harness.records.quality import OutputComparison

STATES = {"pass": "Passed", "fail": "Failed", "missing": "Not established", "shown": "No limit"}
IDENTICAL = {"psnr_db": math.inf, "tensor_error": 0}
SCORE_LIMITS = {"min": "≥ {:.10g}", "max": "≤ {:.10g}", "max_drop": "drop ≤ {:.10g}", "max_rise": "rise ≤ {:.10g}"}
SHORT_LABELS = {"token_agreement": "Agreement", "kl": "KL"}


@dataclass(frozen=True)
class Headline:
    """A candidate's quality in a few words."""

    value: str
    metric: str = ""
    limit: str = ""

    @property
    def figure(self) -> str:
        return f"{self.metric} {self.value}".strip()

    def __str__(self) -> str:
        return f"{self.figure} ({self.limit})" if self.limit else self.figure


def headline(checks: list[Check]) -> Headline:
    check = deciding_check(checks)
    lacking = any(other.state == "missing" for other in checks)
    if not check or (lacking and check.state == "pass"):
        return Headline("not established" if lacking else wording.UNKNOWN)
    name, label = check.metric, METRICS[check.metric].label
    if check.value is None or (check.limit is None and check.state != "shown" and name != "score"):
        return Headline(f"{label}: {STATES[check.state].lower()}")
    if check.worst == IDENTICAL.get(name, math.nan):
        return Headline("identical")
    label = check.output if name == "score" else SHORT_LABELS.get(name, label)
    notes = []
    passed_as_exact = check.state == "pass" and not all(map(check.meets, check.bounds or ()))
    if check.bounds and check.after is None and not passed_as_exact:
        notes.append(wording.metric_bounds(name, check.bounds))
    elif check.bounds and check.state == "missing":
        notes.append("not settled")
    if check.limit is None:
        notes.append("no limit")
    else:
        notes.append(f"limit {wording.metric(name, check.limit) if check.after is None else _limit(check)}")
    return Headline(_figure(check), label, "; ".join(notes))


def _figure(check: Check) -> str:
    if check.after is None:
        return wording.metric(check.metric, check.worst)
    return wording.change(check.metric, check.before, check.after)


def message(check: Check) -> str:
    return findings.explain(check.finding) if check.finding else ""


def lpips_note(frames: OutputComparison) -> str:
    """Which weights were used, or why LPIPS was not run."""
    return frames.remarks.get("lpips") or frames.unmeasured.get("lpips", "")


def _limit(check: Check) -> str:
    text = wording.metric(check.metric, check.limit)
    if check.limit is None or (check.metric == "score" and not check.rule):
        return text
    if check.rule:
        return SCORE_LIMITS[check.rule].format(check.limit)
    if check.before is not None:
        return f"rise ≤ {text}"
    return f"≥ {text}" if check.at_least else f"≤ {text}"


def _bounds(check: Check) -> str:
    if not check.bounds:
        return wording.UNKNOWN
    of_what = {"max_drop": "drop of ", "max_rise": "rise of "}.get(check.rule or "", "")
    if check.metric != "score" and check.before is not None:
        of_what = "rise of "
    return of_what + wording.metric_bounds(check.metric, check.bounds)


def check_row(check: Check) -> dict[str, str]:
    is_pooled = bool(check.bounds) or METRICS[check.metric].pooled_only or (check.after is not None and not check.rule)
    frame = wording.UNKNOWN if check.frame is None else str(check.frame)
    return {
        "Check": outputs.subject(check.metric, check.output, check.span),
        "Outcome": STATES[check.state],
        "Overall": _figure(check) if is_pooled else wording.metric(check.metric, check.value),
        "95% interval": _bounds(check),
        "Worst": wording.UNKNOWN if is_pooled else _figure(check),
        "At frame": f"{frame}, {outputs.place(check.box)}" if check.box and check.worst else frame,
        "Limit": _limit(check),
        "Baseline's own": wording.metric(check.metric, check.floor),
    }
