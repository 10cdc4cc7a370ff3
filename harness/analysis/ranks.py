"""How work spreads over ranks."""

from collections.abc import Sequence
from statistics import fmean, median

from harness.analysis.measures import steady
from harness.present import wording
from harness.records.manifest import Variant
from harness.records.run import Run
from harness.records.verdict import Interval


def scaling(speedup: Interval | None, baseline: Variant, variant: Variant) -> Interval | None:
    """1 means that twice the ranks gave twice the speed."""
    if not speedup or variant.ranks == baseline.ranks:
        return None
    ends = speedup.model_dump(exclude={"rounds"}, exclude_none=True)
    return speedup.model_copy(update={end: value * baseline.ranks / variant.ranks for end, value in ends.items()})


def efficiency_text(efficiency: Interval) -> str:
    ends = "" if efficiency.low is None else f" ({efficiency.low:.0%} to {efficiency.high:.0%})"
    return f"{efficiency.estimate:.0%}{ends}"


def notes(variant: Variant, efficiency: Interval | None) -> list[str]:
    return (
        [f"Its scaling efficiency on {wording.count(variant.ranks, 'rank')} is {efficiency_text(efficiency)}."]
        if efficiency
        else []
    )


def imbalance(runs: Sequence[Run]) -> float | None:
    """How much longer a step's slowest rank takes than its mean rank. A wait inside a collective counts as work."""
    steps = ([rank.steps_s[index] for rank in run.ranks] for run in runs for index in steady(run) if run.ranks)
    excess = [max(times) / fmean(times) - 1 for times in steps if any(times)]
    return median(excess) if excess else None
