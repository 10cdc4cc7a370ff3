"""Gives settings one short accuracy run each, which has their preliminary timing and shows a wrong output."""

import dataclasses
import shutil
import time
from pathlib import Path
from typing import Any

from harness.analysis.timing.arm import Arms
from harness.analysis.timing.measures import MEASURES, WHOLE_STEP
from harness.analysis.timing.pairing import MARGIN
from harness.analysis.verdict.decide import judge_all
from harness.analysis.verdict.decision import Verdict
from harness.analysis.verdict.findings.costs import Unapproved
from harness.analysis.verdict.standing import RULES_OUT
from harness.errors import JobError
from harness.records.finding import having
from harness.records.manifest import BASELINE, MANIFEST, Measured
from harness.records.result import Result
from harness.records.run import Run
from harness.records.store import Store
from harness.runner import provenance
from harness.runner.process.turns import Start
from harness.runner.progress import Display
from harness.runner.session import Session
from harness.search.strategy import Trial
from harness.study.document import Document
from harness.study.plan import read_plan
from harness.thresholds import THRESHOLDS

USUAL_STEPS = THRESHOLDS.calibration.usual_steps


def run_s(run: Run) -> float:
    return (run.startup_s or 0) + sum(run.steps.seconds)


class Screening:
    """It is stored as a result whose candidates grow, so it resumes."""

    def __init__(self, document: Document, keys: dict[str, Any], folder: Path, display: Display, start: Start) -> None:
        self._document, self._store, self._display, self._start = document, Store(folder), display, start
        self._keys = {**keys, "rounds": "auto", "check_steps": USUAL_STEPS, "previews": []}
        self._most_steps = THRESHOLDS.search.most_steps
        self.result: Result
        self.verdicts: dict[str, Verdict] = {}

    @property
    def stored(self) -> Measured | None:
        manifest = self._store.manifest() if (self._store.folder / MANIFEST).exists() else None
        return manifest if isinstance(manifest, Measured) else None

    def run_of(self, name: str, case: str) -> Run | None:
        return next((run for run in self.result.every_run(name, "check") if run.case == case), None)

    def runs_of(self, name: str) -> list[Run]:
        return list(filter(None, (self.run_of(name, case) for case in self.result.manifest.gating_cases)))

    def took_s(self, name: str) -> float:
        return sum(map(run_s, self.runs_of(name)))

    def screen(self, candidates: list[dict[str, Any]], most_s: float) -> bool:
        """Runs those that are new. False if that took too long, in which case the last is forgotten."""
        timeout_s, began = min(most_s, self._keys.get("timeout_s") or most_s), time.perf_counter()
        document = self._document.with_keys({**self._keys, "candidates": candidates, "timeout_s": timeout_s})
        plan = dataclasses.replace(read_plan(document), screening_steps=self._most_steps)
        manifest = provenance.describe_measuring(plan, "harness tune")
        if stored := self.stored:
            manifest = manifest.model_copy(update={"id": stored.id})
        self._store.save(manifest)
        session = Session(plan, self._store, self._display, self._start)
        session.screen()
        runs, last = session.journal.runs.values(), manifest.variants[-1].name
        if time.perf_counter() - began >= most_s and any(not run.ok and run.variant == last for run in runs):
            session.journal.discard(lambda run: run.variant == last)
            without = read_plan(document.with_keys({**document.keys, "candidates": candidates[:-1]}))
            session.journal.revise(
                variants=manifest.variants[: len(without.variants)], source=provenance.describe_source(without)
            )
            shutil.rmtree(session.launcher.cache_of(last), ignore_errors=True)
            return False
        if failed := next(
            (run for run in runs if run.variant == BASELINE and run.purpose == "check" and not run.ok), None
        ):
            session.journal.discard(lambda run: run.variant == BASELINE and not run.ok)
            if self._most_steps > failed.steps_done > USUAL_STEPS:  # its inputs may be used up
                self._most_steps = USUAL_STEPS
                return self.screen(candidates, most_s)
            study = (
                f"; for its log, try `harness run {document.path} --debug baseline`" if self._document.has_file else ""
            )
            raise JobError(f"{document.path}: the baseline {failed.outcome.replace('-', ' ')}: {failed.error}{study}")
        if manifest.baseline.not_run:
            raise JobError(f"{document.path}: the baseline cannot run here: {manifest.baseline.not_run}")
        ended = session.journal.manifest.model_copy(update={"complete": True})
        self.result = dataclasses.replace(session.journal.result, manifest=ended)
        self.verdicts = {each.verdict.name: each.verdict for each in judge_all(Arms(self.result), provisional=True)}
        return True

    def _has_a_cost(self, verdict: Verdict) -> bool:
        """One run proves none, so this goes by its figures."""
        for delta in verdict.shifts:
            is_worse = delta.gain.estimate < 1 / MARGIN and delta.candidate - delta.baseline > delta.noise_floor
            if is_worse and (MEASURES[delta.measure].resource or delta.measure in WHOLE_STEP):  # in any one case
                return True
        compiles = [any(run.compiled for run in self.runs_of(name)) for name in (verdict.name, BASELINE)]
        costs = [cost for cost in having("price", verdict.findings) if not isinstance(cost, Unapproved)]
        return compiles == [True, False] or bool(costs)

    def _rate_within_goal(self, name: str) -> float:
        """With `concurrency: auto`: at the best load that it holds."""
        return min((max(run.loads_held.values(), default=0) for run in self.runs_of(name)), default=0)

    def trial(self, name: str) -> Trial:
        verdict, took_s = self.verdicts[name], self.took_s(name)
        if not verdict.speedup or any(finding.effect in RULES_OUT for finding in verdict.findings):
            return Trial(None, took_s=took_s)
        ours, theirs = self._rate_within_goal(name), self._rate_within_goal(BASELINE)
        return Trial(ours / theirs if ours and theirs else verdict.speedup.estimate, self._has_a_cost(verdict), took_s)
