"""What makes figures harder to trust. Warnings travel with a result, and change no status."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from statistics import fmean, median
from typing import TYPE_CHECKING, Self

from pydantic import JsonValue

from harness.analysis.finding import Effect, Finding
from harness.analysis.timing.arm import Arm
from harness.analysis.timing.measures import tpots_s
from harness.records.base import Number
from harness.records.manifest import Machine, Measured
from harness.records.result import Result
from harness.records.run import Run
from harness.records.settings import same_setting
from harness.stats import intervals

if TYPE_CHECKING:
    from harness.analysis.verdict.comparison import Comparison

TREND = 1.10
BUSY_CORES = 0.25


def _trend(run: Run) -> float | None:
    """How much slower the first quarter of the measured steps was than the last half."""
    steps = run.steady
    times = [tpot_s or step_s for tpot_s, step_s in zip_longest(tpots_s(steps), steps.seconds)]
    if len(times) < 4:
        return None
    early, late = fmean(times[: len(times) // 4]), median(times[len(times) // 2 :])
    return early / late if early and late else None


class ShortWarmup(Finding):
    """The first measured steps took longer than the last."""

    effect: Effect = "warning"
    ratio: float

    @classmethod
    def in_arm(cls, arm: Arm) -> Iterator[Self]:
        trends = [ratio for run in arm.runs if run.ok and (ratio := _trend(run))]
        trend = intervals.paired(trends)
        # Noise seldom leans the same way in every run. A single run has to lean much further.
        least = 1.03 if len(trends) > 2 else 1.5
        if trend and trend.estimate > TREND and min(trends) > least:
            yield cls(ratio=trend.estimate)


class Recompiled(Finding):
    """Code compiled again in measured steps."""

    effect: Effect = "warning"
    steps: list[int]

    @classmethod
    def in_arm(cls, arm: Arm) -> Iterator[Self]:
        steps = set()
        for run in arm.runs:
            if run.steps.total("recompiles"):
                steps |= {index for index in run.steady.indexes if run.steps[index].recompiles}
        if steps:
            yield cls(steps=sorted(steps))


class SettingDiffers(Finding):
    """The workload reported another value than the study asked for."""

    effect: Effect = "warning"
    setting: str
    requested: JsonValue
    resolved: JsonValue

    @classmethod
    def in_arm(cls, arm: Arm) -> Iterator[Self]:
        settings = arm.variant.settings
        for run in arm.all_runs[:1]:
            for name, value in run.resolved.items():
                if name in settings and not same_setting(value, settings[name]):
                    yield cls(setting=name, requested=settings[name], resolved=value)


class SharedGpu(Finding):
    """Other processes used the GPU."""

    effect: Effect = "warning"
    processes: int

    @classmethod
    def in_arm(cls, arm: Arm) -> Iterator[Self]:
        if processes := max((gpu.other_processes for run in arm.runs for gpu in run.gpus), default=0):
            yield cls(processes=processes)


class Throttled(Finding):
    """The GPU's clocks were held down."""

    effect: Effect = "warning"
    causes: list[str]

    @classmethod
    def in_arm(cls, arm: Arm) -> Iterator[Self]:
        gpus = [gpu for run in arm.runs for gpu in run.gpus]
        if causes := {cause for gpu in gpus for cause in gpu.throttled}:
            yield cls(causes=sorted(causes))


class FailedRequests(Finding):
    """Some requests failed, and latencies leave them out."""

    effect: Effect = "warning"
    count: int

    @classmethod
    def in_arm(cls, arm: Arm) -> Iterator[Self]:
        if count := sum(benchmark.counts.get("failed", 0) for benchmark in arm.benchmarks):
            yield cls(count=count)


class RunWarning(Finding):
    """What the workload, the probe or an importer said of a run."""

    effect: Effect = "warning"
    text: str

    @classmethod
    def in_arm(cls, arm: Arm) -> Iterator[Self]:
        texts = [text for run in arm.all_runs for text in run.warnings]
        texts += [text for benchmark in arm.imported for text in benchmark.notes]
        for text in dict.fromkeys(texts):
            yield cls(text=text)


