"""All that the schedule can ask for."""

from dataclasses import dataclass
from typing import NamedTuple

from harness.records.manifest import Lineup
from harness.records.run import Run, RunKey
from harness.runner.schedule.groups import GoSequential


@dataclass(frozen=True)
class Single:
    """One run, alone: an accuracy run, one of a capacity search, or one to find the kernels or the peaks."""

    key: RunKey


@dataclass(frozen=True)
class Score:
    """Compares the outputs of the accuracy run."""


@dataclass(frozen=True)
class Round:
    """One case of it, or those that share a launch."""

    lineup: Lineup
    cases: list[str]
    variants: list[str]
    """The baseline comes first, if it fits."""

    def holds(self, run: Run) -> bool:
        in_round = (run.purpose, run.group, run.round) == ("timed", self.lineup.group, self.lineup.number)
        return in_round and run.case in self.cases

    def key(self, variant: str, case: str) -> RunKey:
        return RunKey(variant=variant, case=case, group=self.lineup.group, round=self.lineup.number)


class Stretch(NamedTuple):
    """The steps of a confirmation that count."""

    first: int
    end: int


@dataclass(frozen=True)
class Confirm:
    group: str
    number: int
    variants: list[str]
    """The baseline comes first."""
    stretches: dict[str, Stretch]
    """By case."""
    launches: list[list[str]]
    """The cases of each."""

    def key(self, variant: str, case: str) -> RunKey:
        return RunKey(variant=variant, case=case, group=self.group, round=self.number, purpose="confirm")


Action = Single | Score | GoSequential | Round | Confirm


def is_for_accuracy(action: Action) -> bool:
    return isinstance(action, Score) or (isinstance(action, Single) and action.key.purpose in ("check", "control"))
