"""What a search tried, and what it ends with."""

from typing import NamedTuple

from harness.analysis.timing.arm import Arms
from harness.analysis.verdict.decision import Decision, Verdict
from harness.present import wording
from harness.present.rows import Row
from harness.present.usage import Usage, usage
from harness.records.manifest import Manifest, Measured
from harness.records.result import Result
from harness.records.search import Screened, Search

OUTCOMES = {
    "finalist": "Finalist",
    "slower": "Only screened",
    "dropped": "Dropped",
    "out-of-time": "Stopped, to keep to the budget",
}


class Best(NamedTuple):
    kind: str
    """`recommended`, `exact` or `approximate`."""
    verdict: Verdict
    usage: Usage


def search_of(manifest: Manifest) -> Search | None:
    return manifest.search if isinstance(manifest, Measured) else None


def screened_line(screened: Screened) -> str:
    if screened.outcome == "dropped":
        return f"{screened.name}: dropped. {screened.reason}"
    return f"{screened.name}: about {wording.ratio(screened.speedup or 1)}."


def screened_rows(search: Search) -> list[Row]:
    """In the order in which they were tried."""
    rows = [
        {
            "Setting": each.name,
            "Kind": "" if each.outcome == "out-of-time" else each.kind,
            "Preliminary speedup": wording.ratio(each.speedup) if each.speedup else wording.UNKNOWN,
            "Outcome": OUTCOMES[each.outcome],
            "Reason": each.reason,
        }
        for each in search.screened
    ]
    blank = {"Kind": "", "Preliminary speedup": "not run here", "Outcome": "Left out"}
    return rows + [{"Setting": name, **blank, "Reason": why} for name, why in search.left_out.items()]


def about_search(search: Search) -> str:
    screened = sum(each.outcome != "out-of-time" for each in search.screened)
    text = (
        f"The search screened {screened:,} of {wording.count(search.settings, 'combination')}, in one short run each."
    )
    if search.out_of_time:
        text += " The budget cut it short, so a higher `--budget-s` may find more."
    elif screened < search.settings:
        text += " By what those showed, the rest could not win."
    return f"{text} Only the finalists were measured in full, and have a verdict."


def best_of(result: Result, decision: Decision) -> list[Best]:
    """The pick; then the fastest exact and the fastest approximate opt-in, if each is faster than those before."""
    found = [("recommended", verdict) for verdict in decision.candidates if verdict.name == decision.pick]

    def speedup(verdict: Verdict) -> float:
        return verdict.speedup.estimate if verdict.speedup else 0

    for kind in ("exact", "approximate"):
        kept = [v for v in decision.candidates if v.kept and result.manifest.variant(v.name).terms.kind == kind]
        best = max(kept, key=speedup, default=None)
        if best and best.status == "opt-in" and all(speedup(best) > speedup(other) for _, other in found):
            found.append((kind, best))
    arms = Arms(result)
    return [Best(kind, verdict, usage(arms(verdict.name))) for kind, verdict in found]


def best_heading(best: Best) -> str:
    what = "Recommended" if best.kind == "recommended" else f"Fastest {best.kind} settings, as an opt-in"
    return f"{what}: {best.verdict.name}, at {wording.speedup(best.verdict.speedup)}."
