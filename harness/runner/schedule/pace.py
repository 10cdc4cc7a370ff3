"""How many steps make a round. What the study does not give is calibrated from the accuracy runs."""

import math
from statistics import median
from typing import NamedTuple

from harness.analysis.timing.warmup import CALIBRATION, warmup_of
from harness.records.manifest import BASELINE, Measured
from harness.records.result import Result
from harness.records.run import Run


class Pace(NamedTuple):
    warmup: int
    steps: int


def _step_s(manifest: Measured, run: Run) -> float:
    return max(median(run.steps.seconds[warmup_of(manifest, run) :] or run.steps.seconds), 1e-9)


def _calibrated(manifest: Measured, runs: list[Run]) -> Pace:
    """From every variant's accuracy run of one case. A workload that marks its steps counts on them, and keeps them."""
    warmup, steps = manifest.warmup, manifest.steps
    if any(run.marks for run in runs):
        return Pace(warmup, steps)
    if "warmup" in manifest.calibrated:
        warmup = max(warmup_of(manifest, run) for run in runs)
    if "steps" in manifest.calibrated:
        first = next((run for run in runs if run.variant == BASELINE), runs[0])
        step_s, slowest_s = _step_s(manifest, first), max(_step_s(manifest, run) for run in runs)
        filling = min(CALIBRATION.run_s / step_s, CALIBRATION.usual_s / slowest_s, CALIBRATION.most_steps)
        usual = min(CALIBRATION.usual_steps, max(CALIBRATION.usual_s, first.startup_s or 0) / step_s)
        steps = math.ceil(round(max(filling, usual), 3)) or 1
        if "warmup" in manifest.calibrated and first.case not in manifest.ran_out:
            warmup = max(warmup, int(steps * CALIBRATION.warmup_share))
    return Pace(warmup, steps)


def pace_of(result: Result, case: str) -> Pace:
    """The first round's holds for all."""
    manifest, runs = result.manifest, [run for run in result.runs if run.ok and run.case == case]
    assert isinstance(manifest, Measured)
    if timed := next((run for run in runs if run.purpose == "timed"), None):
        return Pace(len(timed.steps) - len(timed.measured), len(timed.measured))
    checks = [run for run in runs if run.purpose == "check" and not run.round]
    warmup, steps = _calibrated(manifest, checks)
    inputs, checked = checks[0].input_count, len(checks[0].steps)
    if case in manifest.ran_out:
        steps = max(min(steps, checked - warmup), 1) if "steps" in manifest.calibrated else steps
        return Pace(min(warmup, max(checked - steps, 0)), steps)
    if inputs and steps > inputs and "steps" in manifest.calibrated:  # whole passes weigh all inputs alike
        return Pace(warmup, math.ceil(steps / inputs) * inputs)
    return Pace(warmup, steps)
