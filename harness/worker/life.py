"""One worker, from its job to its exit."""

from __future__ import annotations

import atexit
import faulthandler
import inspect
import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import facts, torch_internals
from .job import Job
from .loading import Snapshot, load
from .messages import Channel, Pipes, Reported, TornDown, Unheard
from .outputs.storage import Storage
from .probe import Probe
from .report import Outputs, Report, Run
from .timing.background import python_threads

OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "_alloc_failed",
    "resource_exhausted",
)
JOIN_S = 4
"""How long threads that the workload left running may take to end."""


def _call(function: Callable[..., object], probe: Probe, job: Job) -> None:
    returned = function(probe, **job.keywords)
    if inspect.iscoroutine(returned):
        import asyncio

        asyncio.run(returned)


def _failure(error: BaseException) -> tuple[str, str]:
    message = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")
    if getattr(error, "outcome", "") == "hung":  # a built-in workload says so of its server
        return "hung", str(error)
    starved = isinstance(error, MemoryError) or "OutOfMemory" in type(error).__name__
    starved = starved or any(words in message.lower() for words in OUT_OF_MEMORY)
    return "out-of-memory" if starved else "crashed", message[:400]


def _defaults(function: Callable[..., object], job: Job) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {
        p.name: facts.plain(p.default) for p in parameters if p.default is not p.empty and p.name not in job.keywords
    }


def attempt(job: Job, probe: Probe, find: Callable[[Job], Callable[..., object]] = load) -> Report:
    """Runs the workload, and says how that ended."""
    defaults: dict[str, Any] = {}
    try:
        function = find(job)
        defaults = _defaults(function, job)
        _call(function, probe, job)
    except BaseException as error:
        if job.debug:
            raise
        if not isinstance(error, SystemExit) or error.code:
            traceback.print_exc()
            outcome, message = _failure(error)
            # A device may be broken by now, so the probe is asked for nothing.
            killed = getattr(error.__cause__ or error, "returncode", 0) == -signal.SIGKILL
            run = Run(outcome, message, steps_done=probe.steps_done, defaults=defaults)
            return Report(run, Outputs(), failed_at=time.monotonic(), child_killed=killed)
    report = probe.report()
    report.run.defaults = defaults
    if not probe.finished:
        steps = f"{len(report.run.steps)} of {job.all_steps} steps"
        report.run.outcome, report.run.steps_done = "ended-early", probe.steps_done
        report.run.error = f"the workload returned after {steps}; loop over all of probe.steps() or probe.each()"
    return report


def _probe(job: Job, channel: Channel, rank: int) -> Probe:
    if job.kernels or (job.trace and not rank):
        from .capture import KernelProbe, ProfilingProbe

        return (KernelProbe if job.kernels else ProfilingProbe)(job, channel, rank)
    return Probe(job, channel, rank)


def _describe(job: Job, report: Report, warnings: list[str]) -> None:
    run = report.run
    run.resolved = facts.checkpoint(job.keywords) | run.resolved
    run.warnings += [*facts.compiler_warnings(), *warnings]
    if job.describe:
        run.environment = facts.environment()
    if folders := job.worktree[:1] or ([job.project, *job.import_path] if job.project else []):
        report.loaded = facts.loaded_under(folders)
    if job.worktree:
        run.foreign_code = facts.foreign_code(*map(Path, job.worktree), by_path=job.child_memory)


def _exit_now(code: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


class Exit:
    """After the report, Python waits for the workload's threads, and then calls its exit handlers. Both may work."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._began: float | None = None
        self._joined = threading.Event()
        atexit.register(self._end)  # the first to be registered is the last to be called

    def begin(self) -> None:
        self._began = time.perf_counter()
        atexit.register(self._joined.set)
        threading.Thread(target=self._give_up, daemon=True).start()

    def _end(self) -> None:
        if self._began is not None:
            self._channel.send(TornDown(time.perf_counter() - self._began))

    def _give_up(self) -> None:
        """A thread may never end."""
        if self._joined.wait(JOIN_S / 2):
            return
        halfway = python_threads()
        if self._joined.wait(JOIN_S / 2):
            return
        if python_threads() == halfway:  # they are only idle
            self._began = time.perf_counter()
        atexit._run_exitfuncs()
        _exit_now(0)


def _read(job_file: Path) -> Job:
    return Job(**json.loads(job_file.read_text("utf-8")))


def _carry_out(job: Job, channel: Channel, rank: int, warnings: list[str]) -> bool:
    """Returns whether it ended well."""
    report = attempt(job, _probe(job, channel, rank))
    _describe(job, report, warnings)
    Storage(job.blobs, channel).write(Path(job.report_path(rank)), lambda file: file.write(report.to_json().encode()))
    channel.send(Reported())
    return report.run.outcome == "ok"


def run(job_file: Path) -> None:
    job = _read(job_file)
    rank = int(os.environ["RANK"]) if job.ranks > 1 else 0
    channel = Pipes(job) if job.connected else Unheard()
    if job.connected and job.ranks > 1:
        log = os.open(job.log_path(rank), os.O_WRONLY)
        for stream in (1, 2):
            os.dup2(log, stream)
    # A process group that was not destroyed can abort Python's teardown, and so the other ranks.
    if job.ranks > 1 or job.exits_at_once:
        atexit.register(_exit_now, 0)
    exit_ = Exit(channel)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # shows where a hung workload is stuck
    sys.argv = [job.file or job.module]
    warnings = facts.collect_warnings()
    at_launch = Snapshot()
    while (is_ok := _carry_out(job, channel, rank, warnings)) and job.stays and isinstance(channel, Pipes):
        job = _read(Path(channel.next_job()))
        at_launch.restore(job)
    if not is_ok and job.ranks > 1:
        _exit_now(1)  # so that torchrun stops the other ranks
    torch_internals.stop_compilers()
    exit_.begin()
