"""How each measure moved between two arms, with an interval."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from statistics import median

from pydantic import JsonValue

from harness.analysis.timing.arm import Arm
from harness.analysis.timing.conditions import same_condition
from harness.analysis.timing.measures import MEASURES, WHOLE_STEP, geometric_mean
from harness.analysis.timing.samples import Sample, by_case, figure
from harness.records.base import Number, Record
from harness.records.interval import Interval
from harness.records.manifest import Imported, Measured
from harness.stats import intervals, sequential
from harness.thresholds import THRESHOLDS

MARGIN, SHOWN = THRESHOLDS.deltas.margin, THRESHOLDS.deltas.shown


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
    def subject(self) -> tuple[str, str | None]:
        return self.measure, self.case

    @property
    def past_noise(self) -> bool:
        """The two figures must differ, and the way that the gain says."""
        improves = (self.candidate > self.baseline) == MEASURES[self.measure].higher_is_better
        apart = max(self.noise_floor, (SHOWN - 1) * min(self.baseline, self.candidate))
        return abs(self.candidate - self.baseline) > apart and improves == (self.gain.estimate > 1)

    @property
    def moved(self) -> bool:
        return (self.gain.above(SHOWN) or self.gain.below(1 / SHOWN)) and self.past_noise

    @property
    def proven_worse(self) -> bool:
        return self.gain.below(1 / MARGIN) and self.past_noise

    @property
    def proven_better(self) -> bool:
        return self.gain.above(MARGIN) and self.past_noise

    @property
    def likely_worse(self) -> bool:
        """By its estimate and by its figures, though not yet by its interval."""
        by_figures = max(self.baseline, self.candidate) > MARGIN * min(self.baseline, self.candidate)
        return self.gain.estimate < 1 / MARGIN and self.past_noise and by_figures and not self.proven_worse

    @property
    def likely_better(self) -> bool:
        return self.gain.estimate > MARGIN and self.past_noise and not self.proven_better


class Pair:
    """Two samples of one case in one round, over the steps that count in both."""

    def __init__(self, baseline: Sample, candidate: Sample) -> None:
        self.baseline, self.candidate, self.case = baseline, candidate, candidate.case
        shared = sorted(set(baseline.steps.indexes) & set(candidate.steps.indexes))
        self._baseline_steps, self.steps = baseline.steps.only(shared), candidate.steps.only(shared)
        self._values = baseline.values_over(self._baseline_steps), candidate.values_over(self.steps)

    def values(self, name: str) -> list[float]:
        """The baseline's and the candidate's, as far as they are known."""
        return [value for values in self._values if (value := MEASURES[name].for_a_ratio(values.get(name)))]

    def has(self, name: str) -> bool:
        return len(self.values(name)) == 2

    @property
    def extra_start_s(self) -> float:
        return self.candidate.start_s - self.baseline.start_s

    @property
    def extra_teardown_s(self) -> float:
        before, after = ((s.timed and s.timed.run.teardown_s) or 0 for s in (self.baseline, self.candidate))
        return after - before

    def gain(self, name: str) -> float:
        measure = MEASURES[name]
        if measure.of_steps:
            values = zip(measure.of_steps(self._baseline_steps), measure.of_steps(self.steps), strict=False)
            if gains := [measure.gain(baseline, candidate) for baseline, candidate in values if baseline and candidate]:
                return median(gains)
        return measure.gain(*self.values(name))


def _round_gain(name: str, pairs: Sequence[Pair]) -> float:
    """Cases combine as they do in the figures that are shown."""
    measure = MEASURES[name]
    if measure.over_cases is geometric_mean:  # the same as the ratio of two such means, and it keeps steps paired
        return geometric_mean([pair.gain(name) for pair in pairs])
    return measure.gain(*map(measure.over_cases, zip(*(pair.values(name) for pair in pairs), strict=True)))


def _in_each_and_all(samples: Sequence[Sample], left_out: Collection[str]) -> dict[str | None, Sequence[Sample]]:
    return dict([(None, [sample for sample in samples if sample.case not in left_out]), *by_case(samples).items()])


class Paired:
    """Each round gives one ratio. Only rounds in which both arms finished all the cases count."""

    def __init__(self, baseline: Arm, candidate: Arm, alpha: intervals.Alpha) -> None:
        self.alpha, self._basis = alpha, candidate.basis
        self._lighter = set(baseline.cases) - set(baseline.main_cases)
        """The lighter loads of a sweep are no part of a figure over all the cases."""
        self._baseline, self._candidate = (_in_each_and_all(a.samples, self._lighter) for a in (baseline, candidate))
        partners = {(sample.round, sample.case): sample for sample in baseline.samples}
        rounds = defaultdict(list)
        for sample in candidate.samples:
            if sample.case in baseline.cases and (partner := partners.get((sample.round, sample.case))):
                rounds[sample.round].append(Pair(partner, sample))
        self.rounds = {number: pairs for number, pairs in rounds.items() if len(pairs) == len(baseline.cases)}
        self.pairs = [pair for pairs in self.rounds.values() for pair in pairs]
        self._gains: dict[tuple[str, str | None], dict[int, float]] = {}

    @cached_property
    def unequal(self) -> tuple[str, JsonValue, JsonValue] | None:
        """An amount of work that differs, with the baseline's and the candidate's. Then no ratio means anything."""
        for pair in self.pairs:
            for name, amount in pair.baseline.work.items():
                if not same_condition(name, amount, pair.candidate.work.get(name)):
                    return name, amount, pair.candidate.work.get(name)
        return None

    def gains(self, name: str, case: str | None = None) -> dict[int, float]:
        """By round."""
        if (name, case) in self._gains:
            return self._gains[name, case]
        gains = self._gains[name, case] = {}
        for number, pairs in () if self.unequal else self.rounds.items():
            if usable := [pair for pair in pairs if self._counts(pair.case, case) and pair.has(name)]:
                gains[number] = _round_gain(name, usable)
        return gains

    def _counts(self, case: str, wanted: str | None) -> bool:
        return case not in self._lighter if wanted is None else case == wanted

    def _interval(self, name: str, case: str | None) -> Interval | None:
        gains = self.gains(name, case)
        if self._basis == "confirmation" and not MEASURES[name].resource:  # they differ in length
            lengths = [sum(len(p.steps) for p in self.rounds[at] if self._counts(p.case, case)) for at in gains]
            return intervals.pooled([*gains.values()], lengths, self.alpha)
        gain = intervals.paired(list(gains.values()), self.alpha)
        if gain and gain.low and gain.high and name in WHOLE_STEP:  # rounding errs alike in every round
            off = max((1 + p.baseline.rounding) / (1 - p.candidate.rounding) for p in self.pairs)
            gain = gain.model_copy(update={"low": gain.low / off, "high": gain.high * off})
        return Interval(estimate=gain.estimate, rounds=0) if gain and self._basis == "accuracy" else gain

    def delta(self, name: str, case: str | None = None) -> Delta | None:
        baseline = figure(name, self._baseline.get(case, []))
        candidate = figure(name, self._candidate.get(case, []))
        if baseline is None or candidate is None or self.unequal or not (gain := self._interval(name, case)):
            return None
        floor = MEASURES[name].noise_floor
        if MEASURES[name].unit == "s" and not MEASURES[name].resource:
            step_s = next(filter(None, (figure(whole, self._baseline[case]) for whole in WHOLE_STEP)), baseline)
            floor = min(floor, THRESHOLDS.deltas.step_share * step_s)
        return Delta(case=case, measure=name, baseline=baseline, candidate=candidate, gain=gain, noise_floor=floor)

    def first_delta(self, names: Sequence[str], case: str | None = None) -> Delta | None:
        return next(filter(None, (self.delta(name, case) for name in names)), None)


class Unpaired(Paired):
    """For imported files, whose runs are independent: no run has a partner, and their order means nothing."""

    def _interval(self, name: str, case: str | None) -> Interval | None:
        baseline, candidate = _by_run(name, self._baseline[case]), _by_run(name, self._candidate[case])
        cases = set().union(*baseline) & set().union(*candidate)
        before, after = _over_cases(name, baseline, cases), _over_cases(name, candidate, cases)
        top, bottom = (after, before) if MEASURES[name].higher_is_better else (before, after)
        return intervals.unpaired(top, bottom) if top and bottom else None


def _by_run(name: str, samples: Sequence[Sample]) -> list[dict[str, float]]:
    """Each run's values, by case."""
    runs: dict[int, dict[str, float]] = defaultdict(dict)
    for sample in samples:
        if value := MEASURES[name].for_a_ratio(sample.values.get(name)):
            runs[sample.round][sample.case] = value
    return list(runs.values())


def _over_cases(name: str, runs: list[dict[str, float]], cases: set[str]) -> list[float]:
    """One value for each run that has all the cases."""
    whole = [run for run in runs if cases and cases <= run.keys()]
    return [MEASURES[name].over_cases([run[case] for case in sorted(cases)]) for run in whole]


def pair_up(baseline: Arm, candidate: Arm) -> Paired:
    """Where the number of runs depends on what they show, the interim analyses share alpha."""
    manifest = candidate.result.manifest
    stops_early = isinstance(manifest, Measured) and (manifest.stops_early or candidate.basis == "confirmation")
    alpha = (sequential.spending if stops_early else intervals.fixed)(THRESHOLDS.rounds.alpha)
    return (Unpaired if isinstance(manifest, Imported) else Paired)(baseline, candidate, alpha)
