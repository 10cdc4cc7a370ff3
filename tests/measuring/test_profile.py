import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.actions.profile import profile_trace
from harness.analysis.insights import bottlenecks
from harness.errors import InputError
from harness.present import profiles
from harness.profiling.events import Events
from harness.profiling.timeline import summarise
from harness.records.profile import Layer, Peaks, Profile, StageWork


def timeline(path):
    return profile_trace(path, None, "").profiles[0].timeline


@pytest.mark.parametrize(
    ("name", "kernels", "busy_ms", "idle_ms", "span_ms"),
    [
        ("vllm-decode-rocm", 425, 10.7177, 0.02548438, 10.74318),
        ("sglang-decode-rocm", 555, 9.772929, 463.977, 473.7499),
        ("alexnet-a100", 79, 66.141, 12854.1, 12920.24),
    ],
)
def test_real_traces(shared, name, kernels, busy_ms, idle_ms, span_ms):
    found = timeline(shared / "samples/torch-trace" / f"{name}.json.gz")
    assert found.launches == kernels
    assert [found.busy_s * 1e3, found.idle_s * 1e3, found.span_s * 1e3] == pytest.approx(
        [busy_ms, idle_ms, span_ms], rel=1e-6
    )


def test_real_nsys_reports(shared):
    summary, trace = (timeline(shared / "samples/nsys" / name) for name in ("decode-kern-sum.csv", "gpu-trace.csv"))
    assert (summary.kernel_s, summary.launches, summary.idle_s) == (pytest.approx(0.179072697), 78016, None)
    assert summary.operators[0].seconds / summary.kernel_s == pytest.approx(0.344, abs=5e-4)
    assert (trace.busy_s, trace.launches) == (pytest.approx(0.013935631), 1)


def event(category, name, start, length):
    return {"ph": "X", "cat": category, "name": name, "ts": start, "dur": length, "pid": 0, "tid": 1}


def test_the_probes_own_time_is_no_gap_and_no_cause_of_one(tmp_path):
    events = [
        event("cpu_op", "aten::argmax", 0, 100),
        event("user_annotation", "perfledger:untimed", 110, 500),
        event("cpu_op", "aten::mm", 650, 100),
    ]
    (tmp_path / "t.json").write_text(json.dumps({"traceEvents": events}))
    gaps = [(round(bubble.seconds * 1e6), bubble.after) for bubble in timeline(tmp_path / "t.json").bubbles]
    assert gaps == [(40, "aten::argmax"), (10, "aten::argmax")]


