"""Reads a profile: the roofline of each stage, and what fixing each bottleneck could gain at the very most."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Literal

from harness.present import wording
from harness.records.profile import Layer, Peaks, Profile, StageWork, Timeline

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
    what: str
    share: float
    """Of the time, the most that fixing it could remove."""
    why: str

    @property
    def at_most(self) -> float:
        """Amdahl's bound on the speedup. It is no promise."""
        return 1 / (1 - self.share) if self.share < 0.999 else float("inf")


def _reading(stage: StageWork, peaks: Peaks) -> Reading:
    compute_s, memory_s = stage.flops / peaks.flops_per_s, stage.traffic_bytes / peaks.bytes_per_s
    # Data that stays in a cache can beat the bandwidth of main memory.
    return Reading(
        stage, min(max(compute_s, memory_s), stage.seconds), "compute" if compute_s >= memory_s else "memory"
    )


def roofline(profile: Profile) -> list[Reading]:
    return [
        _reading(stage, profile.peaks)
        for stage in profile.stages
        if profile.peaks and stage.seconds and stage.traffic_bytes
    ]


def abnormal(layers: list[Layer]) -> dict[str, float]:
    """Layers that take far longer than their like, with the time that is usual for them."""
    likes: dict[str, list[float]] = {}
    for layer in layers:
        likes.setdefault(layer.like, []).append(layer.seconds / layer.calls)
    usual = {like: median(times) for like, times in likes.items() if len(times) >= 3}
    total = sum(layer.seconds for layer in layers)
    expected = {layer.name: usual.get(layer.like, float("inf")) * layer.calls for layer in layers}
    return {
        layer.name: expected[layer.name]
        for layer in layers
        if layer.seconds > ABNORMAL * expected[layer.name] and layer.seconds - expected[layer.name] > total / 100
    }


def _of_stages(profile: Profile, step_s: float) -> Iterator[Bottleneck]:
    readings = {reading.stage.name: reading for reading in roofline(profile)}
    advice = {
        "compute": "Beyond that, only fewer or cheaper operations help: a lower precision, caching, fewer steps.",
        "memory": "Beyond that, only fewer bytes help: a smaller type, fusion, a larger batch.",
        "overhead": "Look for small operators, slow kernels or time between them; try batching, compilation or graphs.",
    }
    for stage in profile.stages:
        takes = f"It takes {stage.seconds / step_s:.0%} of a step"
        if reading := readings.get(stage.name):
            why = (
                f"{takes}, at {reading.attained:.0%} of the {reading.limit} peak; "
                "the bound assumes that it reaches the peak."
            )
            yield Bottleneck(
                f"Stage {stage.name}, bound by {reading.bound}",
                (stage.seconds - reading.floor_s) / step_s,
                f"{why} {advice[reading.bound]}",
            )
        else:
            yield Bottleneck(
                f"Stage {stage.name}", stage.seconds / step_s, f"{takes}; the bound assumes that it takes none."
            )


def _of_timeline(timeline: Timeline, layers: list[Layer], room: float) -> Iterator[Bottleneck]:
    window_s = timeline.span_s or timeline.kernel_s
    if not window_s:
        return
    window = "the traced span" if timeline.span_s else "the summed kernel time, which leaves out idle time"
    if idle_s := timeline.idle_s:
        causes = [f"the largest gap is {wording.seconds(timeline.bubbles[0].seconds)}"] if timeline.bubbles else []
        causes += [f"launches take the host {wording.seconds(timeline.launch_s)}"] if timeline.launch_s else []
        causes += (
            [f"it waits for the GPU {wording.count(sum(s.calls for s in timeline.syncs), 'time')}"]
            if timeline.syncs
            else []
        )
        what = "GPU idle time" if timeline.device == "gpu" else "Time between operators"
        yield Bottleneck(
            what, idle_s / window_s, f"Nothing runs for {idle_s / window_s:.0%} of {window}; {wording.listing(causes)}."
        )
    if exposed_s := timeline.exposed_communication_s:
        why = (
            f"Of {wording.seconds(timeline.communication_s)} of communication, "
            f"{wording.seconds(exposed_s)} has no computation beside it."
        )
        yield Bottleneck("Communication that is not overlapped", exposed_s / window_s, why)
    for operator in timeline.operators[:3]:
        share = operator.seconds / window_s
        assumes = "takes none" if share <= room else "takes all the room that the roofline leaves"
        why = (
            f"Its {wording.count(operator.calls, 'call')} take {share:.0%} of {window}; "
            f"the bound assumes that it {assumes}."
        )
        yield Bottleneck(f"Operator {operator.name[:80]}", min(share, room), why)
    usual = abnormal(layers)
    for layer in layers:
        if layer.name in usual:
            why = (
                f"It takes {wording.seconds(layer.seconds)}, where its like take {wording.seconds(usual[layer.name])}."
            )
            yield Bottleneck(f"Layer {layer.name}", (layer.seconds - usual[layer.name]) / window_s, why)


def _room(profile: Profile) -> float:
    """The share of a step that lies above the roofline."""
    return 1 - sum(reading.floor_s for reading in roofline(profile)) / profile.step_s if profile.step_s else 1.0


def ranked(profile: Profile) -> list[Bottleneck]:
    """The bounds overlap, so they must not be multiplied."""
    found = [
        *(_of_stages(profile, profile.step_s) if profile.step_s else []),
        *(_of_timeline(profile.timeline, profile.layers, _room(profile)) if profile.timeline else []),
    ]
    return sorted(
        (bottleneck for bottleneck in found if bottleneck.share >= 0.01), key=lambda bottleneck: -bottleneck.share
    )


def stop_advice(profile: Profile) -> str:
    if (attained := 1 - _room(profile)) < AT_THE_ROOFLINE:
        return ""
    return f"Stop tuning: this path runs at {attained:.0%} of its roofline. Only doing less work can still gain much."
