"""Quality checks in words."""

import math
from dataclasses import dataclass

from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import METRICS
from harness.present import findings, wording
from harness.present.quality import items, outputs
from harness.present.quality.deciding_checks import deciding_check, how_far_it_moved
from harness.records.quality import OutputComparison

STATES = {"pass": "Passed", "fail": "Failed", "missing": "Not established", "shown": "No limit"}
IDENTICAL = {"psnr_db": math.inf, "si_sdr_db": math.inf, "tensor_error": 0, "differing": 0}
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
    if check.tally:
        means = wording.change(name, check.before, check.after)
        notes += [f"mean {means}", f"change {items.change(check.tally)} at 95%", items.turned(check.tally)]
    passed_as_exact = check.state == "pass" and not all(map(check.meets, check.bounds or ()))
    if check.bounds and check.after is None and not passed_as_exact and check.worst and name != "kl":
        notes.append(wording.metric_bounds(name, check.bounds))
    elif check.bounds and check.state == "missing":
        notes.append("not settled")
    if check.limit is None:
        notes.append("no limit")
    else:
        notes.append(f"limit {wording.metric(name, check.limit) if check.after is None else _limit(check)}")
    if raw := _raw_agreement(check, checks):
        if raw.worst == 1 and check.state == "pass":
            return Headline("100%", SHORT_LABELS[raw.metric], f"{label} {_figure(check)}, {notes[-1]}")
        notes.append(f"{'raw agreement' if name == 'kl' else 'raw'} {wording.metric(raw.metric, raw.worst)}")
    return Headline(_figure(check), label, "; ".join(notes))


def _raw_agreement(check: Check, checks: list[Check]) -> Check | None:
    """Of tokens that are judged by their logits."""
    wanted = ("token_agreement", check.case, check.output) if check.metric in ("kl", "clear_agreement") else None
    return next((other for other in checks if (other.metric, other.case, other.output) == wanted), None)


def _is_worse(check: Check) -> bool:
    if check.before is None or check.after is None or (check.metric == "score" and not check.rule and not check.tally):
        return False
    lower_is_better = check.rule in ("max", "max_rise") or check.metric != "score"
    return check.after > check.before if lower_is_better else check.after < check.before


def quality_costs(checks: list[Check]) -> list[str]:
    """What a change that passes still gives up, in clauses: scores that fall, and how far unlimited outputs moved."""
    costs = []
    for check in checks:
        if check.state in ("pass", "shown") and _is_worse(check):
            name = check.output if check.metric == "score" else outputs.subject(check.metric, check.output)
            costs.append(f"{name} goes from {_figure(check, 'to')}")
    distances = []
    for check in how_far_it_moved(checks):
        if check.finding:
            costs.append(wording.in_sentence(message(check)).partition(". ")[0])
        else:
            name = wording.in_sentence(outputs.subject(check.metric, check.output))
            distances.append(f"{name} {wording.metric(check.metric, check.worst)}")
    if distances:
        costs.append(f"the output moves ({'; '.join(dict.fromkeys(distances))} at its worst)")
    return list(dict.fromkeys(costs))


def _figure(check: Check, between: str = "→") -> str:
    if check.tally:
        return items.right(check.tally, between)
    if check.after is None:
        return wording.metric(check.metric, check.worst)
    return wording.change(check.metric, check.before, check.after, between)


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


def _limit_and_its_source(check: Check) -> str:
    if check.control is not None:
        return f"{_limit(check)}, from the control's {wording.metric(check.metric, check.control)}"
    return (
        f"{_limit(check)}, ties within {wording.digits(check.tie, 2)}" if check.tie and check.limit else _limit(check)
    )


def _bounds(check: Check) -> str:
    if check.tally:
        return f"change of {items.change(check.tally)}"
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
        "Place": items.moment(check.moment).strip() or wording.UNKNOWN,
        "Limit": _limit_and_its_source(check),
        "Baseline's own": wording.metric(check.metric, check.floor),
    }
