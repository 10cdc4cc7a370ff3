"""Stands between the harness and one worker, so that nothing the worker starts can outlive either of them.

It reads what to start from standard input. When the worker ends, or standard input closes (as it does when the harness
is killed), it kills every descendant. Then it writes the exit code and the logs: the worker's, then each rank's.

One is started for every run, so it starts without the site's packages, and imports little: `json` and `subprocess`
would double its cost.
"""

import contextlib
import ctypes
import marshal
import os
import select
import signal
import sys
import time

LOG_BYTES = 128 * 2**10
"""Kept from each end of a log."""
PR_SET_CHILD_SUBREAPER = 36
STDIN = 0
CLEANUP_S = 60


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
    if "psutil" not in sys.modules:
        import site

        site.main()
    import psutil

    try:
        return [child.pid for child in psutil.Process(pid).children()]
    except psutil.Error:
        return []


def send(number: int, pids: list[int]) -> None:
    for pid in pids:
        with contextlib.suppress(OSError):
            os.kill(pid, number)


def kill_orphans() -> None:
    """They become our children, even those that left the worker's process group."""
    with contextlib.suppress(ChildProcessError):  # none is left
        while True:
            if os.waitpid(-1, os.WNOHANG) == (0, 0):
                send(signal.SIGKILL, children(os.getpid()))
                os.wait()


def clean_up(script: str, env: dict[str, str]) -> None:
    """For what is no descendant, as a container is not."""
    if os.path.exists(script):  # noqa: PTH110
        quiet = [(os.POSIX_SPAWN_DUP2, os.open(os.devnull, os.O_RDWR), stream) for stream in (0, 1, 2)]
        pid, deadline = os.posix_spawn("/bin/sh", ["sh", script], env, file_actions=quiet), time.monotonic() + CLEANUP_S
        while not os.waitpid(pid, os.WNOHANG)[0] and time.monotonic() < deadline:
            time.sleep(0.05)
        kill_orphans()


def signal_pipe() -> int:
    """A descriptor from which the numbers of signals can be read, so that `select` wakes for them."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return reader


def start_worker(command: list[str], folder: str, env: dict[str, str], launched: str) -> tuple[int, Log]:
    reader, writer = os.pipe()
    os.chdir(folder)
    streams = [
        (os.POSIX_SPAWN_DUP2, os.open(os.devnull, os.O_RDONLY), 0),
        (os.POSIX_SPAWN_DUP2, writer, 1),
        (os.POSIX_SPAWN_DUP2, writer, 2),
    ]
    env[launched] = repr(time.perf_counter())
    pid = os.posix_spawn(command[0], command, env, file_actions=streams, setsid=True)
    os.close(writer)
    return pid, Log(reader)


def watch(worker: int, logs: list[Log], signals: int) -> int | None:
    """Reads the logs until the worker ends, which gives its status, or until SIGTERM or standard input says to stop."""
    watched = [STDIN, signals, *(log.descriptor for log in logs)]
    while not (ended := os.waitpid(worker, os.WNOHANG))[0]:
        ready, _, _ = select.select(watched, [], [])
        for log in logs:
            if log.descriptor in ready and not log.read():
                watched.remove(log.descriptor)
        if signals in ready and signal.SIGTERM in os.read(signals, 64):
            return None
        if STDIN in ready:
            if os.read(STDIN, 64):  # the workload hangs: have it, or its ranks, print their stacks
                send(signal.SIGUSR1, children(worker) if len(logs) > 1 else [worker])
                drain(logs, 0.3)
            return None
    return ended[1]


def main() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals = signal_pipe()
    order = marshal.load(sys.stdin.buffer)
    for path in order["rank_logs"]:
        os.mkfifo(path)
    rank_logs = [Log(os.open(path, os.O_RDWR)) for path in order["rank_logs"]]
    worker, log = start_worker(order["command"], order["folder"], order["env"], order["launched"])
    logs = [log, *rank_logs]
    status = watch(worker, logs, signals)
    send(signal.SIGKILL, [-worker])
    if status is None:
        _, status = os.waitpid(worker, 0)
    kill_orphans()
    clean_up(order["cleanup"], order["env"])
    drain(logs, 0)
    with contextlib.suppress(BrokenPipeError):
        marshal.dump((os.waitstatus_to_exitcode(status), [log.content() for log in logs]), sys.stdout.buffer)
        sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main()
