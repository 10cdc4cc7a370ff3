"""Follows the Slurm jobs that measure a result."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.actions.conclude import Judged, conclude
from harness.errors import JobError
from harness.records.store import Store
from harness.runner.cluster import slurm
from harness.runner.cluster.parts import Parts
from harness.runner.cluster.slurm import JobState


@dataclass(frozen=True)
class Jobs:
    states: list[JobState]
    shares: list[list[str]]
    """The candidates of each part."""
    rounds: int

    @property
    def active(self) -> bool:
        return any(job.active for job in self.states)

    @property
    def unfinished(self) -> list[JobState]:
        return [job for job in self.states if job.state != "finished"]


def status(folder: Path) -> Jobs:
    parts = Parts(Store.open(folder))
    return Jobs(slurm.states(parts), parts.order().shares, parts.manifest().rounds)


def _once_ended(folder: Path, waiting: Callable[[Jobs], None]) -> Jobs:
    began = time.monotonic()
    while (jobs := status(folder)).active:
        waiting(jobs)
        time.sleep(min(1 + (time.monotonic() - began) / 30, 15))  # a busy controller must not be asked often
    return jobs


def cancel(folder: Path, waiting: Callable[[Jobs], None]) -> Jobs:
    """Waits until they have gone, since `--resume` submits no part that still has a job."""
    slurm.cancel(Parts(Store.open(folder)))
    return _once_ended(folder, waiting)


def ending(job: JobState) -> str:
    return f"stopped in round {job.rounds_begun}" if job.rounds_begun else "stopped before its first round"


def collect(folder: Path, waiting: Callable[[Jobs], None]) -> tuple[Judged, Jobs]:
    """Waits for the jobs, merges their parts, and decides."""
    try:
        jobs = _once_ended(folder, waiting)
    except KeyboardInterrupt:
        raise JobError(f"the jobs go on; use `harness collect` or `harness cancel` on {folder}") from None
    store = Store.open(folder)
    Parts(store).merge({job.part: f"its Slurm job {ending(job)}" for job in jobs.unfinished})
    return conclude(store), jobs
