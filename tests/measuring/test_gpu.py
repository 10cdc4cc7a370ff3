"""The GPU logic, against a fake device that queues work. No figure from it is ever published."""

import copy
import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pynvml
import pytest
from conftest import ONLY_CHECK, ROOT, found, ruled
from made_up import result, side, stored

from harness.analysis.verdict.decide import decide
from harness.records.manifest import Requires, Variant
from harness.records.run import GpuUse
from harness.runner.host import machine, nvml, rocm
from harness.runner.host.requirements import unmet
from harness.worker.job import Job
from harness.worker.probe import Probe


class FakeGpus:
    """Launching returns at once. Each device finishes its work later, and only waiting moves the host's clock."""

    def __init__(self, world):
        self.world, self.peaks, self.waits, self.capturing = world, {0: 9, 2: 7}, 0, False
        self.streams = {0: world.device(), 2: world.device()}

    def launch(self, seconds, device=0):
        assert not self.capturing
        self.streams[device].submit(seconds)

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
        return self.peaks.get(device, 0)

    def max_memory_allocated(self, device):
        return self.peaks[device]

    def max_memory_reserved(self, device):
        return 2 * self.peaks[device]

    def reset_peak_memory_stats(self, device):
        self.peaks[device] = 1

    def get_device_properties(self, device):
        return SimpleNamespace(name="Fake", uuid=f"u{device}")


class OnGpu:
    """A token that is ready when its device is."""

    def __init__(self, gpus, kind, index, value):
        self.gpus, self.device, self.value = gpus, SimpleNamespace(type=kind, index=index), value

    def detach(self):
        return self

    def clone(self):
        return copy.copy(self)

    def numel(self):
        return 1

    def tolist(self):
        self.gpus.synchronize(self.device.index)
        return [self.value]


def install(world, monkeypatch, kind):
    gpus, absent = FakeGpus(world), SimpleNamespace(is_initialized=lambda: False)
    contexts = SimpleNamespace(_cuda_hasPrimaryContext=gpus.streams.__contains__)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(**{"cuda": absent, kind: gpus}, _C=contexts))
    return gpus


def test_time_waits_for_every_device_and_stages_never_do(world, monkeypatch):
    cuda = install(world, monkeypatch, "cuda")
    probe = Probe(Job(warmup=1, steps=1))
    cuda.launch(50)
    for _ in probe.steps():
        waits = cuda.waits
        for name, seconds, device in (("denoise", 3, 0), ("decode", 4, 2)):
            with probe.stage(name):
                cuda.launch(seconds, device)
        cuda.launch(2, device=2)
        cuda.capturing = True
        with probe.stage("capture"):
            probe.metric("score", 1)
        cuda.capturing = False
        assert cuda.waits == waits
    run = probe.report().run
    assert (run.startup_s, run.steps[1].seconds) == (50, 6)
    assert run.steps[1].stages_s == {"denoise": 3, "decode": 1, "capture": 0}  # decoding ends 1 s after denoising
    peaks = [(gpu.uuid, gpu.load_allocated_bytes, gpu.allocated_bytes, gpu.reserved_bytes) for gpu in run.gpus]
    assert peaks == [("GPU-u0", 9, 1, 2), ("GPU-u2", 7, 1, 2)]


@pytest.mark.parametrize("kind", ["cuda", "xpu"])
def test_tokens_are_timed_on_their_own_device_and_the_host_runs_ahead(world, monkeypatch, kind):
    gpus = install(world, monkeypatch, kind)
    probe, reused = Probe(Job(warmup=1, steps=1)), OnGpu(gpus, kind, 2, 0)
    for _ in probe.steps():
        gpus.launch(5, device=0)
        for position in range(3):
            world.work(1)
            gpus.launch(2, device=2)
            reused.value = position  # as a CUDA graph writes over its output
            probe.token(reused)
    report = probe.report()
    assert (report.run.steps[1].seconds, report.run.steps[1].token_s) == (7, [3, 5, 7])  # waiting at each would give 9
    assert [token.ids for token in report.outputs.tokens] == [[0], [1], [2]] * 2


