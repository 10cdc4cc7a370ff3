"""Carries out the schedule for one result, from wherever it had got to."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from harness.analysis.verdict.decision import Verdict
from harness.errors import InputError, JobError
from harness.present import verdicts, wording
from harness.present.solo import why_solo
from harness.records.manifest import BASELINE, Lineup
from harness.records.policy import Status
from harness.records.run import Run, RunKey
from harness.records.store import Store
from harness.runner import provenance
from harness.runner.briefing import Briefing
from harness.runner.host import machine
from harness.runner.host.nvml import GpuMonitor
from harness.runner.journal import Journal
from harness.runner.process.launches import Launch, Launcher
from harness.runner.process.reports import Ending
from harness.runner.process.turns import Start, baseline_broke, run_alone, take_turns
from harness.runner.process.worker import Worker
from harness.runner.progress import Display, Progress
from harness.runner.schedule import outlook
from harness.runner.schedule.actions import Action, GoSolo, Round, Score, Single, TakeWholeSteps
from harness.runner.schedule.groups import sent_solo
from harness.runner.schedule.state import Limits
from harness.runner.scoring.scorers import scorers_of
from harness.runner.scoring.scoring import Scoring
from harness.runner.titles import title_of_round, title_of_run
from harness.study.plan import Plan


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


def _calling_a_scorer(display: Display) -> Progress:
    return lambda *_, **__: display(doing="calling a scorer")


class Session:
    def __init__(self, plan: Plan, store: Store, display: Display, start: Start = Worker) -> None:
        self.plan, self.store, self.display, self._start = plan, store, display, start
        result_file = plan.workload.command.result if plan.workload.command else ""
        scrub = provenance.scrubber(plan, store.folder)
        self.journal = Journal(store, scrub, result_file)
        self.launcher = Launcher(plan, store.folder, self.journal.manifest.id)
        scorers = scorers_of(self.launcher, lambda launch: run_alone(launch, _calling_a_scorer(display), start), scrub)
        self.scoring = Scoring(plan, self.journal, self.launcher.blobs, self._run_forced, scorers)
        self.briefing = Briefing(self.launcher, self.journal, self.scoring)
        self._announced: dict[str, Status] = {}
        self._began = time.perf_counter()

    def run(self) -> None:
        with exclusive(self.store):
            if self.journal.manifest.complete:
                return
            try:
                while actions := self._next_actions():
                    self._carry_out(actions[0], self._runs_left(actions))
                    self.launcher.clean()
            finally:
                self.launcher.clean()
            self.scoring.add_rounds()
            self.journal.revise(complete=True, latest_round=None)
            self.launcher.clean(finished=True, keep_caches_of=self._may_run_again())

    def _next_actions(self) -> list[Action]:
        study, budget_s = self.plan.study, self.journal.manifest.budget_s
        search = (study.capacity.setting, study.capacity.max) if study.capacity else None
        out_of_time = budget_s is not None and time.perf_counter() - self._began > budget_s
        limits = Limits(machine.free_memory_bytes(), study.mode == "turns", search, out_of_time)
        self.scoring.add_rounds()
        ahead = outlook(self.journal.result, limits)
        self._announce(ahead.settled)
        return ahead.actions

    def _runs_left(self, actions: list[Action]) -> int:
        """A check pass with more steps than a timed run is counted by itself: its pace is not that of the rounds."""
        if self.journal.manifest.check_steps and Score() in actions:
            actions = actions[: actions.index(Score())]
        return sum(map(runs_in, actions))

    def _announce(self, settled: list[Verdict]) -> None:
        for verdict in settled:
            if self._announced.get(verdict.name) != verdict.status:
                self._announced[verdict.name] = verdict.status
                self.display.say(verdicts.announcement(self.journal.manifest, verdict))

    def _may_run_again(self) -> list[str]:
        """New limits can reopen any candidate of a result with looks. Only a cache that holds something is kept."""
        if self.journal.manifest.stopping == "fixed":
            return []
        return [run.variant for run in self.journal.runs.values() if run.compiled]

    def _carry_out(self, action: Action, runs_left: int) -> None:
        manifest = self.journal.manifest
        match action:
            case Single(key):
                self.display.begin(title_of_run(manifest, key), 1, runs_left)
                self._run_alone(self.briefing.launch(key))
                self.scoring.check_ready()
            case Score():
                self.display.begin("Comparing outputs", 0, runs_left)
                self.scoring.score(self.display)
                self.journal.revise(checked=True)
            case GoSolo(reason):
                if why := why_solo(reason, manifest.target):
                    self.display.say(f"{why} Measuring solo.")
                self.journal.revise(groups=sent_solo(manifest, reason), latest_round=self._lineup_without(reason.names))
            case TakeWholeSteps(names=names):
                self.display.say(f"{wording.listing(names)} gained from waiting within a step. Taking whole steps.")
                self.journal.revise(latest_round=self._lineup_without(names))
                self.journal.discard(action.voids)
                self.journal.revise(whole_steps=manifest.whole_steps + names)
            case Round(lineup):
                if lineup != manifest.latest_round:
                    self.journal.revise(latest_round=lineup)
                self.display.begin(title_of_round(manifest, action), runs_in(action), runs_left)
                self._measure(action)

    def _lineup_without(self, names: list[str]) -> Lineup | None:
        """Those that leave their turns do not finish the round that is under way."""
        manifest = self.journal.manifest
        lineup = manifest.latest_round
        if not lineup or lineup.mode == "solo":
            return lineup
        staying = [name for name in lineup.candidates if name not in names]
        if BASELINE in names or not staying or manifest.chain:
            return None
        return lineup.model_copy(update={"candidates": staying})

    def _run_alone(self, launch: Launch) -> Ending:
        cache, first = Path(launch.job.compiler_cache), not self.journal.result.every_run(launch.key.variant, "check")
        if first:
            shutil.rmtree(cache, ignore_errors=True)  # a run that was cut short may have begun to fill it
        with GpuMonitor() as monitor:
            meter = machine.LoadMeter()
            ending = run_alone(launch, self.display, self._start)
        if first and any(path.is_file() for path in cache.rglob("*")):
            ending = ending.revised(compiled=True)
        self._save([ending], monitor, meter)
        return ending

    def _run_forced(self, key: RunKey, script: list[list[list[int]]]) -> Run:
        self._run_alone(self.briefing.check(key, forced=script))
        return self.journal.runs[key.stem]

    def _measure(self, round_: Round) -> None:
        self.journal.discard(round_.holds)
        keys = list(map(round_.key, round_.variants))
        if round_.lineup.mode == "turns":
            launches = [self.briefing.launch(key, takes_turns=True) for key in keys]
            with GpuMonitor() as monitor:
                meter = machine.LoadMeter()
                endings = take_turns(launches, self.display, self._start, self.briefing.share_of_a_step(round_.case))
            return self._save(endings, monitor, meter)
        for index, key in enumerate(keys[::-1] if round_.lineup.number % 2 else keys):
            self.display(index / len(keys))
            if baseline_broke(self._run_alone(self.briefing.launch(key))):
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
