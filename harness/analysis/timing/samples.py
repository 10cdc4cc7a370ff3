"""The one view of timings that the rule has, whoever measured them."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from harness.analysis.timing.conditions import CONDITIONS
from harness.analysis.timing.measures import MEASURES, PERCENTILES, WORK_RATES, Timed, read_all, stage_in
from harness.analysis.timing.requests import measures_of, times_s
from harness.records.base import Settings
from harness.records.run import Reported, Run
from harness.records.steps import Steps
from harness.stats.intervals import percentile

NO_GOAL: Mapping[str, float] = {}


@dataclass(frozen=True)
class Sample:
    """One variant on one case, in one round."""

    case: str
    round: int
    values: dict[str, float]
    """By measure."""
    stages_s: dict[str, float]
    """Mean seconds a step, in each outermost stage."""
    work: Settings
    """How much was done, or asked for. Two arms can be compared only if this agrees."""
    counts: dict[str, int] = field(default_factory=dict)
    timed: Timed | None = None
    """The steps behind the values, unless these are another tool's."""
    times_s: dict[str, list[float]] = field(default_factory=dict)
    """By family, the times of our own requests."""
    rounding: float = 0
    """By what share a printed time may be off."""

    @property
    def steps(self) -> Steps:
        return self.timed.steps if self.timed else Steps()

    @property
    def start_s(self) -> float:
        """What its run spends before its steady state, beyond what as many steady steps would take."""
        if not self.timed:
            return 0
        run, step_s = self.timed.run, self.values.get("mean_step_s", 0)
        return (run.startup_s or 0) + run.calls * sum(each - step_s for each in run.steps.in_phase("warmup").seconds)

    def decided_by(self, measure: str) -> "Sample":
        """A stage is then one of its values. A rate of work is a speed only if both sides claim the same work."""
        if measure in WORK_RATES and self.timed:
            total = self.timed.run.steps.total(WORK_RATES[measure])
            return dataclasses.replace(self, work={**self.work, WORK_RATES[measure]: total})
        if not (stage := stage_in(measure)):
            return self
        timed = self.timed and dataclasses.replace(self.timed, measure=measure)
        seconds = (timed.steps.mean_stages_s() if timed else self.stages_s).get(stage)
        return dataclasses.replace(self, timed=timed, values=self.values | ({measure: seconds} if seconds else {}))

    def values_over(self, steps: Steps) -> dict[str, float]:
        """The values that only these of its steps give."""
        if not self.timed or len(steps) == len(self.steps):
            return self.values
        return read_all(dataclasses.replace(self.timed, steps=steps))


def case_of(benchmark: Reported) -> str:
    """Each of a result file's benchmarks is a case of its own."""
    if benchmark.part and benchmark.case != "default":
        return f"{benchmark.case}: {benchmark.part}"
    return benchmark.part or benchmark.case


def _one_of(repeats: Sequence[Sample]) -> Sample:
    """Repeats within one run are not independent, so they give one sample."""
    values = {name: figure(name, repeats) or 0 for name in repeats[0].values}
    counts = {name: sum(sample.counts.get(name, 0) for sample in repeats) for name in repeats[0].counts}
    return dataclasses.replace(repeats[0], values=values, counts=counts)


def _sample_of_load(benchmark: Reported, goal: Mapping[str, float]) -> Sample:
    """Both sides got the same prompts, however each counts their tokens. What they wrote has to be counted."""
    lengths = [request.output_tokens for request in benchmark.requests if not request.error]
    work = {name: benchmark.settings.get(name) for name in ("concurrency", "request_rate")}
    work["tokens_a_reply"] = round(fmean(lengths)) if lengths else benchmark.settings["output_tokens"]
    work["hides_reasoning"] = any(request.unsent_tokens for request in benchmark.requests)
    values, times = measures_of(benchmark.requests, goal), times_s(benchmark.requests)
    return Sample(case_of(benchmark), benchmark.round, values, {}, work, benchmark.counts, times_s=times)


