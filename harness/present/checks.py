"""Quality checks in words."""

import math
from dataclasses import dataclass

from harness.analysis.checks import Check, deciding_check
from harness.analysis.metrics import METRICS
from harness.present import findings, wording
from harness.records.quality import Comparison

STATES = {"pass": "Passed", "fail": "Failed", "missing": "Not established", "shown": "No limit"}
IDENTICAL = {"psnr_db": math.inf, "tensor_error": 0}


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
    if not check:
        return Headline("not established" if any(c.state == "missing" for c in checks) else wording.UNKNOWN)
    name, label = check.metric, METRICS[check.metric].label
    if check.limit is None or check.worst is None:
        return Headline(f"{label}: {STATES[check.state].lower()}")
    if check.worst == IDENTICAL.get(name):
        return Headline("identical")
    label = {"score": check.output, "token_agreement": "Agreement"}.get(name, label)
    return Headline(wording.metric(name, check.worst), label, f"limit {wording.metric(name, check.limit)}")


def message(check: Check) -> str:
    return findings.explain(check.finding) if check.finding else ""


def lpips_note(frames: Comparison) -> str:
    """Which weights were used, or why LPIPS was not run."""
    return frames.remarks.get("lpips") or frames.unmeasured.get("lpips", "")


def _limit(check: Check) -> str:
    text = wording.metric(check.metric, check.limit)
    if check.limit is None or check.metric == "score":
        return text
    return f"≥ {text}" if METRICS[check.metric].higher_is_better else f"≤ {text}"


def check_row(check: Check) -> dict[str, str]:
    return {
        "Check": findings.subject(check.metric, check.output, check.span),
        "Outcome": STATES[check.state],
        "Overall": wording.metric(check.metric, check.value),
        "Worst": wording.metric(check.metric, check.worst),
        "At frame": wording.UNKNOWN if check.frame is None else str(check.frame),
        "Limit": _limit(check),
        "Baseline's own": wording.metric(check.metric, check.floor),
    }
