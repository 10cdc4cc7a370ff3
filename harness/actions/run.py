"""Measures a study, here or in Slurm jobs."""

import contextlib
import dataclasses
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.actions.conclude import Judged, begin, conclude_once
from harness.errors import InputError, JobError
from harness.measure import parts, provenance, slurm
from harness.measure.launches import Launcher
from harness.measure.reports import read_reports
from harness.measure.session import Display, Session, exclusive
from harness.project import artifacts_folder
from harness.quality.golden import read_golden
from harness.records.manifest import MANIFEST, Manifest, Measured
from harness.records.run import Run, RunKey
from harness.records.store import Store, find_results
from harness.study.plan import Plan, read_plan
from harness.study.schema import Slurm


@dataclass(frozen=True)
class Narrowing:
    """What the flags change in a study."""

    only: Sequence[str] = ()
    twin: bool = False
    rounds: int | None = None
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

    def command(self, study: str) -> str:
        narrowing, words = self.narrowing, ["harness", "run", study]
        for name in narrowing.only:
            words += ["--only", name]
        for flag, value in (("--rounds", narrowing.rounds), ("--steps", narrowing.steps), ("--commits", self.commits)):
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
    study: Path, narrowing: Narrowing, commits: str = "", cluster: dict[str, Any] | None = None
) -> Request:
    """`cluster` sends it to Slurm, and overrides the study's `slurm` keys."""
    plan = read_plan(study, commits=commits)
    if commits:
        commits = f"{plan.variants[0].revision[:12]}..{plan.variants[-1].revision[:12]}"
    options = None
    if cluster is not None:
        sbatch = plan.study.slurm.options | cluster.get("options", {})
        options = plan.study.slurm.model_copy(update={**cluster, "options": sbatch})
    return Request(plan.narrowed(**dataclasses.asdict(narrowing)), narrowing, commits, options)


def describe(request: Request) -> Measured:
    """What would be measured. Nothing is stored."""
    plan = request.plan
    if plan.study.golden:
        read_golden(plan.path.parent / plan.study.golden)
    manifest = provenance.describe_measuring(plan, request.command(plan.path.name))
    return parts.unplaced(manifest) if request.slurm else manifest


def count_runs(manifest: Measured, shares: list[list[str]]) -> int:
    if not shares and manifest.baseline.not_run:
        return 0
    groups = shares or [group.candidates for group in manifest.groups]
    checked = shares or [[name for candidates in groups for name in candidates]]
    checks = len(manifest.cases) * sum(len(candidates) + 1 for candidates in checked)
    return checks + len(manifest.gating_cases) * manifest.rounds * sum(len(candidates) + 1 for candidates in groups)


def measure(request: Request, out: Path | None, display: Display, *, resume: bool = False) -> Judged:
    store = _open(describe(request), out, resume)
    try:
        Session(request.plan, store, display).run()
        return conclude_once(store)
    except KeyboardInterrupt:
        again = f"{request.command(str(request.plan.path))} --out {shlex.quote(str(store.folder))} --resume"
        raise JobError(f"interrupted, with the finished rounds stored; go on with: {again}") from None


def submit(request: Request, out: Path | None, *, resume: bool = False) -> Path:
    """Returns the result's folder, without waiting for the jobs."""
    assert request.slurm
    manifest = describe(request)
    slurm.require_slurm()
    whole = parts.Parts(_open(manifest, out, resume))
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


def _open(manifest: Measured, out: Path | None, resume: bool) -> Store:
    stopped_before_writing = out and not (out / MANIFEST).exists()
    if not resume or stopped_before_writing:
        return begin(manifest, out, advice="add --resume to finish it, or choose another --out")
    store = Store(out or _latest_unfinished(manifest))
    stored = store.manifest()
    if not isinstance(stored, Measured):
        raise InputError(
            f"{store.folder}: was made by `{stored.command}`, and has no runs to resume; choose another --out"
        )
    if stored.launcher != manifest.launcher:
        raise InputError(f"{store.folder}: was begun with `{stored.command}`; resume it with the same launcher")
    if not stored.complete and not stored.groups[0].checks:
        return _begin_again(store, manifest.model_copy(update={"id": stored.id}))
    here = manifest.machine if manifest.launcher == "local" else None
    if stored.groups[0].checks:
        provenance.check_unchanged(stored, manifest.source, here, store.folder)
    return store


def _begin_again(store: Store, manifest: Measured) -> Store:
    """Format 1 stopped the clock for outputs, so its rounds cannot share an interval with ours. They are set aside."""
    with exclusive(store):
        earlier = store.folder / ".format-1"
        earlier.mkdir(exist_ok=True)
        shutil.copyfile(store.file(MANIFEST), earlier / MANIFEST)
        for path in store.folder.iterdir():
            if path.is_dir() and path != earlier:
                path.rename(earlier / path.name)
        store.save(manifest)
    return store


def _study_of(manifest: Manifest) -> tuple[str, ...]:
    return manifest.origin, manifest.name, manifest.source.study, manifest.source.folder


def _latest_unfinished(manifest: Measured) -> Path:
    unfinished = []
    for store in map(Store, find_results(artifacts_folder())):
        with contextlib.suppress(InputError):  # a damaged result is for `reportgen check` to name
            if not store.decided and _study_of(stored := store.manifest()) == _study_of(manifest):
                unfinished.append((stored.created, store.folder))
    if not unfinished:
        raise InputError(
            f"{manifest.source.study}: artifacts/ has no unfinished result of this study; name one with --out"
        )
    return max(unfinished)[1]
