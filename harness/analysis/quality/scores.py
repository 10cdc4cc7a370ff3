"""The user's own scores, as the amounts that their limits apply to."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Literal

from harness.records.base import Number, Record
from harness.records.quality import Series
from harness.stats import sampling
from harness.stats.sampling import Bounds, Groups

Rule = Literal["min", "max", "max_drop", "max_rise"]
RULES: tuple[Rule, ...] = ("min", "max", "max_drop", "max_rise")
RELATIVE = ("max_drop", "max_rise")


class Tally(Record):
    """Of items that are right or wrong."""

    items: int
    before: int
    after: int
    lost: int
    """Only the baseline has these right."""
    gained: int
    change: tuple[Number, Number]
    """The 95% interval of the candidate's share less the baseline's."""


def tally(series: Series) -> Tally | None:
    if not series.reference or not {*series.values, *series.reference} <= {0, 1}:
        return None
    changes = amounts(series, "max_drop")
    before, after = round(sum(series.reference)), round(sum(series.values))
    low, high = Pooled(series, "max_rise").bounds(series.distinct)
    counts = {"items": len(changes), "lost": changes.count(1), "gained": changes.count(-1)}
    return Tally(before=before, after=after, change=(max(low, -1), min(high, 1)), **counts)


def amounts(series: Series, rule: Rule) -> list[float]:
    if rule not in RELATIVE:
        return series.values
    pairs = zip(series.reference, series.values, strict=True)
    rises = [0.0 if after == before else after - before for before, after in pairs]
    return [-rise for rise in rises] if rule == "max_drop" else rises


def _calls(series: Series) -> list[slice]:
    ends = list(itertools.accumulate(series.sizes or [1] * len(series.values), initial=0))
    return [slice(start, end) for start, end in itertools.pairwise(ends) if end > start]


@dataclass(frozen=True)
class Pooled:
    """The mean of a rule's amounts. The values of one call go together."""

    series: Series
    rule: Rule

    @cached_property
    def _amounts(self) -> list[float]:
        """One infinitely good value, as an SNR of equal outputs is, counts as the best of the others."""
        found = amounts(self.series, self.rule)
        ideal = math.inf if self.rule == "min" else -math.inf
        best = (max if self.rule == "min" else min)(filter(math.isfinite, found), default=ideal)
        return [best if amount == ideal else amount for amount in found]

    @property
    def mean(self) -> float:
        return sum(self._amounts) / len(self._amounts)

    @cached_property
    def _unseen(self) -> Bounds:
        """An item that is right or wrong can always turn, though none in the sample did."""
        seen = {*filter(math.isfinite, (*self.series.values, *self.series.reference))} or {0.0}
        low, high = (0, 1) if seen <= {0, 1} else (min(seen), max(seen))
        if self.rule not in RELATIVE:
            return (self.mean - low, high - self.mean) if len(seen) <= 2 else (0, 0)
        seldom_changed = fmean(amount == 0 for amount in self._amounts) >= 0.5
        return (high - low, high - low) if seldom_changed or seen <= {0, 1} else (0, 0)

    def bounds(self, times: float) -> Bounds:
        calls = [self._amounts[call] for call in _calls(self.series)]
        groups = Groups([sum(call) for call in calls], [len(call) for call in calls], times)
        return sampling.mean(groups, self._unseen, Groups(self._amounts, [1] * len(self._amounts), times))
