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
from typing import Any, Literal

from harness.actions.conclude import Judged, begin, conclude_once
from harness.analysis.stopping import LEAST_ROUNDS
from harness.errors import InputError, JobError
from harness.measure import parts, provenance, reopening, slurm
from harness.measure.launches import Launcher
from harness.measure.progress import Display
from harness.measure.reports import read_reports
from harness.measure.session import Session, exclusive
from harness.project import artifacts_folder, kept_folder
from harness.quality.golden import read_golden
from harness.records.manifest import MANIFEST, Manifest, Measured
from harness.records.run import Run, RunKey
from harness.records.store import Store, find_results
from harness.study.commits import AGAINST
from harness.study.document import Document
from harness.study.plan import Plan, read_plan
from harness.study.schema import Slurm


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


def _with_golden_prompts(plan: Plan) -> Plan:
    """The built-in prompts may have changed since the golden tokens were recorded."""
    stated = {name for variant in plan.variants for case in plan.cases for name in plan.keywords(variant, case)}
    if plan.workload.label != "transformers" or not plan.study.golden or stated & {"prompt", "prompts"}:
        return plan
    recorded = read_golden(plan.path.parent / plan.study.golden).cases.values()
    if not (prompt := next((case.facts.get("prompt") for case in recorded), None)):
        return plan
    variants = [v.model_copy(update={"settings": {**v.settings, "prompt": prompt}}) for v in plan.variants]
    return dataclasses.replace(plan, variants=variants)


def read_request(
    study: Path | Document, narrowing: Narrowing, commits: str = "", cluster: dict[str, Any] | None = None
) -> Request:
    """`cluster` sends it to Slurm, and overrides the study's `slurm` keys."""
    plan = _with_golden_prompts(read_plan(study, commits=commits))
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
        "" if plan.has_file else "harness.run({…})",
    )


def describe(request: Request) -> Measured:
    """What would be measured. Nothing is stored."""
    plan = request.plan
    if plan.study.golden:
        read_golden(plan.path.parent / plan.study.golden)
    manifest = provenance.describe_measuring(plan, request.command(plan.path.name))
    return parts.unplaced(manifest) if request.slurm else manifest


@dataclass(frozen=True)
class Launches:
    """How many times a workload is started."""

    least: int
    """With `rounds: auto`, the check pass alone: a candidate that fails it gets no rounds."""
    usual: int
    """If all pass it, and settle at the first look."""
    longest: int
    """If all take every round."""
    most: int
    """With every run that may turn out to be needed."""


def count_launches(request: Request, manifest: Measured) -> Launches:
    if not request.slurm and manifest.baseline.not_run:
        return Launches(0, 0, 0, 0)
    parts = request.shares or [[name for group in manifest.groups for name in group.candidates]]
    variants = sum(len(candidates) + 1 for candidates in parts)
    cases, looks = len(manifest.gating_cases), manifest.stopping == "looks"
    checks, round_ = variants * len(manifest.cases), variants * cases
    longest = checks + round_ * manifest.rounds
    noise_floors, forced, kernels = len(parts) * cases, checks + len(parts) * len(manifest.cases), variants
    long_runs = 2 * (variants - len(parts)) * cases
    most = longest + noise_floors + forced + kernels + long_runs
    if request.slurm or manifest.groups[0].mode == "turns":  # a round to find out, and then all the rounds solo
        most += round_ * (1 + manifest.rounds)
    if search := request.plan.study.capacity:
        most += round_ * 2 * search.max.bit_length()
    usual = checks + round_ * LEAST_ROUNDS if looks else longest
    return Launches(checks if looks and variants > len(parts) else usual, usual, longest, most)


def measure(request: Request, out: Path | None, display: Display, *, resume: bool = False) -> Judged:
    store = open_result(request, out, resume)
    try:
        went_on = not store.decided
        Session(request.plan, store, display).run()
        if went_on and (kept := kept_folder() / store.manifest().id).is_dir():
            display.say(f"{kept} is now out of date; keep this result again.")
        return conclude_once(store)
    except KeyboardInterrupt:
        if request.typed.startswith("harness."):  # a Python caller expects its own interrupt
            raise
        again = f"{request.command(str(request.plan.path))} --out {shlex.quote(str(store.folder))} --resume"
        raise JobError(f"interrupted, with the finished rounds stored; go on with: {again}") from None


def submit(request: Request, out: Path | None, *, resume: bool = False) -> Path:
    """Returns the result's folder, without waiting for the jobs."""
    assert request.slurm
    slurm.require_slurm()
    whole = parts.Parts(open_result(request, out, resume))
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


def open_result(request: Request, out: Path | None, resume: bool) -> Store:
    plan, manifest = request.plan, describe(request)
    stopped_before_writing = out and not (out / MANIFEST).exists()
    if not resume or stopped_before_writing:
        return begin(manifest, out, advice="add --resume to finish it, or choose another --out")
    store = Store(out or latest_to_resume(plan, manifest))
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
        resumed = reopening.resumed(store, plan)
        if stored.complete and not resumed.complete:
            reopening.require_outputs(store)
        reopening.store_resumed(store, resumed)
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


def latest_to_resume(plan: Plan, manifest: Measured) -> Path:
    """The study's latest unfinished result, or else its latest, if more rounds could change that."""
    found = []
    for store in map(Store, find_results(artifacts_folder())):
        with contextlib.suppress(InputError):  # a damaged result is for `reportgen check` to name
            if _study_of(stored := store.manifest()) == _study_of(manifest):
                found.append((not store.decided, stored.created, store.folder))
    if found:
        unfinished, _, folder = max(found)
        if unfinished or not reopening.resumed(Store(folder), plan).complete:
            return folder
    raise InputError(
        f"{plan.path.name}: artifacts/ has no unfinished or unsettled result of this study; name one with --out"
    )
