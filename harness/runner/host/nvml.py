"""GPU facts from NVIDIA's management library. Without a driver there are no GPUs, and that is no error."""

import contextlib
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import pynvml

from harness.records.manifest import Gpu
from harness.runner.host.reading import Reading

THROTTLES = {
    "power": pynvml.nvmlClocksEventReasonSwPowerCap | pynvml.nvmlClocksEventReasonHwPowerBrakeSlowdown,
    "heat": pynvml.nvmlClocksEventReasonSwThermalSlowdown | pynvml.nvmlClocksEventReasonHwThermalSlowdown,
}
"""The other reasons, such as being idle, slow no work down."""


def _asked(query: Callable[..., Any], *arguments: object) -> Any:
    """None for a GPU that this user may not see, or a query that it does not support. That costs no other."""
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


@cache
def _handles() -> dict[str, Any]:
    """By UUID: NVML's indexes ignore CUDA_VISIBLE_DEVICES, and need not follow CUDA's order."""
    _asked(pynvml.nvmlInit)
    indexes = range(_asked(pynvml.nvmlDeviceGetCount) or 0)
    handles = [handle for index in indexes if (handle := _asked(pynvml.nvmlDeviceGetHandleByIndex, index)) is not None]
    return {uuid: handle for handle in handles if (uuid := _asked(pynvml.nvmlDeviceGetUUID, handle))}


def _memory_bytes(handle: Any) -> int:
    """A GPU that shares the host's memory reports none."""
    return int(memory.total) if (memory := _asked(pynvml.nvmlDeviceGetMemoryInfo, handle)) else 0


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


def _reading(handle: Any) -> Reading:
    processes = _asked(pynvml.nvmlDeviceGetComputeRunningProcesses, handle) or []
    rates, memory = _asked(pynvml.nvmlDeviceGetUtilizationRates, handle), _asked(pynvml.nvmlDeviceGetMemoryInfo, handle)
    events = _asked(pynvml.nvmlDeviceGetCurrentClocksEventReasons, handle) or 0
    return Reading(
        name=_asked(pynvml.nvmlDeviceGetName, handle) or "GPU",
        held={process.pid: process.usedGpuMemory for process in processes},
        used_bytes=memory and memory.used,
        utilization=rates and rates.gpu / 100,
        clock_mhz=_asked(pynvml.nvmlDeviceGetClockInfo, handle, pynvml.NVML_CLOCK_SM),
        throttled=tuple(cause for cause, bits in THROTTLES.items() if events & bits),
    )


def readings() -> dict[str, Reading]:
    return {uuid: _reading(handle) for uuid, handle in _handles().items()}
