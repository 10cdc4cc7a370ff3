"""The harness's handle on one worker process."""

import dataclasses
import itertools
import marshal
import math
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

from harness.errors import JobError
from harness.runner.host import machine
from harness.runner.process.endings import Exit, Stop, ending_of
from harness.runner.process.launches import Launch
from harness.runner.process.reports import Ending
from harness.runner.process.tree import TreeMeter
from harness.runner.progress import Progress, steps_done
from harness.worker import messages
from harness.worker.job import LAUNCHED

SUPERVISOR = Path(__file__).with_name("supervisor.py")
OVERSLEPT_S = 3
EXIT_S = 30
"""For exit handlers, once the report is written."""
IDLE_S, SILENT_S = 300, 7200
"""Without `timeout_s`: how long a run may do nothing, and how long it may work with no word from the probe."""


def _pipe(path: str) -> int:
    """Open at both ends, so that opening never blocks and reading never meets the end."""
    os.mkfifo(path)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


class Worker:
    def __init__(self, launch: Launch, progress: Progress) -> None:
        self._progress, job = progress, launch.job
        self._messages, self._orders = _pipe(job.messages_path), _pipe(job.orders_path)
        self._unread = b""
        order = {
            "command": launch.command(connected=True),
            "rank_logs": [job.log_path(rank) for rank in range(job.ranks) if job.ranks > 1],
            "folder": str(launch.folder),
            "env": launch.env,
            "launched": LAUNCHED,
            "cleanup": f"{job.scratch}/cleanup",
        }
        command = [sys.executable, "-P", "-S", str(SUPERVISOR)]
        self._supervisor = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        self._begin(launch)
        assert self._supervisor.stdin
        self._supervisor.stdin.write(marshal.dumps(order))
        self._supervisor.stdin.flush()

    def _begin(self, launch: Launch) -> None:
        self.launch, job = launch, launch.job
        self.ending: Ending | None = None
        self.step_s: float | None = None
        self.position, self._suspended = 0.0, False
        self._used_s = 0.0
        """Of its own time, without its waits. So are the times below."""
        self._progress_at: list[float] = []
        self._deadline_s = launch.timeout_s or IDLE_S
        self._steps_done = self._reports = 0
        self._all_steps, self._renewal = job.all_steps, launch.timeout_steps
        self._teardown_s = 0.0
        self._exit_s = min(EXIT_S, self._deadline_s + 5)
        self._warmed_up_at: float | None = None
        self._loop_ended_at: float | None = None
        self._oom_kills = machine.oom_kills()
        self._tree = TreeMeter(self._supervisor.pid, without_first=job.child_memory or job.ranks > 1, serves=job.serves)
        self._sample_at = self._tree.interval_s
        """In its own time, or each sample would fall at the start of a turn."""

    def follow(self, launch: Launch) -> None:
        self._begin(launch)
        os.write(self._orders, messages.encode(messages.Next(launch.write_job(connected=True))))

    def go(self, until: float) -> None:
        os.write(self._orders, messages.encode(messages.Go(until)))

    def wait(self) -> None:
        """Returns when it waits for a turn, or has ended."""
        launch, last = self.launch, time.monotonic()
        assert self._supervisor.stdout
        exited = self._supervisor.stdout.fileno()
        while True:
            until_sample_s = math.inf if self._reports else self._sample_at - self._used_s
            wait_s = max(min(self._deadline_s - self._used_s, until_sample_s, 1), 0)
            by_the_calendar = time.time()
            ready, _, _ = select.select([self._messages, exited], [], [], wait_s)
            now = time.monotonic()
            if time.time() - by_the_calendar > wait_s + OVERSLEPT_S:
                self._suspended, last = True, now
            self._used_s, last = self._used_s + now - last, now
            waiting = self._messages in ready and self._read_messages()
            if self._used_s >= self._sample_at and not self._reports:
                self._tree.sample()
                self._sample_at = self._used_s + self._tree.interval_s
            elif waiting and launch.watch_steps and not self._reports:  # at a turn's end, that disturbs nobody
                self._tree.sample()
            if exited in ready:
                return self._end(None)
            if max(self._tree.load_bytes, self._tree.peak_bytes) > launch.memory_limit_bytes:
                return self._end(Stop("out-of-memory"))
            if waiting:
                return
            if self._used_s >= self._deadline_s and self._is_still_working():
                self._deadline_s = self._used_s + IDLE_S
            if self._used_s >= self._deadline_s:
                if self._reports < launch.job.ranks:
                    return self._end(self._out_of_time())
                self._teardown_s = self._exit_s
                return self._end(None)
            self._progress()

    def _read_messages(self) -> bool:
        """True if it now waits."""
        *lines, self._unread = (self._unread + os.read(self._messages, 2**16)).split(b"\n")
        waiting = False
        for line in lines:
            match messages.decode(line):
                case messages.Progress(done, all_steps):
                    self._steps_done, self._all_steps = done, all_steps
                    if (done >= self._renewal or not self.launch.timeout_s) and not self._reports:
                        self._deadline_s = self._used_s + (self.launch.timeout_s or IDLE_S)
                        self._renewal = done + self.launch.timeout_steps
                    self._progress_at.append(self._used_s)
                    self._say_stepping()
                case messages.WarmedUp() if self._warmed_up_at is None:
                    self._warmed_up_at = self._used_s
                    self._tree.end_loading(watch_steps=self.launch.watch_steps)
                    if not self.launch.watch_steps:
                        self._sample_at = math.inf
                case messages.LoopEnded():
                    self._loop_ended_at = self._used_s
                case messages.Waiting(step_s, position):
                    self.step_s, self.position, waiting = step_s, position, True
                case messages.Reported():
                    self._reports += 1
                    if self._reports == self.launch.job.ranks:
                        self._deadline_s = self._used_s + self._exit_s
                case messages.Staying():
                    self._conclude(0, [""], None)  # what it has printed comes with its last run
                    waiting = True
                case messages.TornDown(seconds):
                    self._teardown_s = max(self._teardown_s, seconds)
                case messages.StorageFailed(cause):
                    raise JobError(f"could not store outputs ({cause}); make room, then add --resume")
        return waiting

    def _say_stepping(self) -> None:
        job = self.launch.job
        if not job.takes_turns or self._steps_done < job.warmup:
            doing = "warming up" if job.takes_turns else "stepping"
            if job.serves:
                doing = "under load" if self._steps_done else "warming up"
                return self._progress(doing=f"{self.launch.key.variant} is {doing}")
            self._progress(
                doing=f"{self.launch.key.variant} is {doing}", detail=steps_done(self._steps_done, self._all_steps)
            )

    @property
    def _silent_s(self) -> float:
        return self._used_s - (self._progress_at[-1] if self._progress_at else 0)

    def _is_still_working(self) -> bool:
        """Loading, compiling and one long step all go without a word."""
        is_patient = not self.launch.timeout_s and self._reports < self.launch.job.ranks
        return is_patient and self._silent_s < SILENT_S and self._tree.has_worked()

    def _out_of_time(self) -> Stop:
        """It hung if it has been silent for far longer than it ever was between two signs of progress."""
        times, silent_s = self._progress_at, self._silent_s
        gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
        progressing = bool(gaps) and silent_s < 2 * max(gaps) + 2 * self.launch.job.progress_s
        return Stop("timed-out" if progressing and self.launch.timeout_s else "hung", silent_s)

    def _kill(self, *, with_stacks: bool = False) -> bytes:
        output, _ = self._supervisor.communicate(b"stacks" if with_stacks else None)
        os.close(self._messages)
        os.close(self._orders)
        return output

    def close(self) -> None:
        if self._supervisor.returncode is None:
            self._kill()

    def _end(self, stop: Stop | None) -> None:
        output = self._kill(with_stacks=bool(stop and stop.outcome != "out-of-memory"))
        code, logs = marshal.loads(output) if output else (-signal.SIGKILL, [""])
        self._conclude(code, logs, stop)

    def _conclude(self, code: int, logs: list[str], stop: Stop | None) -> None:
        observed_s = (self._loop_ended_at or self._used_s) - (self._warmed_up_at or 0)
        starved = machine.oom_kills() > self._oom_kills
        ending = ending_of(
            self.launch,
            Exit(code, logs, stop, starved, self._teardown_s, self._steps_done, observed_s),
            self._tree,
        )
        self.ending = dataclasses.replace(ending, suspended=self._suspended)