def test_a_mig_name_selects_one_slice(monkeypatch):
    monkeypatch.setattr(nvml, "_handles", lambda: {"GPU-a": "A100", "GPU-b": "A100"})
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByUUID", {"MIG-x": "A100 MIG 1g.5gb"}.get)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetName", str)
    monkeypatch.setattr(pynvml, "nvmlSystemGetDriverVersion", str)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetMemoryInfo", lambda gpu: SimpleNamespace(total=5 if "MIG" in gpu else 40))
    for visible, sizes in {"MIG-x": [5], "1": [40], "GPU-a,1": [40, 40], "": []}.items():
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        assert [gpu.memory_bytes for gpu in nvml.inventory()[0]] == sizes


def test_an_amd_gpu_meets_the_need_for_cuda(monkeypatch, project):
    project.write("0/properties", "cpu_cores_count 64\nsimd_count 0\n")
    for node in "12":
        project.write(f"{node}/properties", "simd_count 440\ngfx_target_version 90010\n")
        project.write(f"{node}/mem_banks/0/properties", f"heap_type 1\nsize_in_bytes {64 * 2**30}\n")
    monkeypatch.setattr(nvml, "_handles", dict)
    monkeypatch.setattr(rocm, "NODES", project.folder)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "1")
    here = machine.describe()
    assert [gpu.name for gpu in here.gpus] == ["AMD gfx90a"]
    assert not unmet(Variant(name="c", requires=Requires(cuda=True, gpu_memory_gb=60)), here)
    assert unmet(Variant(name="c", requires=Requires(gpus=2)), here)


def test_nvml_is_read_by_uuid_and_its_findings_reach_the_page(monkeypatch, project):
    ours = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    present, events = (
        {"a": [], "b": []},
        {"a": pynvml.nvmlClocksEventReasonGpuIdle, "b": pynvml.nvmlClocksEventReasonSwPowerCap},
    )
    monkeypatch.setattr(nvml, "_handles", lambda: {"GPU-b": "b", "GPU-a": "a"})
    monkeypatch.setattr(nvml, "SAMPLE_S", 0.001)
    monkeypatch.setattr(
        pynvml, "nvmlDeviceGetUtilizationRates", lambda gpu: SimpleNamespace(gpu={"a": 10, "b": 90}[gpu])
    )
    monkeypatch.setattr(pynvml, "nvmlDeviceGetClockInfo", lambda *_: 1500)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCurrentClocksEventReasons", events.get)
    monkeypatch.setattr(
        pynvml, "nvmlDeviceGetComputeRunningProcesses", lambda gpu: [SimpleNamespace(pid=pid) for pid in present[gpu]]
    )
    monitor, slept, sleep = nvml.GpuMonitor(), [], time.sleep
    present.update(a=[ours.pid], b=[ours.pid, os.getppid()])
    with monitor:
        while not monitor._samples["GPU-a"]:
            sleep(0.001)
        monkeypatch.setattr(
            nvml, "time", SimpleNamespace(**{**vars(time), "sleep": lambda _: slept.append(present.update(a=[], b=[]))})
        )
    ours.communicate(b"\n")
    assert len(slept) == 1, "it waits until the worker's memory is free"
    quiet, shared = (
        monitor.complete(GpuUse(name="Fake", uuid=uuid), (0, time.perf_counter())) for uuid in ("GPU-a", "GPU-b")
    )
    assert (quiet.utilization, quiet.throttled, quiet.other_processes) == (pytest.approx(0.1), [], 0)
    assert (shared.utilization, shared.throttled, shared.other_processes) == (pytest.approx(0.9), ["power"], 1)
    stored(project.folder / "artifacts", result({"fast": side(0.5, gpus=[shared])}))
    project.call("reportgen", "build", "--strict")
    page = next(project.folder.glob("site/results/*/index.html")).read_text()
    assert "Another process used the GPU" in page and "held down by power" in page and "1,500 MHz" in page


def test_more_gpus_are_a_price():
    gpu = GpuUse(name="Fake")
    [verdict] = decide(result({"wide": side(0.5, gpus=[gpu, gpu])}, side(gpus=[gpu]))).candidates
    assert verdict.status == "opt-in" and found(verdict.model_dump(), "more-gpus", baseline=1, candidate=2)


