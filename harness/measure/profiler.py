"""Profiles in runs of their own, so that the profiler never colours a timing, and stores what it finds as a result."""

from pathlib import Path
from statistics import fmean

from harness.analysis import cautions
from harness.analysis.decide import gating_cases
from harness.analysis.measures import mean_stages, steady
from harness.errors import InputError, JobError
from harness.measure import machine, provenance
from harness.measure.conclusion import conclude
from harness.measure.journal import Journal
from harness.measure.launches import Launcher
from harness.measure.rounds import run_alone
from harness.measure.session import Display
from harness.privacy import Scrubber
from harness.profiling import timeline
from harness.profiling.chrome import read_trace
from harness.profiling.nsys import read_nsys
from harness.records.base import slug
from harness.records.manifest import BASELINE, Case, Group, Manifest, Variant
from harness.records.profile import Peaks, Profile, StageWork
from harness.records.run import RunKey
from harness.records.store import Store, create_store
from harness.study.plan import Plan

CAPTURED_STEPS = 2


def profile_study(
    plan: Plan, names: list[str], command: str, out: Path | None, display: Display
) -> tuple[Store, list[Profile]]:
    """Profiles the first case that gates."""
    manifest = provenance.new_manifest(plan, command)
    for variant in manifest.variants:
        if variant.name in names and (variant.not_run or variant.hypothesis):
            raise JobError(
                f"{plan.path}: {variant.name} was not run here, as {variant.not_run or 'it is only a hypothesis'}; "
                "profile it where it can run"
            )
    group = Group(
        name="solo", mode="solo", candidates=[name for name in names if name != BASELINE], machine=manifest.machine
    )
    manifest = manifest.model_copy(update={"origin": "profiled", "rounds": 1, "groups": [group], "chain": False})
    store = create_store(manifest, out)
    scrub, launcher = provenance.scrubber(plan, store.folder), Launcher(plan, store.folder)
    journal, profiles = Journal(store, scrub), []
    (store.folder / "traces").mkdir()
    (store.folder / "traces" / ".gitignore").write_text("*\n")
    try:
        for index, name in enumerate(names):
            display.begin(f"Profiling {name}", 1, len(names) - index)
            trace = (store.folder / "traces" / f"{slug(name)}.json.gz").resolve()
            key = RunKey(variant=name, case=[*gating_cases(manifest), plan.cases[0].name][0], group=group.name)
            steps = max(plan.study.steps, CAPTURED_STEPS + 1)
            meter = machine.LoadMeter()
            ending = run_alone(launcher.launch(key, describe=True, trace=str(trace), steps=steps), display)
            found = ending.run.pop("profile", {})
            ending.run["steps"] = ending.run.get("steps", [])[:-CAPTURED_STEPS]
            run = journal.add(ending, busy_cores=meter.busy_cores())
            if not run.ok:
                raise JobError(f"{plan.path}: {name} failed ({run.error}); see {store.folder}/logs/{run.stem}.log")
            if not (times := [step.seconds for step in steady(run).values()]):
                raise JobError(f"{plan.path}: the cache was still filling when profiling began; raise `steps`")
            stages, work = (
                mean_stages([run]) or {"step": fmean(times)},
                {"step": found["work"].get("", (0, 0)), **found["work"]},
            )
            events = read_trace(trace) if trace.exists() else None
            summary = timeline.summarise(events) if events else None
            notes = (
                []
                if summary
                else ["The workload ran no PyTorch operator in its own process, so only its stages are timed."]
            )
            notes += [f"The timeline and the roofline are those of rank 0, of {len(run.ranks)}."] * bool(run.ranks)
            notes += cautions.for_result([run], manifest.machine.cores)
            profile = Profile(
                variant=name,
                step_s=fmean(times),
                timeline=summary,
                stages=[
                    StageWork(name=n, seconds=s, flops=work.get(n, (0, 0))[0], traffic_bytes=work.get(n, (0, 0))[1])
                    for n, s in stages.items()
                ],
                layers=timeline.layers(events, found["likes"], summary.device == "gpu") if events and summary else [],
                peaks=Peaks(**found["peaks"]) if "peaks" in found else None,
                notes=notes,
            )
            profiles.append(_save(store, profile, scrub))
    finally:
        launcher.clean(everything=True)
    journal.revise(complete=True)
    conclude(store)
    return store, profiles


def _save(store: Store | None, profile: Profile, scrub: Scrubber) -> Profile:
    profile = Profile.model_validate({**scrub(profile.model_dump()), "variant": profile.variant})
    if store:
        store.save(profile)
    return profile


def profile_trace(path: Path, out: Path | None, model: str) -> tuple[Store | None, list[Profile]]:
    if not path.is_file():
        raise InputError(f"{path}: no such file; name a study, a trace (.json, .json.gz) or the CSV of `nsys stats`")
    if path.suffix.lower() in (".nsys-rep", ".sqlite", ".qdrep"):
        raise InputError(
            f"{path}: is Nsight's own format; export it with `nsys stats --format csv --report cuda_gpu_trace`"
        )
    summary = timeline.summarise(read_trace(path)) if path.suffix.lower() in (".json", ".gz") else read_nsys(path)
    if not summary:
        raise InputError(
            f"{path}: has no kernels or operators; export a trace with torch.profiler's export_chrome_trace"
        )
    store, created = None, provenance.now()
    if out:
        manifest = Manifest(
            id=provenance.new_id("trace", created),
            created=created,
            origin="profiled",
            name=path.name,
            model=model,
            command=f"harness profile {path.name}",
            cases=[Case(name="default")],
            variants=[Variant(name=BASELINE)],
            groups=[Group(name="files", mode="solo", candidates=[])],
            complete=True,
        )
        store = create_store(manifest, out)
        conclude(store)
    return store, [_save(store, Profile(variant=BASELINE, timeline=summary), Scrubber())]
