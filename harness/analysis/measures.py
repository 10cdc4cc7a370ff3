"""The vocabulary of measures, and how each is derived from a run. Units are seconds, bytes and rates per second."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

from harness.analysis.stats import percentile
from harness.records.run import Run, Step

Unit = Literal["s", "bytes", "/s", "share", ""]


@dataclass(frozen=True)
class Measure:
    label: str
    unit: Unit
    higher_is_better: bool = False


MEASURES = {
    "step_s": Measure("Median step", "s"),
    "p90_step_s": Measure("p90 step", "s"),
    "mean_step_s": Measure("Mean step", "s"),
    "fill_step_s": Measure("Median step during cache fill", "s"),
    "ttft_s": Measure("TTFT", "s"),
    "tpot_s": Measure("TPOT", "s"),
    "fps": Measure("Frames per second", "/s", True),
    "tokens_per_s": Measure("Output tokens per second", "/s", True),
    "requests_per_s": Measure("Requests per second", "/s", True),
    "gap_p95_s": Measure("p95 gap between outputs", "s"),
    "stalls": Measure("Stalls", ""),
    "queue_latency_s": Measure("p95 queue latency", "s"),
    "capacity": Measure("Largest size that fits", "", True),
    "startup_s": Measure("Start-up", "s"),
    "first_output_s": Measure("First output", "s"),
    "rss_bytes": Measure("Peak memory", "bytes"),
    "load_rss_bytes": Measure("Peak memory while loading", "bytes"),
    "gpu_allocated_bytes": Measure("Peak GPU memory allocated", "bytes"),
    "gpu_reserved_bytes": Measure("Peak GPU memory reserved", "bytes"),
    "gpu_load_bytes": Measure("Peak GPU memory while loading", "bytes"),
    "gpu_utilization": Measure("GPU utilization", "share", True),
    "input_tokens_per_s": Measure("Input tokens per second", "/s", True),
    "total_tokens_per_s": Measure("Input plus output tokens per second", "/s", True),
    "samples_per_s": Measure("Samples per second", "/s", True),
    "cpu_s": Measure("CPU time", "s"),
    "duration_s": Measure("Duration", "s"),
}
FAMILIES = {"step": "step", "request": "request latency", "ttft": "TTFT", "tpot": "TPOT", "itl": "inter-token latency"}
"""Times that come as a distribution. TPOT is one mean for each request; inter-token latency pools single gaps."""
STATISTICS = {"median": 0.5, "mean": None, "p90": 0.9, "p95": 0.95, "p99": 0.99}


def statistic_of(family: str, statistic: str) -> str:
    return f"{family}_s" if statistic == "median" else f"{statistic}_{family}_s"


MEASURES |= {
    statistic_of(family, statistic): Measure(f"{statistic.replace('me', 'Me')} {words}", "s")
    for family, words in FAMILIES.items()
    for statistic in STATISTICS
    if statistic_of(family, statistic) not in MEASURES
}


def steady(run: Run) -> dict[int, Step]:
    """The steps that count, by their index."""
    return {index: step for index, step in enumerate(run.steps) if step.phase == "steady"}


def tpot_s(step: Step) -> float | None:
    """The mean time between a step's tokens, after its first."""
    times = step.token_s
    return (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else None


def _middle(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def _peak(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _gaps(run: Run, steps: dict[int, Step]) -> list[tuple[float, int]]:
    """Each gap between outputs, with the number of frames that the viewer had to watch meanwhile."""
    if deliveries := run.presented or run.produced:
        return [(b.at_s - a.at_s, a.count) for a, b in itertools.pairwise(deliveries) if b.step in steps]
    token_gaps = [(b - a, 1) for step in steps.values() for a, b in itertools.pairwise(step.token_s)]
    return token_gaps or [(step.seconds, 1) for step in steps.values()]


def measures_of(run: Run, steps: dict[int, Step], fps: float | None = None) -> dict[str, float]:
    """Every measure that a run has, over the given steps. Unknown ones are left out, never zero."""
    if run.reported:  # the tool's own figures; ours would only describe the client that ran it
        return run.reported.metrics
    values: dict[str, float | None] = {
        "startup_s": run.startup_s,
        "first_output_s": run.first_output_s,
        "rss_bytes": run.rss_bytes,
        "load_rss_bytes": run.load_rss_bytes,
        "gpu_allocated_bytes": _peak(gpu.allocated_bytes for gpu in run.gpus),
        "gpu_reserved_bytes": _peak(gpu.reserved_bytes for gpu in run.gpus),
        "gpu_load_bytes": _peak(gpu.load_allocated_bytes for gpu in run.gpus),
        "gpu_utilization": _middle(gpu.utilization for gpu in run.gpus),
        "fill_step_s": _middle(step.seconds for step in run.steps if step.phase == "fill"),
    }
    seconds = [step.seconds for step in steps.values()]
    if total_s := sum(seconds):
        gaps = _gaps(run, steps)
        waits = [shown.queue_s for shown in run.presented if shown.queue_s is not None and shown.step in steps]
        values |= {
            "step_s": median(seconds),
            "p90_step_s": percentile(seconds, 0.9),
            "mean_step_s": fmean(seconds),
            "ttft_s": _middle(step.token_s[0] for step in steps.values() if step.token_s),
            "tpot_s": _middle(tpot_s(step) for step in steps.values()),
            "fps": sum(step.frames for step in steps.values()) / total_s or None,
            "tokens_per_s": sum(step.tokens for step in steps.values()) / total_s or None,
            "requests_per_s": sum(step.requests for step in steps.values()) / total_s,
            "gap_p95_s": percentile([gap for gap, _ in gaps], 0.95) if gaps else None,
            "queue_latency_s": percentile(waits, 0.95) if waits else None,
            # Late by more than half a frame is when a display repeats one.
            "stalls": sum(gap > (frames + 0.5) / fps for gap, frames in gaps) if fps else None,
        }
    return {name: value for name, value in values.items() if value is not None}


def combine(name: str, per_case: Sequence[float]) -> float:
    """One figure from several cases: the peak for memory, the sum for counts, else the geometric mean."""
    unit = MEASURES[name].unit
    if unit == "bytes":
        return max(per_case)
    if unit == "":
        return sum(per_case)
    return math.exp(fmean(map(math.log, per_case))) if min(per_case) > 0 else fmean(per_case)


def summarise(runs: Iterable[Run], fps: float | None = None) -> dict[str, float]:
    """For each measure, the median over rounds, combined over cases."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for name, value in measures_of(run, steady(run), fps).items():
            values[name][run.case].append(value)
    return {name: combine(name, [median(v) for v in values[name].values()]) for name in MEASURES if name in values}


def mean_stages(runs: Iterable[Run]) -> dict[str, float]:
    """Mean seconds a step in each outermost stage, so that they add up. `a/b` is stage b inside stage a."""
    steps = [
        step
        for run in runs
        for step in ([Step(seconds=0, stages_s=run.reported.stages_s)] if run.reported else steady(run).values())
    ]
    totals: dict[str, float] = defaultdict(float)
    for step in steps:
        for name, seconds in step.stages_s.items():
            if "/" not in name:
                totals[name] += seconds / len(steps)
    return dict(totals)


def largest_fit(search: Sequence[Run]) -> int | None:
    """The largest size at which every case ran."""
    failed = {run.size for run in search if not run.ok}
    return max((run.size for run in search if run.size is not None and run.size not in failed), default=None)