def sample_of_benchmark(benchmark: Reported, goal: Mapping[str, float] = NO_GOAL) -> Sample:
    if benchmark.requests:
        return _sample_of_load(benchmark, goal)
    return Sample(
        case=case_of(benchmark),
        round=benchmark.round,
        values=benchmark.metrics,
        stages_s=benchmark.stages_s,
        work={name: benchmark.settings.get(name) for name in CONDITIONS},
        counts=benchmark.counts,
    )


def _of_the_server(run: Run) -> dict[str, float]:
    values = read_all(Timed(run, Steps()))
    return {name: value for name, value in values.items() if MEASURES[name].resource or name == "gpu_utilization"}


def samples_of_run(run: Run, goal: Mapping[str, float] = NO_GOAL, first: int = 0, backlog_s: float = 0) -> list[Sample]:
    """Its steps count from the `first`."""
    if run.benchmarks:
        samples = [sample_of_benchmark(benchmark, goal) for benchmark in run.benchmarks]
        samples, server = [_one_of(repeats) for repeats in by_case(samples).values()], _of_the_server(run)
        server = server if run.served else {}
        return [dataclasses.replace(s, values=s.values | server, rounding=run.rounding or 0) for s in samples]
    timed = Timed(run, run.steady.since(first), goal.get("fps"), backlog_s)
    # `a/b` is stage b inside stage a.
    stages_s = {name: seconds for name, seconds in timed.steps.mean_stages_s().items() if "/" not in name}
    work: Settings = {name: run.steps.total(name) for name in ("frames", "tokens", "requests")}
    return [Sample(run.case, run.round, read_all(timed), stages_s, work, timed=timed)]


def pooled_times(family: str, samples: Sequence[Sample]) -> list[float]:
    return [time for sample in samples for time in sample.times_s.get(family, ())]


def figure(name: str, samples: Sequence[Sample]) -> float | None:
    """A percentile of requests is of all rounds together: a tail that most rounds miss is still there."""
    if name in PERCENTILES and any(sample.times_s for sample in samples):
        family, share = PERCENTILES[name]
        times = {case: pooled_times(family, rounds) for case, rounds in by_case(samples).items()}
        return MEASURES[name].figure((case, percentile(own, share)) for case, own in times.items() if own)
    return MEASURES[name].figure((sample.case, sample.values.get(name)) for sample in samples)


def figures(samples: Sequence[Sample]) -> dict[str, float]:
    known = {name for sample in samples for name in sample.values}
    return {name: value for name in MEASURES.among(known) if (value := figure(name, samples)) is not None}


def mean_count(name: str, samples: Sequence[Sample]) -> float | None:
    counts = [sample.counts[name] for sample in samples if name in sample.counts]
    return fmean(counts) if counts else None


def by_case(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    cases = defaultdict(list)
    for sample in samples:
        cases[sample.case].append(sample)
    return dict(cases)


@dataclass(frozen=True)
class StageTimes:
    """A mean step, and the time of each stage in it."""

    step_s: float
    stages_s: dict[str, float]


def stage_times(rounds: Sequence[Sample]) -> StageTimes:
    """Of one case. The mean step is that of the median round, or the two middle ones, and so are the stages."""

    def step_s(sample: Sample) -> float:
        return sample.values.get("mean_step_s") or sum(sample.stages_s.values())

    ordered = sorted(rounds, key=step_s)
    middle = ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1]
    names = dict.fromkeys(name for sample in rounds for name in sample.stages_s)
    stages_s = {name: fmean(sample.stages_s.get(name, 0) for sample in middle) for name in names}
    return StageTimes(fmean(map(step_s, middle)), stages_s)


def one_of_each(cases: Collection[StageTimes]) -> StageTimes:
    """The time of one step of every case."""
    stages_s: dict[str, float] = defaultdict(float)
    for case in cases:
        for name, seconds in case.stages_s.items():
            stages_s[name] += seconds
    return StageTimes(sum(case.step_s for case in cases), dict(stages_s))
