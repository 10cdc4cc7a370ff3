"""Limits that come from the baseline's own rounding: ties, its type, and a control."""

import collections

import numpy as np
import pytest
from conftest import found, ruled
from hypothesis import given
from hypothesis import strategies as st
from test_outputs import APPROXIMATE, check, reason

from harness.analysis.verdict.decide import decide
from harness.present.quality.checks import headline
from harness.study.document import Document
from harness.study.plan import read_plan
from harness.worker.outputs.precision import computed_in


def bfloat16(values):
    """As `.float()` gives them."""
    bits = np.asarray(values, "float32").view("uint32")
    return ((bits + 0x8000) & 0xFFFF0000).view("float32")


def decoding(world):
    """Each kernel rounds in its own way, and a bug adds to that."""

    def workload(probe, kernel=0, noise=0.05, bug=0.0, wide=False, second_best=False, crashes=False, pad=0):
        if crashes:
            raise MemoryError
        for step in probe.steps():
            for position in range(32):
                world.work(0.01 if kernel else 0.02)
                logits = np.random.default_rng([step, position]).normal(12, 2, 200)
                own = np.random.default_rng([step, position, kernel + 1]).normal(0, np.hypot(noise, bug), 200)
                logits = logits.astype("float32") if wide else bfloat16(logits + own)
                probe.token(
                    int(np.argsort(-logits, kind="stable")[int(second_best)]), np.append(logits, [-np.inf] * pad)
                )

    return workload


CHANGES = {"harmless": {"kernel": 1}, "bug": {"kernel": 1, "bug": 0.09, "pad": 8}}


def purposes(world):
    return collections.Counter((key.variant, key.purpose) for key in world.launched)


def test_a_control_tells_rounding_from_a_bug_and_is_never_timed(world):
    harmless, bug = world.study(decoding(world), CHANGES, control={"wide": True}, check_steps=30).values()
    assert (harmless.status, bug.status) == ("recommended", "rejected")
    assert check(harmless, "token_agreement").value < 0.97 and "agreement 9" in str(headline(harmless.checks))
    assert check(bug, "clear_agreement").state == "pass" and "the control's" in reason(world, bug)
    assert check(bug, "kl").limit == pytest.approx(2.5 * check(bug, "kl").control)
    assert purposes(world)["baseline", "control"] == 1


def test_without_a_control_the_type_gives_the_limit_and_one_can_be_added(world):
    harmless = world.study(decoding(world), CHANGES, check_steps=30)["harmless"]
    assert harmless.status == "rejected" and "of 0.00200 for bfloat16" in reason(world, harmless)
    assert world.resume(control={"wide": True})["harmless"].status == "recommended"
    assert not purposes(world)["harmless", "check"]
    verdicts = world.study(decoding(world), CHANGES, settings={"noise": 0.025}, check_steps=30)
    assert [verdict.status for verdict in verdicts.values()] == ["recommended", "rejected"]


def test_a_float32_baseline_forgives_next_to_nothing(world):
    candidate, keys = {"c": {"kernel": 1, "wide": False, "noise": 0}}, {"settings": {"wide": True}, "check_steps": 30}
    assert "for float32" in reason(world, world.study(decoding(world), candidate, **keys)["c"])
    assert world.study(decoding(world), candidate, {"kind": "approximate"}, **keys)["c"].status == "opt-in"


def test_an_approximate_change_passes_at_a_kl_of_a_hundredth(world):
    candidates = {f"{noise}": {"kernel": 1, "wide": False, "noise": noise} for noise in (0.1, 0.2)}
    near, far = world.study(decoding(world), candidates, APPROXIMATE, settings={"wide": True}, check_steps=30).values()
    assert check(near, "kl").value < 0.01 < check(far, "kl").value and check(near, "token_agreement").value < 0.96
    assert (near.status, far.status) == ("recommended", "rejected")


@pytest.mark.parametrize("entry", [{}, APPROXIMATE])
def test_right_logits_do_not_excuse_wrong_tokens(world, entry):
    candidate = {"c": {"kernel": 1, "second_best": True}}
    verdict = world.study(decoding(world), candidate, entry, control={"wide": True}, check_steps=30)["c"]
    assert ruled(verdict.model_dump(), "rejected", "limit-missed", metric="clear_agreement")


