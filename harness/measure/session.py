"""Carries one result from its manifest to its last record, from wherever it had got to."""

import contextlib
import os
from collections.abc import Iterator
from typing import Protocol

from harness.errors import InputError, JobError
from harness.measure import provenance, schedule
from harness.measure.journal import Journal
from harness.measure.launches import Launcher
from harness.measure.machine import LoadMeter
from harness.measure.nvml import GpuMonitor
from harness.measure.process import Ending
from harness.measure.rounds import NeedsSolo, baseline_broke, run_alone, take_turns
from harness.measure.scoring import Scoring
from harness.records.manifest import BASELINE
from harness.records.run import RunKey
from harness.records.store import Store
from harness.study.plan import Plan


class Display(Protocol):
    def begin(self, title: str, runs: int, runs_left: int) -> None:
        """A piece of work starts that is worth this many runs. `runs_left` includes it."""

    def __call__(self, share: float | None = None, doing: str = "") -> None: ...

    def say(self, message: str) -> None: ...


@contextlib.contextmanager
def exclusive(store: Store) -> Iterator[None]:
    import fcntl  # Windows lacks it, and can still read traces

    descriptor = os.open(store.folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise JobError(
                f"{store.folder}: another harness is writing here; wait for it, or choose another --out"
            ) from None
        yield
    finally:
        os.close(descriptor)


class Session:
    def __init__(self, plan: Plan, store: Store, display: Display) -> None:
        self.plan, self.store, self.display = plan, store, display
        self.journal = Journal(
            store,
            provenance.scrubber(plan, store.folder),
            plan.workload.command.result if plan.workload.command else "",
        )
        self.launcher = Launcher(plan, store.folder)
        self.scoring = Scoring(plan, self.journal, self.launcher)
        self._first_round = next(
            (round_.number for round_ in schedule.pending_rounds(self.journal.manifest, self.journal.result.runs)), 0
        )
        self._primed: set[tuple[str, str]] = set()

    def run(self) -> None:
        with exclusive(self.store):
            if self.journal.manifest.complete:
                return
            try:
                self.measure()
                self._find_kernels()
                self.display.begin("Comparing outputs", 0, 0)
                self.scoring.score(self.display)
            finally:
                self.launcher.clean()
            self.journal.revise(complete=True)
            self.launcher.clean(everything=True)

    def measure(self) -> None:
        while pending := list(schedule.pending_rounds(self.journal.manifest, self.journal.result.runs)):
            round_ = pending[0]
            manifest = self.journal.manifest
            title = f"Round {round_.number + 1} of {manifest.rounds}"
            if len(manifest.cases) > 1:
                title += f", {round_.case}"
            if len(manifest.groups) > 1:
                title += f", {round_.group.mode}"
            self.display.begin(title, len(round_.variants), sum(len(left.variants) for left in pending))
            self.journal.discard(round_.holds)
            try:
                self._measure_round(round_)
            except NeedsSolo as need:
                self._go_solo(round_, need)
            self.launcher.clean()
            self.scoring.check_ready()
            self._check_same_software(round_)
        if self.plan.study.capacity and not schedule.baseline_failed(self.journal.manifest, self.journal.result.runs):
            self._search()

    def _stores_outputs(self, key: RunKey) -> bool:
        """Once for all, and again for the baseline's noise floor.

        While the baseline repeats exactly, candidates keep storing. That costs nothing unless their outputs vary, in
        which case every version is there to be scored.
        """
        if key.variant == BASELINE or key.round == 0:
            return key.round < 2
        baseline_runs = self.journal.result.runs_of(BASELINE, partner=key.variant)
        return len({run.outputs_digest for run in baseline_runs if run.case == key.case and run.ok}) == 1

    def _measure_round(self, round_: schedule.Round) -> None:
        launches = [
            self.launcher.launch(key, store=self._stores_outputs(key), describe=key.round in (0, self._first_round))
            for key in map(round_.key, round_.variants)
        ]
        caches = {name: self._cached_files(name) for name in round_.variants}
        if round_.group.mode == "turns":
            with GpuMonitor() as monitor:
                meter = LoadMeter()
                endings = take_turns(launches, self.display, only_memory_sends_solo=self.plan.study.mode == "turns")
            return self._save(endings, monitor, meter, caches)
        for index, launch in enumerate(launches[::-1] if round_.number % 2 else launches):
            self.display(index / len(launches), launch.key.variant)
            with GpuMonitor() as monitor:
                meter = LoadMeter()
                ending = run_alone(launch, self.display)
            self._save([ending], monitor, meter, caches)
            if baseline_broke(ending):
                return

    def _find_kernels(self) -> None:
        """Where it matters: on a GPU, and for a change of attention. It takes a profiler, and so a run of its own."""
        attention = [variant.name for variant in self.plan.variants if variant.changes == "attention"]
        wanted = {BASELINE, *attention} if attention else set()
        firsts = {run.variant: run for run in reversed(self.journal.runs.values()) if run.ok and run.environment}
        for name, run in firsts.items():
            key = RunKey(
                variant=name, case=run.case, group=self.journal.manifest.group_of(name).name, purpose="kernels"
            )
            uses_torch = run.environment and run.environment.runtime
            if uses_torch and (run.gpus or name in wanted) and key.stem not in self.journal.runs:
                self.display.begin(f"Finding the attention kernels of {name}", 0, 0)
                self.journal.add(run_alone(self.launcher.launch(key, warmup=0, steps=1, kernels=True), self.display))

    def _cached_files(self, variant: str) -> int:
        return sum(len(files) for _, _, files in os.walk(self.launcher.warm_cache(variant)))

    def _save(self, endings: list[Ending], monitor: GpuMonitor, meter: LoadMeter, caches: dict[str, int]) -> None:
        """Leaves out a run that had to fill its warm cache. Its round is then incomplete, and is measured again."""
        busy_cores = meter.busy_cores()
        for ending in endings:
            key = ending.launch.key
            if (key.variant, key.case) not in self._primed and ending.outcome == "ok" and not key.round:
                self._primed.add((key.variant, key.case))
                if self._cached_files(key.variant) > caches[key.variant]:
                    self.display.say(f"{key.variant} filled its compiler cache, so this round is measured again.")
                    continue
            if not (run := self.journal.add(ending, monitor, busy_cores)).ok:
                self.display.say(f"{run.variant}: {run.outcome}: {run.error}")

    def _go_solo(self, round_: schedule.Round, need: NeedsSolo) -> None:
        self.display.say(f"{need.reason} Measuring solo.")
        manifest = self.journal.manifest
        if manifest.chain:  # any commit may have to be paired with any earlier one
            need = NeedsSolo([BASELINE], need.reason)
        groups = schedule.regrouped(manifest.groups, round_.group, need, [v.name for v in manifest.variants])
        members = {(group.name, name) for group in groups for name in (BASELINE, *group.candidates)}
        # Newcomers have no partners in the solo rounds so far, so those are measured again with them.
        self.journal.discard(lambda run: (run.group, run.variant) not in members or run.group == groups[-1].name)
        self.journal.revise(groups=groups)

    def _check_same_software(self, round_: schedule.Round) -> None:
        """An upgrade between a study's start and its resumption would put two programs in one interval."""
        runs = [
            run for run in self.journal.runs.values() if run.environment and run.ok and run.group == round_.group.name
        ]
        for run in filter(round_.holds, runs):
            first = min((r for r in runs if (r.variant, r.case) == (run.variant, run.case)), key=lambda r: r.round)
            assert first.environment and run.environment
            before, after = ({"python": e.python, **e.packages} for e in (first.environment, run.environment))
            if changed := [name for name in before if after.get(name, before[name]) != before[name]]:
                self.journal.discard(round_.holds)
                raise InputError(
                    f"{self.store.folder}: cannot go on, because {changed[0]} changed from {before[changed[0]]} to "
                    f"{after[changed[0]]}; undo the change, or run without --resume"
                )

    def _search(self) -> None:
        capacity, manifest = self.plan.study.capacity, self.journal.manifest
        assert capacity
        cases = manifest.gating_cases
        for group in manifest.groups:
            for name in (BASELINE, *group.candidates):
                start = self.plan.variant(name).settings[capacity.setting]
                partner = group.candidates[0] if group.candidates else ""
                while cases and (
                    size := schedule.next_size(
                        self.journal.result.runs_of(name, partner=partner, purpose="capacity"),
                        len(cases),
                        start if isinstance(start, int) else 1,
                        capacity.max,
                    )
                ):
                    self.display.begin(f"{name} at {capacity.setting}={size}", 0, 0)
                    for case in cases:
                        key = RunKey(variant=name, case=case, group=group.name, purpose="capacity", size=size)
                        if not self.journal.add(run_alone(self.launcher.launch(key), self.display)).ok:
                            break