def test_a_trace_worked_out_by_hand(project):
    events = [
        event("kernel", "gemm", 0, 100),
        event("kernel", "ncclAllReduce", 60, 100),
        event("gpu_memcpy", "copy", 900, 100),
        event("gpu_user_annotation", "step", 0, 1000),
        event("cuda_runtime", "cudaLaunchKernel", 0, 7),
        event("cuda_runtime", "cudaStreamSynchronize", 10, 150),
        event("user_annotation", "step", 0, 1000),
        event("cpu_op", "aten::sort", 170, 700),
        {"ph": "M", "name": "process_name"},
    ]
    project.write("t.json", "\ufeff" + json.dumps({"host_name": "secret-host", "traceEvents": events}))
    found = project.json("harness", "profile", "t.json", "--out", "artifacts/t")
    assert (found["gpu_busy_s"], found["kernel_time_s"], found["launches"]) == (
        pytest.approx(260e-6),
        pytest.approx(200e-6),
        2,
    )
    line = found["timeline"]
    assert [line["exposed_communication_s"], line["launch_s"], line["syncs"][0]["seconds"]] == pytest.approx(
        [60e-6, 7e-6, 150e-6]
    )
    assert line["bubbles"] == [
        {
            "start_s": pytest.approx(160e-6),
            "seconds": pytest.approx(740e-6),
            "after": "ncclAllReduce",
            "host": "aten::sort",
        }
    ]
    assert (found["bottlenecks"][0]["what"], found["bottlenecks"][0]["speedup_at_most"]) == (
        "GPU idle time",
        pytest.approx(1 / 0.26),
    )
    project.call("reportgen", "build", "--strict")
    assert "not promised speedups" in next(project.folder.glob("site/models/*/profile/index.html")).read_text()


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 20)), min_size=1))
def test_busy_time_is_the_union(spans):
    events = Events()
    for start, length in spans:
        events.add("kernel", "k", start, length)
    found = summarise(events)
    assert found.busy_s * 1e6 == pytest.approx(
        len({tick for start, length in spans for tick in range(start, start + length)})
    )
    assert sum(found.busy_shares) / len(found.busy_shares) == pytest.approx(found.busy_s / found.span_s, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.json", b'{"traceEvents": [{"ph"', "cut short"),
        ("t.json", b"", "cut short"),
        ("t.json", b'{"traceEvents": []}', "no kernels or operators"),
        ("t.json.gz", gzip.compress(b'{"traceEvents": [' + b" " * 2**26), "expands past"),
        ("t.json.gz", gzip.compress(b'{"traceEvents": []}' * 99)[:30], "cut short"),
        ("t.csv", b"Time (%),Total Time (ns),Num Calls,Name\n1,2,3,cudaMalloc\n", "no report on GPU kernels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_traces_are_named(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=words):
        timeline(tmp_path / name)


def test_the_roofline_names_each_bound():
    stages = [
        StageWork(name=n, seconds=1, flops=f, traffic_bytes=b)
        for n, f, b in (("prefill", 90, 1), ("decode", 5, 8), ("sample", 1, 1))
    ]
    profile = Profile(
        variant="v",
        step_s=3,
        stages=stages,
        peaks=Peaks(device="cpu", dtype="float32", flops_per_s=100, bytes_per_s=10),
    )
    assert [reading.bound for reading in bottlenecks.roofline(profile)] == ["compute", "memory", "overhead"]
    assert [round(found.at_most, 2) for found in bottlenecks.ranked(profile)] == [1.43, 1.07, 1.03]
    assert not profiles.stop_advice(profile)
    assert "85% of its roofline" in profiles.stop_advice(profile.model_copy(update={"stages": stages[:2], "step_s": 2}))


def test_a_layer_is_abnormal_only_among_its_like():
    layers = [Layer(name=f"block{i}", seconds=seconds, like="Block") for i, seconds in enumerate([1, 1.1, 3, 0.9])]
    assert list(bottlenecks.abnormal([*layers, Layer(name="head", seconds=9, like="Linear")])) == ["block2"]


def test_a_study_is_profiled_in_a_run_of_its_own(project):
    workload = """
        import torch
        def generate(probe):
            model = torch.nn.Sequential(*(torch.nn.Linear(64, 64, bias=False) for _ in range(3)))
            for step in probe.steps():
                with torch.inference_mode():
                    with probe.stage("prefill"):
                        probe.tensor("x", model(torch.ones(32, 64))[0, 0])
                    with probe.stage("decode"):
                        model(torch.ones(1, 64))
    """
    project.study(workload)
    found = project.json("harness", "profile", "study.yaml")
    stages = {stage["name"]: stage for stage in found["stages"]}
    assert (stages["prefill"]["flops"], stages["decode"]["flops"]) == (3 * 2 * 32 * 64 * 64, 3 * 2 * 64 * 64)
    assert stages["decode"]["traffic_bytes"] == pytest.approx(3 * 4 * 64 * 64, rel=0.05)
    assert [(layer["name"], layer["calls"]) for layer in found["layers"]] == [("0", 2), ("1", 2), ("2", 2)]
    assert {cost["name"]: cost["calls"] for cost in found["timeline"]["operators"]}["aten::mm"] == 6
    kept = project.folder / project.json("harness", "keep", found["result"])["result"]
    project.call("reportgen", "build", "--strict")
    assert (kept / "profiles/baseline.json").exists() and not [
        *kept.rglob("*.gz"),
        *project.folder.glob("site/**/*.json.gz"),
    ]


def test_attention_on_a_cpu_counts_its_flops(project):
    workload = """
        import torch
        def generate(probe):
            x = torch.ones(2, 4, 32, 16)
            for step in probe.steps():
                with torch.inference_mode(), probe.stage("attend"):
                    torch.nn.functional.scaled_dot_product_attention(x, x, x)
    """
    project.study(workload)
    [stage] = project.json("harness", "profile", "study.yaml")["stages"]
    assert stage["flops"] == 2 * (2 * 2 * 4 * 32 * 32 * 16)  # two products, for each of 2 × 4 heads


def test_kernels_still_queued_at_an_output_count_and_our_own_wait_does_not(tmp_path):
    events = [
        event("kernel", "first", 0, 100),
        event("user_annotation", "perfledger:wait", 50, 260),
        event("cuda_runtime", "cudaDeviceSynchronize", 55, 250),
        event("kernel", "queued", 100, 200),
        event("user_annotation", "perfledger:untimed", 310, 100),
        event("kernel", "our sample", 320, 10),
    ]
    (tmp_path / "t.json").write_text(json.dumps({"traceEvents": events}))
    found = timeline(tmp_path / "t.json")
    assert (found.launches, found.busy_s, found.syncs) == (2, pytest.approx(300e-6), [])


@pytest.mark.parametrize(("start", "span_us"), [(5e12, 30), (20, 50)])
def test_an_event_at_time_zero_counts_only_in_a_trace_that_starts_there(tmp_path, start, span_us):
    events = [event("kernel", "k", at, 10) for at in (0, start, start + 20)]
    (tmp_path / "t.json").write_text(json.dumps({"traceEvents": events}))
    assert timeline(tmp_path / "t.json").span_s == pytest.approx(span_us * 1e-6, rel=1e-3)
