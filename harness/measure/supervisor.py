"""Stands between the harness and one worker, so that nothing the worker starts can outlive either of them.

It reads one line of JSON that says what to start. When the worker ends, or standard input closes (as it does when the
harness is killed), it kills every descendant. Then it prints, as JSON, the exit code and the logs: the worker's, then
each rank's.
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

import psutil

LOG_BYTES = 128 * 2**10
"""Kept from each end of a log."""
PR_SET_CHILD_SUBREAPER = 36


class Log:
    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.head, self.tail, self.size = descriptor, b"", b"", 0

    def read(self) -> bool:
        """False at the end."""
        block = os.read(self.descriptor, 2**16)
        room = LOG_BYTES - len(self.head)
        self.head, self.tail = self.head + block[:room], (self.tail + block[room:])[-LOG_BYTES:]
        self.size += len(block)
        return bool(block)

    def content(self) -> str:
        cut = self.size - len(self.head) - len(self.tail)
        gap = f"\n[{cut:,} bytes of output left out]\n".encode() if cut else b""
        return (self.head + gap + self.tail).decode(errors="replace")


def drain(logs: list[Log], quiet_s: float) -> None:
    """Reads until nothing has come for a while, or for a second."""
    watched, deadline = {log.descriptor: log for log in logs}, time.monotonic() + 1
    while watched and time.monotonic() < deadline and (ready := select.select(list(watched), [], [], quiet_s)[0]):
        for descriptor in ready:
            if not watched[descriptor].read():
                del watched[descriptor]


def kill_all(worker: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
    # Orphans become our children, even those that left the worker's process group.
    while descendants := psutil.Process().children(recursive=True):
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                process.kill()
        with contextlib.suppress(ChildProcessError):
            os.wait()


def main() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wake, alarm = os.pipe()
    os.set_blocking(alarm, False)
    signal.set_wakeup_fd(alarm)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    order = json.loads(sys.stdin.buffer.readline())
    for path in order["rank_logs"]:
        os.mkfifo(path)
    logs = [Log(os.open(path, os.O_RDWR)) for path in order["rank_logs"]]
    worker = subprocess.Popen(
        order["command"],
        cwd=order["folder"],
        env={**order["env"], order["launched"]: repr(time.perf_counter())},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[order["channel"]],
        start_new_session=True,
    )
    assert worker.stdout
    logs.insert(0, Log(worker.stdout.fileno()))
    watched = [0, wake, *(log.descriptor for log in logs)]
    while worker.poll() is None:
        ready = select.select(watched, [], [])[0]
        for log in logs:
            if log.descriptor in ready and not log.read():
                watched.remove(log.descriptor)
        if wake in ready and signal.SIGTERM in os.read(wake, 64):
            break
        if 0 in ready:
            if os.read(0, 64):  # the workload hangs: have it print its stack
                with contextlib.suppress(psutil.Error):
                    for process in psutil.Process(worker.pid).children() if logs[1:] else [worker]:
                        process.send_signal(signal.SIGUSR1)
                drain(logs, 0.3)
            break
    kill_all(worker)
    drain(logs, 0)
    os.close(order["channel"])
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps([worker.returncode, [log.content() for log in logs]]), flush=True)


if __name__ == "__main__":
    main()
