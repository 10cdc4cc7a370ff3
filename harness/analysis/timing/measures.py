"""The one table of measures. Verdicts, tables and charts all go through it, so one quantity has one value.

Units are seconds, bytes and rates per second. A measure that is not known is absent.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any, Literal

from harness.records.policy import Target
from harness.records.run import Chunk, Run
from harness.records.steps import Count, Steps
from harness.stats.intervals import percentile
from harness.thresholds import THRESHOLDS

Unit = Literal["s", "bytes", "/s", "FLOP/s", "B/s", "share", "ratio", ""]
WHOLE_STEP = ("mean_step_s", "mean_request_s")
"""What a wall clock would give."""
WORK_RATES: dict[str, Count] = {"flops_per_s": "flops", "bytes_per_s": "traffic_bytes"}


def stage_in(measure: str) -> str:
    """Of a measure such as `stage:denoise`. Any other has none."""
    return measure.removeprefix("stage:").strip() if measure.startswith("stage:") else ""


@dataclass(frozen=True)
class Timed:
    """A run, over the steps that count."""

    run: Run
    steps: Steps
    goal_fps: float | None = None
    backlog_s: float = 0
    """For each step, the work that was left for after the last."""
    measure: str = ""
    """The study's. A stage is a measure only where it decides."""

    @property
    def seconds(self) -> list[float]:
        return self.steps.seconds

    @property
    def gaps(self) -> list[tuple[float, int]]:
        """Each gap between outputs, with the number of frames that the viewer had to watch meanwhile."""
        if deliveries := self.run.presented or self.run.produced:
            counted = set(self.steps.indexes)
            return [(b.at_s - a.at_s, a.count) for a, b in itertools.pairwise(deliveries) if b.step in counted]
        gaps = []
        for times in self.steps.token_times():
            gaps += [(later - earlier, 1) for earlier, later in itertools.pairwise(times)]
        return gaps or [(seconds, 1) for seconds in self.seconds]

    @property
    def chunks(self) -> list[list[Chunk]]:
        """Of sound, for each step that gave some."""
        counted = set(self.steps.indexes) if self.run.chunks else ()
        by_step = itertools.groupby(self.run.chunks, lambda chunk: chunk.step)
        return [list(chunks) for step, chunks in by_step if step in counted]

    def rate(self, count: Count) -> float | None:
        total, seconds = self.steps.total(count), sum(self.seconds) + self.backlog_s * len(self.steps)
        return total / seconds if total and seconds else None


def geometric_mean(values: Sequence[float]) -> float:
    if len(values) == 1 or min(values) <= 0:
        return fmean(values)
    return math.exp(fmean(map(math.log, values)))


