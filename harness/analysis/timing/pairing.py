"""How each measure moved between two sides, with an interval."""

import copy
from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import median

from harness.analysis.timing.measures import MEASURES, WHOLE_STEP, geometric_mean
from harness.analysis.timing.samples import Sample, by_case, figure
from harness.records.base import Number, Record
from harness.records.run import Run
from harness.stats import intervals
from harness.stats.intervals import Interval

MARGIN = 1.10
"""A price or a side gain is proven when its whole interval is past this."""
MOVED = 1.02
"""A shift is worth showing when its whole interval is past this."""
STEP_JITTER = 0.02
"""No noise floor of a time is more than this share of the step that it lies in."""


class Delta(Record):
    case: str | None
    """None for all the cases together."""
    measure: str
    baseline: Number
    candidate: Number
    gain: Interval
    """Above 1 is better. It comes from the rounds' own ratios, so it need not be the ratio of the two figures."""
    noise_floor: float = 0

    @property
    def past_noise(self) -> bool:
        return abs(self.candidate - self.baseline) > self.noise_floor

    @property
    def moved(self) -> bool:
        return (self.gain.above(MOVED) or self.gain.below(1 / MOVED)) and self.past_noise

    @property
    def proven_worse(self) -> bool:
        return self.gain.below(1 / MARGIN) and self.past_noise

    @property
    def proven_better(self) -> bool:
        return self.gain.above(MARGIN) and self.past_noise

    @property
    def likely_worse(self) -> bool:
        """By its estimate, though not yet by its interval."""
        return self.gain.estimate < 1 / MARGIN and self.past_noise and not self.proven_worse

    @property
    def likely_better(self) -> bool:
        return self.gain.estimate > MARGIN and self.past_noise and not self.proven_better


class Pair:
    """Two samples of one case in one round, over the steps that count in both."""

    def __init__(self, baseline: Sample, candidate: Sample) -> None:
        self.baseline, self.candidate = baseline, candidate
        shared = sorted(set(baseline.steps.indexes) & set(candidate.steps.indexes))
        self._baseline_steps, self.steps = baseline.steps.only(shared), candidate.steps.only(shared)
        self.baseline_values = baseline.values_over(self._baseline_steps)
        self.candidate_values = candidate.values_over(self.steps)

    def has(self, name: str) -> bool:
        return bool(self.baseline_values.get(name) and self.candidate_values.get(name))

    def gain(self, name: str) -> float:
        measure = MEASURES[name]
        if measure.of_steps:
            values = zip(measure.of_steps(self._baseline_steps), measure.of_steps(self.steps), strict=False)
            if gains := [measure.gain(baseline, candidate) for baseline, candidate in values if baseline and candidate]:
                return median(gains)
        return measure.gain(self.baseline_values[name], self.candidate_values[name])


def _round_gain(name: str, pairs: Sequence[Pair]) -> float:
    """Cases combine as they do in the figures that are shown."""
    measure = MEASURES[name]
    if measure.over_cases is geometric_mean:  # the same as the ratio of two such means, and it keeps steps paired
        return geometric_mean([pair.gain(name) for pair in pairs])
    baseline = measure.over_cases([pair.baseline_values[name] for pair in pairs])
    candidate = measure.over_cases([pair.candidate_values[name] for pair in pairs])
    return measure.gain(baseline, candidate)


def _in_each_and_all(samples: Sequence[Sample], left_out: Collection[str]) -> dict[str | None, Sequence[Sample]]:
    return dict([(None, [sample for sample in samples if sample.case not in left_out]), *by_case(samples).items()])


