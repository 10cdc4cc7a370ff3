"""Profiles in runs of their own, so that the profiler never colours a timing, and stores what it finds as a result."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.actions.conclude import begin, conclude
from harness.analysis.insights import remarks
from harness.analysis.timing.samples import samples_of_run
from harness.errors import InputError, JobError
from harness.present.findings import explain
from harness.privacy import Scrubber
from harness.profiling import timeline
from harness.profiling.chrome import read_trace
from harness.profiling.nsys import IN_GRAPHS, read_nsys
from harness.records.base import slug
from harness.records.manifest import BASELINE, SEQUENTIAL, Case, Manifest, Profiled, Variant
from harness.records.profile import Profile, StageWork, Timeline
from harness.records.remarks import BusyMachine
from harness.records.result import Result
from harness.records.run import Run, RunKey
from harness.runner import provenance
from harness.runner.host import machine
from harness.runner.journal import Journal
from harness.runner.process.launches import Launcher
from harness.runner.process.turns import run_alone
from harness.runner.process.worker import Worker
from harness.runner.progress import Display
from harness.study.plan import Plan, read_plan

CAPTURED_STEPS = 2


@dataclass(frozen=True)
class Profiles:
    folder: Path | None
    """None if nothing was stored."""
    profiles: list[Profile]


def _scrubbed(profile: Profile, scrub: Scrubber) -> Profile:
    return Profile.model_validate({**scrub(profile.model_dump()), "variant": profile.variant})


def profile_study(study: Path, only: Sequence[str], revision: str, out: Path | None, display: Display) -> Profiles:
    """Profiles the first case that gates."""
    plan = read_plan(study, revision=revision, candidates_required=False)
    names = list(dict.fromkeys(only or [BASELINE]))
    plan = plan.narrowed(only=names)
    words = ["harness", "profile", study.name]
    for name in only:
        words += ["--only", name]
    if revision:
        words += ["--revision", plan.variants[0].revision[:12]]
    manifest = provenance.describe_profiling(plan, shlex.join(words))
    for variant in map(manifest.variant, names):
        if variant.not_run or variant.hypothesis:
            cause = variant.not_run or "it is only a hypothesis"
            raise JobError(f"{plan.path}: {variant.name} was not run here, as {cause}; profile it where it can run")
    store = begin(manifest, out)
    scrub, launcher = provenance.scrubber(plan, store.folder), Launcher(plan, store.folder)
    journal, profiles = Journal(store, scrub), []
    (store.folder / "traces").mkdir()
    (store.folder / "traces" / ".gitignore").write_text("*\n")
    try:
        for name in names:
            display.begin(f"Profiling {name}")
            profiles.append(_scrubbed(_profile_variant(plan, name, launcher, journal, display), scrub))
            store.save(profiles[-1])
    finally:
        launcher.clean(finished=True)
    journal.revise(complete=True)
    conclude(store)
    return Profiles(store.folder, profiles)


def _profile_variant(plan: Plan, name: str, launcher: Launcher, journal: Journal, display: Display) -> Profile:
    folder, manifest = journal.store.folder, journal.result.manifest
    trace = (folder / "traces" / f"{slug(name)}.json.gz").resolve()
    key = RunKey(variant=name, case=[*manifest.gating_cases, plan.cases[0].name][0], group=SEQUENTIAL)
    steps = max(plan.steps, CAPTURED_STEPS + 1)
    meter = machine.LoadMeter()
    ending = run_alone(launcher.launch(key, describe=True, trace=str(trace), steps=steps), display, Worker)
    captured = ending.report.capture
    run = journal.add(ending.revised(steps=ending.run.steps[:-CAPTURED_STEPS]), busy_cores=meter.busy_cores())
    if not run.ok:
        raise JobError(f"{plan.path}: {name} failed ({run.error}); see {folder / run.log}")
    if not run.steady:
        raise JobError(
            f"{plan.path}: the cache was still filling when profiling began; give `warmup` the steps that fill it"
        )
    [sample] = samples_of_run(run.model_copy(update={"benchmarks": []}))
    step_s = sample.values["mean_step_s"]
    events = read_trace(trace) if trace.exists() else None
    summary = timeline.summarise(events) if events else None
    return Profile(
        variant=name,
        step_s=step_s,
        timeline=summary,
        stages=_stage_work(sample.stages_s or {"step": step_s}, captured.work),
        layers=timeline.layers(events, captured.likes, summary.device == "gpu") if events and summary else [],
        peaks=captured.peaks,
        notes=_notes(manifest, run, summary),
    )


def _stage_work(stages_s: dict[str, float], counted: dict[str, Any]) -> list[StageWork]:
    """The empty name holds the whole step's work."""
    work = {"step": counted.get("", (0, 0)), **counted}
    stages = []
    for name, seconds in stages_s.items():
        flops, traffic_bytes = work.get(name, (0, 0))
        stages.append(StageWork(name=name, seconds=seconds, flops=flops, traffic_bytes=traffic_bytes))
    return stages


def _notes(manifest: Manifest, run: Run, summary: Timeline | None) -> list[str]:
    notes = []
    if not summary:
        notes.append("The workload ran no PyTorch operator in its own process, so only its stages are timed.")
    if run.ranks:
        notes.append(f"The timeline and the roofline are those of rank 0, of {len(run.ranks)}.")
    found = remarks.on_result(Result(manifest, [run]))
    return notes + [explain(finding) for finding in found if isinstance(finding, BusyMachine)]


def profile_trace(path: Path, out: Path | None = None, model: str = "") -> Profiles:
    if not path.is_file():
        raise InputError(f"{path}: no such file; name a study, a trace (.json, .json.gz) or the CSV of `nsys stats`")
    if path.suffix.lower() in (".nsys-rep", ".sqlite", ".qdrep"):
        raise InputError(
            f"{path}: is Nsight's own format; export it with `nsys stats --format csv --report cuda_gpu_trace`"
        )
    is_torch_s = path.suffix.lower() in (".json", ".gz")
    summary = timeline.summarise(read_trace(path)) if is_torch_s else read_nsys(path)
    if not summary:
        raise InputError(
            f"{path}: has no kernels or operators; export a trace with torch.profiler's export_chrome_trace"
        )
    profile = _scrubbed(
        Profile(variant=BASELINE, timeline=summary, notes=[] if is_torch_s else [IN_GRAPHS]), Scrubber()
    )
    if out:
        created = provenance.now()
        manifest = Profiled(
            id=provenance.new_id("trace", created),
            created=created,
            name=path.name,
            model=model,
            command=shlex.join(["harness", "profile", path.name]),
            cases=[Case(name="default")],
            variants=[Variant(name=BASELINE)],
            complete=True,
        )
        store = begin(manifest, out)
        store.save(profile)
        conclude(store)
    return Profiles(out, [profile])
