"""Intervals for ratios. A round is the unit: steps within one process are not independent evidence."""

import math
import statistics
from collections.abc import Callable, Sequence

from harness.records.base import Number, Record
from harness.stats import student

Risk = Callable[[int], float]
"""From the number of rounds, the chance on each side that the interval misses the truth."""
MOST_ROUNDS_ADVISED = 100


def one_look(rounds: int) -> float:
    return 0.025


class Interval(Record):
    """A ratio with its 95% interval. One round, or a comparison of sizes, has no interval."""

    estimate: Number
    low: Number | None = None
    high: Number | None = None
    rounds: int = 1
    """0 for a first look, which comes from the check pass."""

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


def _variance(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def around(centre: float, half_width: float, rounds: int) -> Interval:
    low, high = math.exp(centre - half_width), math.exp(min(centre + half_width, 700))
    return Interval(estimate=math.exp(centre), low=low, high=high, rounds=rounds)


def paired(ratios: Sequence[float], risk: Risk = one_look) -> Interval | None:
    """The geometric mean of one ratio per round, with a t-interval on the logarithms."""
    logs = [math.log(ratio) for ratio in ratios]
    if not logs:
        return None
    if len(logs) == 1:
        return Interval(estimate=ratios[0])
    standard_error = math.sqrt(_variance(logs) / len(logs))
    return around(statistics.fmean(logs), student.critical(len(logs) - 1, risk(len(logs))) * standard_error, len(logs))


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
        return around(centre, 0, rounds)
    from scipy.special import stdtrit  # slow to import, and only these degrees of freedom are not whole

    return around(centre, float(stdtrit(sum(errors) ** 2 / spread, 0.975)) * math.sqrt(sum(errors)), rounds)


def spread(ratio: Interval, risk: Risk = one_look) -> float:
    """The standard deviation of the rounds' logarithms."""
    if not ratio.low:
        return 0
    rounds = ratio.rounds
    return math.log(ratio.estimate / ratio.low) / student.critical(rounds - 1, risk(rounds)) * math.sqrt(rounds)


def doubt(ratio: Interval, bar: float, risk: Risk) -> float:
    """The chance of an estimate so far to its side of the bar, if the truth were the bar, over the risk allowed.

    So it is 1 where the interval just touches the bar, and 0.1 where it would at a tenth of the risk.
    """
    if not (deviation := spread(ratio, risk)):
        return 0
    t = abs(math.log(ratio.estimate / bar)) / deviation * math.sqrt(ratio.rounds)
    return student.tail(t, ratio.rounds - 1) / risk(ratio.rounds)


def rounds_to_settle(speedup: Interval, bar: float) -> int | None:
    """About how many rounds would put the whole interval on one side of the bar, if estimate and spread held."""
    if speedup.low is None:
        return None
    deviation, distance = spread(speedup), abs(math.log(speedup.estimate / bar))
    counts = range(speedup.rounds + 1, MOST_ROUNDS_ADVISED + 1)
    return next((n for n in counts if student.critical(n - 1) * deviation / math.sqrt(n) < distance), None)
