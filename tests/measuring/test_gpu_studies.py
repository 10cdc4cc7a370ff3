"""The commonest studies on a GPU, against the fake one."""

import inspect
import json
import os
import re
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ONLY_CHECK, ROOT, found, ruled
from fake_gpu import ENGINE, GIB, Driver, OnGpu, install
from made_up import result, side, stored

import harness
from harness.analysis.verdict.decide import decide
from harness.records.run import GpuUse
from harness.records.store import Store
from harness.runner import progress
from harness.runner.host import monitor, rocm
from harness.runner.host.parking import on_the_host
from harness.runner.process import worker
from harness.worker import torch_internals
from harness.worker.job import Job
from harness.worker.outputs.fingerprint import Scanner, sample_tensor
from harness.worker.probe import Probe

IN_A_CHILD = """
import subprocess, sys, time
def generate(probe, *, folder, gib=72, cost=2):
    engine = subprocess.Popen([sys.executable, "engine.py", folder, str(gib)], stdin=-1, stdout=-1)
    if not engine.stdout.readline():
        raise RuntimeError("Engine core initialization failed")
    time.sleep(0.1)
    for step in probe.steps():
        spend(probe, cost)
        probe.token(step)
"""


def in_this_process(project, monkeypatch, **options):
    """So that it meets the fakes."""
    monkeypatch.chdir(project.folder)
    report = harness.run("study.yaml", progress=False, **options)
    return report, Store(report.folder).load()


@pytest.mark.parametrize("names_processes", [True, False], ids=["on the host", "in a container"])
def test_an_engine_in_a_child_gets_the_gpu_to_itself_and_its_memory_counts(project, monkeypatch, names_processes):
    driver = Driver(monkeypatch, project.folder / "gpu", names_processes=names_processes)
    monkeypatch.setattr(monitor.GpuMonitor, "gpus_of", ending_now(monitor.GpuMonitor.gpus_of))
    project.write("engine.py", ENGINE)
    project.study(IN_A_CHILD, settings={"folder": str(driver.folder)}, candidates=[{"set": {"cost": 1, "gib": 60}}])
    report, measured = in_this_process(project, monkeypatch)
    [candidate] = report.candidates
    assert all(run.ok for run in measured.runs) and candidate.speedup.estimate == pytest.approx(2, rel=0.01)
    assert (report.baseline["gpu_reserved_bytes"], candidate.measures["gpu_reserved_bytes"]) == (72 * GIB, 60 * GIB)
    assert [gpu.name for gpu in measured.manifest.machine.gpus] == ["Fake"] and "Another process" not in str(report)


def ending_now(gpus_of):
    """The workload's clock is not the machine's."""
    return lambda self, seen, span, **facts: gpus_of(self, seen, (time.perf_counter(),) * 2, **facts)


def sampled(driver, *held):
    """With these GiB held by one process after another."""
    watcher = monitor.GpuMonitor()
    began = time.perf_counter()
    for pid, gib in held:
        (driver.folder / str(pid)).write_text(str(gib))
        for uuid, sample in watcher._sample().items():
            watcher._samples[uuid].append(sample)
    return watcher, (began, time.perf_counter())


def test_a_stranger_is_a_warning_unless_the_server_is_in_a_container(project, monkeypatch):
    driver = Driver(monkeypatch, project.folder / "gpu")
    driver.events = 4  # the power cap
    watcher, span = sampled(driver, (os.getppid(), 30))
    assert not watcher.gpus_of([], span, alone=True)
    [contained] = watcher.gpus_of([], span, alone=True, elsewhere=True)
    assert (contained.reserved_bytes, contained.other_processes) == (30 * GIB, 0)
    [shared] = watcher.gpus_of([GpuUse(name="Fake", uuid="GPU-a", reserved_bytes=5)], span, alone=True)
    assert (shared.reserved_bytes, shared.utilization, shared.clock_mhz) == (5, pytest.approx(0.9), None)
    stored(project.folder / "artifacts", result({"fast": side(0.5, gpus=[shared])}))
    project.call("reportgen", "build", "--strict")
    page = next(project.folder.glob("site/results/*/index.html")).read_text()
    assert "Another process used the GPU" in page and "held down by power" in page


