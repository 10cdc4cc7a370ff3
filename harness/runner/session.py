"""Carries out the schedule for one result, from wherever it had got to."""

import contextlib
import functools
import math
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from harness.analysis.verdict.decision import Verdict
from harness.errors import InputError, JobError
from harness.present import verdicts
from harness.records.manifest import BASELINE, INTERLEAVED, SEQUENTIAL, Lineup
from harness.records.policy import Status
from harness.records.run import Run, RunKey
from harness.records.store import Store
from harness.runner import provenance, tensors
from harness.runner.briefing import Briefing
from harness.runner.edits import Edits
from harness.runner.host import machine
from harness.runner.host.monitor import GpuMonitor
from harness.runner.journal import Journal
from harness.runner.process.launches import Launch, Launcher
from harness.runner.process.relay import Relay
from harness.runner.process.reports import Ending
from harness.runner.process.turns import Start, baseline_broke, run_alone, take_turns
from harness.runner.process.worker import Worker
from harness.runner.progress import Display, Progress, clock
from harness.runner.schedule import Outlook, outlook
from harness.runner.schedule.actions import Action, Confirm, Round, Score, Single, is_for_accuracy
from harness.runner.schedule.forecast import Forecaster
from harness.runner.schedule.groups import GoSequential, regrouped
from harness.runner.schedule.sharing import unlike_fresh
from harness.runner.schedule.state import Limits
from harness.runner.scoring.scorers import scorers_of
from harness.runner.scoring.scoring import Scoring
from harness.runner.titles import title_of_confirmation, title_of_round, title_of_run
from harness.study.plan import Plan

LONG_S = 120
"""A study that will take longer says so."""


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


def _calling_a_scorer(display: Display) -> Progress:
    return lambda *_, **__: display(doing="calling a scorer")


class Watched(NamedTuple):
    """A run that has ended, with what was seen of the GPUs meanwhile."""

    ending: Ending
    monitor: GpuMonitor


ByCase = dict[str, list[Watched]]


