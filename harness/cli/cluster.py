"""`harness status`, `harness collect` and `harness cancel`, for results that Slurm jobs measure."""

import dataclasses
import shlex
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

from harness.cli.verdict import ResultFolder
from harness.console import Json, print_json

if TYPE_CHECKING:
    from harness.actions.cluster import Jobs


def status(result: ResultFolder, as_json: Json = False) -> None:
    """Show how far a result's Slurm jobs have got."""
    from harness.actions import cluster

    _print_jobs(cluster.status(result), result, as_json)


def cancel(result: ResultFolder, as_json: Json = False) -> None:
    """Cancel a result's Slurm jobs. Their finished rounds stay."""
    from harness.actions import cluster

    _print_jobs(cluster.cancel(result, _saying_how_far()), result, as_json)


def collect(result: ResultFolder, as_json: Json = False) -> None:
    """Wait for a result's Slurm jobs, merge their parts, and decide."""
    from harness.actions import cluster
    from harness.cli.display import print_decision

    judged, jobs = cluster.collect(result, _saying_how_far())
    print_decision(judged, as_json)
    for job in jobs.unfinished:
        advice = f"see {job.log}, or submit it again with --resume --out {shlex.quote(str(result))}"
        print(f"error: job {job.job} ({job.state}) {cluster.ending(job)}; {advice}", file=sys.stderr)
    raise Exit(bool(jobs.unfinished) or judged.decision.baseline_failed)


def _saying_how_far() -> Callable[["Jobs"], None]:
    said, said_at = "", 0.0

    def waiting(jobs: "Jobs") -> None:
        nonlocal said, said_at
        by_state = Counter(job.state for job in jobs.states)
        counts = ", ".join(f"{count} {state}" for state, count in by_state.items())
        begun = sum(job.rounds_begun for job in jobs.states)
        line = f"Jobs: {counts}. Rounds: {begun} of at most {jobs.rounds * len(jobs.states)}."
        if line != said or time.monotonic() - said_at > 10:
            print(line, file=sys.stderr)
            said, said_at = line, time.monotonic()

    return waiting


def _print_jobs(jobs: "Jobs", result: Path, as_json: bool) -> None:
    from harness.cli.display import print_table

    if as_json:
        listed = [{**dataclasses.asdict(job), "candidates": jobs.shares[job.part]} for job in jobs.states]
        return print_json({"result": str(result), "active": jobs.active, "jobs": listed})
    rows = []
    for job in jobs.states:
        round_, candidates = f"{job.rounds_begun} of {jobs.rounds}", ", ".join(jobs.shares[job.part])
        rows.append({"Job": job.job, "State": job.state, "Round": round_, "Candidates": candidates})
    print_table(rows)
    folder = shlex.quote(str(result))
    if jobs.unfinished and not jobs.active:
        print(f"To go on, repeat your `harness run` with --resume --out {folder}")
    else:
        print(f"To {'wait for the jobs and ' if jobs.active else ''}merge their parts: harness collect {folder}")
