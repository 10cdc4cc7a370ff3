"""All that the schedule can ask for."""

from dataclasses import dataclass

from harness.analysis.timing.solo import SoloReason
from harness.records.manifest import BASELINE, Lineup
from harness.records.run import Run, RunKey


@dataclass(frozen=True)
class Single:
    """One run, alone: of the check pass, of a capacity search, to find the kernels, or to see if a gain lasts."""

    key: RunKey


@dataclass(frozen=True)
class Score:
    """Compares the outputs of the check pass."""


@dataclass(frozen=True)
class GoSolo:
    reason: SoloReason


@dataclass(frozen=True)
class TakeWholeSteps:
    """Turns that end within a step gave these free time. Their turns so far are void; with the baseline, all are."""

    group: str
    names: list[str]

    def voids(self, run: Run) -> bool:
        ours = BASELINE in self.names or run.variant in self.names
        return ours and (run.purpose, run.group) == ("timed", self.group)


@dataclass(frozen=True)
class Round:
    """One case of it."""

    lineup: Lineup
    case: str
    variants: list[str]
    """The baseline comes first, if it fits."""

    def holds(self, run: Run) -> bool:
        return (run.purpose, run.group, run.case, run.round) == (
            "timed",
            self.lineup.group,
            self.case,
            self.lineup.number,
        )

    def key(self, variant: str) -> RunKey:
        return RunKey(variant=variant, case=self.case, group=self.lineup.group, round=self.lineup.number)


Action = Single | Score | GoSolo | TakeWholeSteps | Round
