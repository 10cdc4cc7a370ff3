"""Whether waiting between turns gave either side free time.

Work that goes on while a variant waits is not on its clock. A run with no waits has no such time, so the gain that
turns show must be the gain of such runs. The check pass is one, but for the time in which it stored outputs.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev

from harness.records.manifest import BASELINE
from harness.records.result import Result
from harness.records.run import Run

TOLERANCE = math.log(1.04)
JITTER_S = 1e-3
"""Over all of a run's steps."""
FREE_SHARE = 0.1
GROSS = math.log(3)
UNKNOWN_SPREAD = math.log(2) / 2
"""For a study of fewer than three rounds, which recommends nothing."""

RunPair = tuple[Run, Run]
"""The baseline's run, and the candidate's."""


def loop_s(run: Run) -> float:
    return max(sum(run.measured.seconds), 1e-9)


def mean_step_s(run: Run) -> float:
    return loop_s(run) / len(run.measured)


def warmup_s(run: Run) -> float:
    return sum(run.steps.in_phase("warmup").seconds)


def paired_rounds(baseline: Sequence[Run], candidate: Sequence[Run]) -> list[list[RunPair]]:
    """The rounds in which both ran each case that they ever ran together."""
    partners = {(run.round, run.case): run for run in baseline if run.ok}
    rounds: dict[int, list[RunPair]] = {}
    for run in candidate:
        if run.ok and (run.round, run.case) in partners:
            rounds.setdefault(run.round, []).append((partners[run.round, run.case], run))
    cases = max(map(len, rounds.values()), default=0)
    return [pairs for pairs in rounds.values() if len(pairs) == cases]


def _log_gain(
    pairs: Sequence[RunPair], baseline_s: Callable[[Run], float], candidate_s: Callable[[Run], float]
) -> float:
    return fmean(math.log(baseline_s(baseline) / candidate_s(candidate)) for baseline, candidate in pairs)


@dataclass(frozen=True)
class Stopwatch:
    """One candidate's turns, beside its runs with no waits. Gains are logarithms until they are shown."""

    turns: Sequence[Sequence[RunPair]]
    check: Sequence[RunPair]
    solo: Sequence[Sequence[RunPair]]
    bar: float

    @cached_property
    def _in_turns(self) -> float:
        return fmean(_log_gain(pairs, loop_s, loop_s) for pairs in self.turns)

    @cached_property
    def _longest_wind_down_s(self) -> dict[tuple[str, str], float]:
        longest: dict[tuple[str, str], float] = {}
        for pairs in self.turns:
            for run in (run for pair in pairs for run in pair):
                key = (run.variant, run.case)
                longest[key] = max(longest.get(key, 0), run.wind_down_s or 0)
        return longest

    def _alone_s(self, run: Run) -> float:
        """With the backlog that it had left at the end, and that waits would have let it work off."""
        usual_s = self._longest_wind_down_s.get((run.variant, run.case), math.inf)
        return loop_s(run) + max((run.wind_down_s or 0) - 1.5 * usual_s - JITTER_S, 0)

    def _with_storing_s(self, run: Run) -> float:
        return self._alone_s(run) + run.storing_s

    @cached_property
    def _in_check(self) -> tuple[float, float]:
        """Storing may have been free time for one side, so the gain is only known to lie between these."""
        least = _log_gain(self.check, self._alone_s, self._with_storing_s)
        most = _log_gain(self.check, self._with_storing_s, self._alone_s)
        return least, most

    @cached_property
    def _spread(self) -> float:
        """Of a ratio of runs that are apart in time, as far as noise makes it.

        Free time varies too: it may unsettle only one side, and it goes with the order of turns, which alternates.
        """
        if len(self.turns) < 3:
            return UNKNOWN_SPREAD
        spreads = []
        for side in (0, 1):
            times = [fmean(math.log(loop_s(pair[side])) for pair in pairs) for pairs in self.turns]
            spreads.append(math.sqrt(fmean((a - b) ** 2 for a, b in zip(times, times[2:], strict=False))))
        return min(spreads)

    def _bears_out(self, gains: Sequence[float]) -> bool:
        gain, shortest_s = fmean(gains), min(loop_s(run) for pair in self.turns[0] for run in pair)
        spread = max(self._spread, stdev(gains) if len(gains) > 1 else 0)
        tolerance = max(TOLERANCE, 2 * spread / math.sqrt(len(gains)), math.log1p(JITTER_S / shortest_s))
        # However noisy the machine, a gain that could be recommended must be seen.
        wins = len(self.turns) >= 3 and self._in_turns > math.log(self.bar)
        return abs(gain - self._in_turns) <= tolerance and not (wins and gain < self._in_turns / 2)

    @cached_property
    def _in_solo(self) -> list[float]:
        return [_log_gain(pairs, self._alone_s, self._alone_s) for pairs in self.solo]

    def agrees(self) -> bool:
        """Once it has, no more solo rounds are made."""
        if not self.turns:
            return True
        if self.check and all(self._bears_out([gain]) for gain in self._in_check):
            return True
        return any(self._bears_out(self._in_solo[:rounds]) for rounds in range(1, len(self.solo) + 1))

    @property
    def plainly_disagrees(self) -> bool:
        """So that no more turns need be spent on it."""
        if not self.turns or not self.check:
            return False
        return self._in_turns > GROSS and self._in_turns - max(self._in_check) > GROSS

    @property
    def gains(self) -> tuple[float, float]:
        """In turns, and with no waits."""
        alone = fmean(self._in_solo) if self.solo else max(self._in_check)
        return math.exp(self._in_turns), math.exp(alone)


def stopwatch_of(result: Result, name: str) -> Stopwatch:
    """Of a candidate that takes turns."""
    group = result.manifest.group_of(name)
    assert group
    sides = (BASELINE, name)

    def rounds_in(group_name: str) -> list[list[RunPair]]:
        return paired_rounds(*([run for run in result.every_run(side) if run.group == group_name] for side in sides))

    turns = rounds_in(group.name)
    cases = {run.case for pairs in turns for run, _ in pairs}
    checks = []
    for side in sides:
        runs = result.runs_of(side, partner=name, purpose="check")
        checks.append([run for run in runs if run.case in cases and not run.round])
    [check] = paired_rounds(*checks) or [[]]
    return Stopwatch(turns, check, rounds_in(group.solo_name), result.manifest.policy.min_speedup)


def gained_from_pauses(check: Run, timed: Run) -> bool:
    """Whether turns that end within a step made the steps shorter. That would spoil figures even if both sides gain.

    Only time that the steps' thread had spent idle can be saved so, which tells it from a check pass that was slow.
    """
    if not check.ok or not timed.ok or not timed.pause_points:
        return False
    saved_s = min(loop_s(check) - loop_s(timed), check.idle_s)
    return timed.background or saved_s > FREE_SHARE * loop_s(check)
