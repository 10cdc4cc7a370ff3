"""The harness's handle on one worker process."""

import contextlib
import dataclasses
import json
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from harness.errors import JobError
from harness.measure import machine, ranks
from harness.present import wording
from harness.records.run import RunKey
from harness.worker.job import LAUNCHED, STORAGE_FAILED, STORAGE_MESSAGE, Job

WORKER = Path(__file__).parents[1] / "worker" / "main.py"
SUPERVISOR = Path(__file__).with_name("supervisor.py")


@dataclass(frozen=True)
class Launch:
    """All that it takes to start one run."""

    key: RunKey
    job: Job
    python: str
    folder: Path
    env: dict[str, str]
    scratch: Path
    timeout_s: float
    memory_limit_bytes: float | None = None

    def command(self, **changes: Any) -> list[str]:
        """Writes the job, and returns the command that runs it."""
        path = self.scratch / "job.json"
        path.write_text(json.dumps(dataclasses.asdict(dataclasses.replace(self.job, **changes))), "utf-8")
        torchrun = [
            "-m",
            "torch.distributed.run",
            "--standalone",
            "--local-addr=127.0.0.1",
            f"--nproc-per-node={self.job.ranks}",
        ]
        return [self.python, *(torchrun if self.job.ranks > 1 else []), str(WORKER), str(path)]

    def reports(self) -> list[dict[str, Any]]:
        """What each rank wrote. Empty for one that did not get that far."""
        found: list[dict[str, Any]] = [{} for _ in range(self.job.ranks)]
        for rank, report in enumerate(found):
            with contextlib.suppress(FileNotFoundError, ValueError):
                report.update(json.loads(Path(f"{self.job.report}{rank}").read_text("utf-8")))
        return found


@dataclass(frozen=True)
class Ending:
    launch: Launch
    run: dict[str, Any]
    outputs: dict[str, Any]
    log: str

    @property
    def outcome(self) -> str:
        return str(self.run.get("outcome", "ok"))


class Worker:
    def __init__(self, launch: Launch, tick: Callable[[], None], *, takes_turns: bool = False) -> None:
        self.launch = launch
        self.state: dict[str, Any] = {}
        """What it said when it last ended a turn."""
        self.ending: Ending | None = None
        self._tick = tick
        self._used_s = 0.0
        self._oom_kills = machine.oom_kills()
        self._channel, theirs = socket.socketpair()
        log = str(launch.scratch / "log") if launch.job.ranks > 1 else ""
        with theirs:
            order = {
                "command": launch.command(channel=theirs.fileno() if takes_turns else None, log=log),
                "rank_logs": [f"{log}{rank}" for rank in range(launch.job.ranks) if log],
                "folder": str(launch.folder),
                "env": launch.env,
                "launched": LAUNCHED,
                "channel": theirs.fileno(),
            }
            self._supervisor = subprocess.Popen(
                [sys.executable, "-P", str(SUPERVISOR)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        assert self._supervisor.stdin
        self._supervisor.stdin.write(json.dumps(order).encode() + b"\n")
        self._supervisor.stdin.flush()

    def run_until(self, step: int) -> None:
        """Gives it a turn."""
        with contextlib.suppress(OSError):  # it died while waiting, which `wait` will find
            self._channel.sendall(b"%d\n" % step)
        self.wait()

    def wait(self) -> None:
        """Returns when it has ended its turn, or ended altogether."""
        launch, received, began = self.launch, b"", time.monotonic()
        while not received.endswith(b"\n"):
            left_s = launch.timeout_s - self._used_s - (time.monotonic() - began)
            if left_s <= 0:
                return self._end(
                    "hung", f"it was still working after {launch.timeout_s:g} s; raise `timeout_s` if need be"
                )
            self._channel.settimeout(min(left_s, 0.05 if launch.memory_limit_bytes else 1))
            try:
                block = self._channel.recv(4096)
            except TimeoutError:
                self._tick()
                if launch.memory_limit_bytes and self._rss_bytes() > launch.memory_limit_bytes:
                    return self._end(*self._over_limit())
                continue
            except ConnectionError:
                block = b""
            if not block:
                return self._end()
            received += block
        self._used_s += time.monotonic() - began
        self.state = json.loads(received)

    def close(self, *, hung: bool = False) -> bytes:
        """Ends it and all that it started."""
        if self._supervisor.returncode is not None:
            return b""
        output, _ = self._supervisor.communicate(b"hung" if hung else None)
        self._channel.close()
        return output

    def _rss_bytes(self) -> int:
        try:
            return sum(
                child.memory_info().rss for child in psutil.Process(self._supervisor.pid).children(recursive=True)
            )
        except psutil.Error:
            return 0

    def _over_limit(self) -> tuple[str, str]:
        return "out-of-memory", f"it passed the limit of {wording.size(self.launch.memory_limit_bytes or 0)}"

    def _end(self, outcome: str = "", error: str = "") -> None:
        code, raw_logs = json.loads(self.close(hung=outcome == "hung") or f'[{-signal.SIGKILL}, [""]]')
        log, *rank_logs = map(_readable, raw_logs)
        reports = self.launch.reports()
        report, whose = (reports[0] if code == 0 else {}), ""
        if rank_logs and not outcome and all(each and "outcome" not in each["run"] for each in reports):
            report, log = ranks.merged(reports), ranks.joined(rank_logs, 0)
        elif rank_logs:
            rank, code = ranks.first_to_fail(reports, log, rank_logs, code, hung=bool(outcome))
            report, whose = ({}, "") if rank is None else (reports[rank], f"on rank {rank}, ")
            log = log if rank is None and not any(rank_logs) else ranks.joined(rank_logs, rank or 0)
        last_line = log.strip().rpartition("\n")[2][:200]
        if code == STORAGE_FAILED and STORAGE_MESSAGE in log:
            cause = log.partition(STORAGE_MESSAGE)[2].partition("\n")[0]
            raise JobError(f"could not store outputs ({cause}); make room, then add --resume")
        run = report.get("run", {})
        peak = max(run.get("rss_bytes", 0), run.get("load_rss_bytes", 0))
        if self.launch.memory_limit_bytes and peak > self.launch.memory_limit_bytes:
            outcome, error = self._over_limit()
        elif not outcome and not report:
            outcome, error = _sudden_end(code, last_line)
        if outcome:
            run |= {"outcome": outcome, "error": error}
        if "killed by SIGKILL" in run.get("error", "") and machine.oom_kills() > self._oom_kills:
            run |= {"outcome": "out-of-memory", "error": "the kernel killed it for want of memory"}
        if whose:
            run["error"] = whose + run["error"]
        self.ending = Ending(self.launch, run, report.get("outputs", {}), log)


def _sudden_end(code: int, last_line: str) -> tuple[str, str]:
    if code == 0:
        return "ended-early", "the process exited before its last step"
    if code < 0:
        return "crashed", f"it was killed by {signal.Signals(-code).name}"
    return "crashed", f"it exited with code {code}" + (f" after printing: {last_line}" if last_line else "")


def _readable(log: str) -> str:
    """As a terminal would leave it: without colours, and with only the last state of a progress bar."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n"))
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|[\0-\x08\x0b-\x1f]", "", "\n".join(lines))
