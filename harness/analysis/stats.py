"""Intervals for ratios. A round is the unit: steps within one process are not independent evidence."""

import functools
import math
import statistics
from collections.abc import Sequence

from harness.records.base import Number, Record


class Interval(Record):
    """A ratio with its 95% interval. One round, or a comparison of sizes, has no interval."""

    estimate: Number
    low: Number | None = None
    high: Number | None = None
    rounds: int = 1

    @property
    def least(self) -> float:
        return self.estimate if self.low is None else self.low

    @property
    def most(self) -> float:
        return self.estimate if self.high is None else self.high

    def above(self, bound: float) -> bool:
        return self.low is not None and self.low > bound

    def below(self, bound: float) -> bool:
        return self.high is not None and self.high < bound

    def times(self, factor: float) -> "Interval":
        ends = self.model_dump(exclude={"rounds"}, exclude_none=True)
        return self.model_copy(update={end: value * factor for end, value in ends.items()})


def percentile(values: Sequence[float], share: float) -> float:
    """Interpolates linearly, as NumPy does by default."""
    ordered = sorted(values)
    position = share * (len(ordered) - 1)
    below = math.floor(position)
    return ordered[below] + (ordered[math.ceil(position)] - ordered[below]) * (position - below)


@functools.cache
def _t(freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import, and most commands need no interval

    return float(stdtrit(freedom, 0.975))


def _variance(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _around(centre: float, half_width: float, rounds: int) -> Interval:
    low, high = math.exp(centre - half_width), math.exp(min(centre + half_width, 700))
    return Interval(estimate=math.exp(centre), low=low, high=high, rounds=rounds)


def paired(ratios: Sequence[float]) -> Interval | None:
    """The geometric mean of one ratio per round, with a 95% t-interval on the logarithms."""
    logs = [math.log(ratio) for ratio in ratios]
    if not logs:
        return None
    if len(logs) == 1:
        return Interval(estimate=ratios[0])
    standard_error = math.sqrt(_variance(logs) / len(logs))
    return _around(statistics.fmean(logs), _t(len(logs) - 1) * standard_error, len(logs))


def unpaired(top: Sequence[float], bottom: Sequence[float]) -> Interval:
    """The ratio of two geometric means, with Welch's 95% interval on the logarithms."""
    sides = [list(map(math.log, side)) for side in (top, bottom)]
    centre = statistics.fmean(sides[0]) - statistics.fmean(sides[1])
    rounds = min(len(top), len(bottom))
    if rounds < 2:
        return Interval(estimate=math.exp(centre))
    errors = [_variance(side) / len(side) for side in sides]
    spread = sum(error**2 / (len(side) - 1) for error, side in zip(errors, sides, strict=True))
    if not spread:
        return _around(centre, 0, rounds)
    freedom = sum(errors) ** 2 / spread
    return _around(centre, _t(freedom) * math.sqrt(sum(errors)), rounds)


def rounds_to_settle(speedup: Interval, bar: float, most: int = 100) -> int | None:
    """About how many rounds would put the whole interval on one side of the bar, if estimate and spread held."""
    if speedup.low is None:
        return None
    spread = math.log(speedup.estimate / speedup.low) / _t(speedup.rounds - 1) * math.sqrt(speedup.rounds)
    distance = abs(math.log(speedup.estimate / bar))
    enough = (n for n in range(speedup.rounds + 1, most + 1) if _t(n - 1) * spread / math.sqrt(n) < distance)
    return next(enough, None)
