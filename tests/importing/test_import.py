import json
import re

import numpy as np
import pytest
import scipy.stats
from conftest import found, holds, ruled
from hypothesis import given
from hypothesis import strategies as st

from harness.analysis.insights import likeness
from harness.errors import InputError
from harness.importers.reading import read_file
from harness.importers.results import Facts, results_of
from harness.records.manifest import External, Machine
from harness.records.store import Store
from harness.stats import intervals


def figures(path, **options):
    file = read_file(path, **options)
    return [
        {"name": found.name, **(report := file.reported(found)).counts, **report.metrics} for found in file.benchmarks
    ]


def serve(tpot_ms=20.0, completed=10, **more):
    counts = {
        "num_prompts": 10,
        "completed": completed,
        "total_input_tokens": 100 * completed,
        "total_output_tokens": 50 * completed,
    }
    return {
        "model_id": "org/model",
        **counts,
        "request_throughput": 2.0,
        "output_throughput": 2000 / tpot_ms,
        "median_tpot_ms": tpot_ms,
        "median_ttft_ms": 90.0,
        **more,
    }


def block(unit, avg, **more):
    return {"unit": unit, "avg": avg, **more}


SAMPLES = {
    "vllm-serve/rate-1.8-2025-05.json": (
        1,
        0,
        {"ttft_s": 1.001183, "tokens_per_s": 345.8866, "failed": 0, "tpot_s": 0.04376307},
    ),
    "vllm-serve/appended-9-runs.json": (9, -1, {"ttft_s": 0.8676727, "tokens_per_s": 11011.35, "failed": 0}),
    "vllm-serve/all-failed.json": (1, 0, {"failed": 100, "completed": 0, "ttft_s": None}),
    "vllm-serve/detailed-rate-inf.json": (1, 0, {"ttft_s": 0.3053587, "tokens_per_s": 13.60135, "itl_samples": 12700}),
    "vllm-serve/one-failed.json": (
        1,
        0,
        {"ttft_s": 1.270704, "tokens_per_s": 90.11233, "failed": 1, "tpot_s": 0.532176},
    ),
    "vllm-latency/30-iterations.json": (1, 0, {"mean_step_s": 6.03023, "step_s": 6.028959, "samples": 30}),
    "vllm-throughput/sonnet-200.json": (
        1,
        0,
        {"total_tokens_per_s": 2849.103, "requests_per_s": 4.128925, "duration_s": 48.43876, "tokens_per_s": None},
    ),
    "sglang/detailed-0.5.8.jsonl": (
        1,
        0,
        {"ttft_s": 4.169093, "tokens_per_s": 725.0259, "completed": 100, "failed": 0},
    ),
    "sglang/rate-infinity-0.5.5.jsonl": (1, 0, {"ttft_s": 0.5872725, "tokens_per_s": 7420.078, "completed": 200}),
    "sglang/appended-2-runs-few-keys.jsonl": (
        2,
        -1,
        {"ttft_s": 14.70799, "tokens_per_s": 2439.178, "completed": 993, "failed": None, "itl_s": None},
    ),
    "aiperf/flat-concurrency-1.json": (
        1,
        0,
        {"ttft_s": 0.03066855, "tokens_per_s": 50.08214, "completed": 64, "failed": 0},
    ),
    "aiperf/records-11-failed.json": (
        1,
        0,
        {"ttft_s": 2.369318, "tokens_per_s": 2320.722, "completed": 89, "failed": 11},
    ),
    "aiperf/records-11-failed.requests.jsonl": (1, 0, {"records": 100, "failed": 11, "ttft_s": 2.369318}),
    "optimum-benchmark/bert-forward-0.5.json": (2, 1, {"step_s": 11.30077, "samples_per_s": 5.648934, "samples": 10}),
    "optimum-benchmark/llama-legacy.csv": (2, 1, {"mean_step_s": 13.5, "tokens_per_s": 37.9}),
    "llama-bench/depth-sweep-b6865.jsonl": (10, 0, {"input_tokens_per_s": 1472.013}),
    "llama-bench/array-b8067.json": (12, -1, {"tokens_per_s": 14.15951}),
    "pytest-benchmark/trimmed-data.json": (4, 0, {"step_s": 1.4376e-07, "samples": 68536, "p90_step_s": None}),
    "pytest-benchmark/saved-no-data.json": (10, 0, {"step_s": 0.002644068, "samples": 84}),
    "hyperfine/two-commands.json": (2, 0, {"mean_step_s": 11.61481, "step_s": 11.81813}),
    "google-benchmark/fib.json": (2, 1, {"step_s": 27455.6e-9}),
    "timing-tables/flashdreams-results.json": (16, 0, {"step_s": 0.425}),
    "timing-tables/lite-llama-vs-transformers.json": (2, 0, {"ttft_s": 0.02404675, "tpot_s": 0.008973001}),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_files_give_their_right_values(shared, name):
    count, index, expected = SAMPLES[name]
    found = figures(shared / "samples" / name)
    assert len(found) == count and {key: found[index].get(key) for key in expected} == pytest.approx(expected)


def test_the_sample_folders_give_a_site_and_importing_twice_changes_nothing(shared, project):
    report = project.json("harness", "import", shared / "samples")
    assert len(report["files"]) == len(SAMPLES)
    for words in ("no measurements", "harness profile", "golden outputs", "time series", "timestamps"):
        assert words in " ".join(report["declined"])
    stored = {path: path.stat().st_mtime_ns for path in project.folder.rglob("*")}
    assert "already in" in project.call("harness", "import", shared / "samples").stdout
    assert stored == {path: path.stat().st_mtime_ns for path in project.folder.rglob("*")}
    project.call("reportgen", "build", "--strict")
    assert (
        "TTFT against throughput"
        in next(project.folder.glob("site/models/meta-llama-llama-3-2-3b*/index.html")).read_text()
    )
    text = "".join(path.read_text() for path in project.folder.glob("artifacts/**/*.json"))
    assert not [private for private in ("Corgi.local", "/home/", "api_key", str(shared)) if private in text]


OWN = {
    "vllm-serve": (
        serve(completed=9, p50_itl_ms=8.0, median_e2el_ms=float("nan")),
        {"failed": 1, "tpot_s": 0.02, "itl_s": 0.008, "request_s": None},
    ),
    "sglang": (
        {**serve(), "total_output_tokens_retokenized": 1, "total_throughput": 7.0, "median_e2e_latency_ms": 500},
        {"total_tokens_per_s": 7, "request_s": 0.5},
    ),
    "vllm-latency": ({"avg_latency": 2.0, "latencies": [1, 1, 4]}, {"step_s": 1, "mean_step_s": 2}),
    "vllm-throughput": (
        {"elapsed_time": 2, "num_requests": 4, "total_num_tokens": 8, "tokens_per_second": 4},
        {"total_tokens_per_s": 4},
    ),
    "aiperf": (
        {
            "request_latency": block("us", 5e3, p50=4e3),
            "inter_token_latency": block("ms", 3),
            "time_to_first_token": None,
            "input_config": {"model": ["m"]},
        },
        {"request_s": 0.004, "mean_tpot_s": 0.003, "itl_s": None, "failed": None},
    ),
    "optimum-benchmark": (
        {
            "decode": {
                "latency": {"unit": "s", "values": [1, 3]},
                "memory": {"unit": "MB", "max_ram": 5},
                "throughput": {"unit": "tokens/s", "value": 9},
            }
        },
        {"step_s": 2, "rss_bytes": 5e6, "tokens_per_s": 9, "tpot_s": None},
    ),
    "llama-bench": (
        'n_prompt,n_gen,avg_ns,avg_ts\n"0","10","2000000000","5.000000"\n',
        {"tokens_per_s": 5, "mean_tpot_s": 0.2},
    ),
    "pytest-benchmark": (
        {"machine_info": {}, "benchmarks": [{"name": "t", "stats": {"median": 2, "rounds": 2, "data": [1, 3]}}]},
        {"step_s": 2, "samples": 2},
    ),
    "hyperfine": (
        {"results": [{"command": "x", "mean": 3, "times": [0.1, 4, 5], "exit_codes": [None, 0, 0]}]},
        {"mean_step_s": 4.5, "failed": 1},
    ),
    "google-benchmark": (
        {
            "context": {},
            "benchmarks": [
                *({"name": "b", "real_time": time, "time_unit": "ms"} for time in (1, 2, 6)),
                {"name": "b_cv", "run_name": "b", "run_type": "aggregate", "aggregate_name": "cv", "real_time": 0.5},
                {"name": "c_BigO", "run_name": "c", "run_type": "aggregate", "aggregate_name": "BigO"},
            ],
        },
        {"step_s": 0.002, "samples": 3},
    ),
    "table": (
        '{"step": 0, "total_ms": 9, "warmup": true}\n{"step": 1, "total_ms": 1.234}\n',
        {"step_s": 0.001234, "samples": 1},
    ),
}


@pytest.mark.parametrize("name", OWN)
def test_each_format_is_recognised_from_its_content(tmp_path, name):
    content, expected = OWN[name]
    (tmp_path / "x").write_text(content if isinstance(content, str) else json.dumps(content))
    [found] = figures(tmp_path / "x")
    assert read_file(tmp_path / "x").format == name and {key: found.get(key) for key in expected} == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    "text",
    [
        "step,latency_ms\n0,12.5\n1,1500.5\n2,14\n",
        "\ufeffMy benchmark, May\r\n\r\nSTEP,Latency (MS),\r\n0,12.5,\r\n,,\r\n1,1500.5,\r\n2,14,\r\nTotal,1527,\r\n",
        "sep=;\nstep;latency [ms]\n0;12,5\n1;1.500,5\n2;14\n",
        'step,"latency, ms"\n0,"12,5"\n1,"1500,5"\n2,14\n',
        "step\tlatency_s\n0\t0.0125\n1\t1.5005\n2\t1.4e-2\n",
        "phase,step_ms\nWarm up,90\nwarm_up,80\nwarm-up,70\nrun,12.5\nrun,1500.5\nrun,14\n",
        "Time (µs)\n12500\n1 500 500\n14000",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, "utf-8", newline="")
    assert read_file(tmp_path / "t.csv").benchmarks[0].samples["step"] == pytest.approx([0.0125, 1.5005, 0.014])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("step;time_ms\n0;1,234\n1;2,345\n", "t:2: '1,234' could have"),
        ("step,time\n0,1\n", "--unit ms"),
        ("step,time_ms\n0,fast\n", "t:2: 'fast' is not a measurement"),
        ("step,time_ms\n0,1,5\n", "t:2: has 3 cells"),
        ("step,a_ms,b_ms\n0,1,2\n", "--column"),
        ("step,time_ms\n", "no measurements"),
        (json.dumps(dict.fromkeys(serve(), "many")), "no measurements"),
        ('{"results": [{"command": "x", "mean": "long", "times": ["long"], "exit_codes": [0]}]}', "no measurements"),
        (json.dumps(serve())[:-9], "cut short"),
        (json.dumps(serve()) + '\n{"completed": 1', "t:2: "),
        ("[" * 100_000, "nested too deeply"),
        ("a,b\n1,2\n".encode("utf-16").decode("latin-1"), "UTF-8"),
    ],
    ids=range(13),
)
def test_the_cause_is_named(tmp_path, text, words):
    (tmp_path / "t").write_text(text, "latin-1")
    with pytest.raises(InputError, match=words):
        read_file(tmp_path / "t")


