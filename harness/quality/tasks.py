"""A task score: both sides' answers, each scored against a truth."""

from collections.abc import Callable, Iterable

from harness.records.quality import Item, OutputComparison, Series

LISTED = 50


def task_score(
    name: str, series: Series, in_order: Callable[[Iterable[int]], list[int]], item: Callable[[int], Item]
) -> OutputComparison:
    """`in_order` sorts the indexes of items as the user has them, and `item` describes one."""
    pairs = list(enumerate(zip(series.reference, series.values, strict=True)))
    is_right_or_wrong = {*series.reference, *series.values} <= {0, 1}
    lost = in_order(index for index, (before, after) in pairs if is_right_or_wrong and after < before)
    gained = in_order(index for index, (before, after) in pairs if is_right_or_wrong and after > before)
    return OutputComparison(
        kind="score",
        name=name,
        series={"score": series},
        pooled=True,
        lost=list(map(item, lost[:LISTED])),
        gained=list(map(item, gained[:LISTED])),
        vacuous="" if any(series.reference) or not is_right_or_wrong else "wrong",
    )
