"""Which setting to screen next, and which to confirm. A setting is a row, with a column for each value.

Each value is tried once. Then a Gaussian process over the values' effects, and their pairs', predicts every
combination, and the one that could gain most is tried. It also averages away some of each timing's noise.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.thresholds import THRESHOLDS

LIMITS = THRESHOLDS.search
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Trial(NamedTuple):
    speedup: float | None
    """None if it was dropped."""
    costly: bool = False
    """It would at best be opt-in, even if it were exact."""
    took_s: float = 0


class Strategy:
    def __init__(self, values: Mask, approximate: Mask, trials: Mapping[int, Trial]) -> None:
        """`approximate` has an entry for each column, and `trials` are by row."""
        self._values, self._approximate, self._trials = values, approximate, trials
        self._timed = [row for row, trial in trials.items() if trial.speedup]

    def _containing(self, rows: Sequence[int]) -> Mask:
        """The settings that have all the values of one of these."""
        found = np.zeros(len(self._values), bool)
        for row in rows:
            found |= self._values[:, self._values[row]].all(1)
        return found

    @cached_property
    def _tiers(self) -> NDArray[np.int_]:
        """0 could be Recommended, 1 is exact and has a cost, and 2 is approximate."""
        costly = self._containing([row for row, trial in self._trials.items() if trial.costly])
        costly[list(self._trials)] = [trial.costly for trial in self._trials.values()]
        return np.where(self._values[:, self._approximate].any(1), 2, costly)

    @cached_property
    def _prediction(self) -> tuple[Floats, Floats]:
        """The mean and the deviation of each setting's log speedup. Values with large effects may interact much."""
        every = self._values.astype(float)
        seen = np.vstack([np.zeros(every.shape[1]), every[self._timed]])
        gains = np.log([1, *(self._trials[row].speedup or 1 for row in self._timed)])
        effects = np.linalg.lstsq(seen, gains, rcond=None)[0]
        weights = LIMITS.interaction * (LIMITS.least_effect + np.abs(effects))

        def kernel(shared: Floats, weighted: Floats, squared: Floats) -> Floats:
            return 1 + shared + (weighted**2 - squared) / 2

        across = kernel(every @ seen.T, (every * weights) @ seen.T, (every * weights**2) @ seen.T)
        among = kernel(seen @ seen.T, (seen * weights) @ seen.T, (seen * weights**2) @ seen.T)
        solved = np.linalg.solve(among + LIMITS.noise**2 * np.eye(len(seen)), across.T)
        of_baseline = np.linalg.solve(among + LIMITS.noise**2 * np.eye(len(seen)), among[0]) @ gains
        variance = kernel(every.sum(1), every @ weights, every @ weights**2) - (across * solved.T).sum(1)
        return solved.T @ gains - of_baseline, np.sqrt(np.maximum(variance, 0))

    def _best(self, tier: int) -> int | None:
        rows = [row for row in self._timed if self._tiers[row] <= tier]
        return max(rows, key=self._prediction[0].__getitem__, default=None)

    def next(self, most_s: float = math.inf) -> int | None:
        """None when nothing that is left could win, or be tried in that time."""
        values, trials = self._values, self._trials
        is_open = ~self._containing([row for row, t in trials.items() if not t.speedup or t.took_s > most_s])
        is_open[list(trials)] = False
        for column in np.flatnonzero(~values[list(trials)].any(0)):
            if len(rows := np.flatnonzero(is_open & values[:, column])):
                return int(rows[values[rows].sum(1).argmin()])
        if not is_open.any() or len(trials) >= LIMITS.trials_a_value * values.shape[1]:
            return None
        mean, deviation = self._prediction
        to_beat = np.array([0 if (best := self._best(tier)) is None else max(mean[best], 0) for tier in range(3)])
        hope = np.where(is_open, mean + LIMITS.optimism * deviation - to_beat[self._tiers], -np.inf)
        return int(hope.argmax()) if hope.max() > 0 else None

    def finalists(self, bar: float) -> list[int]:
        """The best of each tier, if it could clear the bar, and is faster than those that ask less of their users."""
        mean, deviation = self._prediction
        found: list[int] = []
        for best in map(self._best, range(3)):
            if best is None or mean[best] <= 0 or mean[best] + LIMITS.optimism * deviation[best] < math.log(bar):
                continue
            if not found or mean[best] > mean[found[-1]] + math.log(THRESHOLDS.deltas.shown):
                found.append(best)
        return found
