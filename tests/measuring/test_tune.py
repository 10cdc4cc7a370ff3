"""`harness tune`: its search on the scripted clock, and the command with real processes."""

import json

import numpy as np
import pytest
from conftest import found
from ruamel.yaml import YAML
from spaces import BASELINE, SEARCH, Space

from harness.actions.tune import SCREENING
from harness.errors import JobError
from harness.search.strategy import Strategy, Trial
from harness.study.document import Document
from harness.study.matrix import Space as Combinations
from harness.study.plan import read_plan
from harness.study.tunable import TUNABLE, search_for


def screened(world):
    return {each.name: each for each in world.result.manifest.search.screened}


@pytest.mark.parametrize("seed", [1, 2])
def test_it_finds_the_best_of_a_hundred_settings_in_under_half_as_many_launches(world, seed):
    space = Space(seed)
    decision = world.tune(space.workload(world, 0.01), SEARCH, settings=BASELINE)
    [verdict] = [each for each in decision.candidates if each.name == decision.pick]
    true = space.speedup(world.result.manifest.variant(decision.pick).changed)
    assert true * 1.03 >= max(space.speedups.values()) and len(world.launched) <= 54
    assert verdict.speedup.low <= true <= verdict.speedup.high
    assert len(world.result.runs) < len(world.launched) - 8, "no screening run is evidence"


def test_a_flat_space_recommends_nothing_however_lucky_its_screening(world):
    decision = world.tune(Space(0, flat=True).workload(world, 0.06), SEARCH, settings=BASELINE)
    assert not decision.pick and max(each.speedup for each in screened(world).values()) > 1.05


def knobs(world, load_s=0):
    def run(probe, *, kernel="plain", weights="f32", warm=False):
        world.work(load_s + 30 * warm)
        if kernel == "broken":
            raise RuntimeError("no such kernel")
        step_s = (
            {"plain": 1, "fused": 0.5, "wrong": 0.1}[kernel] * {"f32": 1, "q8": 0.5}[weights] * (0.8 if warm else 1)
        )
        for step in probe.steps():
            world.work(step_s)
            probe.tensor(
                "y", np.array([step + 1, 2.0]) * (1.001 if weights == "q8" else 1) * (-1) ** (kernel == "wrong")
            )

    return run


KNOBS = {
    "kernel": ["plain", "broken", "wrong", "fused"],
    "weights": ["f32", {"value": "q8", "kind": "approximate"}],
    "warm": [False, True],
}
KEYS = {"settings": {"kernel": "plain", "weights": "f32", "warm": False}, "limits": {"cosine": 0.99}}


def test_what_crashes_or_is_wrong_is_dropped_and_each_kind_of_best_is_confirmed(world):
    decision = world.tune(knobs(world), KNOBS, **KEYS)
    assert {each.name: each.status for each in decision.candidates} == {
        "kernel=fused": "recommended",
        "kernel=fused, warm=true": "opt-in",
        "kernel=fused, warm=true, weights=q8": "opt-in",
    }
    dropped = {name: each.reason for name, each in screened(world).items() if each.outcome == "dropped"}
    assert list(dropped) == ["kernel=broken", "kernel=wrong"] and "no such kernel" in dropped["kernel=broken"]
    study = YAML().load(world.folder / "study1/study.tuned.yaml")
    assert [each.get("kind") for each in study["candidates"]] == [None, None, "approximate"] and "search" not in study
    assert not (world.folder / "study1/result" / SCREENING).exists()


@pytest.mark.parametrize("budget_s", [800, 1000])
def test_it_keeps_to_its_budget_and_still_confirms(world, budget_s):
    space, began = Space(3), world.now

    def loads_slowly(probe, **settings):
        world.work(30)
        space.workload(world, 0.01)(probe, **settings)

    decision = world.tune(loads_slowly, SEARCH, budget_s, settings=BASELINE)
    assert decision.pick and world.now - began <= budget_s
    assert world.result.manifest.search.out_of_time


def test_a_budget_that_is_too_short_says_what_would_do(world):
    with pytest.raises(JobError, match=r"too short .* --budget-s (\d+)") as error:
        world.tune(knobs(world, 60), {"kernel": ["plain", "fused"]}, 200, **KEYS)
    advised = int(str(error.value).split("--budget-s ")[1].split()[0])
    assert world.tune(None, None, advised, resume=True).pick == "kernel=fused"


@pytest.mark.parametrize("launches", [3, 14])
def test_it_resumes_in_the_search_and_in_the_study(world, launches):
    whole = world.tune(knobs(world), KNOBS, **KEYS), len(world.launched)
    with pytest.raises(JobError, match=r"go on with: harness tune study.yaml --out .* --resume"):
        world.tune(knobs(world), KNOBS, interrupt_at=launches, **KEYS)
    decision = world.tune(None, None, resume=True)
    assert (decision.pick, launches + len(world.launched)) == (whole[0].pick, whole[1])


def test_a_winner_that_loses_in_one_case_does_not_hide_one_that_never_does(world):
    def run(probe, *, how, size):
        for step in probe.steps():
            world.work({"plain": 1, "even": 0.5, "lopsided": 0.05 if size else 1.5}[how])
            probe.labels("y", step)

    cases = [{"inputs": {"size": size}} for size in (0, 1)]
    assert world.tune(run, {"how": ["even", "lopsided"]}, settings={"how": "plain"}, cases=cases).pick == "how=even"


def test_a_value_that_works_only_with_another_is_tried_with_it():
    values = np.array([[1, 0], [1, 1]], bool)
    assert Strategy(values, np.zeros(2, bool), {0: Trial(0.9)}).next() == 1
    assert Strategy(values, np.zeros(2, bool), {0: Trial(None)}).next() is None


