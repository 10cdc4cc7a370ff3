"""How work spreads over ranks."""

from collections.abc import Sequence
from statistics import fmean, median

from harness.records.run import Run


def imbalance(runs: Sequence[Run]) -> float | None:
    """How much longer a step's slowest rank takes than its mean rank. A wait inside a collective counts as work."""
    excess = []
    for run in runs:
        for index in run.steady.indexes:
            times = [rank.steps_s[index] for rank in run.ranks]
            if any(times):
                excess.append(max(times) / fmean(times) - 1)
    return median(excess) if excess else None
