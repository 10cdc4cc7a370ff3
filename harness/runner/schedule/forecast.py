"""How long the rest of a study will take, from the runs so far."""

from statistics import fmean, median
from typing import NamedTuple

from harness.records.manifest import BASELINE
from harness.records.run import Run
from harness.runner.schedule.actions import Action, Confirm, Round, Single
from harness.runner.schedule.pace import pace_of
from harness.runner.schedule.state import State
from harness.thresholds import THRESHOLDS

CONFIRMING = THRESHOLDS.confirmation
LAUNCH_S = 0.3
"""What starting a process and storing its run add."""
SLACK = 1.25


class Forecast(NamedTuple):
    least_s: float
    """If all is settled at the next interim analysis."""
    most_s: float
    """If every candidate that is still open takes all the runs that it may."""


def _whole_s(run: Run) -> float:
    return LAUNCH_S + (run.startup_s or 0) + run.wall_s(run.steps) + (run.teardown_s or 0)


class Forecaster:
    """A variant that has not run yet is taken to be like the baseline."""

    def __init__(self, state: State) -> None:
        self._state = state

    def _check(self, name: str, case: str) -> Run:
        runs = [run for each in (name, BASELINE) for run in self._state.result.every_run(each, "check") if run.ok]
        return next((run for run in runs if run.case == case), runs[0])

    def _steps_s(self, name: str, case: str, steps: int) -> float:
        check = self._check(name, case)
        return _whole_s(check) + (steps - len(check.steps)) * median(check.measured.seconds)

    def _round_s(self, name: str, case: str) -> float:
        if timed := [run for run in self._state.result.every_run(name) if run.ok and run.case == case]:
            return fmean(map(_whole_s, timed))
        check = self._check(name, case)
        if loads := [each.requests for each in check.benchmarks if each.requests]:  # its accuracy run sent more
            loads_s = sum(max(request.due_s + request.seconds for request in requests) for requests in loads)
            return _whole_s(check) - sum(check.measured.seconds) + loads_s
        pace = pace_of(self._state.result, check.case)
        return self._steps_s(name, case, pace.warmup + pace.steps)

    def _action_s(self, action: Action) -> float:
        match action:
            case Single(key):
                return (
                    self._steps_s(key.variant, key.case, 1)
                    if key.purpose in ("kernels", "peaks")
                    else _whole_s(self._check(key.variant, key.case))
                )
            case Round():
                return sum(self._round_s(name, case) for name in action.variants for case in action.cases)
            case Confirm():
                lengths = action.stretches.items()
                return sum(self._steps_s(name, case, part.end) for name in action.variants for case, part in lengths)
        return 0

    def _further_s(self, name: str) -> float:
        """The most that a candidate may need, with the runs of the baseline that go with that."""
        state, manifest = self._state, self._state.manifest
        round_s = sum(self._round_s(each, case) for each in (name, BASELINE) for case in state.cases)
        verdict = state.verdicts.get(name)  # a reference has none
        is_open = manifest.stops_early and (not verdict or verdict.standing == "open")
        rounds = manifest.rounds - state.rounds_of(name) if is_open else 0
        check_s = sum(_whole_s(self._check(each, case)) for each in (name, BASELINE) for case in state.cases)
        confirmations = CONFIRMING.most - len({run.round for run in state.result.every_run(name, "confirm")})
        if manifest.servers or state.ruled_out(name):
            confirmations = 0
        confirmation_s = max(CONFIRMING.cap_rounds * round_s, CONFIRMING.cap_s) + round_s + check_s
        may_repeat = manifest.compiler_cache == "once" and any(self._check(name, case).compiled for case in state.cases)
        cold = THRESHOLDS.rounds.most_cold - 1 - len(state.result.every_run(name, "cold")) if may_repeat else 0
        return rounds * round_s + max(confirmations, 0) * confirmation_s + (cold + (0 if verdict else 2)) * check_s

    def forecast(self, actions: list[Action]) -> Forecast | None:
        """None until the baseline has run."""
        if not any(run.ok for run in self._state.result.every_run(BASELINE, "check")):
            return None
        least_s = sum(map(self._action_s, actions))
        return Forecast(least_s, SLACK * (least_s + sum(map(self._further_s, self._state.candidates))))
