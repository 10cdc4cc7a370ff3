"""Carries out the schedule for one result, from wherever it had got to."""

import contextlib
import os
from collections.abc import Iterator
from statistics import fmean
from typing import Protocol

from harness.errors import InputError, JobError
from harness.measure import machine, provenance, schedule
from harness.measure.groups import sent_solo
from harness.measure.journal import Journal
from harness.measure.launches import Launch, Launcher
from harness.measure.nvml import GpuMonitor
from harness.measure.process import Worker
from harness.measure.reports import Ending
from harness.measure.rounds import Start, baseline_broke, run_alone, take_turns
from harness.measure.schedule import Action, GoSolo, Round, Score, Single
from harness.measure.scoring import Scoring
from harness.present.solo import why_solo
from harness.records.run import Run, RunKey
from harness.records.store import Store
from harness.study.plan import Plan
from harness.worker.job import SCANNED_VALUES

SCAN_SHARE = 0.005
"""Of the fastest variant's step: what a timed run may spend on searching an array for NaN, at about 1 ns a value."""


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


def runs_in(action: Action) -> int:
    return len(action.variants) if isinstance(action, Round) else int(isinstance(action, Single))


class Session:
    def __init__(self, plan: Plan, store: Store, display: Display, start: Start = Worker) -> None:
        self.plan, self.store, self.display, self._start = plan, store, display, start
        result_file = plan.workload.command.result if plan.workload.command else ""
        self.journal = Journal(store, provenance.scrubber(plan, store.folder), result_file)
        self.launcher = Launcher(plan, store.folder)
        self.scoring = Scoring(plan, self.journal, self.launcher.blobs, self._run_forced)
        self._described: set[tuple[str, str]] = set()

    def run(self) -> None:
        with exclusive(self.store):
            if self.journal.manifest.complete:
                return
            try:
                while actions := list(schedule.remaining(self.journal.result, self._limits())):
                    self._carry_out(actions[0], sum(map(runs_in, actions)))
                    self.launcher.clean()
            finally:
                self.launcher.clean()
            self.scoring.add_rounds()
            self.journal.revise(complete=True)
            self.launcher.clean(everything=True)

    def _limits(self) -> schedule.Limits:
        study = self.plan.study
        search = (study.capacity.setting, study.capacity.max) if study.capacity else None
        return schedule.Limits(machine.free_memory_bytes(), study.mode == "turns", search)

    def _carry_out(self, action: Action, runs_left: int) -> None:
        match action:
            case Single(key):
                self.display.begin(self._title_of(key), 1, runs_left)
                self._run_alone(self._launch(key))
                self.scoring.check_ready()
            case Score():
                self.display.begin("Comparing outputs", 0, runs_left)
                self.scoring.score(self.display)
                self.journal.revise(checked=True)
            case GoSolo(reason):
                if why := why_solo(reason, self.journal.manifest.target):
                    self.display.say(f"{why} Measuring solo.")
                self.journal.revise(groups=sent_solo(self.journal.manifest, reason))
            case Round():
                self.display.begin(self._title_of_round(action), runs_in(action), runs_left)
                self._measure(action)

    def _in_case(self, title: str, case: str) -> str:
        return f"{title}, {case}" if len(self.plan.cases) > 1 else title

    def _title_of(self, key: RunKey) -> str:
        if key.purpose == "kernels":
            return f"Finding the attention kernels of {key.variant}"
        if key.purpose == "capacity":
            return self._in_case(f"{key.variant} at {self.journal.manifest.capacity_setting}={key.size}", key.case)
        return self._in_case(f"Checking {key.variant} again" if key.round else f"Checking {key.variant}", key.case)

    def _title_of_round(self, round_: Round) -> str:
        manifest = self.journal.manifest
        if round_.stopwatch:
            return self._in_case(f"Stopwatch {round_.number + 1}", round_.case)
        title = self._in_case(f"Round {round_.number + 1} of {manifest.rounds}", round_.case)
        return f"{title}, {round_.mode}" if len(manifest.groups) > 1 else title

    def _launch(self, key: RunKey, *, takes_turns: bool = False) -> Launch:
        if key.purpose == "kernels":
            return self.launcher.launch(key, warmup=0, steps=1, kernels=True)
        if key.purpose == "capacity":
            return self.launcher.launch(key)
        describe = (key.variant, key.case) not in self._described
        self._described.add((key.variant, key.case))
        if key.purpose == "check":
            return self.launcher.launch(key, describe=describe)
        checks = [
            run for run in self.journal.runs.values() if run.purpose == "check" and run.ok and run.case == key.case
        ]
        return self.launcher.launch(
            key,
            watch_tree=any(run.has_children for run in checks if run.variant == key.variant),
            keep_files=self.scoring.becomes_reference(key),
            describe=describe,
            takes_turns=takes_turns,
            scanned_values=_scanned_values(checks),
        )

    def _run_alone(self, launch: Launch) -> Ending:
        with GpuMonitor() as monitor:
            meter = machine.LoadMeter()
            ending = run_alone(launch, self.display, self._start)
        self._save([ending], monitor, meter)
        return ending

    def _run_forced(self, key: RunKey, script: list[list[list[int]]]) -> Run:
        self._run_alone(self.launcher.launch(key, forced=script))
        return self.journal.runs[key.stem]

    def _measure(self, round_: Round) -> None:
        self.journal.discard(round_.holds)
        keys = list(map(round_.key, round_.variants))
        if round_.mode == "turns":
            launches = [self._launch(key, takes_turns=True) for key in keys]
            with GpuMonitor() as monitor:
                meter = machine.LoadMeter()
                endings = take_turns(launches, self.display, self._start)
            return self._save(endings, monitor, meter)
        for index, key in enumerate(keys[::-1] if round_.number % 2 else keys):
            self.display(index / len(keys), key.variant)
            if baseline_broke(self._run_alone(self._launch(key))):
                return

    def _save(self, endings: list[Ending], monitor: GpuMonitor, meter: machine.LoadMeter) -> None:
        busy_cores = meter.busy_cores()
        for ending in endings:
            self._check_same_software(ending.run)
        for ending in endings:
            run = self.journal.add(ending, monitor, busy_cores, self.scoring.drift_of(ending))
            if not run.ok and run.purpose in ("check", "timed"):
                self.display.say(f"{run.variant}: {run.outcome}: {run.error}")

    def _check_same_software(self, run: Run) -> None:
        """An upgrade between a study's start and its resumption would put two programs in one interval."""
        checks = self.journal.result.every_run(run.variant, "check")
        first = next((check.environment for check in checks if check.environment and check.ok), None)
        if not first or not run.environment:
            return
        before, after = ({"python": each.python, **each.packages} for each in (first, run.environment))
        if changed := [name for name in before if after.get(name, before[name]) != before[name]]:
            raise InputError(
                f"{self.store.folder}: cannot go on, because {changed[0]} changed from {before[changed[0]]} to "
                f"{after[changed[0]]}; undo the change, or run without --resume"
            )


def _scanned_values(checks: list[Run]) -> int:
    """The same for all variants, so that all pay alike."""
    fastest_s = min((fmean(run.measured.seconds) for run in checks), default=0)
    return max(SCANNED_VALUES, round(fastest_s * SCAN_SHARE * 1e9))
