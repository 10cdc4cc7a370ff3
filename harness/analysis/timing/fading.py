"""Whether a gain lasts. A queue that fills, or a block that is read, before the first step can carry a short run.

Such work took no longer than the time before the measured steps. So a run that saves well more than that has used it
up, and its later steps show the lasting pace.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev

from harness.analysis.timing.stopwatch import RunPair, mean_step_s, warmup_s
from harness.records.run import Run

OUTLAST = 2.5
MOST_COST = 4
"""Of the baseline's long run, in head starts."""
MOST_STEPS = 100_000


def until_measured_s(run: Run) -> float:
    return (run.startup_s or 0) + warmup_s(run)


def was_compiled(check: Run) -> bool:
    return check.compiled or bool(check.steps.total("recompiles"))


@dataclass(frozen=True)
class Lead:
    """One case of a candidate that gains."""

    pairs: Sequence[RunPair]
    check: Run

    @property
    def steps(self) -> int:
        return len(self.check.measured)

    @property
    def saved_s(self) -> float:
        """In a step."""
        return median(mean_step_s(baseline) - mean_step_s(candidate) for baseline, candidate in self.pairs)

    @property
    def _head_start_s(self) -> float:
        """Another thread can work all through start-up. The steps' own thread can only add to it, as compiling does."""
        if was_compiled(self.check) and not self.check.has_threads:  # a compiler has children of its own
            return 0
        if self.check.has_threads or self.check.has_children or self.check.background:
            return median(until_measured_s(candidate) for _, candidate in self.pairs)
        return min(until_measured_s(candidate) - until_measured_s(baseline) for baseline, candidate in self.pairs)

    @property
    def steps_to_tell(self) -> int | None:
        """None if the rounds were long enough."""
        head_start_s, saved_s = self._head_start_s, self.saved_s
        if saved_s <= 0 or head_start_s < max(saved_s * self.steps / 2, 0.05):
            return None
        affordable = MOST_COST * head_start_s / median(mean_step_s(baseline) for baseline, _ in self.pairs)
        return max(math.ceil(min(OUTLAST * head_start_s / saved_s, affordable, MOST_STEPS)), 2 * self.steps)

    def _slowing_s(self, run: Run) -> float:
        """How much longer a step takes in a long run's second half than in as many first steps as a round has."""
        seconds = run.measured.seconds
        return fmean(seconds[len(seconds) // 2 :]) - fmean(seconds[: self.steps])

    def lost_s(self, candidate: Run, baseline: Run | None) -> float | None:
        """Of what a step saves, if that is a quarter or more. Steps may grow longer on both sides, as a cache fills."""
        lost_s = self._slowing_s(candidate) - (max(self._slowing_s(baseline), 0) if baseline else 0)
        steps_s = [mean_step_s(run) for _, run in self.pairs]
        noise_s = 3 * stdev(steps_s) if len(steps_s) > 1 else 0
        return lost_s if lost_s > max(self.saved_s / 4, noise_s, median(steps_s) / 20) else None
