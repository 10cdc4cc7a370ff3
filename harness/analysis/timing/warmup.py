"""How long warm-up lasted in an accuracy run."""

from harness.records.manifest import Measured
from harness.records.run import Run
from harness.thresholds import THRESHOLDS

CALIBRATION = THRESHOLDS.calibration


def warmup_of(manifest: Measured, run: Run) -> int:
    """Up to the last early step that is slower than all that follow. A third of the run is left."""
    if "warmup" not in manifest.calibrated or run.marks:
        return len(run.steps) - len(run.measured)
    seconds = run.steps.seconds
    early = min(len(seconds) * 2 // 3, CALIBRATION.usual_steps)
    slow_s = CALIBRATION.slow_step * max(seconds[early:])
    return 1 + max((index for index in range(early) if seconds[index] > slow_s), default=0)
