"""Screens settings for as long as that leaves time to confirm the best."""

import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from harness.errors import InputError, JobError
from harness.present import verdicts, wording
from harness.present.search import screened_line
from harness.records.manifest import BASELINE
from harness.records.search import Screened, Search
from harness.runner import provenance
from harness.runner.process.turns import Start
from harness.runner.progress import Display, clock
from harness.search.reserve import Needs, needs, step_s
from harness.search.screening import Screening
from harness.search.spaces import Tuning
from harness.search.strategy import Strategy, Trial
from harness.study.plan import Plan, read_plan
from harness.study.terms import is_approximate, name_of
from harness.thresholds import THRESHOLDS

Keys = dict[str, Any]
LIMITS = THRESHOLDS.search
NOT_FOR_THE_FINALISTS = ("search", "matrix", "candidates", "budget_s")


class Found(NamedTuple):
    keys: Keys
    """Of the finalists' study."""
    search: Search
    least_s: float
    ending_s: float
    """What that study needs up to its first verdicts, and once its last round has begun."""


class Searcher:
    def __init__(self, tuning: Tuning, folder: Path, display: Display, start: Start) -> None:
        self._tuning, self._plan, self._space, self._display = tuning, tuning.plan, tuning.space, display
        document, space = tuning.plan.document, tuning.space
        self._keys = {"name": self._plan.name} | {
            k: v for k, v in document.keys.items() if k not in NOT_FOR_THE_FINALISTS
        }
        self._screening, self._folder = Screening(document, self._keys, folder, display, start), folder
        self._values = np.array([[part.set.items() <= each.items() for part in space.parts] for each in space.settings])
        self._approximate = np.array(list(map(is_approximate, space.parts)))
        self._names: dict[int, str] = {}
        """Of the settings that were screened, by row."""
        self._stopped: list[int] = []
        """Those that took too long."""

    def _entry(self, row: int) -> Keys:
        candidate = self._space.candidate(self._space.settings[row])
        entry = candidate.model_dump(mode="json", by_alias=True, exclude_unset=True)
        return {key: value for key, value in entry.items() if value and (key, value) != ("kind", "exact")}

    def _name(self, row: int) -> str:
        return name_of(
            self._plan.study, self._space.candidate(self._space.settings[row]), provenance.scrubber(self._plan)
        )

    def _screen(self, rows: list[int], most_s: float) -> bool:
        return self._screening.screen(list(map(self._entry, rows)), most_s)

    def _strategy(self) -> Strategy:
        trials = {row: self._screening.trial(name) for row, name in self._names.items()}
        return Strategy(self._values, self._approximate, trials | dict.fromkeys(self._stopped, Trial(None)))

    def _earlier_rows(self) -> list[int]:
        """Those of a search that was cut short. Those of other code or another machine must not be mixed in."""
        if not (stored := self._screening.stored):
            return []
        scrub, folder = provenance.scrubber(self._plan), self._folder.parent
        settings = [scrub(each) for each in self._space.settings]
        rows = [settings.index(variant.changed) for variant in stored.candidates if variant.changed in settings]
        here = provenance.describe_measuring(self._study_of(rows), "")
        facts = [[each.cases, [variant.settings for variant in each.variants]] for each in (stored, here)]
        if facts[0] != facts[1]:
            raise InputError(f"{folder}: cannot resume, because the settings changed; run without --resume")
        source = here.source.model_copy(update={"study_digest": stored.source.study_digest})
        provenance.check_unchanged(stored, source, here.machine, folder, Path())
        return rows

    def _study_of(self, rows: list[int]) -> Plan:
        return read_plan(self._plan.document.with_keys({**self._keys, "candidates": list(map(self._entry, rows))}))

    def _checked_steps(self, budget_s: float) -> int | None:
        """Where the study leaves it open, and all its inputs would take too much of the budget."""
        runs = self._screening.runs_of(BASELINE)
        steps = max(int(LIMITS.accuracy_share * budget_s / sum(map(step_s, runs))), LIMITS.least_checked)
        return steps if not self._plan.study.check_steps and any((r.input_count or 0) > steps for r in runs) else None

    def _needs(self, rows: list[int], check_steps: int | None) -> list[Needs]:
        """Until there is a finalist, one is taken to be like the baseline."""
        plan, found = self._study_of(rows), []
        for name in (BASELINE, *([self._names[row] for row in rows] or [BASELINE])):
            for run, baseline in zip(self._screening.runs_of(name), self._screening.runs_of(BASELINE), strict=True):
                given = check_steps or plan.study.check_steps
                steps = (
                    min(given or math.inf, run.input_count) if run.input_count else max(plan.check_steps, plan.steps)
                )
                found.append(needs(run, baseline, int(steps), plan.study.steps))
        return found

    def _screened(self, row: int, finalists: list[int]) -> Screened:
        if row in self._stopped:
            changed = provenance.scrubber(self._plan)(self._space.settings[row])
            return Screened(name=self._name(row), changed=changed, outcome="out-of-time")
        name, result = self._names[row], self._screening.result
        variant, speedup = result.manifest.variant(name), self._screening.trial(name).speedup
        facts: Keys = {"name": name, "changed": variant.changed, "kind": variant.terms.kind}
        if speedup:
            return Screened(**facts, speedup=speedup, outcome="finalist" if row in finalists else "slower")
        verdict = self._screening.verdicts[name]
        reason = verdicts.reasons(result.manifest, verdict)[0]
        return Screened(
            **facts, speedup=verdict.speedup.estimate if verdict.speedup else None, outcome="dropped", reason=reason
        )

    def search(self, deadline: float) -> Found:
        budget_s, bar, rows = deadline - self._tuning.began, self._plan.study.min_speedup, self._earlier_rows()
        self._display.say(f"Searching {wording.count(len(self._space.settings), 'combination')} of settings.")
        self._display.expect(0, deadline - time.perf_counter())
        if not self._screen(rows, max(deadline - time.perf_counter(), 1)):
            raise JobError(
                f"{self._plan.path}: one short run takes over {clock(budget_s)}; raise --budget-s, and add --resume"
            )
        self._names = {row: self._name(row) for row in rows}
        check_steps, usual_s = self._checked_steps(budget_s), self._screening.took_s(BASELINE)
        while True:
            strategy = self._strategy()
            reserve_s = sum(each.whole_s for each in self._needs(strategy.finalists(bar), check_steps))
            # What a setting takes beyond the baseline's time, it takes again if it becomes a finalist.
            most_s = (deadline - time.perf_counter() - reserve_s + usual_s) / 2
            if most_s < usual_s or (row := strategy.next(most_s)) is None:
                break
            if self._screen([*self._names, row], most_s):
                self._names[row] = self._name(row)
                self._display.say(screened_line(self._screened(row, [])))
            else:
                self._stopped.append(row)
                self._display.say(f"{self._name(row)}: stopped after {clock(most_s)}, to keep to the budget.")
        if not self._names:
            wanted = 60 * math.ceil((reserve_s + 6 * usual_s) / 60)
            raise JobError(
                f"{self._plan.path}: {clock(budget_s)} is too short to try a setting and confirm it; "
                f"add --resume, with --budget-s {max(wanted, round(budget_s) + 60)} or more"
            )
        finalists = strategy.finalists(bar)
        search = Search(
            settings=len(self._space.settings),
            screened=[self._screened(row, finalists) for row in (*self._names, *self._stopped)],
            left_out=dict(self._tuning.left_out),
            out_of_time=bool(self._stopped) or strategy.next() is not None,
        )
        keys = {**self._keys, **({"check_steps": check_steps} if check_steps else {})}
        needed = self._needs(finalists, check_steps)
        ending_s = sum(each.ending_s for each in needed)
        least_s = sum(each.whole_s for each in needed) - ending_s
        return Found({**keys, "candidates": list(map(self._entry, finalists))}, search, least_s, ending_s)
