"""Where a result has got to, as the schedule reads it."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.timing.arm import Arms
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.decide import Judgement, judge_all
from harness.analysis.verdict.decision import Verdict
from harness.records.manifest import BASELINE, INTERLEAVED, Measured
from harness.records.result import Result
from harness.records.run import Run
from harness.runner.schedule.sharing import launches_of

NEVER_FATAL = ("forced", "control", "kernels", "peaks", "cold")


@dataclass(frozen=True)
class Limits:
    """What the schedule needs beside the records."""

    free_bytes: float = float("inf")
    insist_on_interleaving: bool = False
    """The study says `mode: turns`. Only a failure in company then makes a variant run alone."""
    search: tuple[str, int] | None = None
    """The setting of a capacity search, and its cap."""
    insist_on_control: bool = False
    """The study names it. One that a built-in workload adds is left out where it may not fit."""
    out_of_time: bool = False
    """The budget is spent, so no round may start."""


class State:
    def __init__(self, result: Result, limits: Limits) -> None:
        assert isinstance(result.manifest, Measured)
        self.result, self.manifest, self.limits = result, result.manifest, limits
        self.cases = self.manifest.gating_cases
        first = self.manifest.groups[0]
        self.check_name, self.sequential_name = first.checks, first.sequential_name
        self.interleaved = first if first.mode == INTERLEAVED else None
        placed = {name for group in self.manifest.groups for name in group.candidates}
        self.candidates = [variant.name for variant in self.manifest.variants if variant.name in placed]
        self.references = [name for name in self.candidates if self.manifest.variant(name).reference]
        """They are scheduled among the candidates."""

    @cached_property
    def judged(self) -> dict[str, Judgement]:
        """As if the result ended here, and all gains were confirmed. There are none until the outputs are scored."""
        if not self.manifest.checked:
            return {}
        ended = dataclasses.replace(self.result, manifest=self.manifest.model_copy(update={"complete": True}))
        return {each.verdict.name: each for each in judge_all(Arms(ended), provisional=True)}

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        return {name: each.comparison for name, each in self.judged.items()}

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        return {name: each.verdict for name, each in self.judged.items() if name not in self.references}

    @cached_property
    def launches(self) -> list[list[str]]:
        """The cases of each launch in a round."""
        return launches_of(self.result)

    def ruled_out(self, name: str) -> bool:
        """With `rounds: auto`, a candidate that has failed gets no other run."""
        return name in self.judged and self.judged[name].verdict.standing == "ruled-out"

    def checks_of(self, name: str) -> list[Run]:
        return [run for run in self.result.every_run(name, "check") if run.case in self.cases and not run.round]

    def timed(self, name: str, group: str) -> list[Run]:
        return [run for run in self.result.every_run(name) if run.group == group]

    def rounds_of(self, name: str, group: str = "") -> int:
        """By default in the group that gives its figures."""
        return len({run.round for run in self.timed(name, group or self.manifest.group_of(name).name)})

    @cached_property
    def baseline_failed(self) -> bool:
        """One in company is none."""
        for run in self.result.runs:
            counts = run.variant == BASELINE and run.case in self.cases and run.purpose not in NEVER_FATAL
            if counts and run.outcome not in ("ok", "out-of-memory") and not run.group.endswith(INTERLEAVED):
                return True
        return bool(self.manifest.baseline.not_run)

    def is_out(self, name: str, group: str, case: str, number: float) -> bool:
        """By that round. A candidate's failure is final, but the baseline may be too big for only one case."""
        earlier = [run for run in self.timed(name, group) if run.round < number]
        failures = [run for run in self.checks_of(name) + earlier if not run.ok]
        return any(name != BASELINE or run.case == case for run in failures)
