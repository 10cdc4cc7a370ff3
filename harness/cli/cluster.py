"""`harness status`, `harness collect` and `harness cancel`, for results that Slurm jobs measure."""

import dataclasses
import shlex
import sys
import time
from collections import Counter

from typer import Exit

from harness.cli.verdict import ResultFolder
from harness.console import Json, print_json
from harness.errors import JobError


def status(result: ResultFolder, as_json: Json = False) -> None:
    """Show how far a result's Slurm jobs have got."""
    from harness.cli.display import print_table
    from harness.measure import slurm
    from harness.measure.parts import Parts
    from harness.records.store import Store

    parts = Parts(Store.open(result))
    jobs, shares, rounds = slurm.states(parts), parts.order().shares, parts.whole.manifest().rounds
    if as_json:
        listed = [{**dataclasses.asdict(job), "candidates": shares[job.part]} for job in jobs]
        return print_json({"result": str(result), "active": any(job.active for job in jobs), "jobs": listed})
    print_table(
        [
            {
                "Job": job.job,
                "State": job.state,
                "Round": f"{job.rounds_begun} of {rounds}",
                "Candidates": ", ".join(shares[job.part]),
            }
            for job in jobs
        ]
    )
    print(f"To wait for the jobs and merge their parts: harness collect {shlex.quote(str(result))}")


def collect(result: ResultFolder, as_json: Json = False) -> None:
    """Wait for a result's Slurm jobs, merge their parts, and decide."""
    from harness.cli.display import print_decision
    from harness.measure import slurm
    from harness.measure.parts import Parts
    from harness.records.store import Store

    parts, said, began = Parts(Store.open(result)), "", time.monotonic()
    rounds = parts.whole.manifest().rounds
    try:
        while (jobs := slurm.states(parts)) and any(job.active for job in jobs):
            counts = ", ".join(f"{count} {state}" for state, count in Counter(job.state for job in jobs).items())
            line = f"Jobs: {counts}. Rounds: {sum(job.rounds_begun for job in jobs)} of {rounds * len(jobs)}."
            if line != said:
                print(said := line, file=sys.stderr)
            time.sleep(min(1 + (time.monotonic() - began) / 30, 30))  # a busy controller must not be asked often
    except KeyboardInterrupt:
        raise JobError(f"the jobs go on; use `harness collect` or `harness cancel` on {result}") from None
    unfinished = [job for job in jobs if job.state != "finished"]
    endings = {
        job.part: f"stopped in round {job.rounds_begun}" if job.rounds_begun else "never ran" for job in unfinished
    }
    decision = parts.merge({part: f"its Slurm job {ending}" for part, ending in endings.items()})
    print_decision(parts.whole.manifest(), decision, result, as_json)
    for job in unfinished:
        advice = f"see {job.log}, or submit it again with --resume --out {shlex.quote(str(result))}"
        print(f"error: job {job.job} ({job.state}) {endings[job.part]}; {advice}", file=sys.stderr)
    raise Exit(bool(unfinished) or decision.baseline_failed)


def cancel(result: ResultFolder, as_json: Json = False) -> None:
    """Cancel a result's Slurm jobs. Their finished rounds stay."""
    from harness.measure import slurm
    from harness.measure.parts import Parts
    from harness.records.store import Store

    slurm.cancel(Parts(Store.open(result)))
    status(result, as_json)
