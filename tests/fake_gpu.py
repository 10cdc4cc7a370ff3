"""A GPU that is as awkward as a real one, and its driver. No figure from either is ever published.

Work is queued, freed memory stays reserved, a graph is recorded in its second call, and an engine lives in a child.
"""

import copy
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pynvml

from harness.runner.host import monitor, nvml

GIB = 2**30


class Allocator:
    def __init__(self):
        self.allocated = self.reserved = self.most_allocated = self.most_reserved = 0

    def take(self, size):
        """A negative size frees. Its blocks stay in the cache."""
        self.allocated += size
        self.reserved = max(self.reserved, self.allocated)
        self.most_allocated = max(self.most_allocated, self.allocated)
        self.most_reserved = max(self.most_reserved, self.reserved)


class FakeGpus:
    """`torch.cuda`. Launching returns at once. Each device finishes later, and only waiting moves the host's clock."""

    def __init__(self, world):
        self.world, self.waits, self.capturing = world, 0, False
        self.streams = {0: world.device(), 2: world.device()}
        self.new_process()

    def new_process(self):
        self.memory = {device: Allocator() for device in self.streams}

    def launch(self, seconds, device=0):
        assert not self.capturing
        self.streams[device].submit(seconds)

    def graphed(self, seconds, recording_s):
        """As `reduce-overhead` runs a function: plainly at first, then to record it, and from then on as a replay."""
        calls = iter([seconds * 2.5, recording_s])
        return lambda: self.launch(next(calls, seconds))

    def synchronize(self, device):
        assert not self.capturing, "a wait would break the capture"
        self.waits += 1
        self.streams[device].wait()

    def current_stream(self, device):
        return self.streams[device]

    def Event(self, enable_timing):
        assert enable_timing and not self.capturing
        event = SimpleNamespace(synchronize=lambda: None)

        def elapsed_time(later):
            assert later.stream is event.stream and later.at <= self.world.now
            return (later.at - event.at) * 1000

        event.record = lambda stream: vars(event).update(stream=stream, at=max(stream.free_at, self.world.now))
        event.elapsed_time = elapsed_time
        return event

    def is_initialized(self):
        return True

    def is_current_stream_capturing(self):
        return self.capturing

    def device_count(self):
        return 3

    def memory_reserved(self, device):
        return device in self.streams

    def max_memory_allocated(self, device):
        return self.memory[device].most_allocated

    def max_memory_reserved(self, device):
        return self.memory[device].most_reserved

    def reset_peak_memory_stats(self, device):
        memory = self.memory[device]
        memory.most_allocated, memory.most_reserved = memory.allocated, memory.reserved

    def empty_cache(self):
        for memory in self.memory.values():
            memory.reserved = memory.allocated

    def get_device_properties(self, device):
        return SimpleNamespace(name="Fake", uuid=f"u{device}")


class OnGpu:
    """A tensor that is ready when its device is."""

    dtype = "torch.float32"

    def __init__(self, gpus, kind, index, value):
        self.gpus, self.device, self.value = gpus, SimpleNamespace(type=kind, index=index), value
        self.shape = np.shape(value)

    def detach(self):
        return self

    def clone(self):
        return copy.copy(self)

    def numel(self):
        return 1

    def tolist(self):
        self.gpus.synchronize(self.device.index)
        return [self.value]

    def cpu(self):
        return SimpleNamespace(numpy=lambda: np.array(self.tolist()[0], "float32"))


def install(world, monkeypatch, kind="cuda"):
    gpus, absent = FakeGpus(world), SimpleNamespace(is_initialized=lambda: False)
    contexts = SimpleNamespace(_cuda_hasPrimaryContext=gpus.streams.__contains__)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(**{"cuda": absent, kind: gpus}, _C=contexts))
    return gpus


ENGINE = """
import os, pathlib, sys
folder, wanted = pathlib.Path(sys.argv[1]), int(sys.argv[2])
if wanted + sum(int(file.read_text()) for file in folder.glob("[0-9]*") if os.path.exists(f"/proc/{file.name}")) > 80:
    sys.exit("Engine core initialization failed")
(folder / "draft").write_text(str(wanted))
(folder / "draft").rename(folder / str(os.getpid()))
print("ready", flush=True)
input()
"""
"""Takes so many GiB of 80, as vLLM's does in a child."""


class Driver:
    """NVML, for two GPUs of which this user may see one. A process holds memory by a file in the folder."""

    def __init__(self, monkeypatch, folder, *, names_processes=True):
        self.folder, self.names_processes, self.events = folder, names_processes, pynvml.nvmlClocksEventReasonGpuIdle
        folder.mkdir()
        answers = {
            "nvmlInit": lambda: None,
            "nvmlDeviceGetCount": lambda: 2,
            "nvmlDeviceGetHandleByIndex": lambda index: "a" if index else self.refuse(pynvml.NVML_ERROR_NO_PERMISSION),
            "nvmlDeviceGetUUID": lambda handle: f"GPU-{handle}",
            "nvmlDeviceGetName": lambda _: "Fake",
            "nvmlSystemGetDriverVersion": lambda: "1",
            "nvmlDeviceGetMemoryInfo": lambda _: SimpleNamespace(total=80 * GIB, used=sum(self.held().values())),
            "nvmlDeviceGetComputeRunningProcesses": self.processes,
            "nvmlDeviceGetUtilizationRates": lambda _: SimpleNamespace(gpu=90),
            "nvmlDeviceGetClockInfo": lambda *_: self.refuse(pynvml.NVML_ERROR_NOT_SUPPORTED),
            "nvmlDeviceGetCurrentClocksEventReasons": lambda _: self.events,
        }
        for name, answer in answers.items():
            monkeypatch.setattr(pynvml, name, answer)
        monkeypatch.setattr(nvml, "_handles", nvml._handles.__wrapped__)
        monkeypatch.setattr(monitor, "SAMPLE_S", 0.01)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def refuse(self, code):
        raise pynvml.NVMLError(code)

    def held(self):
        files = [file for file in self.folder.glob("[0-9]*") if psutil.pid_exists(int(file.name))]
        return {int(file.name): int(file.read_text()) * GIB for file in files}

    def processes(self, _):
        return [
            SimpleNamespace(pid=pid, usedGpuMemory=size) for pid, size in self.held().items() if self.names_processes
        ]