ATTENTION = """
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
def attend(x):
    torch._dynamo.graph_break()
    return torch.nn.functional.scaled_dot_product_attention(x, x, x)
def generate(probe, *, kernel="FLASH_ATTENTION", compile=False):
    run = torch.compile(attend, backend="eager") if compile else attend
    with sdpa_kernel(getattr(SDPBackend, kernel)):
        for step in probe.steps():
            probe.tensor("out", run(torch.ones(1, 2, 8, 8)))
"""


def test_the_attention_kernel_that_ran_and_graph_breaks_are_recorded(project):
    sets = {"math": {"kernel": "MATH"}, "same": {"compile": True}}
    project.study(
        ATTENTION,
        candidates=[{"name": name, "set": own, "changes": "attention"} for name, own in sets.items()],
        **ONLY_CHECK,
    )
    math, same = project.run().values()
    assert found(math, "unfused-attention") and "Graph break" not in str(found(math, "run-warning"))
    assert found(same, "same-kernels")[0]["kernels"][0].startswith("aten::_scaled_dot_product_flash_attention")
    assert "Graph break in torch.compile" in str(found(same, "run-warning"))


@pytest.mark.gpu
def test_on_a_real_gpu_running_out_of_memory_is_a_row_and_costs_no_other(project):
    if not machine.describe().gpus:
        pytest.skip("not run here: needs a CUDA device")
    work = """
    import torch
    def generate(probe, *, share=0.6):
        held = torch.empty(int(torch.cuda.mem_get_info()[1] * share), dtype=torch.uint8, device="cuda")
        for step in probe.steps():
            with probe.stage("fill"):
                held.fill_(1)
            probe.tensor("head", held[:4])
    """
    project.study(work, candidates=[{"set": {"share": 2}}, {"set": {"share": 0.55}}])
    too_big, fits = project.run("--quick").values()
    assert ruled(too_big, "rejected", "failed", failure={"outcome": "out-of-memory"})
    assert (
        fits["measures"]["gpu_allocated_bytes"] > 2**28
        and 0 < fits["stages_s"]["fill"] <= fits["measures"]["mean_step_s"]
    )


@pytest.mark.gpu
def test_on_a_real_gpu_a_graph_s_tokens_are_kept_and_its_pool_is_no_saving(project):
    if not machine.describe().gpus:
        pytest.skip("not run here: needs a CUDA device")
    workload = f"{ROOT}/benchmarks/random_model.py:generate"
    study = {"workload": workload, "rounds": 3, "candidates": [{"set": {"graph": True}}]}
    project.write("study.yaml", json.dumps(study))
    [verdict] = project.run().values()
    assert {check["state"] for check in verdict["checks"]} <= {"pass", "shown"}
    assert not found(verdict, "side-gain", shift={"measure": "gpu_allocated_bytes"})
    assert 0 < verdict["measures"]["ttft_s"] < verdict["measures"]["step_s"]


def test_a_server_s_gpus_are_those_that_its_processes_hold_memory_on(monkeypatch):
    present = {"a": [], "b": [SimpleNamespace(pid=os.getppid(), usedGpuMemory=7)]}
    monkeypatch.setattr(nvml, "_handles", lambda: {"GPU-a": "a", "GPU-b": "b"})
    monkeypatch.setattr(pynvml, "nvmlDeviceGetName", str)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetUtilizationRates", lambda _: SimpleNamespace(gpu=50))
    monkeypatch.setattr(pynvml, "nvmlDeviceGetClockInfo", lambda *_: 1500)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetCurrentClocksEventReasons", lambda _: 0)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetComputeRunningProcesses", present.get)
    monitor, waits = nvml.GpuMonitor(), iter([False, True])
    monkeypatch.setattr(monitor._done, "wait", lambda _: next(waits))
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as server:
        present["a"] = [SimpleNamespace(pid=server.pid, usedGpuMemory=900)]
        monitor._watch()
        server.communicate(b"\n")
    [gpu] = monitor.used_in((0, time.perf_counter()))
    assert (gpu.name, gpu.reserved_bytes, gpu.utilization) == ("a", 900, 0.5)