class Paired:
    """Each round gives one ratio. Only rounds in which both sides finished all the cases count."""

    def __init__(
        self,
        baseline: Sequence[Sample],
        candidate: Sequence[Sample],
        cases: Sequence[str],
        lighter: Collection[str] = (),
    ) -> None:
        """The `lighter` loads of a sweep are no part of a figure over all the cases."""
        self._baseline, self._candidate = _in_each_and_all(baseline, lighter), _in_each_and_all(candidate, lighter)
        self._lighter = lighter
        partners = {(sample.round, sample.case): sample for sample in baseline}
        rounds = defaultdict(list)
        for sample in candidate:
            if sample.case in cases and (partner := partners.get((sample.round, sample.case))):
                rounds[sample.round].append(Pair(partner, sample))
        self.rounds = {number: pairs for number, pairs in rounds.items() if len(pairs) == len(cases)}
        self.pairs = [pair for pairs in self.rounds.values() for pair in pairs]
        self._risk: intervals.Risk = intervals.one_look
        self._gains: dict[tuple[str, str | None], dict[int, float]] = {}

    def at(self, risk: intervals.Risk) -> "Paired":
        """The same rounds, with intervals that take another risk."""
        other = copy.copy(self)
        other._risk = risk
        return other

    def runs_by_case(self) -> list[list[tuple[Run, Run]]]:
        """For each case that the harness timed itself, both sides' runs in every round."""
        cases = defaultdict(list)
        for pair in self.pairs:
            if pair.baseline.timed and pair.candidate.timed and pair.steps:
                cases[pair.candidate.case].append((pair.baseline.timed.run, pair.candidate.timed.run))
        return list(cases.values())

    def gains(self, name: str, case: str | None = None) -> dict[int, float]:
        """By round."""
        if (name, case) in self._gains:
            return self._gains[name, case]
        gains = self._gains[name, case] = {}
        for number, pairs in self.rounds.items():
            if usable := [pair for pair in pairs if self._counts(pair.candidate.case, case) and pair.has(name)]:
                gains[number] = _round_gain(name, usable)
        return gains

    def _counts(self, case: str, wanted: str | None) -> bool:
        return case not in self._lighter if wanted is None else case == wanted

    def _interval(self, name: str, case: str | None) -> Interval | None:
        return intervals.paired(list(self.gains(name, case).values()), self._risk)

    def shift(self, name: str, case: str | None = None) -> Delta | None:
        baseline = figure(name, self._baseline.get(case, []))
        candidate = figure(name, self._candidate.get(case, []))
        if baseline is None or candidate is None:
            return None
        if not (gain := self._interval(name, case)):
            return None
        floor = MEASURES[name].noise_floor
        if MEASURES[name].unit == "s" and not MEASURES[name].resource:
            step_s = next(filter(None, (figure(whole, self._baseline[case]) for whole in WHOLE_STEP)), baseline)
            floor = min(floor, STEP_JITTER * step_s)
        return Delta(case=case, measure=name, baseline=baseline, candidate=candidate, gain=gain, noise_floor=floor)

    def first_shift(self, names: Sequence[str], case: str | None = None) -> Delta | None:
        return next(filter(None, (self.shift(name, case) for name in names)), None)


class FirstLook(Paired):
    """For the runs of the check pass, which are no rounds."""

    def _interval(self, name: str, case: str | None) -> Interval | None:
        return next((Interval(estimate=gain, rounds=0) for gain in self.gains(name, case).values()), None)


class Unpaired(Paired):
    """For imported files, whose runs are independent: no run has a partner, and their order means nothing."""

    def _interval(self, name: str, case: str | None) -> Interval | None:
        baseline = _by_run(name, self._baseline[case])
        candidate = _by_run(name, self._candidate[case])
        cases = set().union(*baseline) & set().union(*candidate)
        baseline_values = _over_cases(name, baseline, cases)
        candidate_values = _over_cases(name, candidate, cases)
        if not baseline_values or not candidate_values:
            return None
        if MEASURES[name].higher_is_better:
            return intervals.unpaired(candidate_values, baseline_values)
        return intervals.unpaired(baseline_values, candidate_values)


def _by_run(name: str, samples: Sequence[Sample]) -> list[dict[str, float]]:
    """Each run's values, by case."""
    runs: dict[int, dict[str, float]] = defaultdict(dict)
    for sample in samples:
        if value := sample.values.get(name):
            runs[sample.round][sample.case] = value
    return list(runs.values())


def _over_cases(name: str, runs: list[dict[str, float]], cases: set[str]) -> list[float]:
    """One value for each run that has all the cases."""
    values = []
    for run in runs:
        if cases and cases <= run.keys():
            values.append(MEASURES[name].over_cases([run[case] for case in sorted(cases)]))
    return values
