"""Stands between the harness and one worker, so that nothing the worker starts can outlive either of them.

It reads one line of JSON that says what to start. When the worker ends, or standard input closes (as it does when the
harness is killed), it kills every descendant. Then it prints, as JSON, the exit code and the logs: the worker's, then
each rank's.

One is started for every run, so it imports little, and starts without the site's packages.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time

LOG_BYTES = 128 * 2**10
"""Kept from each end of a log."""
PR_SET_CHILD_SUBREAPER = 36
STDIN = 0


class Log:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.head = b""
        self.tail = b""
        self.size = 0

    def read(self) -> bool:
        """False at the end."""
        block = os.read(self.descriptor, 2**16)
        head_bytes = LOG_BYTES - len(self.head)
        self.head += block[:head_bytes]
        self.tail = (self.tail + block[head_bytes:])[-LOG_BYTES:]
        self.size += len(block)
        return bool(block)

    def content(self) -> str:
        cut = self.size - len(self.head) - len(self.tail)
        gap = f"\n[{cut:,} bytes of output left out]\n".encode() if cut else b""
        return (self.head + gap + self.tail).decode(errors="replace")


def drain(logs: list[Log], quiet_s: float) -> None:
    """Reads until nothing has come for a while, or for a second."""
    watched = {log.descriptor: log for log in logs}
    deadline = time.monotonic() + 1
    while watched and time.monotonic() < deadline:
        ready, _, _ = select.select(list(watched), [], [], quiet_s)
        if not ready:
            return
        for descriptor in ready:
            if not watched[descriptor].read():
                del watched[descriptor]


def children(pid: int) -> list[int]:
    import site

    if "psutil" not in sys.modules:
        site.main()
    import psutil

    try:
        return [child.pid for child in psutil.Process(pid).children()]
    except psutil.Error:
        return []


def has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def kill_all(worker: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
    # Orphans become our children, even those that left the worker's process group.
    while has_children():
        for pid in children(os.getpid()):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            os.wait()


def signal_pipe() -> int:
    """A descriptor from which the numbers of signals can be read, so that `select` wakes for them."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return reader


def start_worker(command: list[str], folder: str, env: dict[str, str], launched: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        cwd=folder,
        env={**env, launched: repr(time.perf_counter())},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


def request_stacks(worker: subprocess.Popen[bytes], has_ranks: bool) -> None:
    for pid in children(worker.pid) if has_ranks else [worker.pid]:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGUSR1)


def watch(worker: subprocess.Popen[bytes], logs: list[Log], signals: int) -> None:
    """Reads the logs until the worker ends, or until SIGTERM or standard input says to stop."""
    watched = [STDIN, signals, *(log.descriptor for log in logs)]
    while worker.poll() is None:
        ready, _, _ = select.select(watched, [], [])
        for log in logs:
            if log.descriptor in ready and not log.read():
                watched.remove(log.descriptor)
        if signals in ready and signal.SIGTERM in os.read(signals, 64):
            return
        if STDIN in ready:
            if os.read(STDIN, 64):  # the workload hangs: have it print its stack
                request_stacks(worker, has_ranks=len(logs) > 1)
                drain(logs, 0.3)
            return


def main() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals = signal_pipe()
    order = json.loads(sys.stdin.buffer.readline())
    for path in order["rank_logs"]:
        os.mkfifo(path)
    rank_logs = [Log(os.open(path, os.O_RDWR)) for path in order["rank_logs"]]
    worker = start_worker(order["command"], order["folder"], order["env"], order["launched"])
    assert worker.stdout
    logs = [Log(worker.stdout.fileno()), *rank_logs]
    watch(worker, logs, signals)
    kill_all(worker)
    drain(logs, 0)
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps([worker.returncode, [log.content() for log in logs]]), flush=True)


if __name__ == "__main__":
    main()