def test_the_next_run_waits_until_the_driver_has_freed_the_last_one_s_memory(project, monkeypatch):
    driver = Driver(monkeypatch, project.folder / "gpu")
    held, slept = {}, []
    monkeypatch.setattr(driver, "held", held.copy)
    with monitor.GpuMonitor():
        held[2**22 + 1] = GIB  # of a process that has gone
        monkeypatch.setattr(
            monitor, "time", SimpleNamespace(**vars(time) | {"sleep": lambda _: slept.append(held.clear())})
        )
    assert len(slept) == 1


def test_an_amd_driver_names_its_processes_too(project, monkeypatch):
    for node, gpu_id in (("1", 11), ("2", 22)):
        project.write(f"nodes/{node}/properties", f"simd_count 440\nunique_id {gpu_id}\n")
        project.write(f"nodes/{node}/gpu_id", f"{gpu_id}\n")
        project.write(f"proc/77/vram_{gpu_id}", f"{GIB * (gpu_id == 22)}\n")
    monkeypatch.setattr(rocm, "NODES", project.folder / "nodes")
    monkeypatch.setattr(rocm, "PROCESSES", project.folder / "proc")
    assert [reading.held for reading in rocm.readings().values()] == [{}, {77: GIB}]


def test_weights_that_are_quantized_on_the_device_show_their_saving(world, monkeypatch):
    gpus = install(world, monkeypatch)

    def workload(probe, int8=False):
        gpus.new_process()
        for size in (16, 1, -8) if int8 else (16,):
            gpus.memory[0].take(size * GIB)
        for step in probe.steps():
            gpus.launch(1)
            probe.token(step)

    verdict = world.study(workload, {"c": {"int8": True}})["c"]
    assert verdict.status == "opt-in" and verdict.measures["gpu_reserved_bytes"] == 9 * GIB


def test_a_graph_that_is_recorded_in_the_second_call_is_warm_up(world, monkeypatch):
    gpus = install(world, monkeypatch)

    def workload(probe, graph=False):
        run = gpus.graphed(0.04, recording_s=1.5) if graph else lambda: gpus.launch(0.1)
        for step in probe.steps():
            run()
            probe.token(step)

    verdict = world.study(workload, {"c": {"graph": True}})["c"]
    assert verdict.status == "recommended" and verdict.speedup.estimate == pytest.approx(2.5)


def test_removing_a_wait_gains_as_much_in_the_run_that_stores_logits(world, monkeypatch):
    gpus = install(world, monkeypatch)

    def workload(probe, waits=True):
        for prompt in probe.each(range(4)):
            for position in range(16):
                world.work(0.01)
                gpus.launch(0.01)
                logits = OnGpu(gpus, "cuda", 0, np.random.default_rng([prompt, position]).normal(size=50))
                token = probe.token(OnGpu(gpus, "cuda", 0, prompt + position), logits)
                if waits:
                    token.tolist()

    verdict = world.study(workload, {"c": {"waits": False}})["c"]
    [check] = world.result.every_run("c", "check")
    assert verdict.status == "recommended" and check.measured.seconds == pytest.approx([0.17] * 3)
    assert "kl" in world.result.quality_of("c")[0].output("tokens").series


def test_a_small_change_in_loading_costs_nothing_and_ranks_add_up():
    def on(*sizes):
        return {"gpus": [GpuUse(name="Fake", load_reserved_bytes=size * 2**20, reserved_bytes=GIB) for size in sizes]}

    [verdict] = decide(result({"c": side(0.5, **on(12, 12))}, side(**on(10, 10)))).candidates
    assert verdict.status == "recommended" and verdict.measures["gpu_reserved_bytes"] == 2 * GIB


def test_on_apple_s_gpu_stages_wait_and_memory_is_read(world, monkeypatch):
    queue = world.device()
    mps = SimpleNamespace(synchronize=queue.wait, current_allocated_memory=lambda: 5, driver_allocated_memory=lambda: 8)
    backends = SimpleNamespace(mps=SimpleNamespace(is_available=lambda: True))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=None, mps=mps, backends=backends))
    monkeypatch.setattr(sys, "platform", "darwin")
    probe = Probe(Job(warmup=1, steps=1))
    for _ in probe.steps():
        for name, seconds in (("denoise", 3), ("decode", 1)):
            with probe.stage(name):
                queue.submit(seconds)
    run = probe.report().run
    assert run.steps[1].stages_s == {"denoise": 3, "decode": 1} and run.gpus[0].reserved_bytes == 8


