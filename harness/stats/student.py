"""Student's t. For whole degrees of freedom it is a short sum; loading SciPy takes far longer."""

import functools
import math


def tail(t: float, freedom: int) -> float:
    """The chance of a value above a positive t. Abramowitz and Stegun (1964), 26.7.3 and 26.7.4."""
    angle, odd = math.atan(t / math.sqrt(freedom)), freedom % 2
    term, total = math.sin(angle) * math.cos(angle) ** odd, 0.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    within = (angle + total) * 2 / math.pi if odd else total
    return max(1 - within, 0) / 2


@functools.cache
def critical(freedom: int, alpha: float = 0.025) -> float:
    """The t that has this chance of being exceeded."""
    low, high = 0.0, math.pi / 2
    for _ in range(54):
        angle = (low + high) / 2
        if tail(math.tan(angle) * math.sqrt(freedom), freedom) > alpha:
            low = angle
        else:
            high = angle
    return math.tan(high) * math.sqrt(freedom)