@given(st.sampled_from(list(OWN)), st.data())
def test_no_damage_gives_a_traceback_or_a_figure_that_is_not_a_number(tmp_path, name, data):
    text = content if isinstance(content := OWN[name][0], str) else json.dumps(content)
    start = data.draw(st.integers(0, len(text)))
    (tmp_path / "x").write_text(
        text[:start]
        + data.draw(st.sampled_from(["", "null", "-", "[]", '"', "1e999"]))
        + text[start + data.draw(st.integers(0, 6)) :]
    )
    try:
        found = figures(tmp_path / "x")
    except InputError as error:
        assert str(error).startswith(str(tmp_path / "x"))
    else:
        json.dumps(found, allow_nan=False)


@given(*[st.lists(st.floats(0.5, 2), min_size=2, max_size=6).filter(lambda values: np.std(values) > 1e-3)] * 2)
def test_the_unpaired_interval_matches_scipy(a, b):
    interval = intervals.unpaired(a, b)
    assert [interval.low, interval.high] == pytest.approx(
        np.exp(scipy.stats.ttest_ind(np.log(a), np.log(b), equal_var=False).confidence_interval())
    )


def test_imported_runs_get_verdicts(project):
    for index, jitter in enumerate((0.99, 1, 1.01)):
        for side, run in {
            "old": serve(20 * jitter),
            "new": serve(10 * jitter),
            "flaky": serve(10 * jitter, 5),
            "other": serve(10 * jitter, max_concurrency=4),
        }.items():
            project.write(f"{side}/{index}.json", json.dumps(run))
    np.save(project.folder / "a.npy", np.random.default_rng(0).integers(0, 256, (1, 16, 16, 3), np.uint8))
    project.call("harness", "compare", "a.npy", "a.npy", "--out", "same")

    def verdict(*words):
        [candidate] = project.json("harness", "import", *words)["candidates"]
        return candidate

    single = verdict("new/1.json", "--baseline", "old/1.json", "--quality", "same")
    assert ruled(single, "deferred", "too-few-rounds") and holds(single["speedup"], {"estimate": 2.0, "low": None})
    assert ruled(verdict("new", "--baseline", "old"), "deferred", "not-compared", imported=True)
    new, flaky, other = (verdict(side, "--baseline", "old", "--quality", "same") for side in ("new", "flaky", "other"))
    assert (new["status"], flaky["status"]) == ("recommended", "rejected")
    assert ruled(flaky, "rejected", "more-failures") and flaky["gate"]["outcome"] == "failed"
    assert ruled(other, "deferred", "unequal-work", quantity="concurrency", candidate=4)
    project.write("larger.json", json.dumps({**serve(30), "model_id": "org/larger"}))
    assert "different models" in project.refuses("harness", "import", "larger.json", "--baseline", "old")
    sweep = project.refuses("harness", "import", "new/0.json", "other/1.json", "--baseline", "old")
    assert "is no repeat of new/0.json, as its concurrency is 4" in sweep
    assert len(project.json("harness", "keep", "artifacts")["results"]) == 5
    assert "no independent run" in project.refuses("harness", "import", "old/0.json", "--baseline", "old")
    project.call("reportgen", "build", "--strict")


