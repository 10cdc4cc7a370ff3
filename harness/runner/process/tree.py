"""The memory of a run's whole process tree. A worker knows only its own peak, so the tree is sampled from outside."""

import contextlib
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness.worker.torch_internals import COMPILER_PROGRAM
from harness.workloads.serving.container import ENGINES

SAMPLE_S = 0.05
COST_SHARE = 0.02
"""Of one core. Reading a large process takes about 10 ms for each GB, and holds it up."""
LOADING_SHARE = 0.1
"""For listing the processes, while no step is timed."""
BUSY_SHARE, BUSY_BYTES_PER_S = 0.02, 10_000


@dataclass(frozen=True)
class _Usage:
    private_bytes: int
    """With its share of what it has in common with its relatives, as after a fork."""
    file_bytes: int = 0
    now_bytes: int = 0
    peak_bytes: int = 0


def _sizes(pid: int, file: str) -> dict[str, int]:
    text = Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    return {name: int(kib) * 1024 for name, kib in re.findall(r"^(\w+):\s+(\d+) kB", text, re.MULTILINE)}


def _usage(process: psutil.Process, *, alone: bool) -> _Usage:
    if sys.platform != "linux":
        return _Usage(process.memory_info().rss)
    status = _sizes(process.pid, "status")
    shares = {} if alone else _sizes(process.pid, "smaps_rollup")
    private = status.get("VmRSS", 0) - status.get("RssFile", 0)
    if "Pss_Anon" in shares:
        private = shares["Pss_Anon"] + shares["Pss_Shmem"]
    return _Usage(private, status.get("RssFile", 0), status.get("VmRSS", 0), status.get("VmHWM", 0))


def _usages(processes: list[psutil.Process]) -> dict[int, _Usage]:
    """Parents come first. Between its vfork and its exec, a child shows its parent's memory as its own."""
    usages: dict[int, _Usage] = {}
    for process in processes:
        with contextlib.suppress(OSError, psutil.Error):  # it has just ended
            usage = _usage(process, alone=len(processes) == 1)
            if usage != usages.get(process.ppid()):
                usages[process.pid] = usage
    return usages


def _load_on_the_server(worker: psutil.Process) -> list[psutil.Process]:
    """All but its oldest child, with their own."""
    with contextlib.suppress(psutil.Error):
        later = sorted(worker.children(), key=lambda child: (child.create_time(), child.pid))[1:]
        return [process for child in later for process in (child, *child.children(recursive=True))]
    return []


def _listens(process: psutil.Process) -> bool:
    try:
        return any(socket.status == psutil.CONN_LISTEN for socket in process.net_connections("tcp"))
    except psutil.Error:
        return False


def _command(process: psutil.Process) -> list[str]:
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def _is_a_compiler(process: psutil.Process) -> bool:
    """Inductor's pool is as large as the machine has cores, whatever the model."""
    return any(word.endswith(COMPILER_PROGRAM) for word in _command(process)[:3])


def _work_done(process: psutil.Process) -> tuple[float, int]:
    """Seconds of processor time, with its ended children's, and bytes read and written."""
    try:
        counters = process.io_counters() if sys.platform == "linux" else None
        return sum(process.cpu_times()[:4]), counters.read_chars + counters.write_chars if counters else 0
    except psutil.Error:
        return 0, 0


def _is_a_container(process: psutil.Process) -> bool:
    """Or its client, which may forward its port."""
    return any(Path(word).name in (*ENGINES, "ssh", "kubectl") for word in _command(process)[:2])


class TreeMeter:
    def __init__(self, supervisor: int, *, without_first: bool, serves: bool = False) -> None:
        """`without_first` leaves out a worker that only launches: torchrun, or the one that runs a command."""
        self._supervisor, self._without_first = psutil.Process(supervisor), without_first
        self._serves = serves
        self.interval_s = SAMPLE_S
        """Until the next sample."""
        self.has_children = False
        """Beside its steps. Libraries run helpers as they load, as torch does `ldconfig`."""
        self._is_loading = True
        self.holds_the_server = False
        """Whether a server is in the tree, and not only a client of its container or its host."""
        self.load_bytes = self.peak_bytes = 0
        self._peaks: dict[int, int] = {}
        self._worked = (time.monotonic(), 0.0, 0)

    def _processes(self, *, with_compilers: bool = False) -> list[psutil.Process]:
        try:
            processes = self._supervisor.children(recursive=True)
        except psutil.Error:
            return []
        processes = [process for process in processes if with_compilers or not _is_a_compiler(process)]
        if self._serves and processes:
            load = _load_on_the_server(processes[0])
            processes = [process for process in processes if process not in load]
        return processes[1:] if self._without_first else processes

    def sample(self) -> None:
        began, processes = time.thread_time(), self._processes()
        listed = time.thread_time()
        usages = _usages(processes)
        if not self._is_loading and not self.has_children:  # an ending process has no command, and may be a compiler
            self.has_children = any(map(_command, processes if self._without_first else processes[1:]))
        if usages:
            # Relatives mostly map the same files. Their spikes since the last sample need not have come together.
            spikes = [u.peak_bytes - u.now_bytes for pid, u in usages.items() if u.peak_bytes > self._peaks.get(pid, 0)]
            shared = max(usage.file_bytes for usage in usages.values()) + max([0, *spikes])
            self.peak_bytes = max(self.peak_bytes, sum(usage.private_bytes for usage in usages.values()) + shared)
            self._peaks = {pid: usage.peak_bytes for pid, usage in usages.items()}
        listing_s = (listed - began) / (LOADING_SHARE if self._is_loading else COST_SHARE)
        self.interval_s = max(SAMPLE_S, listing_s + (time.thread_time() - listed) / COST_SHARE)

    def has_worked(self) -> bool:
        """Since this was last asked. An idle thread that wakes now and then is no work."""
        done = [_work_done(process) for process in self._processes(with_compilers=True)]
        before, self._worked = self._worked, (time.monotonic(), sum(s for s, _ in done), sum(n for _, n in done))
        seconds, cpu_s, moved_bytes = (abs(now - then) for now, then in zip(self._worked, before, strict=True))
        return cpu_s > BUSY_SHARE * seconds or moved_bytes > BUSY_BYTES_PER_S * seconds

    def end_loading(self, *, watch_steps: bool) -> None:
        """The worker has reset its own peak. Its children's are reset here."""
        self._is_loading = False
        if not watch_steps:
            self.load_bytes, self.peak_bytes, self._peaks = self.peak_bytes, 0, {}
            return
        self.sample()
        self.holds_the_server = (
            self._serves and not any(map(_is_a_container, self._processes())) and any(map(_listens, self._processes()))
        )
        self.load_bytes, self.peak_bytes, self._peaks = self.peak_bytes, 0, {}
        for process in self._processes()[0 if self._without_first else 1 :]:
            with contextlib.suppress(OSError):
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")
