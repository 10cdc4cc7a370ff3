"""Outputs as people hand them over: in other groups, types and files, or with nothing in them."""

import itertools

import jiwer
import numpy as np
import pytest
from conftest import found, ruled
from hypothesis import given
from hypothesis import strategies as st
from test_outputs import APPROXIMATE, check, reason

from harness.analysis.quality.metrics import pooled
from harness.quality.arrays import distance
from harness.quality.columns import Columns
from harness.quality.kinds.texts import compare_texts
from harness.quality.rows import lined_up
from harness.records.outputs import Text
from harness.workloads import functions


def judged(world, give, entry=None, **keys):
    def workload(probe, fast=False):
        for step in probe.steps():
            world.work(1 if fast else 2)
            give(probe, np.random.default_rng(step), fast)

    return world.study(workload, {"c": {"fast": True}}, entry, previews=[], **keys)["c"]


GROUPINGS = {
    "singly": lambda rows: list(rows),
    "batches of one": lambda rows: [row[None] for row in rows],
    "batches of three": lambda rows: np.split(rows, [3, 6]),
    "a list": lambda rows: [list(rows)],
    "a ragged list": lambda rows: [[rows[:3], rows[3:]]],
    "a batch": lambda rows: [rows],
}


@pytest.mark.parametrize("shape", [(), (5,), (3, 200)])
@pytest.mark.parametrize(("one", "other"), list(itertools.permutations(GROUPINGS, 2))[::3])
def test_the_same_rows_are_the_same_output(world, one, other, shape):
    def give(probe, chance, fast, order=slice(None)):
        rows = chance.normal(size=(8, *shape))
        for part in GROUPINGS[other](rows[order] * (1 + 1e-12)) if fast else GROUPINGS[one](rows):
            probe.tensor("x", part)

    assert judged(world, give).status == "recommended"
    assert judged(world, lambda *given: give(*given, [0, 1, 2, 3, 4, 5, 7, 6])).status == "rejected"


def test_other_rows_are_not():
    for reference, candidate in [([(4, 8)], [(8, 4)]), ([(8,)], [(8, 1)]), ([(2, 4)], [(4,)]), ([(2, 4, 4)], [(8, 4)])]:
        assert lined_up(reference, candidate) is None
    assert lined_up([(0, 4), (2, 4)], [(4,), (4,), (0, 4)])


def test_batches_that_go_wrong_only_in_a_longer_run_are_rejected(world):
    def workload(probe, fast=False):
        for step in probe.steps():
            world.work(1 if fast else 2)
            rows = np.random.default_rng(step).normal(size=(8, 400))
            for part in [rows * (step < 9)] if fast else rows:
                probe.tensor("x", part)

    assert ruled(world.study(workload, {"c": {"fast": True}})["c"].model_dump(), "rejected", "timed-run-differs")


@pytest.mark.parametrize(
    ("reference", "candidate", "status"),
    [
        (lambda x: x.astype("f4"), lambda x: (x * 1.002).astype("f2"), "rejected"),
        (lambda x: x.astype("f2"), lambda x: (x * 1.002).astype("f4"), "recommended"),
        (lambda x: float(np.float32(x[0])), lambda x: float(np.float32(x[0] * (1 + 1e-6))), "recommended"),
        (lambda x: x.astype("f4").tolist(), lambda x: (x * (1 + 1e-6)).tolist(), "recommended"),
        (lambda x: x, lambda x: x.astype("f4"), "rejected"),
        (lambda x: np.round(x * 1e6), lambda x: np.round(x * 1e6) + 1, "rejected"),
    ],
    ids=["cast to half", "from half", "Python floats", "a list", "from float64", "counts"],
)
def test_the_reference_sets_the_tolerance(world, reference, candidate, status):
    def give(probe, chance, fast):
        probe.tensor("x", (candidate if fast else reference)(chance.uniform(0.5, 4, 16)))

    assert judged(world, give).status == status