def test_throughput_is_a_price(project):
    for side, (ttft_ms, rate) in {"old": (100, 100), "new": (50, 50)}.items():
        for jitter in (0.99, 1, 1.01):
            project.write(f"{side}/{jitter}.csv", f"ttft_ms,tokens_per_s\n{ttft_ms * jitter},{rate * jitter}\n")
    np.save(project.folder / "a.npy", np.random.default_rng(0).integers(0, 256, (1, 16, 16, 3), np.uint8))
    project.call("harness", "compare", "a.npy", "a.npy", "--out", "same")
    done = project.call("harness", "import", "new", "--baseline", "old", "--quality", "same")
    assert "Useful opt-in" in done.stdout and re.search(r"Output tokens per second .* worse +0\.50× \(", done.stdout)


TWO_BENCHMARKS = """
import json, sys
prefill, decode = map(float, sys.argv[1:])
rates = {(512, 0): prefill, (0, 128): decode}
with open("r.jsonl", "a") as file:
    for (p, g), rate in rates.items():
        row = {"n_prompt": p, "n_gen": g, "avg_ts": rate, "avg_ns": 1e9 * (p + g) / (rate or 1), "flag": sys.argv[1]}
        if rate:
            print(json.dumps(row), file=file)
open("text", "w").write("same")
"""


