"""How much time the study of the finalists will need, from their screening."""

from statistics import median
from typing import NamedTuple

from harness.records.run import Run
from harness.search.screening import run_s
from harness.thresholds import THRESHOLDS

CALIBRATION, LIMITS = THRESHOLDS.calibration, THRESHOLDS.search
WARM_SHARE = 0.3
"""Of the time that compiling takes, what is left once its cache is filled."""


class Needs(NamedTuple):
    accuracy_s: float
    round_s: float

    @property
    def ending_s(self) -> float:
        """The round that is under way when time is up, and a confirmation."""
        return (1 + THRESHOLDS.confirmation.cap_rounds) * self.round_s

    @property
    def whole_s(self) -> float:
        return self.accuracy_s + THRESHOLDS.rounds.least * self.round_s + self.ending_s


def step_s(run: Run) -> float:
    return max(median(run.measured.seconds), 1e-9)


def needs(run: Run, baseline: Run, checked_steps: int, steps: int | None) -> Needs:
    """Of one variant in one case. One that makes tokens may run again, with the baseline's forced."""
    if run.served:
        return Needs(2 * run_s(run), run_s(run))
    ready_s, usual_s = (max(run_s(each) - len(each.steps) * step_s(each), 0) for each in (run, baseline))
    warm_s = usual_s + WARM_SHARE * max(ready_s - usual_s, 0) if run.compiled else ready_s
    usual = min(CALIBRATION.usual_steps, max(CALIBRATION.usual_s, usual_s) / step_s(baseline))
    steps_s = (1 + (steps or max(usual, CALIBRATION.run_s / step_s(baseline), 1))) * step_s(run)
    passes = 2 if run is not baseline and run.steps[0].tokens else 1
    return Needs(ready_s + (passes - 1) * warm_s + passes * checked_steps * step_s(run), warm_s + steps_s)
