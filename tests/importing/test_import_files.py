"""Each tool's layout, as it writes it and as people save it."""

import json
import re

import pytest
from conftest import ROOT
from test_import import figures

from harness.errors import InputError
from harness.importers.reading import IMPORTERS, read_file

FILES = ROOT / "tests/imports"
LAST_BENCHMARK = {
    "aiperf.json": {"ttft_s": 0.1, "tpot_s": 0.015, "request_s": 2, "tokens_per_s": 512, "failed": 1},
    "optimum-benchmark.csv": {"mean_step_s": 0.25, "gpu_allocated_bytes": 2e8, "gpu_reserved_bytes": 3e8},
    "optimum-benchmark.json": {"step_s": 0.5, "samples_per_s": 4, "rss_bytes": 9e8, "gpu_reserved_bytes": 5e8},
    "sglang.jsonl": {"name": "concurrency=8", "ttft_s": 0.4, "request_s": 1.6, "tokens_per_s": 640},
    "table.csv": {"name": "quantization=int8", "step_s": 0.202, "samples": 3},
    "vllm-latency.json": {"step_s": 2, "mean_step_s": 2.1},
    "vllm-serve.json": {"ttft_s": 0.12, "p99_tpot_s": 0.03, "itl_s": 0.014, "tokens_per_s": 501.76, "failed": 2},
    "vllm-throughput.json": {"total_tokens_per_s": 3200, "tokens_per_s": None},
    "llama-bench.md": {"name": "tg4", "tokens_per_s": 35.45},
    "llama-bench.json": {"name": "tg4", "tokens_per_s": 36.387, "tpot_s": 0.028103},
    "guidellm.json": {"ttft_s": 0.390087, "tpot_s": 0.030651, "request_s": 1.344728, "tokens_per_s": 23.3768},
    "locust.csv": {"request_s": 0.64, "p99_request_s": 0.9, "requests_per_s": 3.8, "failed": 310, "completed": 190},
    "hyperfine.json": {"step_s": 0.101708, "completed": 3},
    "pytest-benchmark.json": {"step_s": 0.002194, "samples": 4},
    "google-benchmark.json": {"name": "add", "samples": 3},
}
JSON_FILES = [name for name in LAST_BENCHMARK if ".json" in name]
SAVED = {
    "on Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "after a log": lambda text: f"[12:00:01] loading {{model}}\n[0] ready, 3 ms\n{text}done in 3 s\n",
    "in a fence": lambda text: f"My results:\n\n```json\n{text}```\n\nThanks.\n",
    "with numbers as text": lambda text: re.sub(r'(?<=": )(\d[\d.e+-]*)', r'"\1"', text),
}


def written(tmp_path, content):
    (tmp_path / "file").write_text(content if isinstance(content, str) else json.dumps(content), "utf-8", newline="")
    return tmp_path / "file"


@pytest.mark.parametrize("name", LAST_BENCHMARK)
def test_each_tool_s_file_gives_its_figures(name):
    expected, last = LAST_BENCHMARK[name], figures(FILES / name)[-1]
    assert read_file(FILES / name).format == name.partition(".")[0]
    for key, value in expected.items():
        assert last.get(key) == (pytest.approx(value, rel=1e-3) if isinstance(value, float) else value)


def test_each_importer_has_a_file():
    formats = {name.partition(".")[0].removesuffix("-benchmark").replace("-", "_") for name in LAST_BENCHMARK}
    assert {name.removesuffix("_benchmark") for name in IMPORTERS} - formats == {"measures"}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", JSON_FILES)
def test_it_gives_the_same_however_it_was_saved(tmp_path, name, how):
    assert figures(written(tmp_path, SAVED[how]((FILES / name).read_text()))) == figures(FILES / name)


