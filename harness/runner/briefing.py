"""What each run is told, given its purpose and what the accuracy run showed."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from harness.quality.kinds.tokens import script
from harness.records.manifest import BASELINE
from harness.records.run import Run, RunKey
from harness.runner.journal import Journal
from harness.runner.process.launches import Launch, Launcher
from harness.runner.process.turns import TURN_S
from harness.runner.schedule.actions import Stretch
from harness.runner.schedule.pace import pace_of
from harness.runner.scoring.scoring import Scoring
from harness.worker.job import SCANNED_VALUES

MARGIN_OF_LOAD = 0.8
SCAN_SHARE = 0.005
"""Of the fastest variant's step: what a timed run may spend on searching an array for NaN, at about 1 ns a value."""


def _loads_found(checks: Iterable[Run]) -> list[int]:
    """Each variant's heaviest, and one with a margin, in case more requests do not bear that out."""
    found = {1}
    for held in (run.loads_held for run in checks if run.loads_held):
        found |= {max(held), max((load for load in held if load <= MARGIN_OF_LOAD * max(held)), default=1)}
    return sorted(found)


class Briefing:
    def __init__(self, launcher: Launcher, journal: Journal, scoring: Scoring) -> None:
        self._launcher, self._journal, self._scoring = launcher, journal, scoring
        self._described: set[tuple[str, str]] = set()

    def _checks(self, case: str) -> dict[str, Run]:
        """Each variant's first run of it, if that got through."""
        checks = (run for run in self._journal.runs.values() if run.purpose == "check" and run.case == case)
        return {run.variant: run for run in checks if run.ok and not run.round}

    def share_of_a_step(self, case: str) -> float:
        """That makes one turn."""
        check = self._checks(case).get(BASELINE)
        if not check or check.pause_points < 2 or not self._journal.manifest.short_turns:
            return 1
        step_s = fmean(check.measured.seconds)
        return TURN_S / step_s if step_s > 2 * TURN_S else 1

    def launch(self, key: RunKey, *, takes_turns: bool = False) -> Launch:
        match key.purpose:
            case "kernels":
                return self._launcher.launch(key, warmup=0, steps=1, kernels=True)
            case "peaks":
                return self._launcher.for_peaks(key, on_gpu=bool(self._checks(key.case)[key.variant].gpus))
            case "check":
                return self.check(key, describe=self._describes(key))
            case "control":
                tokens = self._journal.store.outputs(self._checks(key.case)[BASELINE]).tokens
                return self.check(key, forced=script(tokens))
            case "cold":
                return self._timed(key, **pace_of(self._journal.result, key.case)._asdict())
            case "timed":
                short_turns = takes_turns and self.share_of_a_step(key.case) < 1
                return self._timed(
                    key,
                    keep_files=self._scoring.becomes_reference(key),
                    takes_turns=takes_turns,
                    pause_points=self._checks(key.case)[key.variant].pause_points if short_turns else 0,
                    **pace_of(self._journal.result, key.case)._asdict(),
                )
        return self._launcher.launch(key)

    def confirmation(self, key: RunKey, stretch: Stretch) -> Launch:
        warmup, _, calls = pace_of(self._journal.result, key.case)
        length = {"warmup": warmup, "steps": stretch.end - warmup, "calls": calls, "first_new": stretch.first}
        return self._timed(key, seed=f"{self._journal.manifest.id} {key.round}", **length)

    def check(self, key: RunKey, **job: Any) -> Launch:
        """The baseline's first run sets the length of the others, and its logits are what theirs are set against."""
        logits, length = None, self._launcher.accuracy_length(may_end_early=key.variant == BASELINE)
        if baseline := self._checks(key.case).get(BASELINE):
            sketches = self._journal.store.outputs(baseline).logits
            logits = str(self._launcher.blobs / sketches.blob) if sketches else None
            length |= {"steps": len(baseline.measured), "enough_s": 0}
        elif key.variant == BASELINE:
            logits = ""
        return self._launcher.launch(key, logits=logits, **length, **job)

    def _describes(self, key: RunKey) -> bool:
        """Its software, once each time that a study is begun or resumed."""
        first = (key.variant, key.case) not in self._described
        self._described.add((key.variant, key.case))
        return first

    def _timed(self, key: RunKey, **job: Any) -> Launch:
        checks = self._checks(key.case)
        fastest_s = min(fmean(run.measured.seconds) for run in checks.values())  # so that all variants pay alike
        return self._launcher.launch(
            key,
            loads=_loads_found(checks.values()) if self._launcher.plan.study.load.concurrency == "auto" else (),
            watch_steps=checks[key.variant].has_children,
            describe=self._describes(key),
            scanned_values=max(SCANNED_VALUES, round(fastest_s * SCAN_SHARE * 1e9)),
            **job,
        )
