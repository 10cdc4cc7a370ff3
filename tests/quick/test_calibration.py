"""Warm-up and the length of a run, where the study does not give them."""

import pytest
from conftest import found
from workloads import plain, purposes

from harness.analysis.verdict.decide import decide


def pace(world):
    [lengths] = {(len(run.steps) - len(run.measured), len(run.measured)) for run in world.result.runs_of("c")}
    return lengths


@pytest.mark.parametrize(
    ("step_s", "expected"), [(2e-4, (200, 2000)), (0.01, (4, 40)), (0.3, (1, 8)), (2, (1, 3)), (180, (1, 1))]
)
def test_steps_of_any_length_get_a_sensible_run(world, step_s, expected):
    verdict = world.study(plain(world), {"c": {"step_s": step_s / 2}}, settings={"step_s": step_s})["c"]
    assert (verdict.status, pace(world)) == ("recommended", expected)
    assert {len(run.steps) for run in world.result.runs if run.purpose == "check"} == {3 if step_s > 60 else 9}


def test_steps_of_microseconds_stop_at_a_cap(world):
    world.study(plain(world), {"c": {}}, settings={"step_s": 2e-6}, entry={"env": {"A": "1"}}, rounds=1)
    assert pace(world) == (500, 5000)


@pytest.mark.parametrize("steps", [None, 4])
@pytest.mark.parametrize("times", [{0: 0.2, 1: 0.15}, {0: 0.2, 2: 0.15}])
def test_slow_early_calls_are_warm_up(world, times, steps):
    verdict = world.study(plain(world), {"c": {"step_s": 0.04, "times": times}}, settings={"step_s": 0.1}, steps=steps)[
        "c"
    ]
    assert (verdict.status, verdict.speedup.estimate) == ("recommended", pytest.approx(2.5))
    assert pace(world) == (max(times) + 1, steps or 8)


def test_a_warm_up_that_outlasts_the_accuracy_run_is_no_loss(world):
    change = {"step_s": 0.02, "times": dict.fromkeys(range(9), 0.08)}
    verdict = world.study(plain(world), {"c": change}, settings={"step_s": 0.03})["c"]
    assert (verdict.status, verdict.speedup.estimate) == ("recommended", pytest.approx(1.5))


def test_what_the_study_gives_stands(world):
    world.study(plain(world), {"c": {"times": {0: 1, 1: 1}}}, warmup=1, steps=5)
    assert pace(world) == (1, 5)


@pytest.mark.parametrize("mode", ["turns", "solo"])
@pytest.mark.parametrize(("inputs", "step_s"), [(9, 0.01), (12, 0.01), (12, 0.1)])
def test_a_workload_that_runs_out_of_inputs_is_judged_on_those_it_has(world, inputs, step_s, mode):
    settings = {"step_s": step_s, "inputs": inputs}
    verdict = world.study(plain(world), {"c": {"step_s": step_s / 2}}, settings=settings, mode=mode)["c"]
    assert (verdict.status, verdict.speedup.estimate, pace(world)) == ("recommended", pytest.approx(2), (1, 8))
    assert found(decide(world.result).model_dump(), "ran-out", steps=inputs) and purposes(world)["timed"] <= 4


def test_a_baseline_that_fails_within_the_steps_asked_for_has_failed(world):
    verdict = world.study(plain(world), {"c": {"step_s": 0.02}}, settings={"inputs": 5})["c"]
    assert verdict.findings[0].kind == "baseline-failed"