def test_every_benchmark_that_a_command_adds_to_its_file_counts(project):
    project.write("bench.py", TWO_BENCHMARKS)
    workload = {"command": "python bench.py {prefill} {decode}", "result": "r.jsonl", "outputs": ["text"]}
    sets = [{"prefill": 700, "decode": 300}, {"prefill": 2000, "decode": 200}, {"prefill": 0, "decode": 200}]
    study = {"workload": workload, "settings": {"prefill": 1000, "decode": 100}, "rounds": 3}
    project.write("study.yaml", json.dumps({**study, "candidates": [{"set": values} for values in sets]}))
    trade, both, one = project.run().values()
    assert trade["status"] == "opt-in" and found(
        trade, "price", shift={"case": "pp512", "measure": "input_tokens_per_s"}
    )
    assert ruled(both, "recommended", "clears-bar") and set(both["cases"]) == {"pp512", "tg128"}
    assert ruled(one, "deferred", "other-benchmarks")
    project.call("reportgen", "build", "--strict")


def test_a_command_s_result_file_gets_rounds_and_a_gap_to_references(project):
    project.write(
        "bench.py",
        f"import json, sys\nrun = {serve()!r}\nrun['median_tpot_ms'] = "
        "float(sys.argv[1])\nprint(json.dumps(run), file=open('r.json', 'a'))\nopen('text', 'w').write('same')\n",
    )
    project.write("theirs.json", json.dumps(serve(10, max_concurrency=8, model_id="org/larger")))
    study = {
        "workload": {"command": "python bench.py {tpot}", "result": "r.json", "outputs": ["text"]},
        "model": "org/model",
        "settings": {"tpot": 40},
        "rounds": 3,
        "candidates": [{"set": {"tpot": 25}}],
        "references": [
            {"name": "vLLM", "file": "theirs.json"},
            {"name": "Paper", "source": "Table 2", "metrics": {"ttft_s": 0.06}},
        ],
    }
    project.write("study.yaml", json.dumps(study))
    [verdict] = project.run().values()
    assert (verdict["status"], verdict["speedup"]["estimate"], len(Store(project.result).load().runs)) == (
        "recommended",
        pytest.approx(1.6),
        8,
    )
    project.call("reportgen", "build", "--strict")
    for page in ("index.html", "final/index.html"):
        card = next(project.folder.glob(f"site/models/*/{page}")).read_text()
        for words in (
            "largest gap left is in TPOT, where vLLM is 2.50×",
            ">50%<",
            "Paper, unverified",
            "model larger there, model here",
        ):
            assert words in card


