"""When `rounds: auto` looks at its rounds, and the risk that each look may take.

Looking again and again with a plain 95% interval would give 11% of false wins at the bar. So the looks share the 2.5%
on each side. With these shares, an interval holds whenever the rounds stop, and however often they are resumed.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

from harness.records.manifest import Manifest, Measured
from harness.stats import intervals, student
from harness.stats.intervals import Interval

LOOKS = {3: 0.005, 4: 0.003, 5: 0.003, 7: 0.003, 10: 0.003, 15: 0.003, 20: 0.005, 30: 0.001, 50: 0.001, 100: 0.001}
"""After so many rounds, the risk on each side."""
BETWEEN_LOOKS = 0.0003
LEAST_ROUNDS, MOST_ROUNDS = 3, 20
"""A result that is resumed may go on to the last look."""
GIVE_UP_FROM = 7
WORTH_TRYING = 0.05
"""The least chance of being settled by the last look for which rounds go on."""


def risk_of_look(rounds: int) -> float:
    return LOOKS.get(rounds, BETWEEN_LOOKS)


def has_looks(manifest: Manifest) -> bool:
    return isinstance(manifest, Measured) and manifest.stopping == "looks"


def risk_in(manifest: Manifest) -> intervals.Risk:
    return risk_of_look if has_looks(manifest) else intervals.one_look


def next_look(rounds: int) -> int:
    """The first after so many rounds."""
    return next((look for look in LOOKS if look > rounds), rounds + 1)


@dataclass(frozen=True)
class Question:
    """On which side of a threshold a ratio lies."""

    ratio: Interval
    threshold: float
    contenders: int = 1
    """They share the risk."""

    def _needed(self, rounds: int) -> float:
        """How far from the threshold an estimate has to be after so many rounds, in spreads of one round."""
        return student.critical(rounds - 1, risk_of_look(rounds) / self.contenders) / math.sqrt(rounds)

    @property
    def _distance(self) -> float:
        spread = intervals.spread(self.ratio, risk_of_look)
        return abs(math.log(self.ratio.estimate / self.threshold)) / spread if spread else 0

    def hopeless(self, last_look: int) -> bool:
        """The rounds to come are taken to be like those so far, as far as those are known."""
        rounds = self.ratio.rounds
        if not GIVE_UP_FROM <= rounds < last_look:
            return False
        final = NormalDist(self._distance, math.sqrt(1 / rounds - 1 / last_look))
        needed = self._needed(last_look)
        return 1 - final.cdf(needed) + final.cdf(-needed) < WORTH_TRYING

    def look_to_settle(self) -> int | None:
        """If estimate and spread held."""
        later = (look for look in LOOKS if look > self.ratio.rounds)
        return next((look for look in later if self._needed(look) < self._distance), None)