class Session:
    def __init__(self, plan: Plan, store: Store, display: Display, start: Start = Worker) -> None:
        self.plan, self.store, self.display, self._start = plan, store, display, start
        result_file = plan.workload.command.result if plan.workload.command else ""
        scrub = provenance.scrubber(plan, store.folder)
        self.journal = Journal(store, scrub, result_file)
        self.launcher = Launcher(plan, store.folder, self.journal.manifest.id)
        scorers = scorers_of(self.launcher, lambda launch: run_alone(launch, _calling_a_scorer(display), start), scrub)
        self.scoring = Scoring(plan, self.journal, self.launcher, self._run_forced, scorers)
        self.briefing = Briefing(self.launcher, self.journal, self.scoring)
        self._edits = Edits(plan, self.journal.manifest.source)
        self._announced: dict[str, Status] = {}
        self._began = time.perf_counter()
        self._forecast_said = False
        self._repeated: set[tuple[str, bool]] = set()

    def run(self) -> None:
        with exclusive(self.store):
            if self.journal.manifest.complete:
                return
            self._make_tensors_again()
            self._score_again()
            try:
                while actions := self._next_actions():
                    self._carry_out(actions[0])
                    self.launcher.clean()
            finally:
                self.launcher.clean()
            self.scoring.add_rounds()
            self.journal.revise(complete=True, latest_round=None)
            if not (self.plan.scorers or self.plan.study.golden or self.journal.manifest.search):
                tensors.delete_large(self.store, self.journal.result)
            self.launcher.clean(finished=True, keep_caches_of=self._may_run_again())

    def screen(self) -> None:
        """Only the accuracy runs that are still to come, and their scores."""
        limits = Limits(machine.free_memory_bytes(), insist_on_control=bool(self.plan.study.control))
        with exclusive(self.store):
            while action := next(filter(is_for_accuracy, outlook(self.journal.result, limits).actions), None):
                self._carry_out(action)
                self.launcher.clean()
            self.scoring.add_rounds()

    def _make_tensors_again(self) -> None:
        for run in tensors.lacking(self.store, self.journal.result):
            self.display.begin(title_of_run(self.journal.manifest, run))
            ending = run_alone(self.briefing.launch(run), self.display, self._start)
            if not ending.run.ok:
                raise JobError(
                    f"{run.variant} failed in case {run.case} ({ending.run.error}); mend that, or measure anew"
                )
            self.store.write(f"outputs/{run.stem}.json", ending.report.outputs)

    def _score_again(self) -> None:
        """After the study's scorers or its control have changed."""
        manifest, source = self.journal.manifest, self.journal.manifest.source
        scored = {quality.case for quality in self.journal.result.quality if quality.control == manifest.control}
        self.journal.discard(lambda run: run.purpose == "control" and run.case not in scored)
        if source.scoring_digest != (digest := provenance.scoring_digest(self.plan)):
            for quality in self.scoring.scored_again(self.display):
                self.journal.add_quality(quality)
            self.journal.revise(source=source.model_copy(update={"scoring_digest": digest}))

    def _next_actions(self) -> list[Action]:
        study, budget_s = self.plan.study, self.journal.manifest.budget_s
        search = (study.capacity.setting, study.capacity.max) if study.capacity else None
        out_of_time = budget_s is not None and time.perf_counter() - self._began > budget_s
        limits = Limits(
            machine.free_memory_bytes(), study.mode == INTERLEAVED, search, bool(study.control), out_of_time
        )
        self.scoring.add_rounds()
        ahead = outlook(self.journal.result, limits)
        self._announce(ahead.settled)
        self._forecast(ahead, max((budget_s or math.inf) - (time.perf_counter() - self._began), 0))
        return ahead.actions

    def _forecast(self, ahead: Outlook, budget_left_s: float) -> None:
        """It is said once the baseline has run, and shown from when all the variants have."""
        if not ahead.actions or not (forecast := Forecaster(ahead.state).forecast(ahead.actions)):
            return
        is_checked = self.journal.manifest.checked
        if is_checked:
            self.display.expect(min(forecast.least_s, budget_left_s), forecast.most_s)
        if not self._forecast_said and forecast.least_s > LONG_S and budget_left_s == math.inf:
            lead = (
                "The rest will take"
                if is_checked
                else "If the candidates are as fast as the baseline, the rest will take"
            )
            bound = " `budget_s` sets a limit." if self.journal.manifest.stops_early else ""
            self.display.say(
                f"{lead} {clock(forecast.least_s)} if each verdict settles at once, "
                f"and {clock(forecast.most_s)} at most.{bound}"
            )
            self._forecast_said = True

    def _announce(self, settled: list[Verdict]) -> None:
        for verdict in settled:
            if self._announced.get(verdict.name) != verdict.status:
                self._announced[verdict.name] = verdict.status
                self.display.say(verdicts.announcement(self.journal.manifest, verdict))

    def _may_run_again(self) -> list[str]:
        """New limits can reopen any candidate under `rounds: auto`. Only a cache that holds something is kept."""
        if not self.journal.manifest.stops_early:
            return []
        return [run.variant for run in self.journal.runs.values() if run.compiled]

    def _carry_out(self, action: Action) -> None:
        manifest = self.journal.manifest
        match action:
            case Single(key):
                self.display.begin(title_of_run(manifest, key))
                ended = self._run_alone(self.briefing.launch(key))
                if key.purpose in ("check", "control"):
                    self.journal.revise(checked=False)
                self._save([ended])
                self.scoring.check_ready()
            case Score():
                self.display.begin("Comparing outputs")
                self.scoring.score(self.display)
                self.journal.revise(checked=True)
            case GoSequential(names, reason):
                if reason:
                    self.display.say(f"{reason} Measuring sequentially.")
                self.journal.revise(groups=regrouped(manifest, action), latest_round=self._lineup_without(names))
            case Confirm():
                self._confirm(action)
            case Round(lineup):
                if lineup != manifest.latest_round:
                    self.journal.revise(latest_round=lineup)
                self.display.begin(title_of_round(manifest, action))
                self._measure(action)

    def _lineup_without(self, names: list[str]) -> Lineup | None:
        """Those that stop being interleaved do not finish the round that is under way."""
        manifest = self.journal.manifest
        lineup = manifest.latest_round
        if not lineup or lineup.mode == SEQUENTIAL:
            return lineup
        staying = [name for name in lineup.candidates if name not in names]
        if BASELINE in names or not staying or manifest.chain:
            return None
        return lineup.model_copy(update={"candidates": staying})

    def _run_alone(self, launch: Launch, start: Start | None = None) -> Watched:
        cache, first = launch.compiler_cache, not self.journal.result.every_run(launch.key.variant, "check")
        if first:
            shutil.rmtree(cache, ignore_errors=True)  # a run that was cut short may have begun to fill it
        with GpuMonitor() as monitor:
            ending = run_alone(launch, self.display, start or self._start)
        if first and any(path.is_file() for path in cache.rglob("*")):
            ending = ending.revised(compiled=True)
        return Watched(ending, monitor)

    def _run_forced(self, key: RunKey, script: list[list[list[int]]]) -> Run:
        launched = functools.partial(self.briefing.check, key, forced=script)
        ended = self._run_alone(launched())
        self._save([self._run_alone(launched()) if self._deserves_another_go([ended.ending]) else ended])
        return self.journal.runs[key.stem]

    def _one_by_one(self, names: list[str], cases: list[str], launch: Callable[[str, str], Launch]) -> ByCase:
        ended: ByCase = {case: [] for case in cases}
        for name in names:
            with Relay(self._start, cases) as relay:
                for case in cases:
                    ended[case].append(last := self._run_alone(launch(name, case), relay))
                    if baseline_broke(last.ending) or (len(cases) > 1 and not last.ending.run.ok):
                        return ended
        return ended

    def _interleaved(self, round_: Round) -> ByCase:
        ended: ByCase = {}
        with Relay(self._start, round_.cases) as relay:
            for case in round_.cases:
                launches = [self.briefing.launch(round_.key(name, case), takes_turns=True) for name in round_.variants]
                share = self.briefing.share_of_a_step(case)
                with GpuMonitor() as monitor:
                    endings = take_turns(launches, self.display, relay, share)
                ended[case] = [Watched(ending, monitor) for ending in endings]
                if not all(ending.run.ok for ending in endings):
                    break
        return ended

    def _measure(self, round_: Round) -> None:
        self.journal.discard(round_.holds)
        meter = machine.LoadMeter()  # which tells our processes from others only once they have ended
        if round_.lineup.mode == INTERLEAVED:
            ended = self._interleaved(round_)
        else:
            names = round_.variants[::-1] if round_.lineup.number % 2 else round_.variants
            ended = self._one_by_one(names, round_.cases, lambda *place: self.briefing.launch(round_.key(*place)))
        self._save_launch(ended, round_.cases, meter.busy_cores())

    def _confirm(self, confirm: Confirm) -> None:
        """The baseline goes last at first, so that a cache which both fill favours no candidate."""
        names, before = confirm.variants if confirm.number % 2 else confirm.variants[::-1], self.journal.manifest
        self.journal.revise(reached={case: stretch.end for case, stretch in confirm.stretches.items()})

        def launch(name: str, case: str) -> Launch:
            return self.briefing.confirmation(confirm.key(name, case), confirm.stretches[case])

        for cases in confirm.launches:
            self.display.begin(title_of_confirmation(self.journal.manifest, confirm, cases))
            self._save_launch(ended := self._one_by_one(names, cases, launch), cases)
            after, broke = self.journal.manifest, any(baseline_broke(each.ending) for each in ended[cases[0]])
            if broke or (after.ran_out, after.cases_apart) != (before.ran_out, before.cases_apart):
                return

    def _save_launch(self, ended: ByCase, cases: list[str], busy_cores: float | None = None) -> None:
        """A shared one that is unlike the fresh accuracy runs counts for nothing, and its cases then run apart."""
        for ending in (each.ending for runs in ended.values() for each in runs if len(cases) > 1):
            run = ending.run
            check = next(each for each in self.journal.result.every_run(run.variant, "check") if each.case == run.case)
            drifts = run.purpose == "timed" and bool(self.scoring.drift_of(ending, None))
            if difference := unlike_fresh(run, check, drifts=drifts):
                self.display.say(
                    f"In a shared launch, {run.variant} {difference} in case {run.case}. Each gets its own."
                )
                return self.journal.revise(cases_apart=True)
        for runs in ended.values():
            self._save(runs, busy_cores)

    def _ran_out(self, ending: Ending) -> bool:
        """Whether the baseline failed only past all the steps that it had got through before."""
        run = ending.run
        earlier = [each for each in self.journal.runs.values() if (each.variant, each.case) == (BASELINE, run.case)]
        if run.ok or run.purpose not in ("timed", "confirm") or run.case in self.journal.manifest.ran_out:
            return False
        known = max(len(each.steps) for each in earlier if each.purpose != "confirm")
        return known <= run.steps_done < ending.launch.job.all_steps and not any(each.input_count for each in earlier)

    def _deserves_another_go(self, endings: Sequence[Ending]) -> bool:
        """Once for each run. A baseline that has got through its accuracy run may have met a passing fault."""
        for ending in endings:
            run, is_timed = ending.run, ending.run.purpose in ("timed", "confirm")
            if ending.suspended and (is_timed or not run.ok):
                cause = "The machine or the harness was suspended"
            elif is_timed and baseline_broke(ending):
                cause = f"The baseline failed ({run.error})"
            else:
                continue
            if (run.stem, ending.suspended) not in self._repeated:
                self._repeated.add((run.stem, ending.suspended))
                self.display.say(f"{cause}. Running that again.")
                return True
        return False

    def _save(self, ended: Sequence[Watched], busy_cores: float | None = None) -> None:
        """Runs that asked for more inputs than there are count for nothing, and are made again shorter."""
        self._edits.refuse([each.ending for each in ended])
        baseline = next((each.ending for each in ended if each.ending.run.variant == BASELINE), None)
        if baseline and self._ran_out(baseline):
            run = baseline.run
            self.display.say(f"The baseline stopped after {run.steps_done:,} steps. Taking its inputs to be used up.")
            return self.journal.revise(ran_out=self.journal.manifest.ran_out | {run.case: run.steps_done})
        if self._deserves_another_go([each.ending for each in ended]):
            return
        for each in ended:
            self._check_same_software(each.ending.run)
        for ending, monitor in ended:
            run = self.journal.add(
                self._edits.with_ignored_code(ending), monitor, busy_cores, self.scoring.drift_of(ending, baseline)
            )
            if not run.ok and run.purpose in ("check", "timed", "confirm") and not self.plan.screening_steps:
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
