"""The stored tensors of cases that share a launch. They can be large, and their accuracy runs are quick to repeat."""

from pathlib import Path

from harness.records.result import Result
from harness.records.run import Run
from harness.records.store import Store
from harness.runner.schedule.sharing import shared_cases
from harness.thresholds import THRESHOLDS


def _files(store: Store, result: Result) -> list[tuple[Run, list[Path]]]:
    shared_a_launch, files = any(run.follows for run in result.runs), []
    for run in result.runs if shared_a_launch else ():
        if run.purpose == "check" and store.has_outputs(run):
            arrays = [array for calls in store.outputs(run).tensors.values() for array in calls]
            files.append((run, [store.file(f"outputs/blobs/{array.blob}") for array in arrays]))
    return files


def delete_large(store: Store, result: Result) -> None:
    """Once they have been scored."""
    cases = shared_cases(result)
    files = {path for run, paths in _files(store, result) if run.case in cases for path in paths if path.exists()}
    if sum(path.stat().st_size for path in files) > THRESHOLDS.calibration.kept_bytes:
        for path in files:
            path.unlink()


def lacking(store: Store, result: Result) -> list[Run]:
    """The accuracy runs whose tensors were deleted."""
    return [run for run, paths in _files(store, result) if not all(path.exists() for path in paths)]
