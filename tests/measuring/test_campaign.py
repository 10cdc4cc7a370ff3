import json
import sys
from types import SimpleNamespace

import pytest
from conftest import ROOT, Project, found, ruled
from made_up import result, side

from harness.analysis.verdict.decide import decide
from harness.errors import InputError
from harness.records.steps import Step
from harness.study.plan import read_plan
from harness.worker.facts import foreign_code

WORKLOAD = """
from model import attention, mlp, output
def generate(probe):
    for step in probe.steps():
        with probe.stage("attention"):
            spend(probe, attention.COST)
        with probe.stage("mlp"):
            spend(probe, mlp.COST)
        probe.token(step + output.ERROR)
"""


@pytest.fixture
def repository(project):
    for name, content in {"__init__": "", "attention": "COST = 2", "mlp": "COST = 2", "output": "ERROR = 0"}.items():
        project.write(f"src/model/{name}.py", content + "\n")
    project.workload(WORKLOAD)
    project.write(
        "study.yaml",
        "workload: work.py:generate\nrounds: 3\nsteps: 2\nenv: {PYTHONPATH: src}\nreport: {untested: [GPUs]}\n",
    )
    project.commit("Baseline")
    project.git("tag", "base")
    return project


def change(project, module, content, message):
    project.write(f"src/model/{module}.py", content + "\n")
    return project.commit(message)


def test_a_history_gives_the_right_ledger(repository):
    project = repository
    change(
        project,
        "attention",
        "import os\nCOST = int(os.environ.get('FUSED', 1))",
        "Gain\n\nHypothesis: Fewer passes.\nStage: mlp\nClass: Operator fusion",
    )
    change(project, "__init__", "# a comment", "No-op")
    change(project, "mlp", "COST = 3", "Regression")
    change(project, "output", "ERROR = 1", "Breaks the output")
    change(project, "output", "import missing_module", "Does not import")
    project.write("src/model/output.py", "ERROR = 0\n")
    tip = change(project, "mlp", "COST = 0.5", "Second gain\n\nStage: mlp")
    change(project, "attention", "COST = 0.1", "Two things\n\nClass: compilation, offload")
    project.write("src/model/mlp.py", "COST = 99  # uncommitted\n")
    before = project.git("status", "--porcelain"), project.git("worktree", "list"), project.git("for-each-ref")

    verdicts = {name[8:]: verdict for name, verdict in project.run("--commits", "base..HEAD").items()}
    ledger = {
        name: (v["status"], v["against"][8:], v["speedup"] and round(v["speedup"]["estimate"], 2))
        for name, v in verdicts.items()
    }
    assert ledger == {
        "Gain": ("recommended", "", 1.33),
        "No-op": ("rejected", "Gain", 1.0),
        "Regression": ("rejected", "Gain", 0.75),
        "Breaks the output": ("rejected", "Gain", 0.75),
        "Does not import": ("rejected", "Gain", None),
        "Second gain": ("recommended", "Gain", 2.0),
        "Two things": ("rejected", "Second gain", 2.5),
    }
    last = verdicts["Second gain"]
    assert (last["commit"], last["advice"], last["cumulative"]["estimate"]) == (
        tip,
        "keep",
        pytest.approx(4 / 1.5, rel=0.01),
    )
    assert last["commit_line"].startswith("Speedup: 2.00× in mean step (95% interval")
    names = {name: verdict["name"] for name, verdict in verdicts.items()}
    assert ruled(last, "recommended", "clears-bar") and not found(last, "wrong-stage")
    assert found(last, "contains-rejected", commits=[names["No-op"]])
    assert found(verdicts["Gain"], "wrong-stage", stage="mlp", source="attention")
    assert ruled(verdicts["Two things"], "rejected", "mixed-classes")
    broken = verdicts["Breaks the output"]
    assert ruled(broken, "rejected", "limit-missed", metric="token_agreement")
    assert found(broken, "contains-rejected", commits=[names["No-op"], names["Regression"]])
    assert before == (
        project.git("status", "--porcelain"),
        project.git("worktree", "list"),
        project.git("for-each-ref"),
    )

    project.call("reportgen", "build", "--strict")
    [model] = (project.folder / "site/models").iterdir()
    ledger, final, history = ((model / name / "index.html").read_text() for name in ("ledger", "final", "history"))
    assert '"type":"waterfall"' in ledger and "Fewer passes." in ledger and "regression: " in history
    assert "2.67×" in final and "<li>GPUs</li>" in final and "<li>FUSED</li>" in final and "None found" in final


