"""The worker's side of taking turns: it goes quiet, says so, and blocks until it is told to go on."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any

SETTLE_S = 0.25
"""Idle OpenMP and BLAS threads spin for up to 200 ms. They would slow the next variant down, so we wait them out."""


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:  # the thread or process has just ended, or this is not Linux
        return ""


def _tasks(pid: int | str) -> list[str]:
    try:
        return [entry.path for entry in os.scandir(f"/proc/{pid}/task")]
    except OSError:
        return []


def _cpu_s(kernel_id: int, *, thread: bool) -> float:
    """Through Linux's CPU clock of a thread or a process, which is exact and safe to read after it has ended."""
    with contextlib.suppress(OSError):
        if sys.platform == "linux":
            return time.clock_gettime(~kernel_id << 3 | (6 if thread else 2))
    return 0.0


def _children_cpu_s(pid: int | str = "self") -> float:
    children = [int(child) for task in _tasks(pid) for child in _read(f"{task}/children").split()]
    return sum(_cpu_s(child, thread=False) + _children_cpu_s(child) for child in children)


def _python_threads() -> dict[int, float]:
    """CPU seconds of the other Python threads, but for tqdm's monitor, which wakes now and then to do nothing."""
    others = [
        t for t in threading.enumerate() if t is not threading.current_thread() and type(t).__name__ != "TMonitor"
    ]
    return {t.native_id: _cpu_s(t.native_id, thread=True) for t in others if t.native_id}


def _others_running() -> bool:
    own = f"/{threading.get_native_id()}"
    return any(
        _read(f"{task}/stat").rpartition(") ")[2][:1] == "R" for task in _tasks("self") if not task.endswith(own)
    )


class Turns:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._channel = socket.socket(fileno=descriptor).makefile("rw")
        self._waits = self._busy_waits = 0

    @property
    def works_while_waiting(self) -> bool:
        """Such work would be free, and would slow the others down."""
        return self._busy_waits >= max(2, self._waits / 3)

    def wait(self, state: dict[str, Any]) -> int:
        """Returns the step before which this worker must wait again."""
        at_yield, began = _python_threads(), time.perf_counter()
        while (running := _others_running()) and time.perf_counter() - began < SETTLE_S:
            time.sleep(0.0005)
        threads, cpu_s, settled = _python_threads(), time.process_time() + _children_cpu_s(), time.perf_counter()
        ran_on = any(
            threads[thread] - used > 0.001 if thread in threads else settled - began > 0.003
            for thread, used in at_yield.items()
        )
        self._channel.write(json.dumps({**state, "background": self.works_while_waiting}) + "\n")
        self._channel.flush()
        answer = self._channel.readline()
        if not answer:  # the harness is gone
            os._exit(1)
        waited_s = time.perf_counter() - settled
        used_s = time.process_time() + _children_cpu_s() - cpu_s
        if waited_s > 0.005 or ran_on or running:
            self._waits += 1
            self._busy_waits += running or ran_on or _python_threads() != threads or used_s > 0.005 + waited_s / 10
        return int(answer)
