"""Runs the parts of a result as Slurm jobs, through submitit."""

import contextlib
import importlib.util
import io
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import JobError
from harness.records.store import Store
from harness.runner.cluster.parts import Parts
from harness.runner.progress import ProgressLog
from harness.signals import stop_on_sigterm
from harness.study.schema import Slurm

ENDED = (
    "completed",
    "cancelled",
    "failed",
    "timeout",
    "node_fail",
    "preempted",
    "out_of_memory",
    "boot_fail",
    "deadline",
)
REQUEUES = 10


def require_slurm() -> None:
    if not importlib.util.find_spec("submitit"):
        raise JobError("--launcher slurm needs the `slurm` extra; install it with: pip install 'submitit>=1.5'")
    if not shutil.which("srun"):
        raise JobError("Slurm's commands are not on the PATH; submit from a login node of the cluster")


class _Job:
    def __call__(self, folder: str, part: int) -> None:
        # submitit ignores SIGTERM. But it reaches the workers too, and their deaths are no fault of the candidates'.
        stop_on_sigterm()
        try:
            with ProgressLog(lambda line: print(line, flush=True)) as log:
                Parts(Store(Path(folder))).measure(part, log)
        except KeyboardInterrupt:
            time.sleep(3)  # for the signal that asks for a requeue, if one follows
            sys.exit(1)
        except JobError as error:
            sys.exit(f"error: {error}")

    def checkpoint(self, *arguments: Any) -> Any:
        """Having this makes submitit queue the job again. There is nothing to save: every round is on disk."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, *arguments)


@dataclass(frozen=True)
class JobState:
    part: int
    job: str
    state: str
    rounds_begun: int
    log: str

    @property
    def active(self) -> bool:
        return self.state not in (*ENDED, "finished", "ended")


def _name(parts: Parts) -> str:
    return f"perfledger-{parts.whole.manifest().id}"


def _ask(*command: str) -> str:
    require_slurm()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise JobError(f"{command[0]}: {done.stderr.strip()}; try again when the cluster answers")
    return done.stdout


def states(parts: Parts) -> list[JobState]:
    """From squeue, since submitit's own need accounting storage, which small clusters lack."""
    order, found = parts.order(), []
    lines = _ask("squeue", "-h", "-r", "-t", "all", "-n", _name(parts), "-o", "%i %T").lower().splitlines()
    listed = dict(line.split() for line in lines)
    for part in range(len(order.shares)):
        job = order.job_ids.get(part, "")
        state = "finished" if parts.finished(part) else listed.get(job, "ended")
        found.append(
            JobState(part, job, state, parts.rounds_begun(part), str(parts.folder / "slurm" / f"{job}_0_log.out"))
        )
    return found


def submit(parts: Parts, slurm: Slurm) -> None:
    """Submits the parts that are neither finished nor in the queue."""
    import submitit

    due = [job.part for job in states(parts) if job.state != "finished" and not job.active]
    if not due:
        return
    options = {"exclusive": True, "partition": slurm.partition, "gpus_per_node": slurm.gpus, **slurm.options}
    executor = submitit.SlurmExecutor(parts.folder.resolve() / "slurm", max_num_timeout=REQUEUES)
    executor.update_parameters(
        job_name=_name(parts),
        time=slurm.time_min,
        setup=slurm.setup,
        stderr_to_stdout=True,
        additional_parameters={name.replace("-", "_"): value for name, value in options.items() if value},
    )
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # submitit would print sbatch's complaint as well as raise it
            jobs = executor.map_array(_Job(), [str(parts.whole.folder.resolve())] * len(due), due)
    except submitit.core.utils.FailedJobError as error:
        raise JobError(f"{str(error).strip()}; correct the Slurm options, and add --resume") from None
    order = parts.order()
    submitted = {part: job.job_id for part, job in zip(due, jobs, strict=True)}
    parts.save(order.model_copy(update={"job_ids": order.job_ids | submitted}))


def cancel(parts: Parts) -> None:
    parts.order()
    _ask("scancel", "--name", _name(parts))
