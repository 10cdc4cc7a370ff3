"""A study's goal, and whether a variant meets it."""

from collections.abc import Mapping

from harness.analysis.timing.loads import meets
from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.decision import Summary
from harness.present import wording

Figures = Mapping[str, float]


def goal_in_words(goal: Figures) -> str:
    parts = []
    for name, limit in goal.items():
        bound = "at least" if MEASURES[name].higher_is_better else "at most"
        parts.append(f"{wording.measure_name(name)} of {bound} {wording.measure(name, limit)}")
    return wording.listing(parts)


def missed(values: Figures, goal: Figures) -> list[str]:
    return [name for name, limit in goal.items() if name in values and not MEASURES[name].meets(values[name], limit)]


def at_load(summary: Summary, load: str, goal: Figures) -> str:
    values = summary.loads[load]
    if causes := [*map(wording.measure_name, missed(values, goal)), *["failed requests"] * bool(values.get("failed"))]:
        return f"missed: {wording.listing(causes)}"
    return "met" if meets(values, goal) and load not in summary.loads_unsettled else "not settled"


def reach(summary: Summary, goal: Figures) -> int:
    """How many loads it serves within the goal. Work that has no loads counts as one."""
    if not summary.loads:
        return bool(goal) and meets(summary.measures, goal)
    return list(summary.loads).index(summary.load_met) + 1 if goal and summary.load_met else 0


def standing(summary: Summary, goal: Figures) -> str:
    """What follows the variant's name."""
    load = next(iter(list(summary.loads)[reach(summary, goal) :]), "")
    values, parts = summary.loads.get(load, summary.measures), []

    def figure(name: str) -> str:
        return f"{wording.measure_name(name)} of {wording.measure(name, values[name])}"

    if reach(summary, goal):
        parts.append(
            f"meets it up to {summary.load_met}"
            if summary.loads
            else f"meets it, with {wording.listing(list(map(figure, goal)))}"
        )
    if load or not parts:
        causes = list(map(figure, missed(values, goal)))
        causes += [wording.count(round(values["failed"]), "failed request")] if values.get("failed") else []
        where = f" at {load}" if load else ""
        parts.append(
            f"misses it{where}, with {wording.listing(causes)}" if causes else f"is not shown to meet it{where}"
        )
    return ", and ".join(parts)