class UnfusedAttention(Finding):
    """Attention ran on PyTorch's math fallback."""

    effect: Effect = "warning"

    @classmethod
    def in_arm(cls, arm: Arm) -> Iterator[Self]:
        if any("attention_math" in kernel for kernel in arm.attention_kernels or []):
            yield cls()


class SameOnBothSides(Finding):
    """Settings or variables that the candidate names have that value in the baseline too."""

    effect: Effect = "warning"
    names: list[str]

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        variant, before = comparison.variant, comparison.baseline.settings
        names = list(variant.unchanged)
        if variant.revision == comparison.baseline.variant.revision:  # or the default may be another
            names += [name for name, value in variant.changed.items() if name in before and value == before[name]]
        if names:
            yield cls(names=names)


class SameKernels(Finding):
    """It changes attention, yet called the baseline's kernels."""

    effect: Effect = "warning"
    kernels: list[str]

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        kernels = comparison.candidate.attention_kernels
        if comparison.variant.changes == "attention" and kernels and kernels == comparison.baseline.attention_kernels:
            yield cls(kernels=kernels)


class TightLimit(Finding):
    """A limit is tighter than the baseline's own difference from its reference."""

    effect: Effect = "warning"
    metric: str
    limit: Number
    floor: Number

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        tight = set()
        for check in comparison.checks:
            if check.limit is None or check.floor is None or check.metric == "score":
                continue
            if not check.meets(check.floor):
                tight.add((check.metric, check.limit, check.floor))
        for metric, limit, floor in sorted(tight):
            yield cls(metric=metric, limit=limit, floor=floor)


class UnlimitedOutput(Finding):
    """An output differs from the reference's, and no limit applies to it."""

    effect: Effect = "warning"
    output: str

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        checks = [check for check in comparison.checks if check.case in comparison.manifest.gating_cases]
        limited = {check.output for check in checks if check.limit is not None}
        if limited:  # or that is the reason for its status
            differing = [c.output for c in checks if c.metric in ("tensor_error", "wer") and c.value]
            yield from (cls(output=name) for name in dict.fromkeys(differing) if name not in limited)


class OutputHint(Finding):
    """What a comparator noticed, and its scores do not say."""

    effect: Effect = "warning"
    text: str

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        outputs = [output for quality in comparison.candidate.quality for output in quality.outputs]
        for text in dict.fromkeys(hint for output in outputs for hint in output.hints):
            yield cls(text=text)


class BusyMachine(Finding):
    """Other programs were using the processor."""

    effect: Effect = "warning"
    busy_cores: float
    cores: int
    busy_rounds: int
    rounds: int

    @classmethod
    def in_result(cls, result: Result) -> Iterator[Self]:
        cores = result.manifest.machine.cores
        loads: dict[tuple[str, int], float] = defaultdict(float)
        for run in result.runs:
            if run.purpose == "timed":
                loads[run.group, run.round] = max(loads[run.group, run.round], run.busy_cores or 0)
        if busy := [load for load in loads.values() if load > max(BUSY_CORES, cores / 10)]:
            yield cls(busy_cores=max(busy), cores=cores, busy_rounds=len(busy), rounds=len(loads))


class UnlikeMachines(Finding):
    """The parts of one result ran on different hardware."""

    effect: Effect = "warning"
    machines: list[Machine]

    @classmethod
    def in_result(cls, result: Result) -> Iterator[Self]:
        if isinstance(result.manifest, Measured):
            machines = {group.machine.key: group.machine for group in result.manifest.groups}
            if len(machines) > 1:
                yield cls(machines=[machines[key] for key in sorted(machines)])


class ResultUnfinished(Finding):
    """The result has runs still to come."""

    effect: Effect = "warning"

    @classmethod
    def in_result(cls, result: Result) -> Iterator[Self]:
        if not result.manifest.complete:
            yield cls()
