"""How many steps make a round. What the study does not give is calibrated from the accuracy runs."""

import math
from statistics import median
from typing import NamedTuple

from harness.analysis.timing.warmup import CALIBRATION, warmup_of
from harness.records.manifest import BASELINE, Measured
from harness.records.result import Result
from harness.records.run import Run
from harness.runner.schedule.sharing import shared_cases


class Pace(NamedTuple):
    warmup: int
    steps: int
    calls: int = 1
    """In each step."""


def _step_s(manifest: Measured, run: Run) -> float:
    return max(median(run.steps.seconds[warmup_of(manifest, run) :] or run.steps.seconds), 1e-9)


def _call_s(manifest: Measured, run: Run) -> float:
    """Steps that are long enough in themselves count as they are, even where a call that is repeated is quick."""
    step_s = _step_s(manifest, run)
    return run.call_s if run.call_s and step_s < CALIBRATION.calls_s else step_s


def _calls(manifest: Measured, runs: list[Run]) -> int:
    """As many for every variant, so that all pay alike for the probe."""
    if not all(run.call_s for run in runs):
        return 1
    times = [_call_s(manifest, run) for run in runs]
    return max(min(math.ceil(CALIBRATION.calls_s / min(times)), int(CALIBRATION.most_calls_s / max(times))), 1)


def _calibrated(manifest: Measured, runs: list[Run], sharers: int) -> Pace:
    """From every variant's accuracy run of one case. A workload that marks its steps counts on them, and keeps them."""
    warmup, steps, calls = manifest.warmup, manifest.steps, _calls(manifest, runs)
    if any(run.marks for run in runs):
        return Pace(warmup, steps)
    if "warmup" in manifest.calibrated:
        warmup = max(warmup_of(manifest, run) for run in runs)
    if "steps" in manifest.calibrated:
        first = next((run for run in runs if run.variant == BASELINE), runs[0])
        step_s, slowest_s = _call_s(manifest, first) * calls, max(_call_s(manifest, run) for run in runs) * calls
        run_s, usual_s = CALIBRATION.run_s / math.sqrt(sharers), CALIBRATION.usual_s / sharers
        filling = min(run_s / step_s, usual_s / slowest_s, CALIBRATION.most_steps)
        usual = min(CALIBRATION.usual_steps, max(usual_s, (first.startup_s or 0) / sharers) / step_s)
        steps = math.ceil(round(max(filling, usual), 3)) or 1
        if "warmup" in manifest.calibrated and first.case not in manifest.ran_out:
            warmup = max(warmup, int(steps * CALIBRATION.warmup_share))
    return Pace(warmup, steps, calls)


def pace_of(result: Result, case: str) -> Pace:
    """The first round's holds for all."""
    manifest, runs = result.manifest, [run for run in result.runs if run.ok and run.case == case]
    assert isinstance(manifest, Measured)
    if timed := next((run for run in runs if run.purpose == "timed"), None):
        return Pace(len(timed.steps) - len(timed.measured), len(timed.measured), timed.calls)
    checks = [run for run in runs if run.purpose == "check" and not run.round]
    shared = shared_cases(result)
    warmup, steps, calls = _calibrated(manifest, checks, len(shared) if case in shared else 1)
    inputs, checked = checks[0].input_count, len(checks[0].steps)
    if case in manifest.ran_out:
        steps = max(min(steps, checked - warmup), 1) if "steps" in manifest.calibrated else steps
        return Pace(min(warmup, max(checked - steps, 0)), steps)
    if inputs and steps > inputs and "steps" in manifest.calibrated:  # whole passes weigh all inputs alike
        return Pace(warmup, math.ceil(steps / inputs) * inputs, calls)
    return Pace(warmup, steps, calls)
