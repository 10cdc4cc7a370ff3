"""For CI: did a change do harm? A lower bar than the verdict's, since most changes are not meant to be faster."""

from harness.analysis.rule import Findings
from harness.present import wording
from harness.records.verdict import Gate


def gate(found: Findings, bar: float) -> Gate:
    """A slowdown is proven when the whole interval is worse than the bar's inverse."""
    if absent := found.not_run or found.baseline_failure:
        return Gate(outcome="no-evidence", reason=absent)
    if found.failure:
        return Gate(outcome="failed", reason=found.failure)
    if found.no_effect:
        return Gate(outcome="no-evidence", reason=found.no_effect)
    if found.quality_failures:
        return Gate(outcome="quality", reason=found.quality_failures[0])
    speedup = found.speedup
    low, high = (
        (None, None) if not speedup else (speedup.estimate,) * 2 if found.exact_ratio else (speedup.low, speedup.high)
    )
    speed = f"The speedup is {wording.speedup(speedup)}"
    if high is not None and high < 1 / bar:
        return Gate(outcome="slower", reason=speed)
    if found.mean_rise:
        return Gate(outcome="slower", reason=f"The {found.mean_rise}")
    if found.missing or low is None:
        return Gate(outcome="no-evidence", reason=found.missing[0] if found.missing else "No speedup could be measured")
    return Gate(outcome="passed" if low >= 1 / bar else "noisy", reason=speed)