@pytest.mark.parametrize(
    ("text", "steps_s"),
    [
        ("dtype,latency_ms\nfp16,10\nint8,5\nint4,4", {"dtype=fp16": 0.01, "dtype=int8": 0.005, "dtype=int4": 0.004}),
        ("scenario,step,ms\na,0,1\na,1,3\nb,0,5\nb,1,7", {"scenario=a": 0.002, "scenario=b": 0.006}),
        ("offered rate,latency_ms\n1,10\n2,30", {"request_rate=1": 0.01, "request_rate=2": 0.03}),
        ("bits,step,ms\n8,0,1\n8,1,3\n4,0,5\n4,1,7", {"bits=8": 0.002, "bits=4": 0.006}),
        ("step,prompt,ms\n0,Why,1\n1,How,2\n2,Who,6", {"default": 0.002}),
        ("kind,latency_ms\ncold,900\nwarm,10\nwarm,12", {"default": 0.011}),
        ("run,time_ms\n1,100\n2,102\n3,98\n,300\nStdev,2", {"default": 0.1}),
        ("step,step_ms\n1 (warmup),900\n2,100\n3,102", {"default": 0.101}),
        ("warm,step_ms\nfalse,900\ntrue,100\ntrue,102", {"default": 0.101}),
        ("name,time,unit\na,1.2,s\nb,850,ms", {"a": 1.2, "b": 0.85}),
        ("name,latency\na,12 ms\nb,1.5 s", {"a": 0.012, "b": 1.5}),
        ("# Runs\n\n| Name | Latency (ms) |\n|:--|--:|\n| `a` | **12** ± 1 |\n\nThat is all.\n", {"a": 0.012}),
        ('[{"name": "a", "latency_ms": "12.5"}]', {"a": 0.0125}),
    ],
)
def test_rows_that_differ_in_a_label_or_a_load_are_different_benchmarks(tmp_path, text, steps_s):
    assert {row["name"]: row["step_s"] for row in figures(written(tmp_path, text))} == pytest.approx(steps_s)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("threads,latency_ms\n1,10\n2,6\n4,4", "differ in 'threads'"),
        ("name,ttft_ms,time to first token (s)\na,1,2", "could both be ttft_s"),
        ("version,latency_ms\n2.1,100\n2.2,80\n2.10,50", "differ in 'version'"),
        ("dtype,batch,ms\nfp16,1,10\n,8,30\nint8,1,12\n,8,35", ":3: 'dtype' is blank"),
        ("step,elapsed_s\n1,1.0\n2,2.01\n3,3.0", "running total"),
        ("|name|ms|\n|--|--|\n|a|1|\n\n|name|s|\n|--|--|\n|b|1|\n", ":5: a second table"),
        ("name,latency_ms\na,12 GB", "'gb' is no unit"),
    ],
)
def test_an_ambiguous_table_is_refused(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read_file(written(tmp_path, text))


@pytest.mark.parametrize(
    ("plain", "edited"),
    [
        ("q,forward.latency(s)\na,1\nb,0.5\n", "q,forward.latency(s)\na,1\nb,0.5\nTotal,1.5\n"),
        ("q,forward.latency(s)\na,1\nb,0.5\n", "q,forward.latency(s)\na,1 s\nb,500 ms\n"),
        ("q,forward.peak_memory(MB)\na,2000\n", "q,Forward Peak Memory (MB)\na,2 GB\nAverage:,2 GB\n"),
        ("q,forward.latency(s)\na,1\n", "```csv\nq,forward.latency(s)\na,1\n```\n"),
        ("name,latency_ms\na,1\n", "```\nname,latency_ms\na,1\n```"),
        ("build,n_gen,avg_ts\nf3,8,20\n", "build,n_gen,avg_ts\nf3,8,20\nGrand total,8,20\n"),
    ],
)
def test_a_tool_s_table_may_gain_a_footer_a_fence_and_units(tmp_path, plain, edited):
    assert figures(written(tmp_path, edited)) == figures(written(tmp_path, plain))


def test_optimum_s_columns_are_named_if_unknown_and_refused_if_twice(tmp_path):
    [found] = read_file(written(tmp_path, "forward.latency(s),forward.latency(min)\n90,1.5\n")).benchmarks
    assert found.metrics == {"mean_step_s": 90} and "Columns left out: forward.latency(min)." in found.notes
    with pytest.raises(InputError, match="second mean_step_s"):
        read_file(written(tmp_path, "forward.latency(s),forward.latency(ms)\n1,2\n"))


def test_a_column_that_is_left_out_is_named(tmp_path):
    [benchmark] = read_file(written(tmp_path, "step,ms,loss\n0,1,0.5\n1,2,0.25")).benchmarks
    assert "Columns left out: loss." in benchmark.notes


def test_aiperf_s_model_load_and_end(tmp_path):
    [whole] = read_file(FILES / "aiperf.json").benchmarks
    assert (whole.model, whole.settings["concurrency"]) == ("org/model", 8)
    for ending in ({"is_complete": False}, {"was_cancelled": True}):
        [cut] = read_file(written(tmp_path, json.loads((FILES / "aiperf.json").read_text()) | ending)).benchmarks
        assert "incomplete" in cut.error and not cut.metrics


def test_hyperfine_s_memory_counts_only_where_it_rose(tmp_path):
    results = [{"command": str(n), "mean": 1, "memory_usage_byte": [size]} for n, size in enumerate((5, 9, 9))]
    assert [row.get("rss_bytes") for row in figures(written(tmp_path, {"results": results}))] == [5, 9, None]


def test_google_benchmark_s_older_aggregates(tmp_path):
    rows = [{"name": f"b{end}", "real_time": 2, "time_unit": "s"} for end in ("", "", "_mean", "_median", "_stddev")]
    [found] = figures(written(tmp_path, {"context": {}, "benchmarks": rows}))
    assert (found["name"], found["samples"]) == ("b", 2)


def test_a_side_file_among_repeats_is_named_and_a_damaged_repeat_refused(project):
    run = (FILES / "vllm-serve.json").read_text()
    for number, name in enumerate(("old/1", "old/2", "new/1", "new/2")):
        project.write(f"{name}.json", run.replace("15.0", f"1{number}.0"))
    project.write("new/config.json", '{"seed": 1}')
    assert "skipped: new/config.json" in project.call("harness", "import", "new", "--baseline", "old").stderr
    project.write("old/3.json", run[:200])
    assert "old/3.json" in project.refuses("harness", "import", "new", "--baseline", "old")


def benchmarks_in(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return read_file(tmp_path / "t.csv").benchmarks


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("status", "200", "503"),
        ("Status", "OK", "timeout"),
        ("success", "true", "false"),
        ("error", "", "reset"),
        ("failed", "0", "1"),
        ("exit code", "0", "1"),
    ],
)
def test_rows_that_failed_are_counted_and_give_no_time(tmp_path, heading, good, bad):
    rows = [f"{n},{100 + n},{good}" for n in range(3)] + [f"{n},2,{bad}" for n in range(3, 8)]
    [benchmark] = benchmarks_in(tmp_path, "\n".join([f"request,latency_ms,{heading}", *rows, ""]))
    assert (benchmark.counts["failed"], benchmark.metrics["step_s"]) == (5, pytest.approx(0.101))


def test_failures_of_a_benchmark_are_counted_or_refused(tmp_path):
    [benchmark] = benchmarks_in(tmp_path, "name,mean latency (ms),Error Count\na,12,310\n")
    assert benchmark.counts["failed"] == 310
    with pytest.raises(InputError, match="'error rate' shows failures"):
        benchmarks_in(tmp_path, "name,mean latency (ms),error rate\na,12,0.62\n")


def test_a_row_of_units_under_the_header(tmp_path):
    [benchmark] = benchmarks_in(tmp_path, "step,latency,memory\n-,[ms],MiB\n0,10,5\n1,12,6\n")
    assert benchmark.metrics["step_s"] == pytest.approx(0.011) and benchmark.metrics["rss_bytes"] == 6 * 2**20


def test_a_folder_s_files_are_read_whatever_their_suffix_or_are_named(project):
    for name in ("a.log", "b.md"):
        project.write(f"runs/{name}", f"| name | latency (ms) |\n| --- | --- |\n| {name} | 12 |\n")
    project.write("runs/notes.rst", "Nothing here.")
    done = project.call("harness", "import", "runs")
    assert "Imported 2 of 3" in done.stdout and "notes.rst" in done.stderr
