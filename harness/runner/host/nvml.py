"""GPU facts from NVIDIA's management library. Without a driver there are no GPUs, and that is no error."""

import contextlib
import os
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any

import psutil
import pynvml

from harness.records.manifest import Gpu
from harness.records.run import GpuUse

SAMPLE_S = 0.2
RELEASE_S = 10
THROTTLES = {
    "power": pynvml.nvmlClocksEventReasonSwPowerCap | pynvml.nvmlClocksEventReasonHwPowerBrakeSlowdown,
    "heat": pynvml.nvmlClocksEventReasonSwThermalSlowdown | pynvml.nvmlClocksEventReasonHwThermalSlowdown,
}
"""The other reasons, such as being idle, slow no work down."""


@cache
def _handles() -> dict[str, Any]:
    """By UUID: NVML's indexes ignore CUDA_VISIBLE_DEVICES, and need not follow CUDA's order."""
    try:
        pynvml.nvmlInit()
        handles = [pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())]
        return {pynvml.nvmlDeviceGetUUID(handle): handle for handle in handles}
    except pynvml.NVMLError:
        return {}


def _memory_bytes(handle: Any) -> int:
    try:
        return int(pynvml.nvmlDeviceGetMemoryInfo(handle).total)
    except pynvml.NVMLError:  # a GPU that shares the host's memory reports none
        return 0


def _visible() -> list[Any]:
    """The devices that CUDA_VISIBLE_DEVICES leaves. A MIG name stands for that one slice of a GPU."""
    handles, listed = _handles(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None or not handles:
        return list(handles.values())
    visible = []
    for name in filter(None, map(str.strip, listed.split(","))):
        if name.startswith("MIG-"):
            with contextlib.suppress(pynvml.NVMLError):
                return [pynvml.nvmlDeviceGetHandleByUUID(name)]  # a process sees one slice at most
        for index, (uuid, handle) in enumerate(handles.items()):
            if name == str(index) or uuid.startswith(name):
                visible.append(handle)
    return visible


def inventory() -> tuple[list[Gpu], str]:
    """The GPUs that a workload would see, and the driver's version."""
    gpus = [Gpu(name=pynvml.nvmlDeviceGetName(handle), memory_bytes=_memory_bytes(handle)) for handle in _visible()]
    driver = pynvml.nvmlSystemGetDriverVersion() if gpus else ""
    return gpus, driver


def _processes(handle: Any) -> set[int]:
    try:
        return {process.pid for process in pynvml.nvmlDeviceGetComputeRunningProcesses(handle)}
    except pynvml.NVMLError:
        return set()


def _is_stranger(pid: int) -> bool:
    """In a container NVML gives the host's ids, which mean nothing here. Such a process is taken for ours."""
    try:
        return psutil.Process() not in psutil.Process(pid).parents()
    except psutil.Error:
        return False


@dataclass(frozen=True)
class Sample:
    at: float
    utilization: float
    clock_mhz: float
    events: int
    others: int
    our_bytes: int | None
    """What our own processes hold. None if they do not use it."""


class GpuMonitor:
    """Samples every GPU from a thread of the harness. Workers start and end within its `with` block."""

    def __init__(self) -> None:
        self._samples: dict[str, list[Sample]] = defaultdict(list)
        self._before = {uuid: _processes(handle) for uuid, handle in _handles().items()}
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> "GpuMonitor":
        if _handles():
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """The driver takes a moment to free what a killed process held, and the next run may need it all."""
        self._done.set()
        deadline = time.monotonic() + RELEASE_S
        while time.monotonic() < deadline and any(self._workers(uuid) for uuid in _handles()):
            time.sleep(0.05)

    def _is_foreign(self, uuid: str, pid: int) -> bool:
        return pid in self._before[uuid] or _is_stranger(pid)

    def _workers(self, uuid: str) -> set[int]:
        return {pid for pid in _processes(_handles()[uuid]) if not self._is_foreign(uuid, pid)}

    def _other_processes(self, uuid: str) -> set[int]:
        return {pid for pid in _processes(_handles()[uuid]) if self._is_foreign(uuid, pid)}

    def _watch(self) -> None:
        while not self._done.wait(SAMPLE_S):
            for uuid, handle in _handles().items():
                with contextlib.suppress(pynvml.NVMLError):
                    utilization = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu / 100
                    clock_mhz = pynvml.nvmlDeviceGetClockInfo(handle, pynvml.NVML_CLOCK_SM)
                    events = pynvml.nvmlDeviceGetCurrentClocksEventReasons(handle)
                    others = len(self._other_processes(uuid))
                    sample = Sample(time.perf_counter(), utilization, clock_mhz, events, others, self._our_bytes(uuid))
                    self._samples[uuid].append(sample)

    def _our_bytes(self, uuid: str) -> int | None:
        processes = pynvml.nvmlDeviceGetComputeRunningProcesses(_handles()[uuid])
        ours = [process for process in processes if not self._is_foreign(uuid, process.pid)]
        return sum(getattr(process, "usedGpuMemory", None) or 0 for process in ours) if ours else None

    def used_in(self, span: tuple[float, float]) -> list[GpuUse]:
        """For a server, into which no probe sees. All that it holds counts as reserved."""
        gpus = []
        for uuid, samples in self._samples.items():
            if held := [sample.our_bytes for sample in samples if sample.our_bytes is not None]:
                name = pynvml.nvmlDeviceGetName(_handles()[uuid])
                gpus.append(self.complete(GpuUse(name=name, uuid=uuid, reserved_bytes=max(held) or None), span))
        return gpus

    def complete(self, gpu: GpuUse, span: tuple[float, float]) -> GpuUse:
        """Adds what was sampled during a run's measured steps."""
        start, end = span
        samples = [sample for sample in self._samples.get(gpu.uuid, []) if start <= sample.at <= end]
        means = {}
        if samples:
            means["utilization"] = fmean(sample.utilization for sample in samples)
            means["clock_mhz"] = fmean(sample.clock_mhz for sample in samples)
        throttled = []
        for reason, bits in THROTTLES.items():
            if any(sample.events & bits for sample in samples):
                throttled.append(reason)
        others = max([len(self._before.get(gpu.uuid, ())), *(sample.others for sample in samples)])
        return gpu.model_copy(update={**means, "throttled": throttled, "other_processes": others})
