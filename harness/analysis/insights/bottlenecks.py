"""Reads a profile: the roofline of each stage, and what fixing each bottleneck could gain at the very most."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Literal

from harness.records.profile import Cost, Layer, Peaks, Profile, StageWork, Timeline

OVERHEAD_BELOW = 0.4
AT_THE_ROOFLINE = 0.8
ABNORMAL = 1.5


@dataclass(frozen=True)
class Reading:
    stage: StageWork
    floor_s: float
    """The least time that this work could take at the device's peaks."""
    limit: Literal["compute", "memory"]

    @property
    def attained(self) -> float:
        return self.floor_s / self.stage.seconds

    @property
    def bound(self) -> str:
        """Far below both peaks, neither is what holds a stage back."""
        return self.limit if self.attained >= OVERHEAD_BELOW else "overhead"


@dataclass(frozen=True)
class Bottleneck:
    share: float
    """Of the time, the most that fixing it could remove."""

    @property
    def at_most(self) -> float:
        """Amdahl's bound on the speedup. It is no promise."""
        return 1 / (1 - self.share) if self.share < 0.999 else float("inf")


@dataclass(frozen=True)
class SlowStage(Bottleneck):
    stage: StageWork
    of_step: float
    reading: Reading | None


@dataclass(frozen=True)
class IdleTime(Bottleneck):
    timeline: Timeline


@dataclass(frozen=True)
class ExposedCommunication(Bottleneck):
    timeline: Timeline


@dataclass(frozen=True)
class SlowOperator(Bottleneck):
    timeline: Timeline
    operator: Cost
    of_window: float
    """Where this is over `share`, the roofline does not leave room to remove it all."""


@dataclass(frozen=True)
class SlowLayer(Bottleneck):
    layer: Layer
    usual_s: float


def _reading(stage: StageWork, peaks: Peaks) -> Reading:
    compute_s = stage.flops / peaks.flops_per_s
    memory_s = stage.traffic_bytes / peaks.bytes_per_s
    # Data that stays in a cache can beat the bandwidth of main memory.
    floor_s = min(max(compute_s, memory_s), stage.seconds)
    return Reading(stage, floor_s, "compute" if compute_s >= memory_s else "memory")


def roofline(profile: Profile) -> list[Reading]:
    if not profile.peaks:
        return []
    return [_reading(stage, profile.peaks) for stage in profile.stages if stage.seconds and stage.traffic_bytes]


def attained(profile: Profile) -> float:
    """The share of a step that the roofline says it must take."""
    if not profile.step_s:
        return 0
    return sum(reading.floor_s for reading in roofline(profile)) / profile.step_s


def abnormal(layers: list[Layer]) -> dict[str, float]:
    """Layers that take far longer than their like, with the time that is usual for them."""
    calls_s: dict[str, list[float]] = {}
    for layer in layers:
        calls_s.setdefault(layer.like, []).append(layer.seconds / layer.calls)
    usual_call_s = {like: median(times) for like, times in calls_s.items() if len(times) >= 3}
    total_s = sum(layer.seconds for layer in layers)
    found = {}
    for layer in layers:
        usual_s = usual_call_s.get(layer.like, float("inf")) * layer.calls
        if layer.seconds > ABNORMAL * usual_s and layer.seconds - usual_s > total_s / 100:
            found[layer.name] = usual_s
    return found


def _of_stages(profile: Profile) -> Iterator[Bottleneck]:
    if not profile.step_s:
        return
    readings = {reading.stage.name: reading for reading in roofline(profile)}
    for stage in profile.stages:
        reading = readings.get(stage.name)
        removable_s = stage.seconds - (reading.floor_s if reading else 0)
        yield SlowStage(removable_s / profile.step_s, stage, stage.seconds / profile.step_s, reading)


def _of_timeline(profile: Profile) -> Iterator[Bottleneck]:
    timeline = profile.timeline
    if not timeline or not (window_s := timeline.span_s or timeline.kernel_s):
        return
    if timeline.idle_s:
        yield IdleTime(timeline.idle_s / window_s, timeline)
    yield ExposedCommunication(timeline.exposed_communication_s / window_s, timeline)
    for operator in timeline.operators[:3]:
        of_window = operator.seconds / window_s
        yield SlowOperator(min(of_window, 1 - attained(profile)), timeline, operator, of_window)
    usual = abnormal(profile.layers)
    for layer in profile.layers:
        if layer.name in usual:
            yield SlowLayer((layer.seconds - usual[layer.name]) / window_s, layer, usual[layer.name])


def ranked(profile: Profile) -> list[Bottleneck]:
    """The bounds overlap, so they must not be multiplied."""
    found = [bottleneck for bottleneck in (*_of_stages(profile), *_of_timeline(profile)) if bottleneck.share >= 0.01]
    return sorted(found, key=lambda bottleneck: -bottleneck.share)
