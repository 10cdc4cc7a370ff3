"""Intervals for ratios, from independent observations."""

import math
import statistics
from collections.abc import Callable, Sequence

from harness.records.interval import Interval
from harness.stats import student

Alpha = Callable[[int], float]
"""From the size of a sample, the chance on each side that its interval misses the truth. 0 gives no interval."""


def fixed(alpha: float = 0.025) -> Alpha:
    """For a sample whose size was set beforehand."""
    return lambda _: alpha


PLAIN = fixed()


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


def paired(ratios: Sequence[float], alpha: Alpha = PLAIN) -> Interval | None:
    """The geometric mean of ratios, with a t-interval on the logarithms."""
    logs = [math.log(ratio) for ratio in ratios]
    if not logs:
        return None
    if len(logs) == 1 or not alpha(len(logs)):
        return Interval(estimate=statistics.geometric_mean(ratios) if logs[1:] else ratios[0], rounds=len(logs))
    standard_error = math.sqrt(_variance(logs) / len(logs))
    return around(statistics.fmean(logs), student.critical(len(logs) - 1, alpha(len(logs))) * standard_error, len(logs))


def pooled(ratios: Sequence[float], sizes: Sequence[float], alpha: Alpha = PLAIN) -> Interval | None:
    """The ratio of two totals, from the ratios of parts and the sizes of their numerators. By the delta method."""
    bottoms = [size / ratio for size, ratio in zip(sizes, ratios, strict=True)]
    top, bottom = sum(sizes), sum(bottoms)
    shifts = [len(sizes) * (above / top - below / bottom) for above, below in zip(sizes, bottoms, strict=True)]
    return paired([top / bottom * math.exp(shift) for shift in shifts], alpha)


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


def spread(ratio: Interval, alpha: Alpha = PLAIN) -> float:
    """The standard deviation of the observations' logarithms."""
    if not ratio.low:
        return 0
    rounds = ratio.rounds
    return math.log(ratio.estimate / ratio.low) / student.critical(rounds - 1, alpha(rounds)) * math.sqrt(rounds)


def p_over_alpha(ratio: Interval, threshold: float, alpha: Alpha) -> float:
    """The chance of an estimate so far to its side of the threshold, if that were the truth, over the alpha allowed.

    So it is 1 where the interval just touches the threshold, and 0.1 where it would at a tenth of the alpha.
    """
    if not (deviation := spread(ratio, alpha)):
        return 0
    t = abs(math.log(ratio.estimate / threshold)) / deviation * math.sqrt(ratio.rounds)
    return student.tail(t, ratio.rounds - 1) / alpha(ratio.rounds)


def prediction_width(deviation: float, size: int) -> float:
    """Half the width of a 95% interval for one more observation."""
    return student.critical(size - 1) * deviation * math.sqrt(1 + 1 / size)
