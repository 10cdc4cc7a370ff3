"""What is timed gives the outputs that were checked, in every round."""

import collections
import tracemalloc

import numpy as np
import pytest
from conftest import found, ruled

from harness.worker.job import Job
from harness.worker.probe import Probe

NOISE = np.random.default_rng(0)


def picture(step, size=32):
    return np.random.default_rng(step).uniform(0.2, 0.8, (2, size, size, 3)).astype("float32")


def judged(world, give, damage, *, from_run=3, noise=0.0, **keys):
    """The candidate is damaged from its `from_run`-th launch on. The check pass is the first."""
    launches = collections.Counter()

    def run(probe, *, fast=False):
        launches[fast] += 1
        for step in probe.steps():
            world.work(0.01 if fast else 0.03)
            values = picture(step) + (noise * NOISE.normal(size=(2, 32, 32, 3))).astype("float32")
            give(probe, damage(values) if fast and launches[fast] >= from_run else values, world.folder)

    return world.study(run, {"c": {"fast": True}}, previews=[], steps=3, **keys)["c"].model_dump()


def as_file(probe, values, folder):
    np.save(folder / "out.npy", values)
    probe.file("out.npy", folder / "out.npy")


def as_large_file(probe, values, folder):
    as_file(probe, np.tile(values, (50, 1, 1, 1)), folder)


def one_nan(values):
    values[1, 7, 3, 1] = np.nan
    return values


GIVERS = {
    "tensor": lambda probe, values, _: probe.tensor("x", values),
    "frames": lambda probe, values, _: probe.frames(values, range=(0, 1)),
    "file": as_file,
    "large file": as_large_file,
}
DAMAGE = {"one NaN": one_nan, "brighter": lambda values: values + 0.1, "a frame short": lambda values: values[:1]}


@pytest.mark.parametrize("noise", [0, 1e-6])
@pytest.mark.parametrize("give", GIVERS.values(), ids=GIVERS)
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_in_a_later_round_is_rejected(world, give, damage, noise):
    assert ruled(judged(world, give, damage, noise=noise), "rejected", "timed-run-differs", round=1)


@pytest.mark.parametrize("give", GIVERS.values(), ids=GIVERS)
def test_noise_within_the_limits_passes(world, give):
    assert judged(world, give, lambda values: values, noise=1e-6)["status"] == "recommended"


def test_the_candidate_s_own_limits_apply(world):
    verdict = judged(world, GIVERS["tensor"], DAMAGE["brighter"], limits={"tensor_error": 0.5})
    assert verdict["status"] == "recommended"


def test_frames_may_be_grouped_otherwise_in_each_run(world):
    def give(probe, values, _):
        for part in np.array_split(values, NOISE.integers(1, 3)):
            probe.frames(part, range=(0, 1))

    assert judged(world, give, lambda values: values)["status"] == "recommended"


def test_tokens_that_part_in_a_later_round(world):
    def give(probe, values, _):
        for value in values.ravel()[:20]:
            probe.token(int(value * 100))

    assert found(judged(world, give, DAMAGE["brighter"]), "timed-run-differs", cause={"metric": "token_agreement"})


def test_the_user_s_own_scores_are_no_part_of_it(world):
    def give(probe, values, _):
        probe.tensor("x", values)
        probe.metric("wall", NOISE.random())

    assert judged(world, give, lambda values: values)["status"] == "recommended"
    assert len(world.launched) == 10 and all(quality.repeatable for quality in world.result.quality)


@pytest.mark.parametrize(("damage", "from_run"), [(one_nan, 2), (DAMAGE["brighter"], 3), (None, 2)])
def test_past_a_pin_timed_runs_are_held_to_one_another(world, damage, from_run):
    launches = collections.Counter()

    def run(probe, *, fast=False):
        launches[fast] += 1
        for step in probe.steps():
            world.work(0.01 if fast else 0.03)
            values = probe.pin("latents", picture(step + 100 * fast))
            probe.tensor("x", damage(values) if damage and fast and launches[fast] >= from_run else values)

    verdict = world.study(run, {"c": {"fast": True}}, entry={"pins": ["latents"]})["c"]
    assert verdict.status == ("rejected" if damage else "recommended")


def test_a_timed_run_copies_no_large_array():
    clip = np.zeros((8, 720, 1280, 3), "float32")
    probe = Probe(Job())
    tracemalloc.start()
    for _ in probe.steps():
        probe.frames(clip, range=(0, 1))
        probe.frames(list(clip), range=(0, 1))
        probe.tensor("x", clip.transpose(3, 2, 1, 0))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < clip.nbytes / 100


@pytest.mark.parametrize(
    "give",
    [
        lambda probe, values: probe.frames(values, range=(0, 1)),
        lambda probe, values: probe.tensor("x", values),
        lambda probe, values: probe.audio(values.ravel(), 16000),
    ],
)
def test_a_timed_run_holds_no_array_for_each_step_which_would_fragment_the_workload_s_heap(give):
    probe = Probe(Job(steps=200))
    tracemalloc.start()
    for step in probe.steps():
        give(probe, picture(step))
    held = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)])
    tracemalloc.stop()
    assert len(held.traces) < 10
