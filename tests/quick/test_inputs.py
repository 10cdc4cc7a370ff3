"""Finite sets of inputs, and steps that repeat one."""

import itertools

import numpy as np
import pytest
from conftest import found, ruled
from hypothesis import given
from hypothesis import strategies as st

from harness.present import verdicts as words
from harness.worker.inputs import Inputs


def over(world, inputs, time_of, seen=None, load_s=0):
    def run(probe, *, fast=False):
        world.work(load_s * fast)
        taken = []
        if seen is not None and fast:
            seen.append(taken)
        for item in probe.each(inputs):
            taken.append(item)
            world.work(time_of(item, fast))
            probe.text("label", "ham")

    return run


def halved(_, fast):
    return 0.02 if fast else 0.04


@given(st.integers(1, 3000), st.integers(1, 40))
def test_any_start_of_the_order_is_spread_over_the_set(count, taken):
    inputs = Inputs(range(count))
    assert sorted(map(inputs.at, range(count))) == list(range(count))
    edges = [-1, *sorted(map(inputs.at, range(min(taken, count)))), count]
    assert max(b - a for a, b in itertools.pairwise(edges)) <= 2.7 * count / min(taken, count) + 1


@pytest.mark.parametrize("inputs", [[], itertools.count()])
def test_a_set_that_is_empty_or_endless_is_refused(inputs):
    with pytest.raises(ValueError, match="give it a finite set"):
        Inputs(inputs)


def test_the_accuracy_run_takes_all_rounds_a_sample_and_a_confirmation_others(world):
    seen = []
    verdict = world.study(over(world, range(400), halved, seen), {"c": {"fast": True}})["c"]
    accuracy, *rounds, confirmation = seen
    assert verdict.status == "recommended" and not words.warnings(verdict)
    assert sorted(accuracy) == list(range(400)) and rounds == [rounds[0]] * 3 and len(rounds[0]) == 11
    others = confirmation[11:]
    assert (
        len(set(others)) == len(others) > 20
        and not set(others) & set(rounds[0])
        and others != accuracy[11:][: len(others)]
    )


def test_check_steps_bounds_the_accuracy_run(world):
    seen = []
    world.study(over(world, range(400), halved, seen), {"c": {"fast": True}}, check_steps=19)
    assert len(set(seen[0])) == len(seen[0]) == 20 and max(seen[0]) > 360


@pytest.mark.parametrize("count", [1, 2, 3, 12])
def test_the_same_label_for_different_inputs_is_no_cache(world, count):
    workload = over(world, range(count), lambda _, fast: 0.0005 if fast else 0.02)
    assert world.study(workload, {"c": {"fast": True}})["c"].status == "recommended"


@pytest.mark.parametrize("slow", [range(22, 32), [31], [2]])
def test_a_gain_on_some_inputs_is_weighed_against_all_the_others(world, slow):
    def time_of(item, fast):
        return 0.25 if not fast else 8 / len(slow) if item in slow else 0.05

    assert not world.study(over(world, range(32), time_of), {"c": {"fast": True}})["c"].kept


@pytest.mark.parametrize("heavy", [[31], [2], range(0, 32, 5)])
def test_a_gain_that_lies_in_a_few_inputs_is_found_at_its_size(world, heavy):
    def time_of(item, fast):
        return 0.1 + (3.2 / len(heavy) if item in heavy and not fast else 0)

    verdict = world.study(over(world, range(32), time_of), {"c": {"fast": True}})["c"]
    assert (verdict.status, verdict.speedup.estimate) == ("recommended", pytest.approx(2, rel=0.05))


@pytest.mark.parametrize(("load_s", "kind"), [(0.6, "work-moved"), (0.15, "clears-bar")])
def test_work_done_for_all_inputs_before_the_loop_is_no_gain(world, load_s, kind):
    verdict = world.study(over(world, range(30), halved, load_s=load_s), {"c": {"fast": True}})["c"]
    assert verdict.findings[0].kind == kind


def test_no_more_steps_are_advised_than_there_are_inputs(world):
    def run(probe, *, fast=False):
        for item in probe.each(range(12)):
            world.work(halved(item, fast))
            probe.token(item)

    verdict = world.study(run, {"c": {"fast": True}}, entry={"kind": "approximate"})["c"]
    reason = words.reasons(world.result.manifest, verdict)[0]
    assert (
        verdict.findings[0].kind == "too-few-samples" and "All 12 inputs are used" in reason and "steps" not in reason
    )


@pytest.mark.parametrize("fast_s", [0.01, 0.001])
def test_a_sample_that_holds_too_many_slow_inputs_does_not_give_the_figure(world, fast_s):
    slow = Inputs(range(200)).at(5)
    times = [0.4 if item in (slow, slow + 1) else fast_s for item in range(200)]
    verdict = world.study(
        over(world, range(200), lambda item, fast: times[item] if fast else 0.04), {"c": {"fast": True}}
    )
    assert verdict["c"].speedup.estimate == pytest.approx(0.04 / np.mean(times), rel=0.03)


def cached(world):
    disk = set()

    def run(probe, *, cache="", inputs=10**6, each=False, share=1.0, cost_s=0.03, first_s=0):
        seen = disk if cache == "disk" else set()
        items = (
            probe.each([np.full(2, n % inputs) for n in range(24)])
            if each
            else (np.full(2, n % inputs) for n in probe.steps())
        )
        for step, item in enumerate(items):
            hit = cache and item[0] in seen
            seen.add(item[0])
            world.work(cost_s * (1 - share * bool(hit)) + 1e-5 + first_s * (step == 0))
            probe.tensor("y", item)

    return run


@pytest.mark.parametrize("share", [1, 0.5, 0.2])
@pytest.mark.parametrize(
    ("cache", "settings"),
    [
        ("disk", {}),
        ("disk", {"inputs": 10}),
        ("disk", {"each": True}),
        ("memory", {"inputs": 4}),
        ("memory", {"inputs": 4, "each": True}),
    ],
)
def test_a_cache_of_results_is_no_gain(world, share, cache, settings):
    assert not world.study(cached(world), {"c": {"cache": cache, "share": share}}, settings=settings)["c"].kept


def test_a_confirmation_that_was_cut_short_has_still_filled_the_cache(world):
    world.study(cached(world), {"c": {"cache": "disk"}}, steps=8)
    first = next(index for index, key in enumerate(world.launched) if key.purpose == "confirm")
    with pytest.raises(KeyboardInterrupt):
        world.study(cached(world), {"c": {"cache": "disk"}}, steps=8, interrupt_at=first + 1)
    assert world.resume()["c"].status == "rejected"


def test_a_cache_that_users_can_fill_is_an_option(world):
    keys = {"settings": {"inputs": 4}, "entry": {"prewarm": "make warm"}}
    assert world.study(cached(world), {"c": {"cache": "memory"}}, **keys)["c"].status == "opt-in"


@pytest.mark.parametrize("first_s", [0, 0.1])
def test_one_input_for_every_step(world, first_s):
    changes = {"disk": {"cache": "disk"}, "memory": {"cache": "memory"}}
    changes |= {"real": {"cost_s": 0.015, "first_s": first_s + 0.015}, "jit": {"cost_s": 0.001, "first_s": 0.9}}
    disk, memory, real, jit = (
        v.model_dump() for v in world.study(cached(world), changes, settings={"inputs": 1, "first_s": first_s}).values()
    )
    assert ruled(disk, "deferred", "gain-only-on-repeats") and ruled(memory, "deferred", "gain-only-on-repeats")
    assert real["status"] == jit["status"] == "recommended" and found(real, "same-input")