def test_code_from_outside_the_worktree_defers(repository):
    repository.write(
        "study.yaml",
        json.dumps(
            {
                "workload": "work.py:generate",
                "steps": 1,
                "rounds": 3,
                "env": {"PYTHONPATH": str(repository.folder / "src")},
            }
        ),
    )
    change(repository, "mlp", "COST = 1", "Gain")
    [verdict] = repository.run("--commits", "base..").values()
    assert ruled(verdict, "deferred", "foreign-code", modules=["model"])
    assert "no commit" in repository.refuses("harness", "run", "study.yaml", "--commits", "nope..HEAD")


def test_a_pull_request_in_a_shallow_clone(repository, tmp_path):
    from conftest import Project

    repository.commit("Older")
    repository.git("switch", "-c", "feature")
    change(repository, "mlp", "COST = 4", "Slower")
    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "feature", "-m", "Merge")
    repository.git("clone", "--depth", "2", repository.folder.as_uri(), tmp_path / "ci")
    runner = Project(tmp_path / "ci")
    assert len(runner.run("--commits", "HEAD^..HEAD")) == 1
    assert "a proven slowdown" in runner.call("harness", "verdict", runner.result, "--gate", code=1).stdout


def test_two_small_changes_in_a_row_say_stop():
    [stop] = decide(result({"a": side(0.5), "b": side(0.49), "c": side(0.5)}, chain=True)).findings
    assert stop.kind == "diminishing-returns"
    assert not decide(result({"a": side(1.0), "b": side(0.5), "c": side(0.5)}, chain=True)).findings


def test_steps_to_break_even():
    def steps(warm_up, steady):
        return [Step(seconds=warm_up, phase="warmup"), *[Step(seconds=steady)] * 4]

    [verdict] = decide(
        result({"compiled": side(steps=steps(20.5, 0.5), startup_s=7)}, side(steps=steps(1, 1)))
    ).candidates
    assert found(verdict.model_dump(), "break-even", cost_s=25, steps=50)


MATRIX = {"a": [False, True], "b": [False, True], "c": [False, True], "exclude": [{"b": True, "c": True}]}
FEATURES = """
def generate(probe, *, a, b, c):
    for step in probe.steps():
        spend(probe, 9 if a and c else 8 / (1 + a) / (1 + b) / (1 + c))
        probe.token([step] * 500)
"""


def test_a_matrix_names_combinations_that_degrade(project):
    described = [{"name": "lossy", "set": {"b": True}, "class": "quantization"}]
    project.study(FEATURES, settings=dict.fromkeys("abc", False), matrix=MATRIX, candidates=described)
    verdicts = project.run()
    assert {name: verdict["status"] for name, verdict in verdicts.items()} == {
        "lossy": "opt-in",
        "c=true": "recommended",
        "a=true": "recommended",
        "a=true, c=true": "rejected",
        "a=true, b=true": "opt-in",
    }
    pairs = {i["name"]: (round(i["ratio"]["estimate"], 2), i["outcome"]) for i in project.decision["interactions"]}
    assert pairs == {"a=true, c=true": (0.22, "worse-than-a-part"), "a=true, b=true": (1.0, "independent")}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"matrix": MATRIX | {"max": 3}}, "over 3 combinations"),
        ({"matrix": {name: list(range(100)) for name in "abc"}}, "over 100,000 combinations"),
        ({"matrix": {"aa": [1]}}, "did you mean 'a'"),
        ({"matrix": MATRIX | {"exclude": [{"d": 1}]}}, "not in the matrix"),
        ({"candidates": [{"set": {"a": 1}, "class": "fusion of operators"}]}, "no class of change"),
        ({"candidates": [{"set": {"a": 1}, "class": "distillation", "kind": "exact"}]}, "always approximate"),
        ({"candidates": [{"revision": "main"}]}, "no commit"),
    ],
)
def test_mistakes(project, keys, words):
    with pytest.raises(InputError, match=words):
        read_plan(project.study(FEATURES, settings=dict.fromkeys("abc", False), **keys))


