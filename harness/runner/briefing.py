"""What each run is told, given its purpose and what the check pass showed."""

from statistics import fmean
from typing import Any

from harness.records.manifest import BASELINE
from harness.records.run import Run, RunKey
from harness.runner.journal import Journal
from harness.runner.process.launches import Launch, Launcher, longer_check
from harness.runner.process.turns import TURN_S
from harness.runner.scoring.scoring import Scoring
from harness.worker.job import SCANNED_VALUES

SCAN_SHARE = 0.005
"""Of the fastest variant's step: what a timed run may spend on searching an array for NaN, at about 1 ns a value."""


class Briefing:
    def __init__(self, launcher: Launcher, journal: Journal, scoring: Scoring) -> None:
        self._launcher, self._journal, self._scoring = launcher, journal, scoring
        self._described: set[tuple[str, str]] = set()

    def _checks(self, case: str) -> dict[str, Run]:
        """Each variant's first run of it, if that got through."""
        checks = (run for run in self._journal.runs.values() if run.purpose == "check" and run.case == case)
        return {run.variant: run for run in checks if run.ok and not run.round}

    def share_of_a_step(self, case: str) -> float:
        """That makes one turn. A pause on a GPU would wait for the device, and erase overlap with it."""
        check = self._checks(case).get(BASELINE)
        if not check or check.gpus or check.pause_points < 2 or BASELINE in self._journal.manifest.whole_steps:
            return 1
        step_s = fmean(check.measured.seconds)
        return TURN_S / step_s if step_s > 2 * TURN_S else 1

    def launch(self, key: RunKey, *, takes_turns: bool = False) -> Launch:
        match key.purpose:
            case "kernels":
                return self._launcher.launch(key, warmup=0, steps=1, kernels=True)
            case "long":
                return self._launcher.launch(key, watch_tree=False, steps=key.size)
            case "check":
                return self.check(key, describe=self._describes(key))
            case "timed":
                return self._timed(key, takes_turns)
        return self._launcher.launch(key)

    def check(self, key: RunKey, **job: Any) -> Launch:
        """The baseline's first run is the one whose logits the others are set against."""
        manifest, logits = self._journal.manifest, None
        if baseline := self._checks(key.case).get(BASELINE):
            sketches = self._journal.store.outputs(baseline).logits
            logits = str(self._launcher.blobs / sketches.blob) if sketches else None
        elif key.variant == BASELINE:
            logits = ""
        return self._launcher.launch(key, logits=logits, **longer_check(manifest.steps, manifest.check_steps), **job)

    def _describes(self, key: RunKey) -> bool:
        """Its software, once each time that a study is begun or resumed."""
        first = (key.variant, key.case) not in self._described
        self._described.add((key.variant, key.case))
        return first

    def _timed(self, key: RunKey, takes_turns: bool) -> Launch:
        checks = self._checks(key.case)
        check = checks[key.variant]
        short_turns = takes_turns and self.share_of_a_step(key.case) < 1
        pauses = short_turns and not check.gpus and key.variant not in self._journal.manifest.whole_steps
        fastest_s = min(fmean(run.measured.seconds) for run in checks.values())  # so that all variants pay alike
        return self._launcher.launch(
            key,
            watch_tree=check.has_children,
            keep_files=self._scoring.becomes_reference(key),
            describe=self._describes(key),
            takes_turns=takes_turns,
            pause_points=check.pause_points if pauses else 0,
            scanned_values=max(SCANNED_VALUES, round(fastest_s * SCAN_SHARE * 1e9)),
        )
