"""Makes one record of how a run ended, from its reports, its exit code and its logs."""

import re
import signal
from dataclasses import dataclass

from harness.present import wording
from harness.records.run import Outcome, Run
from harness.runner.process import ranks, serving
from harness.runner.process.launches import Launch
from harness.runner.process.reports import Ending, Report, read_reports
from harness.runner.process.tree import TreeMeter


@dataclass(frozen=True)
class Stop:
    """Why the harness ended it."""

    outcome: Outcome
    silent_s: float = 0


@dataclass(frozen=True)
class Exit:
    code: int
    logs: list[str]
    """The worker's or torchrun's, then each rank's."""
    stop: Stop | None
    kernel_was_starved: bool
    """Whether the kernel killed some process for want of memory meanwhile."""
    teardown_s: float
    steps_done: int
    """As it last said."""
    observed_s: float
    """How long its measured steps took, by our clock."""


def ending_of(launch: Launch, exit_: Exit, tree: TreeMeter) -> Ending:
    log, *rank_logs = map(_readable, exit_.logs)
    reports, code, rank = read_reports(launch), exit_.code, None
    report = reports[0]
    finished = [report for report in reports if report and report.run.ok]
    if rank_logs and len(finished) == len(reports):
        report, log = ranks.merged(finished), ranks.joined(rank_logs, 0)
    elif rank_logs:
        rank, code = ranks.first_to_fail(reports, log, rank_logs, code, hung=bool(exit_.stop))
        report = None if rank is None else reports[rank]
        if rank is not None or any(rank_logs):
            log = ranks.joined(rank_logs, rank or 0)
    run = _with_tree(report.run, tree, exit_) if report and report.run.ok else None
    if run and report and launch.job.serves:
        run, outputs = serving.with_served(run, report.outputs, launch.job.keywords, tree)
        report = report.model_copy(update={"outputs": outputs})
    killed = bool(report and report.child_killed)
    if failure := _failure(launch, exit_, run or (report.run if report else None), code, log, killed=killed):
        outcome, error = failure
        known = report.run if report else Run(**launch.key.model_dump(), steps_done=exit_.steps_done)
        run = known.model_copy(
            update={"outcome": outcome, "error": error if rank is None else f"on rank {rank}, {error}"}
        )
    assert run
    return Ending(launch, report.model_copy(update={"run": run}) if report else Report(run=run), log)


def _with_tree(run: Run, tree: TreeMeter, exit_: Exit) -> Run:
    update: dict[str, object] = {"teardown_s": round((run.teardown_s or 0) + exit_.teardown_s, 9)}
    update["untimed_s"] = round(max(exit_.observed_s - run.scanned_s - run.wall_s(run.measured), 0), 6)
    if tree.has_children or run.has_children:
        update["has_children"] = True
        update["rss_bytes"] = max(run.rss_bytes or 0, tree.peak_bytes)
    if tree.has_children or run.load_rss_bytes:
        update["load_rss_bytes"] = max(run.load_rss_bytes or 0, tree.load_bytes)
    if exit_.code:
        update["warnings"] = [*run.warnings, f"After its last step, {_sudden_end(exit_.code, '')}."]
    return run.model_copy(update=update)


def _failure(
    launch: Launch, exit_: Exit, run: Run | None, code: int, log: str, *, killed: bool
) -> tuple[Outcome, str] | None:
    stop = exit_.stop
    peak_bytes = run.peak_rss_bytes if run else 0
    if peak_bytes > launch.memory_limit_bytes or (stop and stop.outcome == "out-of-memory"):
        return "out-of-memory", f"it passed the limit of {wording.size(launch.memory_limit_bytes)}"
    if stop:
        return stop.outcome, _out_of_time(launch, stop, exit_.steps_done)
    killed = killed or (not run and code == -signal.SIGKILL)
    if killed and exit_.kernel_was_starved:
        return "out-of-memory", "the kernel killed it for want of memory"
    if run:
        return None if run.ok else (run.outcome, run.error)
    if code == 0:
        return "ended-early", "the process exited before its last step"
    return "crashed", _sudden_end(code, log.strip().rpartition("\n")[2][:200])


def _out_of_time(launch: Launch, stop: Stop, steps_done: int) -> str:
    if not launch.timeout_s:
        return f"it made no progress for {stop.silent_s:,.0f} s; if it was only slow, give `timeout_s`"
    if stop.outcome == "hung":
        silence = f"the last {stop.silent_s:.0f} s of its {launch.timeout_s:g} s"
        return f"it made no progress in {silence}; raise `timeout_s` if need be"
    if launch.job.serves:
        return f"it was still under load after {launch.timeout_s:g} s; raise `timeout_s`, or lower `load.requests`"
    steps = f"about {wording.count(steps_done, 'step')}"
    return f"it was still working after {launch.timeout_s:g} s, with {steps} done; raise `timeout_s`"


def _sudden_end(code: int, last_line: str) -> str:
    if code < 0:
        names = {number.value: number.name for number in signal.Signals}
        return f"it was killed by {names.get(-code, f'signal {-code}')}"
    return f"it exited with code {code}" + (f" after printing: {last_line}" if last_line else "")


def _readable(log: str) -> str:
    """As a terminal would leave it: without colours, and with only the last state of a progress bar."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in log.split("\n"))
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|[\0-\x08\x0b-\x1f]", "", "\n".join(lines))
