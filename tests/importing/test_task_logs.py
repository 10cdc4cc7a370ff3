"""lm-evaluation-harness's per-sample logs. Those in tests/imports come from its own runs."""

import json
import shutil

import pytest
from conftest import ROOT, found, ruled

LOGS = ROOT / "tests/imports/lm-eval"


def tallies(decision):
    return {check["output"]: check["tally"] for check in decision["candidates"][0]["checks"] if check["tally"]}


def test_the_scores_are_those_that_the_tool_printed(project):
    decision = project.json("harness", "import", LOGS / "distilgpt2", "--baseline", LOGS / "smollm2", "--model", "m")
    assert {name: (tally["before"], tally["after"]) for name, tally in tallies(decision).items()} == {
        "facts acc": (12, 11),
        "facts acc_norm": (8, 6),
        "sums exact_match (strict-match)": (12, 0),
        "sums exact_match (flexible-extract)": (12, 0),
    }
    assert ruled(decision["candidates"][0], "rejected", "score-missed", limit=0.01)
    project.call("reportgen", "build", "--strict")
    assert "12 of 12 → 11 of 12" in next(project.folder.glob("site/results/*/index.html")).read_text()


def write_logs(project, side, wrong, tasks=("a", "b"), documents=range(400), **changes):
    [template] = (LOGS / "smollm2").glob("samples_facts*")
    sample = json.loads(template.read_text().splitlines()[0]) | {"metrics": ["acc"]}
    for task in tasks:
        lines = [sample | {"doc_id": n, "doc_hash": str(n), "acc": float(n not in wrong)} | changes for n in documents]
        project.write(f"{side}/samples_mmlu_{task}_2026-01-01T00-00-00.1.jsonl", "\n".join(map(json.dumps, lines)))
    groups = {"mmlu": ["mmlu_all"], "mmlu_all": [f"mmlu_{task}" for task in tasks]}
    project.write(f"{side}/results_2026-01-01T00-00-00.1.json", json.dumps({"group_subtasks": groups}))


def test_logs_beside_timings_give_a_whole_verdict(project):
    write_logs(project, "old", {1, 2, 3})
    write_logs(project, "new", {3, 4}, documents=range(399, -1, -1), prompt_hash="other")
    for run in range(4):
        project.write(f"old/{run}.csv", f"step_ms\n{100 + run}\n101\n")
        project.write(f"new/{run}.csv", f"step_ms\n{50 + run}\n51\n")
    arguments = ["harness", "import", "new", "--baseline", "old"]
    decision = project.json(*arguments)
    assert list(tallies(decision)) == ["mmlu acc"] and decision["candidates"][0]["status"] == "opt-in"
    assert [tallies(decision)["mmlu acc"][key] for key in ("items", "lost", "gained")] == [800, 2, 4]
    assert "other prompts" in str(decision["candidates"][0]["warnings"])
    assert project.json(*arguments, "--approved", "The team")["candidates"][0]["status"] == "recommended"
    assert found(project.json(*arguments, "--max-drop", "0.001")["candidates"][0], "too-few-samples")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"documents": range(100)}, "the baseline has 800 documents for mmlu acc, and the candidate 200"),
        ({"doc_hash": "other"}, "is not the baseline's"),
        ({"target": "other"}, "is not the baseline's"),
        ({"acc": None}, "has no score from 0 to 1"),
        ({"metrics": ["absent"]}, ".jsonl:1: is no whole sample"),
    ],
)
def test_logs_that_cannot_be_paired_are_refused(project, changes, words):
    write_logs(project, "old", {1})
    write_logs(project, "new", {1}, **changes)
    assert words in project.refuses("harness", "import", "new", "--baseline", "old")


def test_one_side_alone_and_two_runs_of_one_side_are_refused(project):
    [log] = (LOGS / "smollm2").glob("samples_facts*")
    assert "with --baseline" in project.refuses("harness", "import", log)
    shutil.copytree(LOGS / "smollm2", project.folder / "twice")
    shutil.copy(log, project.folder / "twice/samples_facts_2027-01-01T00-00-00.1.jsonl")
    assert "name one run for each side" in project.refuses("harness", "import", "twice", "--baseline", LOGS / "smollm2")