def test_an_agreement_that_is_named_stays_strict(world):
    keys = {"control": {"wide": True}, "check_steps": 30, "limits": {"token_agreement": 0.99}}
    verdict = world.study(decoding(world), CHANGES, **keys)["harmless"]
    assert ruled(verdict.model_dump(), "rejected", "limit-missed", metric="token_agreement")
    assert "The first difference is in step" in reason(world, verdict)


def test_a_control_that_is_far_off_vouches_for_nothing(world):
    verdict = world.study(decoding(world), CHANGES, control={"bug": 0.5})["bug"]
    assert ruled(verdict.model_dump(), "deferred", "control-too-far")


def test_a_control_that_fails_leaves_the_defaults(world):
    verdicts = world.study(decoding(world), CHANGES, settings={"noise": 0.025}, control={"crashes": True})
    assert [verdict.status for verdict in verdicts.values()] == ["recommended", "rejected"]
    assert found(decide(world.result).baseline.model_dump(), "control-failed", error="MemoryError")


@pytest.mark.parametrize(("kind", "rounding"), [("tensor", 1e-3), ("frames", 0.012), ("frames", 0.002)])
def test_a_control_sets_the_scale_of_tensors_and_frames(world, kind, rounding):
    def workload(probe, kernel=0, noise=rounding):
        for step in probe.steps():
            world.work(1 if kernel else 2)
            values = np.random.default_rng(step).uniform(0.2, 0.8, (16, 16, 3))
            values = (values + np.random.default_rng([step, kernel + 1]).normal(0, noise, values.shape)).astype("f4")
            probe.tensor("x", values) if kind == "tensor" else probe.frames(values, range=(0, 1))

    candidates = {"harmless": {"kernel": 1}, "bug": {"kernel": 1, "noise": 4 * rounding}}
    without = [verdict.status for verdict in world.study(workload, candidates, previews=[]).values()]
    verdicts = world.study(workload, candidates, control={"noise": 0}, previews=[])
    assert [verdict.status for verdict in verdicts.values()] == ["recommended", "rejected"] != without


def test_the_baseline_runs_again_only_where_that_could_change_a_status(world):
    def workload(probe, off=0.0, unseeded=False):
        for step in probe.steps():
            world.work(1 if off else 2)
            probe.tensor("x", np.random.default_rng(None if unseeded else step).random(8) + off)

    world.study(workload, {"c": {"off": 1e-12}})
    assert purposes(world)["baseline", "check"] == 1
    assert world.resume(limits={"tensor_error": 0})["c"].status == "rejected"
    assert purposes(world) == {("baseline", "check"): 1}
    verdict = world.study(workload, {"c": {"off": 1e-12}}, settings={"unseeded": True})["c"]
    assert verdict.status == "deferred" and found(verdict.model_dump(), "baseline-fails-check")
    world.study(decoding(world), {"same": {"crashes": False}}, control={"wide": True})
    assert not purposes(world)["baseline", "control"]


@pytest.mark.parametrize(
    ("keys", "control"),
    [
        ({"settings": {"dtype": "bfloat16", "attention": "eager"}}, {"dtype": "float32"}),
        (
            {"settings": {"dtype": "float16", "sdpa_kernel": "flash_attention"}},
            {"dtype": "float32", "sdpa_kernel": None},
        ),
        ({"settings": {"dtype": "bfloat16"}, "control": {}}, {}),
        ({}, {}),
    ],
)
def test_a_built_in_workload_in_half_precision_has_a_control(keys, control):
    study = {"workload": "transformers", "model": "m", "candidates": [{"set": {"cache": "static"}}], **keys}
    assert read_plan(Document.of(study, "study")).control == control


@given(st.integers(0, 999), st.sampled_from([1e-3, 1, 30]))
def test_the_type_of_values_shows_through_a_cast(seed, scale):
    values = np.random.default_rng(seed).normal(0, scale, 200)
    casts = {"bfloat16": bfloat16(values), "float16": values.astype("f2"), "float32": values.astype("f4")}
    for dtype, cast in (casts | {"float64": values}).items():
        assert computed_in("float64", cast.astype("f8")) == dtype
    for grid in (np.round(values * 1e4), np.round(values / scale * 30) / 256, np.full(9, 0.5)):
        assert computed_in("float64", grid) == "float64"