@dataclass(frozen=True)
class Measure:
    label: str
    unit: Unit
    of_run: Callable[[Timed], float | None] | None = None
    """How it is read from a run. A measure with neither this nor `of_steps` comes from elsewhere: from other tools,
    a capacity search or the accuracy run."""
    of_steps: Callable[[Steps], Sequence[float | None]] | None = None
    """A value for each step. A run's is their median, and a round's ratio the median of the step-by-step ratios: steps
    that are close in time share their noise."""
    higher_is_better: bool = False
    over_cases: Callable[[Sequence[float]], float] = geometric_mean
    noise_floor: float = 0
    """A difference up to this is jitter, whatever its ratio. For a time in a fast step, the floor is lower."""
    trade: bool = True
    """Whether getting worse is a cost, and getting better a gain."""
    resource: bool = False
    """It is start-up or memory, and so says nothing of a step's speed."""
    held_to: tuple[str, ...] = ()
    """A median, a tail or a part of a step can improve by moving work elsewhere. It counts as a gain only if the first
    of these means that the result has improves too."""
    of_the_whole: bool = False
    """It is another average of the whole step, so no gain in it counts beside the mean's."""
    priority: Mapping[Target, int] = field(default_factory=dict)
    """A target is judged on the measure with the lowest number that the result has."""
    goal: bool = False
    """Whether a study may set a goal for it."""
    headline: bool = False
    """Whether a model card shows it."""
    thin_tail: bool = False
    """It rests on a few requests, so no round is made only to settle it."""
    restates: bool = False
    """In our own runs it mostly repeats another measure. It is shown only where it decides, or tells another story."""

    def read(self, timed: Timed) -> float | None:
        if self.of_steps:
            return _median(self.of_steps(timed.steps))
        return self.of_run(timed) if self.of_run else None

    def figure(self, values: Iterable[tuple[str, float | None]]) -> float | None:
        """From each run's case and value: the median over rounds, combined over cases."""
        by_case = defaultdict(list)
        for case, value in values:
            if value is not None:
                by_case[case].append(value)
        return self.over_cases([median(rounds) for rounds in by_case.values()]) if by_case else None

    def gain(self, baseline: float, candidate: float) -> float:
        """Above 1 when the candidate is better."""
        return candidate / baseline if self.higher_is_better else baseline / candidate

    def for_a_ratio(self, value: float | None) -> float | None:
        """No ratio can be taken to zero, so that counts as the least that is more than jitter."""
        return None if value is None else value or self.noise_floor or None

    def meets(self, value: float, goal: float) -> bool:
        return value >= goal if self.higher_is_better else value <= goal


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _peak(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _tail(values: Sequence[float], share: float) -> float | None:
    return percentile(values, share) if values else None


def ttfts_s(steps: Steps) -> list[float | None]:
    return [times[0] if times else None for times in steps.token_times()]


def tpots_s(steps: Steps) -> list[float | None]:
    """The mean time between each step's tokens, after its first."""
    return [(times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else None for times in steps.token_times()]


def _mean_step_s(timed: Timed) -> float | None:
    return fmean(timed.seconds) + timed.backlog_s if timed.steps else None


def _fill_step_s(timed: Timed) -> float | None:
    return _median(timed.run.steps.in_phase("fill").seconds)


def _gap_p95_s(timed: Timed) -> float | None:
    return _tail([gap_s for gap_s, _ in timed.gaps], 0.95)


def _longest_gap_s(timed: Timed) -> float | None:
    return _peak(gap_s for gap_s, _ in timed.gaps)


def _mean_ttft_s(timed: Timed) -> float | None:
    times = [seconds for seconds in ttfts_s(timed.steps) if seconds is not None]
    return fmean(times) if times else None


def _stalls(timed: Timed) -> float | None:
    """Late by more than half a frame is when a display repeats one."""
    if not timed.goal_fps or not timed.steps:
        return None
    return sum(gap_s > (frames + 0.5) / timed.goal_fps for gap_s, frames in timed.gaps)


def _real_time_factor(timed: Timed) -> float | None:
    played_s = sum(chunk.seconds * chunk.clips for chunks in timed.chunks for chunk in chunks)
    return (sum(timed.seconds) + timed.backlog_s * len(timed.steps)) / played_s if played_s else None


def _first_sound_s(timed: Timed) -> float | None:
    return fmean(chunks[0].at_s for chunks in steps) if (steps := timed.chunks) else None


def _underruns(timed: Timed) -> float | None:
    """A player starts with a step's first chunk, and waits whenever it has played all that has come."""
    count = 0
    for chunks in (steps := timed.chunks):
        dry_at_s = chunks[0].at_s
        for chunk in chunks:
            count += chunk.at_s > dry_at_s
            dry_at_s = max(dry_at_s, chunk.at_s) + chunk.seconds
    return count if steps else None


def _queue_latency_s(timed: Timed) -> float | None:
    counted = set(timed.steps.indexes)
    shown = [frame for frame in timed.run.presented if frame.step in counted]
    return _tail([frame.queue_s for frame in shown if frame.queue_s is not None], 0.95)


def _gpu_utilization(timed: Timed) -> float | None:
    return _median(gpu.utilization for gpu in timed.run.gpus)


def _time(label: str, of_run: Callable[[Timed], float | None] | None = None, **row: Any) -> Measure:
    return Measure(label, "s", of_run, noise_floor=THRESHOLDS.deltas.time_s, **row)


def _part(label: str, of_run: Callable[[Timed], float | None] | None = None, **row: Any) -> Measure:
    return _time(label, of_run, held_to=WHOLE_STEP, **row)


FAMILIES = {"step": "step", "request": "request latency", "ttft": "TTFT", "tpot": "TPOT", "itl": "inter-token latency"}
"""Times that come as a distribution. TPOT is one mean for each request; inter-token latency pools single gaps."""
SHOWN: dict[str, Any] = {"goal": True, "headline": True}


def _tails(family: str, held_to: tuple[str, ...]) -> dict[str, Measure]:
    row: dict[str, Any] = {"held_to": held_to, "goal": True, "restates": True}
    return {f"p{n}_{family}_s": _time(f"p{n} {FAMILIES[family]}", thin_tail=n > 90, **row) for n in (90, 95, 99)}


def _start(label: str, of_run: Callable[[Timed], float | None] | None) -> Measure:
    return Measure(label, "s", of_run, noise_floor=THRESHOLDS.deltas.startup_s, resource=True, headline=True)


def _if_first(read: Callable[[Timed], float | None]) -> Callable[[Timed], float | None]:
    """Only the first case of a launch shows what starting takes."""
    return lambda timed: None if timed.run.follows else read(timed)


def _work(label: str, unit: Unit, count: Count) -> Measure:
    return Measure(label, unit, lambda t: t.rate(count), higher_is_better=True, trade=False, headline=True)


def _rate(label: str, priority: int, count: Count | None = None, **row: Any) -> Measure:
    """For latency, a rate is the last resort."""
    of_run = (lambda timed: timed.rate(count)) if count else None
    priorities: dict[Target, int] = {"throughput": priority, "latency": 10 + priority}
    return Measure(label, "/s", of_run, higher_is_better=True, priority=priorities, **row)


def _memory(label: str, of_run: Callable[[Timed], float | None], **row: Any) -> Measure:
    """Memory has to hold the largest case."""
    return Measure(
        label, "bytes", of_run, over_cases=max, noise_floor=THRESHOLDS.deltas.memory_bytes, resource=True, **row
    )


def _gpu_peak(name: str) -> Callable[[Timed], float | None]:
    """Summed over its GPUs."""

    def read(timed: Timed) -> float | None:
        known = [size for gpu in timed.run.gpus if (size := getattr(gpu, name)) is not None]
        return sum(known) if known else None

    return read


class Measures(dict[str, Measure]):
    def __missing__(self, name: str) -> Measure:
        if not (stage := stage_in(name)):
            raise KeyError(name)
        return _part(f"Stage {stage}", lambda timed: timed.steps.mean_stages_s().get(stage))

    def knows(self, name: str) -> bool:
        return name in self or bool(stage_in(name))

    def among(self, names: Collection[str]) -> list[str]:
        """In the table's order, after any stage."""
        return [*filter(stage_in, names), *filter(names.__contains__, self)]


MEASURES = Measures({
    "mean_step_s": _time("Mean step", _mean_step_s, priority={"latency": 1, "throughput": 7}, **SHOWN),
    "step_s": _part(
        "Median step",
        of_steps=lambda s: s.seconds,
        of_the_whole=True,
        priority={"latency": 5, "throughput": 8},
        **SHOWN,
    ),
    "p90_step_s": _part("p90 step", lambda t: _tail(t.seconds, 0.9), **SHOWN),
    "fill_step_s": _time("Median step during cache fill", _fill_step_s),
    "ttft_s": _time("TTFT", of_steps=ttfts_s, held_to=("mean_ttft_s",), priority={"latency": 7}, **SHOWN),
    "tpot_s": _part("TPOT", of_steps=tpots_s, priority={"latency": 3}, **SHOWN),
    "fps": _rate("Frames per second", 1, "frames", **SHOWN),
    "tokens_per_s": _rate("Output tokens per second", 2, "tokens", **SHOWN),
    "rtf": Measure("Real-time factor", "ratio", _real_time_factor, of_the_whole=True, **SHOWN),
    "first_sound_s": _time("Time to first sound", _first_sound_s, **SHOWN),
    "underruns": Measure("Underruns", "", _underruns, over_cases=sum, noise_floor=0.5, goal=True),
    "requests_per_s": _rate("Requests per second", 6, "requests", goal=True, restates=True),
    "flops_per_s": _work("Arithmetic", "FLOP/s", "flops"),
    "bytes_per_s": _work("Memory traffic", "B/s", "traffic_bytes"),
    "gap_p95_s": _part("p95 gap between outputs", _gap_p95_s, priority={"cadence": 1}, goal=True, restates=True),
    "longest_gap_s": _part("Longest gap between outputs", _longest_gap_s, restates=True),
    "stalls": Measure("Stalls", "", _stalls, over_cases=sum, noise_floor=1, goal=True),
    "queue_latency_s": _time("p95 queue latency", _queue_latency_s, goal=True),
    "capacity": Measure("Largest size that fits", "", higher_is_better=True, priority={"capacity": 1}, **SHOWN),
    "startup_s": _start("Start-up", _if_first(lambda t: t.run.startup_s)),
    "first_output_s": _start("First output", _if_first(lambda t: t.run.first_output_s)),
    "cold_startup_s": _start("Cold start-up", None),
    "cold_first_output_s": _start("Cold first output", None),
    "rss_bytes": _memory("Peak memory", lambda t: t.run.rss_bytes, headline=True),
    "load_rss_bytes": _memory("Peak memory while loading", _if_first(lambda t: t.run.load_rss_bytes)),
    "gpu_allocated_bytes": _memory(
        "Peak GPU memory allocated", _gpu_peak("allocated_bytes"), held_to=("gpu_reserved_bytes",), headline=True
    ),
    "gpu_reserved_bytes": _memory("Peak GPU memory reserved", _gpu_peak("reserved_bytes"), headline=True),
    "gpu_load_bytes": _memory("Peak GPU memory while loading", _if_first(_gpu_peak("load_allocated_bytes"))),
    "gpu_load_reserved_bytes": _memory(
        "Peak GPU memory reserved while loading", _if_first(_gpu_peak("load_reserved_bytes"))
    ),
    "gpu_utilization": Measure("GPU utilization", "share", _gpu_utilization, higher_is_better=True, trade=False),
    "goodput_per_s": Measure("Goodput", "/s", higher_is_better=True, trade=False),
    "good_share": Measure("Requests within the goal", "share", higher_is_better=True, trade=False),
    "input_tokens_per_s": _rate("Input tokens per second", 4),
    "total_tokens_per_s": _rate("Input plus output tokens per second", 3),
    "samples_per_s": _rate("Samples per second", 5),
    "cpu_s": _time("CPU time"),
    "duration_s": _time("Duration", trade=False),
    "p95_step_s": _part("p95 step"),
    "p99_step_s": _part("p99 step"),
    "request_s": _part("Median request latency", priority={"latency": 6}, goal=True),
    "mean_request_s": _time("Mean request latency", priority={"latency": 2}),
    **_tails("request", WHOLE_STEP),
    "mean_ttft_s": _time("Mean TTFT", _mean_ttft_s, restates=True),
    **_tails("ttft", ("mean_ttft_s",)),
    "mean_tpot_s": _part("Mean TPOT", priority={"latency": 4}, restates=True),
    **_tails("tpot", WHOLE_STEP),
    "itl_s": _part("Median inter-token latency", priority={"latency": 8}, goal=True, restates=True),
    "mean_itl_s": _part("Mean inter-token latency", restates=True),
    **_tails("itl", WHOLE_STEP),
})  # fmt: skip

COLD = {"cold_startup_s": "startup_s", "cold_first_output_s": "first_output_s"}
"""With `compiler_cache: once`, what the accuracy run measures with an empty cache, and the rounds with a full one."""
STATISTICS = {"median": 0.5, "mean": None, "p90": 0.9, "p95": 0.95, "p99": 0.99}


def statistic_of(family: str, statistic: str) -> str:
    return f"{family}_s" if statistic == "median" else f"{statistic}_{family}_s"


PERCENTILES = {
    statistic_of(family, statistic): (family, share)
    for family in FAMILIES
    for statistic, share in STATISTICS.items()
    if share and family != "step"
}
"""Of requests: each one's family and share."""


def family_of(name: str) -> list[str]:
    """The statistics of the same distribution, itself among them."""
    families = ([statistic_of(family, statistic) for statistic in STATISTICS] for family in FAMILIES)
    return next((names for names in families if name in names), [name])


def read_all(timed: Timed) -> dict[str, float]:
    values = {name: MEASURES[name].read(timed) for name in MEASURES.among({*MEASURES, timed.measure})}
    return {name: value for name, value in values.items() if value is not None}


def deciding_measure(target: Target, known: Collection[str]) -> str:
    """The measure that a target is judged on, given what the result has."""
    choices = [name for name, measure in MEASURES.items() if target in measure.priority]
    choices.sort(key=lambda name: MEASURES[name].priority[target])
    if_nothing_ran = {"latency": "mean_step_s", "throughput": "requests_per_s"}.get(target, choices[0])
    return next((name for name in choices if name in known), if_nothing_ran)