def test_a_permuted_tensor_is_searched_for_nan_without_a_copy():
    import torch

    clip = torch.zeros(3, 9, 64, 64, dtype=torch.bfloat16).permute(1, 2, 3, 0)
    clip[4, 5, 6, 1] = float("nan")
    with torch.profiler.profile(profile_memory=True) as profile:
        sample = sample_tensor(clip, Scanner(1e9, None, has_waits=False))
    assert not sample.fingerprint().finite and max(event.cpu_memory_usage for event in profile.events()) < 10_000


def test_each_private_name_of_torch_s_is_there_and_only_the_adapter_has_any():
    import torch

    assert all(torch_internals.imported(name) is not None for name in torch_internals.NAMES)
    assert hasattr(torch.ops.aten, torch_internals.ATTENTION_ON_CPU)
    top = Path(torch.__file__).parent
    assert (top.parent / torch_internals.COMPILER_PROGRAM).is_file()
    sources = "".join(file.read_text() for folder in ("_dynamo", "_inductor") for file in (top / folder).glob("*.py"))
    assert f"torch._C.{torch_internals.HAS_CONTEXT}" in sources  # a build for the CPU only names it
    for keys in (*torch_internals.COUNTERS.values(), [torch_internals.GRAPH_BREAKS]):
        assert "counters" + "".join(f'["{key}"]' for key in keys) in sources
    files = [file for file in (ROOT / "harness").rglob("*.py") if file != Path(inspect.getfile(torch_internals))]
    assert not [file for file in files if re.search(r"\btorch(\.\w+)*\._[a-zA-Z]|_call_impl", file.read_text())]


def test_every_cache_of_a_compiler_is_a_variant_s_own(project):
    source = """
    import os
    def generate(probe, *, other=False):
        names = ["VLLM_CACHE_ROOT", "FLASHINFER_WORKSPACE_BASE", "DG_JIT_CACHE_DIR", "TORCH_EXTENSIONS_DIR"]
        assert all("/.work/" in os.environ[name] for name in [*names, "JAX_COMPILATION_CACHE_DIR"])
        assert "ORT_TENSORRT_CACHE_PATH" not in os.environ
        for step in probe.steps():
            probe.token(step)
    """
    project.env |= {"VLLM_CACHE_ROOT": "/shared", "JAX_COMPILATION_CACHE_DIR": "/shared"}
    project.study(source, candidates=[{"set": {"other": True}}], **ONLY_CHECK)
    assert project.run()["other=true"]["measures"]


SLOW = """
import time
def busy(seconds):
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        pass
def generate(probe, *, how=""):
    busy({"loads": 2.5, "spins": 500}.get(how, 0))
    for step in probe.steps():
        time.sleep(500 if how == "sleeps" else 0)
        probe.token(step)
"""


def test_by_default_only_a_run_that_makes_no_progress_is_stopped(project, monkeypatch):
    monkeypatch.setattr(worker, "IDLE_S", 1)
    monkeypatch.setattr(worker, "SILENT_S", 8)
    project.study(SLOW, candidates=[{"set": {"how": how}} for how in ("loads", "sleeps", "spins")], **ONLY_CHECK)
    _, measured = in_this_process(project, monkeypatch)
    outcomes = {run.variant: run.outcome for run in measured.runs}
    assert outcomes == {"baseline": "ok", "how=loads": "ok", "how=sleeps": "hung", "how=spins": "hung"}