def test_the_same_processor_is_not_called_other_hardware(tmp_path):
    file = tmp_path / "bench.json"
    file.write_text(json.dumps([{"cpu_info": "MKL, AMD EPYC", "n_prompt": 0, "n_gen": 8, "avg_ts": 5}]))
    cpu = read_file(file).benchmarks[0].machine.cpu
    theirs = External(name="llama.cpp", source="a file", metrics={}, conditions={"hardware": cpu})
    [cores] = likeness.differences({}, Machine(cpu="AMD EPYC", cores=2), theirs)
    assert (cores.condition, cores.known) == ("core_count", False)
    [hardware] = likeness.differences({}, Machine(cpu="Xeon", cores=2), theirs)
    assert hardware == likeness.Difference(condition="hardware", here="Xeon, 2 cores", there="AMD EPYC")


@pytest.mark.parametrize("date", ["20250511-230243", "2025-05-11 23:02:43", "2025-05-12T01:02:43+02:00"])
def test_a_result_has_its_file_s_date(tmp_path, date):
    (tmp_path / "x").write_text(json.dumps(serve(date=date)))
    [result] = results_of(read_file(tmp_path / "x"), Facts())
    assert result.manifest.created.isoformat() == "2025-05-11T23:02:43+00:00"


def test_a_corrected_import_names_what_it_corrects(project):
    project.write("run.json", json.dumps(serve(gpu="L40S")))
    first = project.call("harness", "import", "run.json", "--hardware", "H100")
    assert "replaces its own word for it, L40S" in first.stderr
    assert "take the place of 1 run from run.json" in project.call("harness", "import", "run.json").stderr
