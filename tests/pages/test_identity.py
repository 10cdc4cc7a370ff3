"""Which imported runs are one engine, a repeat or a replacement, and what the pages of changes and history blame."""

import json

import pytest
from made_up import result, side, stored
from reader import card, charts, pages, reading, rows, source, words
from test_charts import serving

from harness.analysis.identity import series_in
from harness.records.manifest import Source


def sweep(project, files, *flags, **more):
    """`files` gives each one's load and rate. Returns what the import says."""
    for name, (load, rate) in files.items():
        project.write(name, json.dumps(serving(load, rate, **more)))
    return project.call("harness", "import", *files, *flags).stderr


def lines(project):
    figure, *_ = charts(card(pages(project.folder)))["TTFT against throughput"]
    return {line["name"]: line["x"] for line in figure["data"]}


@pytest.mark.parametrize(
    ("path", "series"),
    [
        ("out/vllm_c64.json", "out/vllm"),
        ("vllm/c64/run2/result.json", "vllm/result"),
        ("tp64/64.json", "tp64"),
        ("tp64/users-64_rep3.json", "tp64"),
        ("v0.64/fp8/concurrency=64.json", "v0.64/fp8"),
        ("vllm-infqps-concurrency64-Qwen3-8B-20260101-120000.json", "vllm-Qwen3-8B"),
    ],
)
def test_a_path_without_its_load_date_and_run(path, series):
    assert series_in(path, [{"concurrency": 64, "request_rate": "inf"}]) == series


def test_labelled_repeats_give_medians(project):
    for label, rates in (("steady", (100, 101, 102)), ("lucky", (80, 81, 150))):
        for number, rate in enumerate(rates):
            said = sweep(
                project,
                {f"{label}/{load}{'abc'[number]}.json": (load, load * rate) for load in (1, 4)},
                "--label",
                label,
            )
    assert lines(project) == {"lucky": [81, 324], "steady": [101, 404]} and "count as repeats" in said


@pytest.mark.parametrize("path", ["{}_c{}.json", "{}/c{}/result.json", "../elsewhere/{}/c{}/result.json"])
@pytest.mark.parametrize("loads", [(64,), (8, 64)])
def test_two_engines_from_one_client_are_two_lines(project, path, loads):
    engines = {"sglang": 12, "vllm": 10}
    said = sweep(project, {path.format(name, n): (n, n * rate) for name, rate in engines.items() for n in loads})
    assert lines(project) == {name: [n * rate for n in loads] for name, rate in engines.items()} and "--label" in said


def test_files_that_are_named_freely_are_one_sweep(project):
    sweep(project, {"low.json": (1, 10), "high.json": (8, 80)})
    assert list(lines(project).values()) == [[10, 80]]


@pytest.mark.parametrize(
    ("name", "later", "flags"),
    [
        ("c{}.json", {}, ()),
        ("c{}-20260201-120000.json", {"date": "20260201-120000"}, ()),
        ("run2/c{}.json", {}, ("--commit", "abc")),
    ],
)
def test_a_sweep_that_is_measured_again_replaces_the_old_one(project, name, later, flags):
    sweep(project, {f"c{load}.json": (load, 10 * load) for load in (1, 4)}, date="20260101-120000")
    again = {name.format(load): (load, 20 * load) for load in (1, 4)}
    assert "take the place of 2 runs" in sweep(project, again, *flags, **{"date": "20260101-130000", **later})
    assert list(lines(project).values()) == [[20, 80]] and "place of 2 runs" in words(card(pages(project.folder)))


def test_a_file_that_grew_counts_each_run_once_and_its_series_have_short_names(project):
    server = {"tp_size": 1, "dp_size": 1, "dtype": "auto", "attention_backend": "fa3", "model_path": "org/m"}
    runs = [
        serving(load, rate * load, total_output_tokens_retokenized=1, server_info=server | change)
        for rate, change in ((10, {}), (20, {"tp_size": 2, "dp_size": 2, "dtype": "half"}))
        for load in (1, 4)
    ]
    for count in (3, 4):
        project.call("harness", "import", project.write("runs.jsonl", "\n".join(map(json.dumps, runs[:count]))))
    assert lines(project) == {"tp_size=1": [10, 40], "tp_size=2": [20, 80]}
    assert "median of" not in card(pages(project.folder))


def test_a_deploy_with_no_change_shows_none(project):
    project.call("reportgen", "init")
    project.commit()
    sweep(project, {"bench/bf16/c8.json": (8, 100), "bench/fp8/c8.json": (8, 150)})
    for number, folder in enumerate("ab"):
        made = result({"c": side(0.5 + number)}, number=number, source=Source(folder=folder, study="study.yaml"))
        stored(project.folder / "artifacts", made)
    for version in ("1.0", "1.1"):
        project.call("reportgen", "deploy", version, "--artifacts")
    changes = project.git("show", "gh-pages:1.1/performance/changes/index.html")
    assert changes.count("Not measured again") == 4 and "<table" not in changes and "No longer" not in changes


@pytest.mark.parametrize(("costs", "slower"), [((20, 40, 40), [1]), ((80, 20, 80, 40), [2])])
def test_only_a_commit_that_is_slower_than_its_parent_is_blamed(tmp_path, costs, slower):
    base, *commits = (side(cost, variant={"revision": str(n) * 40}) for n, cost in enumerate(costs))
    stored(tmp_path / "artifacts", result({f"c{n}": each for n, each in enumerate(commits, 1)}, base, chain=True))
    made = pages(tmp_path)
    figure, *_ = charts(source(made, "history/index.md"))["Mean step"]
    assert next(trace["x"] for trace in figure["data"] if trace["name"] == "regression") == slower
    advice = [row["Outcome"] for row in rows(source(made, "ledger/index.md"))]
    assert [n for n, words in enumerate(advice, 1) if "revert" in words] == slower
    assert "The latest commit is slower" in reading(made, "models/[^/]+/index.md")