@pytest.mark.parametrize(("gain", "noise"), [(2, 0), (1.06, 0.05)])
def test_a_long_study_says_how_long_it_will_take_and_that_does_not_grow(world, monkeypatch, gain, noise):
    def workload(probe, fast=False):
        world.work(240)
        for step in probe.steps():
            world.work(120 / (gain if fast else 1))
            probe.token(step)

    ends, world.noise = [], noise
    monkeypatch.setattr("scripted.Listener.expect", lambda _, *left_s: ends.append([world.now + s for s in left_s]))
    verdict = world.study(workload, {"c": {"fast": True}}, timeout_s=None)["c"]
    assert re.match(r"If the candidates .* \d:\d\d:\d\d if each .*, and \d+:\d\d:\d\d at most", world.said[0])
    assert ends[0][0] <= world.now <= min(latest for _, latest in ends) and (noise or verdict.status == "recommended")
    assert world.resume(timeout_s=9000)["c"]


def test_the_time_that_is_shown_never_moves_later(monkeypatch):
    clock, lines = SimpleNamespace(monotonic=lambda: now), []
    monkeypatch.setattr(progress, "time", clock)
    now = 0
    log = progress.ProgressLog(lines.append)
    for now, forecast in [(10, (60, 4000)), (70, (120, 5000)), (4020, (5, 9))]:  # noqa: B007
        log.begin("Round")
        log.expect(*forecast)
        log(doing="stepping")
    assert [line.partition("(")[2] for line in lines] == [
        "0:10 elapsed, 1:00 to 1:06:40 remaining)",
        "1:10 elapsed, 2:00 to 1:05:40 remaining)",
        "1:07:00 elapsed)",
    ]


def test_a_caller_s_tensors_come_back_whole_from_the_host():
    import torch

    weight = torch.arange(12.0)
    view = weight.view(3, 4).T
    with pytest.raises(KeyboardInterrupt), on_the_host([weight.untyped_storage()]):
        assert not view.untyped_storage().nbytes()
        raise KeyboardInterrupt
    weight[1] = 50
    assert view[:, 0].tolist() == [0, 50, 2, 3]


def test_int4_says_what_it_needs_and_asks_for_no_further_package():
    import torch
    from torchao import quantization

    from harness.workloads.quantization import CONFIGS, OPTIONS, quantize_layers

    assert getattr(quantization, CONFIGS["int4"])(**OPTIONS["int4"]).int4_packing_format == "tile_packed_to_4d"
    with pytest.raises(ValueError, match="needs `device: cuda`"):
        quantize_layers([torch.nn.Linear(32, 32)], "int4", "cpu")


@pytest.mark.gpu
def test_on_a_real_gpu_running_out_of_memory_is_a_row_and_a_child_s_memory_counts(project):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("not run here: needs a CUDA device")
    held = "torch.empty(int(torch.cuda.mem_get_info()[1] * {share}), dtype=torch.uint8, device='cuda')"
    program = f"import time, torch; held = {held}.fill_(1); print(held[0].item()); time.sleep(1)"
    workload = {"command": [sys.executable, "-c", program], "stdout": True}
    candidates = [{"set": {"share": 2}}, {"set": {"share": 0.3}}]
    keys = {"settings": {"share": 0.6}, "warmup": 0, "steps": 1, "candidates": candidates, **ONLY_CHECK}
    project.write("study.yaml", json.dumps({"workload": workload, **keys}))
    too_big, fits = project.run().values()
    assert ruled(too_big, "rejected", "failed") and not found(fits, "failed")
    assert fits["measures"]["gpu_reserved_bytes"] / torch.cuda.mem_get_info()[1] == pytest.approx(0.3, abs=0.1)


@pytest.mark.gpu
def test_on_a_real_gpu_int4_saves_memory_and_a_caller_s_tensors_make_room():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("not run here: needs a CUDA device")
    pytest.importorskip("torchao")
    from harness.runner.host.parking import room_for_a_copy
    from harness.workloads.quantization import quantize_layers

    network, before = (
        torch.nn.Sequential(torch.nn.Linear(4096, 4096, dtype=torch.bfloat16)),
        torch.cuda.memory_allocated(),
    )
    network.dtype = torch.bfloat16
    assert quantize_layers([network], "int4", "cuda")["quantized_layers"] == 1
    assert torch.cuda.memory_allocated() - before < 4096**2
    large = torch.ones(int(torch.cuda.mem_get_info()[0] * 0.4), dtype=torch.uint8, device="cuda")
    with room_for_a_copy([large]):
        assert torch.cuda.memory_allocated() < large.numel()
    assert large[-1] == 1