def test_the_worker_s_own_modules_are_not_foreign_under_any_name(monkeypatch, tmp_path):
    files = {"__mp_main__": ROOT / "harness/worker/main.py", "walk": ROOT / "examples/campaign/decode.py"}
    files["_perfledger_worker.outputs.recorder"] = ROOT / "harness/worker/outputs/recorder.py"
    with monkeypatch.context() as patch:
        patch.setattr(sys, "modules", {name: SimpleNamespace(__file__=str(file)) for name, file in files.items()})
        foreign = foreign_code(tmp_path, ROOT.resolve(), by_path=False)
    assert foreign == ["walk"]


def test_a_revert_is_to_be_kept(repository):
    project = repository
    slower = change(project, "mlp", "COST = 3", "Regression\n\nStage: mpl")
    project.git("revert", "--no-edit", "HEAD")
    regression, revert = project.run("--commits", "base..HEAD").values()
    assert (regression["advice"], revert["advice"]) == ("revert", "keep, as a revert")
    assert found(regression, "unknown-stage", stage="mpl") and found(revert, "reverts", to="baseline")
    assert not project.decision["stop"]
    assert read_plan(project.folder / "study.yaml", commits="base..HEAD").variant(slower[:8]).revision == slower


def test_going_back_to_the_last_commit_kept_leaves_a_result_fresh(repository):
    project = repository
    project.write("study.yaml", (project.folder / "study.yaml").read_text() + "paths: [src]\n")
    project.commit()
    change(project, "attention", "COST = 1", "Gain")
    change(project, "mlp", "COST = 3", "Regression")
    project.run("--commits", "HEAD~2..HEAD")
    project.call("harness", "keep", project.result)
    for cost, stale in ((3, 0), (2, 0), (1, 1)):
        change(project, "mlp", f"COST = {cost}", "Change")
        assert len(project.json("reportgen", "check", code=stale)["problems"]) == stale


def test_an_approximation_is_inherited_through_an_edit_of_its_line_but_not_a_revert(repository):
    project = repository
    change(project, "mlp", "COST, BITS = 1, 8", "Quantize\n\nKind: approximate")
    change(project, "mlp", "COST, BITS = 0.1, 8", "Fuse")
    project.write("src/model/mlp.py", "COST = 2\n")
    change(project, "attention", "COST = 0.01", "Exact again")
    _, fused, exact = project.run("--commits", "base..HEAD").values()
    assert fused["status"] == "opt-in" and found(fused, "inherited-price", cause={"kind": "unapproved"})
    assert not found(exact, "inherited-price")


def test_each_commit_has_its_submodule_as_it_was(project, tmp_path):
    library = Project(tmp_path / "library")
    commits = []
    for cost in (2, 1):
        library.write("part.py", f"COST = {cost}\n")
        commits.append(library.commit())
    project.study(
        "from library.part import COST\ndef generate(probe):\n"
        "    for step in probe.steps():\n        spend(probe, COST); probe.token(step)\n"
    )
    project.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.folder, "library")
    for commit in commits:
        project.git("-C", "library", "checkout", commit)
        project.commit()
    [verdict] = project.run("--commits", "HEAD^..HEAD").values()
    assert verdict["status"] == "recommended" and verdict["speedup"]["estimate"] == pytest.approx(2, rel=0.01)