@pytest.mark.parametrize(("off", "status"), [(1e-13, "recommended"), (0.1, "rejected")])
def test_an_npz_file_is_compared_as_its_arrays(world, off, status):
    def give(probe, chance, fast):
        path = world.folder / f"{fast}.npz"
        arrays = {"a": chance.random(9), "b": chance.random((2, 3)) + off * fast, "names": np.array(["x", "y"])}
        (np.savez_compressed if fast else np.savez)(path, **arrays)
        probe.file("out.npz", path)

    verdict = judged(world, give)
    assert verdict.status == status and ("out.npz:b" in reason(world, verdict)) == (status == "rejected")


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize(
    "arrange", [list, lambda rows: [rows], lambda rows: [rows.T[None]]], ids=["rows", "table", "T"]
)
@pytest.mark.parametrize("wrong", [False, True])
def test_a_large_column_hides_no_wrong_small_one(world, dtype, arrange, wrong):
    def give(probe, chance, fast):
        rows = np.column_stack([chance.uniform(1e4, 6e4, (20, 4)), chance.uniform(0.3, 0.9, 20)])
        rows *= 1 + fast * np.finfo(dtype).eps * chance.normal(size=rows.shape)
        rows[:, -1] += 0.1 * (fast and wrong)
        for part in arrange(rows.astype(dtype)):
            probe.tensor("boxes", part)

    assert judged(world, give).status == ("rejected" if wrong else "recommended")


@given(
    st.integers(0, 999), st.sampled_from([1, 2, 3, 9, 100]), st.sampled_from([2, 50, 5000]), st.sampled_from([1e-3, 1])
)
def test_columns_that_are_small_by_chance_or_by_cancelling_keep_the_common_scale(seed, rows, columns, variety):
    chance = np.random.default_rng(seed)
    reference = chance.normal(size=columns) + variety * chance.normal(size=(rows, columns))
    reference[:, 0] = 1e-7 * chance.normal(size=rows)
    candidate = reference + 1e-6 * np.abs(reference).mean() * chance.normal(size=reference.shape)
    assert distance(reference, candidate, Columns([reference], "float32").shares(reference.shape)).error < 1e-4


@pytest.mark.parametrize(
    ("change", "line"), [("if a:\nb", 2), ("if a:\n    b ", 2), ("if a:\n\tb", 2), ("if a:\r\n    b", 1)]
)
def test_an_exact_change_keeps_its_spaces(world, change, line):
    def give(probe, chance, fast):
        probe.text("code", change if fast else "if a:\n    b")

    verdict = judged(world, give)
    assert verdict.status == "rejected" and f"in step 0, line {line}: " in reason(world, verdict)
    assert check(judged(world, give, APPROXIMATE, limits={"wer": 0.5}), "wer").state == "pass"


@pytest.mark.parametrize("signs", ["山川日月", "กขคง", "あいうえ", "ACGT"])
def test_text_without_spaces_has_jiwer_s_cer(signs):
    chance = np.random.default_rng(0)
    truths, before, after = (["".join(chance.choice(list(signs), 30)) for _ in range(5)] for _ in range(3))
    reference = [Text(text=text, truth=truth) for text, truth in zip(before, truths, strict=True)]
    ours = pooled(compare_texts("t", reference, [Text(text=text) for text in after], truths=True))
    assert ours["cer"] == pytest.approx(jiwer.cer(truths, after) - jiwer.cer(truths, before)) and "wer" not in ours


def test_the_limit_on_wer_holds_for_characters(world):
    def give(probe, chance, fast):
        said = "".join(chance.choice(list("山川日月水火"), 40))
        probe.text("said", said[: 30 if fast else 40] + "。", truth=said)

    verdict = judged(world, give, APPROXIMATE, limits={"wer": 0.02})
    assert ruled(verdict.model_dump(), "rejected", "limit-missed", metric="cer", limit=0.02)


