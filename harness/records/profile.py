"""Where one variant's time goes: `profiles/*.json`. The trace that it was read from is not part of a result."""

from typing import Literal

from pydantic import Field

from harness.records.base import Record, Seconds, Stored, slug


class Cost(Record):
    name: str
    seconds: Seconds
    calls: int = 1


class Layer(Cost):
    like: str = ""
    """Layers of one class and size should take about the same time."""


class Bubble(Record):
    start_s: Seconds
    seconds: Seconds
    after: str = ""
    host: str = ""
    """What the host was doing meanwhile."""


class Timeline(Record):
    """A summary of kernels has no clock, so it gives only the fields that have no default."""

    device: Literal["gpu", "cpu"]
    kernel_s: Seconds
    """Summed over kernels, or over a CPU's operators."""
    launches: int
    operators: list[Cost]
    span_s: Seconds | None = None
    """From the start of the first piece of work to the end of the last."""
    busy_s: Seconds | None = None
    launch_s: Seconds | None = None
    """The host's time in launch calls."""
    syncs: list[Cost] = Field(default_factory=list)
    communication_s: Seconds = 0
    exposed_communication_s: Seconds = 0
    """While nothing else was computing."""
    bubbles: list[Bubble] = Field(default_factory=list)
    busy_shares: list[float] = Field(default_factory=list)
    """For equal slices of the span."""

    @property
    def idle_s(self) -> float | None:
        return None if self.span_s is None or self.busy_s is None else max(self.span_s - self.busy_s, 0.0)


class StageWork(Record):
    name: str
    seconds: Seconds
    """Measured in steps that the profiler did not touch."""
    flops: float = 0
    traffic_bytes: float = 0
    """What its operators read and write."""


class Peaks(Record):
    device: str
    dtype: str
    flops_per_s: float = Field(gt=0)
    bytes_per_s: float = Field(gt=0)


class Profile(Stored):
    variant: str
    step_s: Seconds | None = None
    timeline: Timeline | None = None
    stages: list[StageWork] = Field(default_factory=list)
    layers: list[Layer] = Field(default_factory=list)
    peaks: Peaks | None = None
    notes: list[str] = Field(default_factory=list)

    @property
    def path(self) -> str:
        return f"profiles/{slug(self.variant)}.json"
