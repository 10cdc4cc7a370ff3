"""`harness run`."""

import re
import shlex
import signal
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from harness.console import Json
from harness.errors import InputError, JobError

if TYPE_CHECKING:
    from harness.records.manifest import Manifest
    from harness.records.store import Store

Launcher = StrEnum("Launcher", "local slurm")
StudyFile = Annotated[Path, Argument(metavar="STUDY", help="The study's YAML file.", show_default=False)]


def run(
    study: StudyFile,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result's folder; by default a new one under artifacts/.")
    ] = None,
    commits: Annotated[str, Option(metavar="A..B", help="A is the baseline, and each later commit a candidate.")] = "",
    only: Annotated[
        list[str] | None, Option(metavar="NAME", help="Measure only this candidate. May be repeated.")
    ] = None,
    rounds: Annotated[int | None, Option(min=1, max=1000, metavar="N", help="Rounds, in place of the study's.")] = None,
    steps: Annotated[int | None, Option(min=1, metavar="N", help="Measured steps, in place of the study's.")] = None,
    twin: Annotated[
        bool, Option("--twin", help="Enter the baseline again as a candidate, to show the noise floor.")
    ] = False,
    quick: Annotated[bool, Option("--quick", help="One round, for a first look. It never recommends.")] = False,
    debug: Annotated[
        str | None, Option(metavar="NAME", help="Run this variant once in the foreground, where breakpoints work.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the study and print the plan.")] = False,
    resume: Annotated[
        bool, Option("--resume", help="Finish the result in --out, or else the study's latest unfinished one.")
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
    from harness.cli import cluster, display, preview
    from harness.measure import parts, provenance, slurm
    from harness.measure.session import Session
    from harness.quality.golden import read_golden
    from harness.study.plan import read_plan

    plan = read_plan(study, commits=commits)
    flags = [word for name in only or [] for word in ("--only", name)]
    flags += [
        word for flag, value in (("--rounds", rounds), ("--steps", steps)) if value for word in (flag, str(value))
    ]
    commits = commits and f"{plan.variants[0].revision[:12]}..{plan.variants[-1].revision[:12]}"
    flags += ["--commits", commits] * bool(commits) + ["--twin"] * twin + ["--quick"] * quick
    narrowing: dict[str, Any] = {"only": only or [], "twin": twin, "rounds": rounds, "steps": steps, "quick": quick}
    plan = plan.narrowed(**narrowing)
    given = {"jobs": jobs, "partition": partition, "gpus": gpus, "time_min": time_min}
    given = {name: value for name, value in given.items() if value is not None}
    on_cluster = launcher == Launcher.slurm
    if (given or sbatch or detach) and not on_cluster:
        raise InputError("Slurm's flags need a cluster; add --launcher slurm")
    if debug:
        raise typer.Exit(preview.debug(plan, debug, as_json))
    if plan.study.golden:
        read_golden(study.parent / plan.study.golden)
    flags += ["--launcher", "slurm"] * on_cluster
    manifest = provenance.new_manifest(plan, shlex.join(["harness", "run", study.name, *flags]))
    options = plan.study.slurm.model_copy(update={**given, "options": plan.study.slurm.options | _pairs(sbatch or [])})
    shares = parts.share_out(plan, options.jobs) if on_cluster else []
    if dry_run:
        return preview.print_plan(parts.unplaced(manifest) if on_cluster else manifest, shares, as_json)
    if on_cluster:
        slurm.require_slurm()
        manifest = parts.unplaced(manifest)
    store = _store_to_resume(manifest, out) if resume else _new_store(manifest, out)
    if on_cluster:
        spread = parts.Parts(store)
        if not spread.folder.exists():
            spread.save(parts.Order(study=study.resolve(), commits=commits, narrowing=narrowing, shares=shares))
        slurm.submit(spread, options)
        return cluster.status(store.folder, as_json) if detach else cluster.collect(store.folder, as_json)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with display.ProgressDisplay() as progress:
            decision = Session(plan, store, progress).run()
    except KeyboardInterrupt:
        again = shlex.join(["harness", "run", str(study), *flags, "--out", str(store.folder), "--resume"])
        raise JobError(f"interrupted, with the finished rounds stored; go on with: {again}") from None
    display.print_decision(store.manifest(), decision, store.folder, as_json)
    raise typer.Exit(decision.baseline_failed)


def _pairs(entries: list[str]) -> dict[str, str | bool]:
    pairs: dict[str, str | bool] = {}
    for entry in entries:
        if not (found := re.fullmatch(r"-*([a-z][a-z_-]*)(?:=(.*))?", entry)):
            raise InputError(f"--sbatch {entry}: is no option of sbatch; write it as --sbatch account=NAME")
        pairs[found[1]] = {None: True, "true": True, "false": False}.get(found[2], found[2])
    return pairs


def _new_store(manifest: "Manifest", out: Path | None) -> "Store":
    from harness.records.store import create_store

    return create_store(manifest, out, advice="add --resume to finish it, or choose another --out")


def _store_to_resume(manifest: "Manifest", out: Path | None) -> "Store":
    from harness.measure.provenance import check_unchanged
    from harness.records.store import MANIFEST, Store, find_results, project_root

    if out and not (out / MANIFEST).exists():  # it was stopped before it had written anything
        return _new_store(manifest, out)
    unfinished = []
    for folder in [] if out else find_results(project_root() / "artifacts"):
        try:
            stored = Store(folder).manifest()
        except InputError:
            continue
        same = (stored.name, stored.source.study, stored.source.folder) == (
            manifest.name,
            manifest.source.study,
            manifest.source.folder,
        )
        if same and not Store(folder).file("verdict.json").exists():
            unfinished.append((stored.created, folder))
    if not out and not unfinished:
        raise InputError(
            f"{manifest.source.study}: artifacts/ has no unfinished result of this study; name one with --out"
        )
    store = Store(out or max(unfinished)[1])
    stored, on_cluster = store.manifest(), manifest.command.endswith("--launcher slurm")
    if on_cluster != stored.command.endswith("--launcher slurm"):
        raise InputError(f"{store.folder}: was begun with `{stored.command}`; resume it with the same launcher")
    check_unchanged(stored, manifest.source, None if on_cluster else manifest.machine, store.folder)
    return store