@pytest.mark.parametrize(
    ("layout", "similar", "has_one"),
    [("HWC", False, False), ("HWC", True, True), ("BHWC", True, False), ("THWC", False, True)],
)
def test_separate_pictures_get_no_temporal_metric(world, layout, similar, has_one):
    def give(probe, chance, fast):
        pictures = np.random.default_rng(0).uniform(50, 200, (16, 16, 3)) + np.zeros((4, 1, 1, 1))
        pictures = (
            pictures + chance.normal(0, 2, pictures.shape) if similar else chance.uniform(50, 200, pictures.shape)
        )
        pictures = pictures + fast * np.array([3, -3, 3, -3]).reshape(4, 1, 1, 1)
        for part in pictures if layout == "HWC" else [pictures]:
            probe.frames(part, range=(0, 255), layout=layout)

    verdict = judged(world, give, APPROXIMATE)
    assert bool(found(verdict.model_dump(), "limit-missed", metric="temporal_mae")) == has_one
    assert (verdict.status == "recommended") != has_one


NOTHING = {
    "NaN": lambda probe: probe.tensor("x", np.full(4, np.nan)),
    "infinite": lambda probe: probe.tensor("x", np.full(4, np.inf)),
    "no rows": lambda probe: probe.tensor("x", np.zeros((0, 4))),
    "no text": lambda probe: probe.text("x", " "),
    "no labels": lambda probe: probe.labels("x", []),
}


@pytest.mark.parametrize("entry", [{}, APPROXIMATE | {"limits": {"cosine": 0.9}}])
@pytest.mark.parametrize("give", NOTHING.values(), ids=NOTHING)
def test_outputs_that_prove_nothing_pass_nothing(world, give, entry):
    verdict = judged(world, lambda probe, *_: give(probe), entry)
    assert verdict.status == "deferred" and found(verdict.model_dump(), "proves-nothing", output="x")


@pytest.mark.parametrize("name", NOTHING)
def test_beside_a_real_output_an_empty_one_is_no_obstacle_and_a_broken_one_is(world, name):
    def give(probe, chance, fast):
        NOTHING[name](probe)
        probe.tensor("y", chance.random(4))

    assert judged(world, give).status == ("recommended" if name.startswith("no ") else "deferred")


@pytest.mark.parametrize(("limits", "status"), [({}, "deferred"), ({"wer": None}, "recommended")])
def test_every_output_that_an_approximate_change_moves_needs_a_limit(world, limits, status):
    def give(probe, chance, fast):
        probe.tensor("embedding", chance.random(16) + 1e-3 * fast)
        probe.tensor("unchanged", chance.integers(0, 9, 4))
        probe.text("caption", "a dog" if fast else "a cat")

    verdict = judged(world, give, APPROXIMATE, limits={"cosine": 0.99, **limits})
    assert verdict.status == status
    assert [each["output"] for each in found(verdict.model_dump(), "no-limit")] == ["caption"] * (not limits)


def test_the_first_difference_is_the_user_s_first_input(world):
    def workload(probe, fast=False):
        for item in probe.each(range(200)):
            world.work(1 if fast else 2)
            probe.tensor("x", np.array([[1, 2], [3, item + 0.5 * (fast and item >= 120)]]))

    verdict = world.study(workload, {"c": {"fast": True}})["c"]
    assert reason(world, verdict).endswith("The first difference is in input 120, at [1, 1]: 120.0 became 120.5.")
    verdict = world.study(workload, {"c": {"fast": True}}, check_steps=10)["c"]
    assert found(verdict.model_dump(), "inputs-left-out", checked=11, inputs=200)


def test_what_counts_as_an_overwritten_argument():
    import pandas as pd
    import torch

    def inputs():
        nan = float("nan")
        return [
            np.array([1, nan]),
            torch.tensor([1, nan]),
            {"x": [np.ones(2)]},
            pd.DataFrame({"a": [1, nan]}),
            [nan, 1],
        ]

    changed = inputs()
    assert all(map(functions._is_unchanged, changed, inputs()))
    changed[0] *= 2
    changed[1].mul_(2)
    changed[2]["x"][0][1] = 0
    changed[3]["b"] = 0
    changed[4].pop()
    assert not any(map(functions._is_unchanged, changed, inputs()))
