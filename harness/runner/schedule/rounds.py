"""Who gets the next rounds."""

import math
from collections.abc import Iterator
from functools import cached_property

from harness.analysis.timing.stopwatch import Stopwatch, stopwatch_of
from harness.analysis.verdict.stopping import LEAST_ROUNDS, LOOKS, next_look
from harness.records.manifest import BASELINE, Lineup, Mode
from harness.runner.schedule.actions import Round
from harness.runner.schedule.state import State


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
        """For each variant that is to get more rounds: how many it will have had when it is next looked at."""
        state = self._state
        if not state.looks:
            wanted = dict.fromkeys([BASELINE, *state.candidates], self._manifest.rounds)
        elif not state.candidates:
            wanted = {BASELINE: LEAST_ROUNDS}
        else:
            closed = {name for name, verdict in state.verdicts.items() if verdict.standing != "open"}
            wanted = {name: next_look(state.rounds_of(name)) for name in state.candidates if name not in closed}
        return {
            name: rounds for name, rounds in wanted.items() if rounds > state.rounds_of(name) and self._can_run(name)
        }

    def _can_run(self, name: str) -> bool:
        group = self._manifest.group_of(name).name
        return any(not self._state.is_out(name, group, case, math.inf) for case in self._state.cases)

    def at_a_look(self, name: str) -> bool:
        if self.cut_short:
            return False
        return name not in self.wanted or (self._state.looks and self._state.rounds_of(name) in LOOKS)

    @cached_property
    def stopwatches(self) -> dict[str, Stopwatch]:
        return {name: stopwatch_of(self._state.result, name) for name in self._state.taking_turns}

    @cached_property
    def in_doubt(self) -> list[str]:
        """Those whose turns the stopwatch has not borne out."""
        return [name for name, stopwatch in self.stopwatches.items() if self.at_a_look(name) and not stopwatch.agrees()]

    def _cases_of(self, lineup: Lineup) -> Iterator[Round]:
        """A case that was cut short is pending as a whole: the two sides of a ratio must be close in time."""
        group, number = lineup.group, lineup.number
        for case in self._state.cases:
            names = (BASELINE, *lineup.candidates)
            variants = [name for name in names if not self._state.is_out(name, group, case, number)]
            if any((name, group, case, number) not in self._done for name in variants):
                yield Round(lineup, case, variants)

    def _lineups(self, group: str, mode: Mode, rounds_left: dict[str, int]) -> Iterator[Lineup]:
        """A commit needs the one that it is timed against."""
        state = self._state
        for ahead in range(max(rounds_left.values(), default=0)):
            names = {name for name, left in rounds_left.items() if left > ahead}
            if self._manifest.chain and state.looks:
                names |= {state.verdicts[name].against for name in names if name in state.verdicts}
            candidates = [name for name in state.candidates if name in names]
            yield Lineup(group=group, mode=mode, number=self._next_number.get(group, 0) + ahead, candidates=candidates)

    def remaining(self) -> Iterator[Round]:
        """Up to each look, turns come first, so that all who then need solo rounds share those of the baseline."""
        yield from self.cut_short
        if self._state.limits.out_of_time:
            return
        left: dict[Mode, dict[str, int]] = {"turns": {}, "solo": {}}
        for name, rounds in self.wanted.items():
            left[self._manifest.group_of(name).mode][name] = rounds - self._state.rounds_of(name)
        looks = {mode: min(map(self.wanted.__getitem__, names), default=math.inf) for mode, names in left.items()}
        solo_first = looks["solo"] < looks["turns"]
        if self.in_doubt:  # any commit may be paired with any earlier one
            left["solo"] |= dict.fromkeys(self._state.taking_turns if self._manifest.chain else self.in_doubt, 1)
            solo_first = all(map(self.at_a_look, left["turns"]))
        turns = self._lineups(self._manifest.groups[0].name, "turns", left["turns"])
        solo = self._lineups(self._state.solo_name, "solo", left["solo"])
        for lineup in (*solo, *turns) if solo_first else (*turns, *solo):
            yield from self._cases_of(lineup)
