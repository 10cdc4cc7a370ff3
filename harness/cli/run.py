"""`harness run`."""

import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from harness.cli import cluster
from harness.console import Json, print_json
from harness.errors import InputError
from harness.signals import stop_on_sigterm

if TYPE_CHECKING:
    from harness.actions.run import Request
    from harness.records.run import Run

Launcher = StrEnum("Launcher", "local slurm")
StudyFile = Annotated[Path, Argument(metavar="STUDY", help="The study's YAML file.", show_default=False)]


def run(
    study: StudyFile,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result's folder; by default a new one under artifacts/.")
    ] = None,
    commits: Annotated[str, Option(metavar="A..B", help="A is the baseline, and each later commit a candidate.")] = "",
    against: Annotated[
        str, Option(metavar="COMMIT", help="This commit is the baseline, and HEAD the one candidate.")
    ] = "",
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Measure only this candidate. May be repeated.")
    ] = None,
    rounds: Annotated[str, Option(metavar="N|auto", help="Rounds, in place of the study's.")] = "",
    steps: Annotated[
        int | None,
        Option(min=1, max=1_000_000, metavar="N", help="Measured steps in a round, in place of the study's."),
    ] = None,
    twin: Annotated[
        bool, Option("--twin", help="Enter the baseline again, as an A/A control that shows the noise floor.")
    ] = False,
    quick: Annotated[bool, Option("--quick", help="One round, for a rough figure. It never recommends.")] = False,
    debug: Annotated[
        str | None, Option(metavar="NAME", help="Run this variant once in the foreground, where breakpoints work.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the study, print the plan and count the launches of a fresh run.")
    ] = False,
    resume: Annotated[
        bool,
        Option(
            "--resume",
            help="Go on with the result in --out, or else with the study's latest that is unfinished or unsettled.",
        ),
    ] = False,
    launcher: Annotated[
        Launcher, Option(metavar="local|slurm", help="Measure here, or in jobs on a cluster.")
    ] = Launcher.local,
    detach: Annotated[bool, Option("--detach", help="Slurm: submit the jobs, and return at once.")] = False,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Slurm: how many jobs share the candidates.")] = None,
    partition: Annotated[str | None, Option(metavar="NAME", help="Slurm: the partition.")] = None,
    gpus: Annotated[int | None, Option(min=0, metavar="N", help="Slurm: GPUs for each job.")] = None,
    time_min: Annotated[int | None, Option(min=3, metavar="N", help="Slurm: minutes for each job.")] = None,
    sbatch: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Slurm: any other option. May be repeated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure a study's baseline and candidates, and decide on each."""
    from harness.actions import run as action
    from harness.cli.display import print_decision, progress_display
    from harness.study.commits import AGAINST

    given = {"jobs": jobs, "partition": partition, "gpus": gpus, "time_min": time_min, "options": _pairs(sbatch or [])}
    slurm = {name: value for name, value in given.items() if value not in (None, {})}
    on_cluster = launcher == Launcher.slurm
    if (slurm or detach) and not on_cluster:
        raise InputError("Slurm's flags need a cluster; add --launcher slurm")
    if against and commits:
        raise InputError("--against and --commits both name the baseline; keep one")
    commits = f"{against}{AGAINST}HEAD" if against else commits
    narrowing = action.Narrowing(only or [], twin, rounds_from(rounds), steps, quick)
    request = action.read_request(study, narrowing, commits, slurm if on_cluster else None)
    if debug:
        ran = action.debug(request, debug, stdout=sys.stderr.fileno() if as_json else None)
        _print_debugged(debug, ran, as_json)
        raise typer.Exit(not ran.ok)
    if dry_run:
        return _print_plan(request, as_json)
    if on_cluster:
        folder = action.submit(request, out, resume=resume)
        return cluster.status(folder, as_json) if detach else cluster.collect(folder, as_json)
    stop_on_sigterm()
    with progress_display() as progress:
        judged = action.measure(request, out, progress, resume=resume)
    print_decision(judged, as_json)
    raise typer.Exit(judged.decision.baseline_failed)


def rounds_from(given: str) -> int | Literal["auto"] | None:
    if given == "auto":
        return "auto"
    if given and not (re.fullmatch(r"[0-9]{1,4}", given) and 1 <= int(given) <= 1000):
        raise InputError(f"--rounds {given}: is no number of rounds; give `auto`, or a whole number from 1 to 1,000")
    return int(given) if given else None


def _pairs(entries: list[str]) -> dict[str, str | bool]:
    pairs: dict[str, str | bool] = {}
    for entry in entries:
        if not (found := re.fullmatch(r"-*([a-z][a-z_-]*)(?:=(.*))?", entry)):
            raise InputError(f"--sbatch {entry}: is no option of sbatch; write it as --sbatch account=NAME")
        pairs[found[1]] = {None: True, "true": True, "false": False}.get(found[2], found[2])
    return pairs


def _print_plan(request: "Request", as_json: bool) -> None:
    from harness.actions.launch_count import count_launches
    from harness.actions.run import describe
    from harness.analysis.timing.loads import load_name
    from harness.cli.display import print_table
    from harness.present import wording
    from harness.present.rows import plan_rows

    manifest, shares = describe(request), request.shares
    launches = count_launches(request, manifest)
    modes = [group.mode for group in manifest.groups]
    if as_json:
        plan = manifest.model_dump(include={"name", "rounds", "stopping", "warmup", "steps", "cases", "variants"})
        counts = {"runs": launches.usual, "least_runs": launches.least, "most_runs": launches.most}
        return print_json({**plan, "mode": None if shares else modes[0], "jobs": shares, **counts})
    print_table(plan_rows(manifest), f"{manifest.name}: {manifest.workload}")
    print(f"Cases: {', '.join(f'{case.name} (smoke)' if case.smoke else case.name for case in manifest.cases)}")
    if request.plan.endpoints and not request.plan.workload.command:
        loads = [f"{load_name(point)} ({point['requests']} requests)" for point in request.plan.loads()]
        is_auto = request.plan.study.load.concurrency == "auto"
        print(f"Loads: {'the heaviest at which each variant meets the goal' if is_auto else ', '.join(loads)}")
    print(
        f"Each run has {wording.planned_pace(manifest)}. Target: {manifest.target}.",
        f"Slurm jobs: {len(shares)}." if shares else f"Mode: {wording.listing([wording.MODES[m] for m in modes])}.",
    )
    print(f"Launches: at least {launches.least:,}, and at most {launches.most:,}.")
    if manifest.stops_early:
        print(f"  {launches.usual:,} if every candidate passes its accuracy run and is clear after 3 rounds.")
        print(f"  {launches.longest:,} if every one takes all {manifest.rounds} rounds.")
    else:
        print(f"  {launches.usual:,} are the accuracy runs and {wording.count(manifest.rounds, 'round')}.")
    print("  The rest are made only where needed, such as to confirm a winner, or for a noise floor.")


def _print_debugged(name: str, ran: "Run", as_json: bool) -> None:
    from harness.present import wording

    if as_json:
        print_json({"name": name, **ran.model_dump(include={"outcome", "steps"})})
    elif not ran.ok:
        print(f"{name}: {ran.outcome} {ran.error}")
    else:
        times = ", ".join(wording.seconds(step.seconds) for step in ran.steps[:20])
        print(
            f"{name}: start-up took {wording.seconds(ran.startup_s or 0)}, and the steps {times}. Nothing was stored."
        )
