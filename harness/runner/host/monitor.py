"""Asks the driver which GPUs a run's processes use, and how much of each. That covers any engine, in any process."""

import os
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import psutil

from harness.records.run import GpuUse
from harness.runner.host import nvml, rocm
from harness.runner.host.reading import Reading
from harness.thresholds import THRESHOLDS

SAMPLE_S = 0.2
RELEASE_S = 10
Span = tuple[float, float]


def _readings() -> dict[str, Reading]:
    """By UUID."""
    return nvml.readings() or rocm.readings()


def _is_stranger(pid: int) -> bool:
    """In a container the driver gives the host's ids, which mean nothing here. Such a process is taken for ours."""
    try:
        return psutil.Process() not in psutil.Process(pid).parents()
    except psutil.Error:
        return False


@dataclass(frozen=True)
class Sample:
    at: float
    reading: Reading
    new: set[int]
    """The processes that have come since the run began."""
    strangers: set[int]
    """Those of them that we did not start."""


class GpuMonitor:
    """Samples every GPU from a thread of the harness. Workers start and end within its `with` block."""

    def __init__(self) -> None:
        self._samples: dict[str, list[Sample]] = defaultdict(list)
        self._before = _readings()
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "GpuMonitor":
        if self._before:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """The driver takes a moment to free what a killed process held, and the next run may need it all."""
        self._done.set()
        if self._before:
            self._thread.join()
        deadline = time.monotonic() + RELEASE_S
        while time.monotonic() < deadline and any(each.new - each.strangers for each in self._sample().values()):
            time.sleep(0.05)

    def _sample(self) -> dict[str, Sample]:
        samples = {}
        for uuid, reading in _readings().items() if self._before else ():
            new = reading.held.keys() - self._before.get(uuid, reading).held.keys() - {os.getpid()}
            samples[uuid] = Sample(time.perf_counter(), reading, new, set(filter(_is_stranger, new)))
        return samples

    def _watch(self) -> None:
        while not self._done.wait(SAMPLE_S):
            for uuid, sample in self._sample().items():
                self._samples[uuid].append(sample)

    def _held_bytes(self, uuid: str, sample: Sample, *, elsewhere: bool) -> int | None:
        """None if the run does not use it. Where the driver names no processes, or not their sizes, its total tells."""
        ours, reading = sample.new if elsewhere else sample.new - sample.strangers, sample.reading
        rise = max((reading.used_bytes or 0) - (self._before[uuid].used_bytes or 0), 0)
        if ours:
            return sum(reading.held[pid] or 0 for pid in ours) or rise
        return rise if not reading.held and rise > THRESHOLDS.deltas.memory_bytes else None

    def _with_its_state(self, gpu: GpuUse, span: Span, *, elsewhere: bool) -> GpuUse:
        samples = [sample for sample in self._samples.get(gpu.uuid, []) if span[0] <= sample.at <= span[1]]
        update: dict[str, object] = {}
        for name in ("utilization", "clock_mhz"):
            if known := [value for sample in samples if (value := getattr(sample.reading, name)) is not None]:
                update[name] = fmean(known)
        there = self._before[gpu.uuid].held.keys() - {os.getpid()} if gpu.uuid in self._before else ()
        strangers = max((len(sample.strangers) for sample in samples if not elsewhere), default=0)
        throttled = sorted({cause for sample in samples for cause in sample.reading.throttled}, reverse=True)
        return gpu.model_copy(update={**update, "throttled": throttled, "other_processes": len(there) + strangers})

    def _with_its_memory(self, gpu: GpuUse, span: Span, *, elsewhere: bool) -> GpuUse | None:
        """All that the run's processes hold counts as reserved. None if they hold nothing there."""
        held = [(each.at, self._held_bytes(gpu.uuid, each, elsewhere=elsewhere)) for each in self._samples[gpu.uuid]]
        if not (known := [(at, size) for at, size in held if size is not None and at <= span[1]]):
            return None
        loading = [size for at, size in known if at < span[0]]
        steady = [size for at, size in known if at >= span[0]] or loading[-1:]
        update = {
            "load_reserved_bytes": max([gpu.load_reserved_bytes or 0, *loading]) or None,
            "reserved_bytes": max([gpu.reserved_bytes or 0, *steady]) or None,
        }
        return gpu.model_copy(update=update)

    def gpus_of(self, seen: list[GpuUse], span: Span, *, alone: bool, elsewhere: bool = False) -> list[GpuUse]:
        """`seen` are those that its own torch saw, and `span` is of its measured steps.

        Runs that are not `alone` cannot be told apart. One that is `elsewhere`, as in a container, is not our child.
        """
        gpus = {gpu.uuid: gpu for gpu in seen}
        if alone and gpus.keys() <= self._before.keys():  # torch may know a slice of a GPU by another name
            for uuid, reading in self._before.items():
                own = gpus.get(uuid) or GpuUse(name=reading.name, uuid=uuid)
                if found := self._with_its_memory(own, span, elsewhere=elsewhere):
                    gpus[uuid] = found
        return [self._with_its_state(gpu, span, elsewhere=elsewhere) for gpu in gpus.values()]
