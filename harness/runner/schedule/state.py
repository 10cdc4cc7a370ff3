"""Where a result has got to, as the schedule reads it."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from harness.analysis.finding import Finding
from harness.analysis.verdict.decide import decide
from harness.analysis.verdict.decision import Verdict
from harness.records.manifest import BASELINE, Measured
from harness.records.result import Result
from harness.records.run import Run

F = TypeVar("F", bound=Finding)


@dataclass(frozen=True)
class Limits:
    """What the schedule needs beside the records."""

    free_bytes: float = float("inf")
    insist_on_turns: bool = False
    """The study says `mode: turns`. Only memory and the stopwatch then send a variant solo."""
    search: tuple[str, int] | None = None
    """The setting of a capacity search, and its cap."""
    out_of_time: bool = False
    """The budget is spent, so no round may start."""


class State:
    def __init__(self, result: Result, limits: Limits) -> None:
        assert isinstance(result.manifest, Measured)
        self.result, self.manifest, self.limits = result, result.manifest, limits
        self.cases = self.manifest.gating_cases
        self.looks = self.manifest.stopping == "looks"
        first = self.manifest.groups[0]
        self.check_name, self.solo_name = first.checks, first.solo_name
        self.turns_group = first if first.mode == "turns" else None
        placed = {name for group in self.manifest.groups for name in group.candidates}
        self.candidates = [variant.name for variant in self.manifest.candidates if variant.name in placed]

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """As if the result ended here. There are none until the check pass is scored."""
        if not self.manifest.checked:
            return {}
        ended = dataclasses.replace(self.result, manifest=self.manifest.model_copy(update={"complete": True}))
        return {verdict.name: verdict for verdict in decide(ended).candidates}

    def findings(self, name: str, kind: type[F]) -> list[F]:
        findings = self.verdicts[name].findings if name in self.verdicts else []
        return [finding for finding in findings if isinstance(finding, kind)]

    def ruled_out(self, name: str) -> bool:
        """With looks, a candidate that has failed gets no other run."""
        return self.looks and name in self.verdicts and self.verdicts[name].standing == "ruled-out"

    def checks_of(self, name: str) -> list[Run]:
        return [run for run in self.result.every_run(name, "check") if run.case in self.cases and not run.round]

    def timed(self, name: str, group: str) -> list[Run]:
        return [run for run in self.result.every_run(name) if run.group == group]

    def rounds_of(self, name: str, group: str = "") -> int:
        """By default in the group that gives its figures."""
        return len({run.round for run in self.timed(name, group or self.manifest.group_of(name).name)})

    @cached_property
    def baseline_failed(self) -> bool:
        for run in self.result.runs:
            counts = run.variant == BASELINE and run.case in self.cases
            if counts and run.purpose in ("check", "timed", "capacity") and run.outcome not in ("ok", "out-of-memory"):
                return True
        return bool(self.manifest.baseline.not_run)

    def is_out(self, name: str, group: str, case: str, number: float) -> bool:
        """By that round. A candidate's failure is final, but the baseline may be too big for only one case."""
        earlier = [run for run in self.timed(name, group) if run.round < number]
        failures = [run for run in self.checks_of(name) + earlier if not run.ok]
        return any(name != BASELINE or run.case == case for run in failures)

    @cached_property
    def taking_turns(self) -> list[str]:
        """The candidates that have not failed for good. One that ran out of memory in company may yet fit alone."""
        if not self.turns_group:
            return []
        names = []
        for name in self.turns_group.candidates:
            outcomes = {run.outcome for run in self.timed(name, self.turns_group.name)} - {"ok"}
            sound = outcomes == {"out-of-memory"} or not (outcomes or self.ruled_out(name))
            if sound and all(run.ok for run in self.checks_of(name)):
                names.append(name)
        return names
