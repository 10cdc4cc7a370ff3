"""Tests that are looked at again as their sample grows.

Looking again and again with a plain 95% interval would err 11% of the time on each side. So the interim analyses share
the 2.5%, and an interval holds wherever the sampling stops, and however often it is taken up again.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

from harness.records.interval import Interval
from harness.stats import intervals, student

ANALYSES = {3: 0.2, 4: 0.12, 5: 0.12, 7: 0.12, 10: 0.12, 15: 0.12, 20: 0.2, 30: 0.04, 50: 0.04, 100: 0.04}
"""At each size of the sample, the share of alpha that it may spend."""
BETWEEN_ANALYSES = 0.012


def spending(alpha: float) -> intervals.Alpha:
    """There is no interval before the first analysis."""
    return lambda size: alpha * ANALYSES.get(size, BETWEEN_ANALYSES) if size >= min(ANALYSES) else 0


def next_analysis(size: int) -> int:
    return next((later for later in ANALYSES if later > size), size + 1)


@dataclass(frozen=True)
class Question:
    """On which side of a threshold a ratio lies."""

    ratio: Interval
    threshold: float
    alpha: intervals.Alpha
    family_size: int = 1

    def _needed(self, size: int) -> float:
        """How far from the threshold an estimate has to be, in standard deviations of one observation."""
        return student.critical(size - 1, self.alpha(size) / self.family_size) / math.sqrt(size)

    @property
    def _distance(self) -> float:
        spread = intervals.spread(self.ratio, self.alpha)
        return abs(math.log(self.ratio.estimate / self.threshold)) / spread if spread else 0

    def power(self, last: int) -> float:
        """The chance of an answer at that size, if the observations to come are like those so far."""
        final = NormalDist(self._distance, math.sqrt(1 / self.ratio.rounds - 1 / last))
        return 1 - final.cdf(self._needed(last)) + final.cdf(-self._needed(last))

    def size_to_settle(self) -> int | None:
        """If estimate and spread held."""
        later = range(self.ratio.rounds + 1, max(ANALYSES) + 1)
        return next((size for size in later if self._needed(size) < self._distance), None)
