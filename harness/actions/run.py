"""Measures a study, here or in Slurm jobs."""

import contextlib
import dataclasses
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness.actions.conclude import Judged, conclude_once
from harness.actions.resume import open_result
from harness.errors import JobError
from harness.project import kept_folder
from harness.quality.golden import read_golden
from harness.records.manifest import Measured
from harness.records.run import Run, RunKey
from harness.records.search import Search
from harness.runner import leftovers, provenance
from harness.runner.cluster import parts, slurm
from harness.runner.process.launches import Launcher
from harness.runner.process.reports import read_reports
from harness.runner.process.turns import Start
from harness.runner.process.worker import Worker
from harness.runner.progress import Display
from harness.runner.scoring.prompts import with_golden_prompts
from harness.runner.session import Session
from harness.study.commits import AGAINST
from harness.study.document import Document
from harness.study.plan import Plan, read_plan
from harness.study.schema import Slurm


class Interrupted(JobError):
    """By Ctrl-C, or a signal to stop."""


@dataclass(frozen=True)
class Narrowing:
    """What the flags change in a study."""

    only: Sequence[str] = ()
    twin: bool = False
    rounds: int | Literal["auto"] | None = None
    steps: int | None = None
    quick: bool = False


@dataclass(frozen=True)
class Request:
    """A study that has been read and checked, with its flags."""

    plan: Plan
    narrowing: Narrowing
    commits: str
    """As hashes, so that the range means the same later."""
    slurm: Slurm | None
    typed: str = ""
    """For a study without a file: the command or the call that made it."""
    from_python: bool = False
    search: Search | None = None

    def command(self, study: str) -> str:
        if self.typed:
            return self.typed
        base, alone, _ = self.commits.partition(AGAINST)
        narrowing, words = self.narrowing, ["harness", "run", study]
        for name in narrowing.only:
            words += ["--only", name]
        for flag, value in (
            ("--rounds", narrowing.rounds),
            ("--steps", narrowing.steps),
            ("--against", base) if alone else ("--commits", self.commits),
        ):
            if value:
                words += [flag, str(value)]
        if narrowing.twin:
            words.append("--twin")
        if narrowing.quick:
            words.append("--quick")
        if self.slurm:
            words += ["--launcher", "slurm"]
        return shlex.join(words)

    @property
    def shares(self) -> list[list[str]]:
        """The candidates of each job, on a cluster."""
        return parts.share_out(self.plan, self.slurm.jobs) if self.slurm else []


def read_request(
    study: Path | Document, narrowing: Narrowing, commits: str = "", cluster: dict[str, Any] | None = None
) -> Request:
    """`cluster` sends it to Slurm, and overrides the study's `slurm` keys."""
    plan = with_golden_prompts(read_plan(study, commits=commits))
    if commits:
        ends = plan.variants[0].revision[:12], plan.variants[-1].revision[:12]
        commits = (AGAINST if AGAINST in commits else "..").join(ends)
    options = None
    if cluster is not None:
        sbatch = plan.study.slurm.options | cluster.get("options", {})
        options = plan.study.slurm.model_copy(update={**cluster, "options": sbatch})
    return Request(
        plan.narrowed(**dataclasses.asdict(narrowing)),
        narrowing,
        commits,
        options,
        "" if plan.document.has_file else "harness.run({…})",
        from_python=not plan.document.has_file,
    )


def describe(request: Request) -> Measured:
    """What would be measured. Nothing is stored."""
    plan = request.plan
    if plan.study.golden:
        read_golden(plan.path.parent / plan.study.golden)
    manifest = leftovers.recalled(plan.folder, provenance.describe_measuring(plan, request.command(plan.path.name)))
    manifest = manifest.model_copy(update={"search": request.search})
    return parts.unplaced(manifest) if request.slurm else manifest


def measure(
    request: Request, out: Path | None, display: Display, *, resume: bool = False, start: Start = Worker
) -> Judged:
    store = open_result(request.plan, describe(request), out, resume)
    try:
        went_on = not store.decided
        Session(request.plan, store, display, start).run()
        if went_on and (kept := kept_folder() / store.manifest().id).is_dir():
            display.say(f"{kept} is now out of date; keep this result again.")
        judged = conclude_once(store)
        if went_on:
            leftovers.remember(request.plan.folder, store, judged.decision)
        return judged
    except KeyboardInterrupt:
        if request.from_python:  # whose caller expects its own interrupt
            raise
        again = f"{request.command(str(request.plan.path))} --out {shlex.quote(str(store.folder))} --resume"
        raise Interrupted(f"interrupted, with the finished rounds stored; go on with: {again}") from None


def submit(request: Request, out: Path | None, *, resume: bool = False) -> Path:
    """Returns the result's folder, without waiting for the jobs."""
    assert request.slurm
    slurm.require_slurm()
    whole = parts.Parts(open_result(request.plan, describe(request), out, resume))
    if resume and whole.folder.exists():
        whole.reopen(request.plan)
    if not whole.folder.exists():
        study, narrowing = request.plan.path.resolve(), dataclasses.asdict(request.narrowing)
        whole.save(parts.Order(study=study, commits=request.commits, narrowing=narrowing, shares=request.shares))
    slurm.submit(whole, request.slurm)
    return whole.whole.folder


def debug(request: Request, name: str, *, stdout: int | None = None) -> Run:
    """Runs a variant's first case with the terminal attached and no time limit. Returns the run, and stores nothing."""
    plan = request.plan
    with tempfile.TemporaryDirectory() as folder:
        key = RunKey(variant=plan.variant(name).name, case=plan.cases[0].name, group="debug")
        launch = Launcher(plan, Path(folder)).launch(key, debug=True)
        worker = subprocess.Popen(launch.command(), cwd=launch.folder, env=launch.env, stdout=stdout)
        while worker.returncode is None:
            with contextlib.suppress(KeyboardInterrupt):  # Ctrl-C is for the debugger
                worker.wait()
        report = read_reports(launch)[0]
    return report.run if report else Run(**key.model_dump(), outcome="crashed")
