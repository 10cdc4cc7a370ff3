"""Whether the workload's threads or child processes go on working while its steps wait.

This sees only what uses our processor. It spares the other variants a noisy neighbour; a confirmation finds the rest.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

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


def _children(pid: int | str = "self") -> list[int]:
    return [int(child) for task in _tasks(pid) for child in _read(f"{task}/children").split()]


def _children_cpu_s(pid: int | str = "self") -> float:
    return sum(_cpu_s(child, thread=False) + _children_cpu_s(child) for child in _children(pid))


def python_threads() -> dict[int, float]:
    """CPU seconds of the other Python threads, but for tqdm's monitor, which wakes now and then to do nothing."""
    used = {}
    for thread in threading.enumerate():
        if thread.native_id and thread is not threading.current_thread() and type(thread).__name__ != "TMonitor":
            used[thread.native_id] = _cpu_s(thread.native_id, thread=True)
    return used


def _others_running() -> bool:
    this_thread = f"/{threading.get_native_id()}"
    for task in _tasks("self"):
        state = _read(f"{task}/stat").rpartition(") ")[2][:1]
        if state == "R" and not task.endswith(this_thread):
            return True
    return False


def _settle() -> bool:
    """Waits for the process to go quiet. True if it had real work left, and not just idle threads that spin."""
    before, began = python_threads(), time.monotonic()
    while _others_running():
        if time.monotonic() - began > SETTLE_S:
            return True
        time.sleep(0.0005)
    after, waited_s = python_threads(), time.monotonic() - began
    for thread, used_s in before.items():
        if thread in after and after[thread] - used_s > 0.001:
            return True
        if thread not in after and waited_s > 0.003:
            return True
    return False


class Background:
    def __init__(self) -> None:
        self._waits = self._busy_waits = 0
        self.settled_s = 0.0
        """How long the process last took to go quiet."""

    @property
    def works_while_waiting(self) -> bool:
        return self._busy_waits >= max(2, self._waits / 3)

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """For a wait between turns."""
        began = time.monotonic()
        ran_on = _settle()
        self.settled_s = time.monotonic() - began
        threads, cpu_s, began = python_threads(), time.process_time() + _children_cpu_s(), time.monotonic()
        yield
        waited_s = time.monotonic() - began
        used_s = time.process_time() + _children_cpu_s() - cpu_s
        if ran_on or waited_s > 0.005:
            self._waits += 1
            self._busy_waits += ran_on or python_threads() != threads or used_s > 0.005 + waited_s / 10

    def would_work_while_waiting(self, step_s: float) -> bool:
        """Tries one wait, so that the accuracy run can tell before any round is spent on it."""
        if python_threads() or _children():
            with self.watched():
                time.sleep(min(max(1.5 * step_s, 0.02), 0.5))
        return bool(self._busy_waits)