def plan_of(**keys):
    return read_plan(
        Document.of({"workload": "transformers", "model": "m", **keys}, "study"), candidates_required=False
    )


def test_a_matrix_knows_the_workload_s_defaults_and_what_is_approximate():
    plan = plan_of(matrix={"dtype": ["float32", "bfloat16"], "quantize": [None, "int8-dynamic"], "compile": [False]})
    assert [(variant.changed, variant.terms.kind) for variant in plan.variants[1:]] == [
        ({"quantize": "int8-dynamic"}, "approximate"),
        ({"dtype": "bfloat16"}, "approximate"),
        ({"dtype": "bfloat16", "quantize": "int8-dynamic"}, "approximate"),
    ]
    wider = plan_of(settings={"dtype": "bfloat16"}, matrix={"dtype": ["float32", "bfloat16"]})
    assert [variant.terms.kind for variant in wider.variants[1:]] == ["exact"]


def test_a_default_that_cannot_be_read_from_the_file_is_no_change_either(world):
    def run(probe, *, dtype="float32", fast=False):
        probe.resolved(dtype=dtype)
        for step in probe.steps():
            world.work(0.5 if fast else 1)
            probe.labels("y", step)

    both, alone = world.study(run, {"both": {"dtype": "float32", "fast": True}, "alone": {"dtype": "float32"}}).values()
    assert (both.status, alone.status) == ("recommended", "deferred")


@pytest.mark.parametrize("workload", ["transformers", "transformers-task", "diffusers"])
@pytest.mark.parametrize("device", ["cpu", "cuda:1", "mps"])
def test_the_table_proposes_only_what_can_work(workload, device):
    settings = {"device": device} | ({"task": "image-classification"} if workload == "transformers-task" else {})
    baseline = plan_of(workload=workload, settings=settings).workload.defaults | settings
    everything = [need for row in TUNABLE for need in row.needs]
    search, left_out = search_for(workload, baseline, everything, set())
    plan = plan_of(workload=workload, settings=settings, search=search)
    tried = Combinations("search", plan.study, plan.workload, plan.document).settings
    assert tried and not left_out and all(set(each) <= set(plan.workload.keywords) for each in tried)
    assert all(each.get("compile") for each in tried if "quantize" in each)
    assert all(len(each) == 1 for each in tried if "runtime" in each)
    assert all(each["dtype"] == "bfloat16" for each in tried if each.get("quantize") == "int4")
    search, left_out = search_for(workload, baseline, [], set())
    assert not {"compile", "quantize", "runtime"} & search.keys() and "compiler" in left_out["compile=true"]


WORK = """
    def generate(probe, *, cost=1.0, hangs=False, note="<b>"):
        for step in probe.steps():
            while hangs:
                pass
            spend(probe, cost)
            probe.labels("y", step)
"""


def test_the_command_ends_with_what_to_run_and_the_ledger_marks_what_was_only_screened(project):
    search = {"cost": [1.0, 0.5, 2.0], "note": ["<b>", "<i>"]}
    project.study(WORK, search=search, usage="./run --cost {cost}", model="m")
    printed = project.json("harness", "tune", "study.yaml")
    assert printed["best"]["recommended"]["code"].startswith("./run --cost 0.5") and "cost=0.5" in printed["pick"]
    assert found(printed["candidates"][0], "clears-bar") and printed["study"] == "study.tuned.yaml"
    assert "Recommended: cost=0.5" in project.call("harness", "tune", "study.yaml", "--resume").stdout
    project.call("harness", "run", "study.tuned.yaml", "--dry-run")
    project.call("reportgen", "build", "--strict")
    ledger = (project.folder / "site/models/m/ledger/index.html").read_text()
    assert "Only screened" in ledger and "cost=2.0" in ledger and "note=&lt;i&gt;" in ledger


def test_a_setting_that_never_ends_is_stopped_in_time(project):
    project.study(WORK, search={"hangs": [True], "cost": [0.5]}, steps=1, warmup=0, rounds=3)
    project.write(
        "work.py", (project.folder / "work.py").read_text().replace("spend(probe, cost)", "spend(probe, cost / 100)")
    )
    printed = project.json("harness", "tune", "study.yaml", "--budget-s", "25")
    assert [each["outcome"] for each in printed["search"]["screened"]] == ["finalist", "out-of-time"] and printed[
        "pick"
    ] == "cost=0.5"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "'search' is missing"),
        ({"search": {"cots": [1, 2]}}, "did you mean 'cost'"),
        ({"search": {"cost": 2}}, "must be a list"),
        ({"search": {"cost": [1.0]}}, "nothing is left to try"),
        ({"search": {"cost": [{"value": 2, "knd": "exact"}]}}, "unknown key 'knd'"),
        ({"search": {"cost": [2], "exclude": [{"cost": 3}]}}, "cost=3 is not in the search"),
    ],
)
def test_a_search_that_cannot_work_is_refused(project, keys, words):
    project.workload(WORK)
    project.write("study.yaml", json.dumps({"workload": "work.py:generate", **keys}))
    assert words in project.refuses("harness", "tune", "study.yaml")


def test_the_study_that_it_writes_leaves_the_result_fit_to_publish(project):
    workload = "def generate(probe, *, cost=2):\n    for step in probe.steps(): spend(probe, cost); probe.token(step)\n"
    project.study(workload, rounds="auto", search={"cost": [2, 1]})
    project.commit()
    project.call("harness", "tune", "study.yaml", "--out", "artifacts/tuned")
    project.call("harness", "keep", "artifacts/tuned")
    project.call("reportgen", "check")
