"""Whether the rounds' gain holds with no waits, on steps that no earlier run has reached.

One confirmation that agrees lets the rounds' figures stand. Otherwise more are made, each longer than the last. Three
that disagree are rounds in their own right, and give the figures.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import fmean, variance

from harness.analysis.timing.arm import Arm, Basis
from harness.analysis.timing.measures import MEASURES
from harness.analysis.timing.pairing import Paired, pair_up
from harness.records.interval import Interval
from harness.records.manifest import INTERLEAVED
from harness.records.run import Run
from harness.records.steps import Steps
from harness.thresholds import THRESHOLDS

LIMITS, DELTAS = THRESHOLDS.confirmation, THRESHOLDS.deltas
Part = Callable[[Run], Steps]


def _logs(runs: Sequence[Run], part: Part) -> list[float]:
    """For each round, the logarithm of the mean time of that part of its steps, over all the cases."""
    rounds: dict[int, list[float]] = {}
    for run in runs:
        rounds.setdefault(run.round, []).append(math.log(max(fmean(part(run).seconds or run.steps.seconds), 1e-9)))
    return list(map(fmean, rounds.values()))


def _mean_s(arm: Arm, part: Part) -> float:
    return math.exp(fmean(_logs(arm.counted_runs, part)))


def mean_gain(arms: Sequence[Arm], part: Part) -> float:
    return _mean_s(arms[0], part) / _mean_s(arms[1], part)


@dataclass(frozen=True)
class Confirmation:
    against: Arm
    candidate: Arm
    """Both as they ran in the rounds."""
    measure: str
    overall: "Confirmation | None" = None
    """If it is of one case: that of all the cases, whose figures it shares unless its own win is in doubt."""

    @property
    def _bar(self) -> float:
        return self.candidate.result.manifest.policy.min_speedup

    @property
    def _timed(self) -> tuple[Arm, Arm]:
        return self.against, self.candidate

    @cached_property
    def rounds(self) -> Paired:
        return pair_up(*self._timed)

    @cached_property
    def in_rounds(self) -> Interval | None:
        """None if there is nothing to confirm: steps that we did not time, or a measure that is not of steps."""
        own_steps = any(sample.timed for sample in self.candidate.samples) and not MEASURES[self.measure].resource
        delta = self.rounds.delta(self.measure) if own_steps else None
        return delta.gain if delta and delta.gain.rounds >= THRESHOLDS.rounds.least else None

    @property
    def won(self) -> bool:
        return bool(self.in_rounds and self.in_rounds.least >= self._bar)

    @cached_property
    def arms(self) -> tuple[Arm, Arm]:
        return self.against.on("confirmation"), self.candidate.on("confirmation")

    @cached_property
    def _pairing(self) -> Paired:
        return pair_up(*self.arms)

    @property
    def made(self) -> int:
        return len(self._pairing.rounds)

    def _replayed(self, run: Run) -> Steps:
        """The steps that the rounds have too."""
        indexes = next(timed for timed in self.candidate.counted_runs if timed.case == run.case).measured.indexes
        return run.steady.since(indexes[0], indexes[-1] + 1)

    @cached_property
    def noise(self) -> float:
        """The standard deviation of the logarithm of a ratio, between two runs that are apart in time."""
        logs = [_logs(arm.counted_runs, lambda run: run.steady) for arm in self._timed]
        return math.sqrt(sum(variance(each) for each in logs if len(each) > 1))

    def _tolerance(self, runs: int = 1) -> float:
        return 1 + min(max(LIMITS.tolerance, math.expm1(2 * self.noise / math.sqrt(runs))), LIMITS.most_tolerance)

    @cached_property
    def _interleaved(self) -> bool:
        group = self.candidate.result.manifest.group_of(self.candidate.name)
        return bool(group and group.mode == INTERLEAVED)

    def _had_free_time(self, basis: Basis) -> bool:
        """Work that goes on while a variant waits for its turn is not on its clock."""
        times = ([_mean_s(arm, self._replayed) for arm in (timed, timed.on(basis))] for timed in self._timed)
        return self._interleaved and any(b > max(LIMITS.free_time * a, a + DELTAS.time_s) for a, b in times)

    @cached_property
    def needed(self) -> bool:
        """For a winner, and where one case, the accuracy run or the rounds' last steps show what the rounds do not."""
        if not self.in_rounds or self.won or self.overall:
            return self.won
        first = [arm.on("accuracy") for arm in self._timed]
        if not all(arm.counted_runs for arm in first):
            return False
        late = mean_gain(self._timed, lambda run: run.steady[len(run.steady) * 2 // 3 :])
        clearly = max(self._bar, mean_gain(self._timed, lambda run: run.steady) * DELTAS.margin * self._tolerance())
        cases = filter(None, (self.rounds.delta("mean_step_s", case) for case in self.candidate.cases))
        hinted = max(late, mean_gain(first, lambda run: run.steady)) > clearly
        return hinted or any(delta.proven_better for delta in cases) or self._had_free_time("accuracy")

    @cached_property
    def gains(self) -> list[float]:
        """Of each confirmation."""
        return list(self._pairing.gains(self.measure).values())

    @cached_property
    def hidden_s(self) -> float:
        """What its steps took by the harness's clock, and did not report. 0 unless every confirmation shows it."""
        theirs = {(run.round, run.case): run for run in self.arms[0].counted_runs}
        rounds: dict[int, tuple[float, float]] = {}
        for run in self.arms[1].counted_runs:
            if other := theirs.get((run.round, run.case)):
                hidden, saved = rounds.get(run.round, (0, 0))
                saved += other.wall_s(other.measured) - run.wall_s(run.measured)
                rounds[run.round] = hidden + run.untimed_s - other.untimed_s, saved
        shown = [hidden > max(DELTAS.launch_s, LIMITS.hidden_share * saved) for hidden, saved in rounds.values()]
        return rounds[max(rounds)][0] if shown and all(shown) else 0

    @cached_property
    def agrees(self) -> bool:
        """A greater gain is fine, unless it would make a winner, or the rounds had only a sample of the inputs."""
        if not self.in_rounds or not (pooled := self._pairing.delta(self.measure)):
            return False
        gain, expected, tolerance = pooled.gain.estimate, self.in_rounds.estimate, self._tolerance(len(self.gains))
        on_its_side = gain >= self._bar if self.won else gain < max(self._bar, expected * tolerance)
        sampled = any((run.input_count or 0) > len(run.steps) for run in self.candidate.counted_runs)
        alike = expected / tolerance <= gain <= (expected * tolerance * DELTAS.margin if sampled else math.inf)
        if not on_its_side or not alike or (self.won and self.hidden_s) or self._had_free_time("confirmation"):
            return False
        by_waits = mean_gain(self._timed, self._replayed) / mean_gain(self.arms, self._replayed)
        return not self._interleaved or 1 / tolerance <= by_waits <= tolerance

    @property
    def overrules(self) -> bool:
        if self.overall and (self.overall.overrules or not self.won):
            return self.overall.overrules
        return not self.agrees and self.made >= THRESHOLDS.rounds.least

    @property
    def doubts_a_win(self) -> bool:
        return self.overrules and self.won

    @property
    def falling(self) -> bool:
        """Each confirmation gained less than the last, by more than the tolerance of the baseline's step in all."""
        shares = [1 / gain for gain in self.gains]
        return all(a < b for a, b in pairwise(shares)) and shares[-1] - shares[0] > self._tolerance() - 1

    @property
    def pending(self) -> bool:
        return self.needed and not self.agrees and not self.overrules

    @property
    def straddles(self) -> bool:
        delta = self._pairing.delta(self.measure) if self.overrules else None
        return bool(delta and delta.gain.least < self._bar <= delta.gain.most and not self.falling)
