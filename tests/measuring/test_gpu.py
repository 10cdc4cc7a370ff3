"""The probe's clock and the machine's inventory, against the fake GPU."""

from types import SimpleNamespace

import pynvml
import pytest
from conftest import ONLY_CHECK, found
from fake_gpu import OnGpu, install
from made_up import result, side

from harness.analysis.verdict.decide import decide
from harness.records.manifest import Requires, Variant
from harness.records.run import GpuUse
from harness.runner.host import machine, nvml, rocm
from harness.runner.host.requirements import unmet
from harness.worker.job import Job
from harness.worker.probe import Probe


def test_time_waits_for_every_device_and_stages_never_do(world, monkeypatch):
    cuda = install(world, monkeypatch, "cuda")
    probe = Probe(Job(warmup=1, steps=1))
    cuda.launch(50)
    for device, size in ((0, 9), (2, 7)):
        cuda.memory[device].take(size)
        cuda.memory[device].take(1 - size)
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
    assert peaks == [("GPU-u0", 9, 1, 1), ("GPU-u2", 7, 1, 1)]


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
