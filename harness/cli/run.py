"""`harness run`."""

import shlex
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness.records.console import Json
from harness.records.errors import InputError, JobError

if TYPE_CHECKING:
    from harness.records.manifest import Manifest
    from harness.records.store import Store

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
    as_json: Json = False,
) -> None:
    """Measure a study's baseline and candidates, and decide on each."""
    from harness.cli import display, preview
    from harness.measure import provenance
    from harness.measure.session import Session
    from harness.quality.golden import read_golden
    from harness.study.plan import read_plan

    plan = read_plan(study, commits=commits)
    flags = [word for name in only or [] for word in ("--only", name)]
    flags += [
        word for flag, value in (("--rounds", rounds), ("--steps", steps)) if value for word in (flag, str(value))
    ]
    flags += ["--commits", f"{plan.variants[0].revision[:12]}..{plan.variants[-1].revision[:12]}"] if commits else []
    flags += ["--twin"] * twin + ["--quick"] * quick
    plan = plan.narrowed(only=only or [], twin=twin, rounds=rounds, steps=steps, quick=quick)
    if debug:
        raise typer.Exit(preview.debug(plan, debug, as_json))
    if plan.study.golden:
        read_golden(study.parent / plan.study.golden)
    manifest = provenance.new_manifest(plan, shlex.join(["harness", "run", study.name, *flags]))
    if dry_run:
        return preview.print_plan(manifest, as_json)
    store = _store_to_resume(manifest, out) if resume else _new_store(manifest, out)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with display.ProgressDisplay() as progress:
            decision = Session(plan, store, progress).run()
    except KeyboardInterrupt:
        again = shlex.join(["harness", "run", str(study), *flags, "--out", str(store.folder), "--resume"])
        raise JobError(f"interrupted, with the finished rounds stored; go on with: {again}") from None
    display.print_decision(store.manifest(), decision, store.folder, as_json)
    raise typer.Exit(decision.baseline_failed)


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
    check_unchanged(store.manifest(), manifest, store.folder)
    return store
