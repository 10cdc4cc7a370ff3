"""Runs one workload and reports on it. Started by path, with the path of a job file as its argument."""

from __future__ import annotations

import faulthandler
import importlib
import importlib.util
import inspect
import json
import os
import signal
import sys
import time
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

if __name__ == "__main__":
    # The user's interpreter may lack perfledger, or have a `harness` of its own. So this folder becomes a package
    # under a private name, and leaves the import path, where its modules would hide the user's.
    __package__ = "_perfledger_worker"
    sys.modules[__package__] = types.ModuleType(__package__)
    sys.modules[__package__].__path__ = [str(Path(__file__).parent)]
    sys.path[:] = [entry for entry in sys.path if entry != str(Path(__file__).resolve().parent)]

from . import facts
from .capture import KernelProbe, ProfilingProbe
from .job import STORAGE_FAILED, STORAGE_MESSAGE, Job
from .probe import Probe

OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "_alloc_failed",
    "resource_exhausted",
)


def load(job: Job) -> Callable[..., object]:
    sys.path[:0] = job.import_path
    if job.module:
        module = importlib.import_module(job.module)
    else:
        name = Path(job.file).stem
        if name in sys.modules or "." in name or str(Path(job.file).parent) not in job.import_path:
            name = "_perfledger_workload"
        spec = importlib.util.spec_from_file_location(name, job.file)
        assert spec and spec.loader
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    function: Callable[..., object] = getattr(module, job.function)
    return function


def attempt(job: Job, probe: Probe) -> dict[str, Any]:
    """Runs the workload, and says how that ended."""
    report: dict[str, Any] = {}
    try:
        function = load(job)
        parameters = inspect.signature(function).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.default is not p.empty and p.name not in job.keywords}
        report["defaults"] = facts.plain(defaults)
        function(probe, **job.keywords)
    except BaseException as error:
        if job.debug:
            raise
        if not isinstance(error, SystemExit) or error.code:
            traceback.print_exc()
            message = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")
            starved = isinstance(error, MemoryError) or "OutOfMemory" in type(error).__name__
            starved = starved or any(words in message.lower() for words in OUT_OF_MEMORY)
            return {**report, "outcome": "out-of-memory" if starved else "crashed", "error": message[:400]}
    if not probe.finished:
        error_text = f"the workload returned after {probe.steps_done} of {job.warmup + job.steps} steps"
        return {**report, "outcome": "ended-early", "error": f"{error_text}; loop over all of probe.steps()"}
    return report


def main() -> None:
    job = Job(**json.loads(Path(sys.argv[1]).read_text("utf-8")))
    rank = int(os.environ["RANK"]) if job.ranks > 1 else 0
    if job.log:
        pipe = os.open(f"{job.log}{rank}", os.O_WRONLY)
        for stream in (1, 2):
            os.dup2(pipe, stream)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # shows where a hung workload is stuck
    sys.argv = [job.file or job.module]
    warnings = facts.collect_warnings()
    probe = KernelProbe(job) if job.kernels else ProfilingProbe(job) if job.trace and not rank else Probe(job)
    run = {**attempt(job, probe), **probe.measurements()}
    ended = time.perf_counter()
    run["resolved"] = facts.checkpoint(job.keywords) | run["resolved"]
    run["warnings"] = [*probe.recorder.warnings, *facts.compiler_warnings(), *warnings]
    if job.describe:
        run["environment"] = facts.environment()
    if job.worktree:
        run["foreign_code"] = facts.foreign_code(*map(Path, job.worktree), by_path=job.child_memory)
    if isinstance(probe, ProfilingProbe):
        run["profile"] = probe.found
    code = int("outcome" in run and job.ranks > 1)  # so that torchrun stops the other ranks
    try:
        report = {"run": run, "outputs": probe.recorder.outputs(), "ended": ended}
        Path(f"{job.report}{rank}").write_text(json.dumps(report), "utf-8")
    except OSError as error:
        print(f"\n{STORAGE_MESSAGE}{error}", file=sys.stderr)
        code = STORAGE_FAILED
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)  # a thread that the workload left running must not turn a finished run into a hung one


if __name__ == "__main__":
    main()
