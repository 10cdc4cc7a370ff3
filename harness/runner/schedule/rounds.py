"""Who gets the next rounds."""

import math
from collections.abc import Iterator
from functools import cached_property

from harness.records.manifest import BASELINE, Group, Lineup
from harness.runner.schedule.actions import Round
from harness.runner.schedule.state import State
from harness.stats.sequential import next_analysis
from harness.thresholds import THRESHOLDS


class Rounds:
    def __init__(self, state: State) -> None:
        self._state, self._manifest = state, state.manifest
        timed = [run for run in state.result.runs if run.purpose == "timed"]
        self._done = {(run.variant, run.group, run.case, run.round) for run in timed}
        self._next_number = {run.group: run.round + 1 for run in sorted(timed, key=lambda run: run.round)}

    @cached_property
    def cut_short(self) -> list[Round]:
        """What is left of the round that is under way."""
        return list(self._cases_of(self._manifest.latest_round)) if self._manifest.latest_round else []

    @cached_property
    def wanted(self) -> dict[str, int]:
        """For each variant that is to get more rounds: how many it will have had at the next interim analysis."""
        state = self._state
        if not self._manifest.stops_early:
            wanted = dict.fromkeys([BASELINE, *state.candidates], self._manifest.rounds)
        elif not state.candidates:
            wanted = {BASELINE: THRESHOLDS.rounds.least}
        else:
            closed = {name for name, verdict in state.verdicts.items() if verdict.standing != "open"}
            wanted = {name: next_analysis(state.rounds_of(name)) for name in state.candidates if name not in closed}
            others = [rounds for name, rounds in wanted.items() if name not in state.references and self._can_run(name)]
            wanted |= dict.fromkeys(state.references, max(others, default=THRESHOLDS.rounds.least))
        return {
            name: rounds for name, rounds in wanted.items() if rounds > state.rounds_of(name) and self._can_run(name)
        }

    def _can_run(self, name: str) -> bool:
        group = self._manifest.group_of(name).name
        return any(not self._state.is_out(name, group, case, math.inf) for case in self._state.cases)

    def _cases_of(self, lineup: Lineup) -> Iterator[Round]:
        """A case that was cut short is pending as a whole: the two arms of a ratio must be close in time."""
        group, number = lineup.group, lineup.number
        for cases in self._state.launches:
            names = (BASELINE, *lineup.candidates)
            variants = [name for name in names if not self._state.is_out(name, group, cases[0], number)]
            if any((name, group, case, number) not in self._done for name in variants for case in cases):
                yield Round(lineup, cases, variants)

    def _lineups(self, group: Group) -> Iterator[Lineup]:
        """Up to the next interim analysis. A commit needs the one that it is timed against."""
        state = self._state
        own = {name: rounds for name, rounds in self.wanted.items() if self._manifest.group_of(name) is group}
        left = {name: rounds - state.rounds_of(name) for name, rounds in own.items()}
        for ahead in range(max(left.values(), default=0)):
            names = {name for name in left if left[name] > ahead}
            if self._manifest.chain and self._manifest.stops_early:
                names |= {state.verdicts[name].against for name in names if name in state.verdicts}
            number, candidates = (
                self._next_number.get(group.name, 0) + ahead,
                list(filter(names.__contains__, state.candidates)),
            )
            yield Lineup(group=group.name, mode=group.mode, number=number, candidates=candidates)

    def remaining(self) -> Iterator[Round]:
        """Interleaved rounds come first, so that all who have to leave them share the baseline's sequential ones."""
        yield from self.cut_short
        for group in () if self._state.limits.out_of_time else self._manifest.groups:
            for lineup in self._lineups(group):
                yield from self._cases_of(lineup)
