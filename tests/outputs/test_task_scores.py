"""Scores against a truth: labels, pooled scores, scorers, and candidates that are judged by those."""

import json

import numpy as np
import pytest
from conftest import ONLY_CHECK, found, ruled
from hypothesis import given
from hypothesis import strategies as st
from test_outputs import APPROXIMATE, check, reason

from harness.errors import InputError
from harness.present.quality.checks import headline
from harness.quality.items import unlike_share

TRUTH = np.random.default_rng(0).integers(0, 2, 872)
ORDER = np.random.default_rng(1).permutation(872)


def predicted(fast):
    """The baseline has 794 right. The candidate loses 12 of those, and gains 7."""
    wrong = ORDER[7:90] if fast else ORDER[:78]
    return np.where(np.isin(np.arange(872), wrong), 1 - TRUTH, TRUTH)


def classifying(world, size, give="labels", loop="each"):
    def workload(probe, fast=False):
        batches = [slice(start, start + size) for start in range(0, 872, size)]
        for batch in probe.each(batches) if loop == "each" else (batches[s % len(batches)] for s in probe.steps()):
            world.work(1 if fast else 2)
            if give == "labels":
                probe.labels("accuracy", predicted(fast)[batch], truth=[str(label) for label in TRUTH[batch]])
            else:
                probe.metric("accuracy", predicted(fast)[batch] == TRUTH[batch])
                probe.tensor("batch", [batch.start])

    return workload


def limited(drop, **more):
    return {"limits": {"scores": {"accuracy": {"max_drop": drop, **more}}}}


@pytest.mark.parametrize("size", [1, 8, 100, 872])
def test_labels_give_one_count_and_one_interval_whatever_the_batch(world, size):
    verdict = world.study(classifying(world, size), {"c": {"fast": True}}, APPROXIMATE, **limited(0.02))["c"]
    assert str(headline(verdict.checks)) == (
        "accuracy 794 of 872 → 789 of 872 "
        "(mean 0.911 → 0.905; change −0.018 to +0.006 at 95%; 12 lost, 7 gained; limit drop ≤ 0.02)"
    )
    [output] = world.result.quality_of("c")[0].outputs
    places = [[item.number for item in items] for items in (output.lost, output.gained)]
    assert places == [sorted(ORDER[78:90]), sorted(ORDER[:7])]
    if size < 872:
        assert verdict.status == "recommended" and "from 794 of 872 to 789 of 872" in reason(world, verdict)


@pytest.mark.parametrize("loop", ["each", "steps"])
def test_batches_that_score_alike_all_count(world, loop):
    keys = {"check_steps": 108, **limited(0.02, pool="mean")}
    verdict = world.study(classifying(world, 8, "metric", loop), {"c": {"fast": True}}, APPROXIMATE, **keys)["c"]
    score = check(verdict, "score")
    assert (score.before, score.after, score.state) == (794 / 872, 789 / 872, "pass")


def test_a_set_that_is_used_up_names_a_limit_that_it_does_settle(world):
    verdict = world.study(classifying(world, 8), {"c": {"fast": True}}, APPROXIMATE, **limited(0.01))["c"]
    assert verdict.status == "deferred" and reason(world, verdict).endswith("could settle `max_drop: 0.018`.")
    assert world.resume(**limited(0.018))["c"].status == "recommended" and not world.launched
    assert world.resume(**limited(0.017))["c"].status == "deferred"


@pytest.mark.parametrize("loop", ["each", "steps"])
def test_a_repeated_input_counts_for_the_mean_and_not_for_the_interval(world, loop):
    def workload(probe, fast=False, times=1):
        for _ in probe.each([0] * times) if loop == "each" else probe.steps():
            world.work(1 if fast else 2)
            probe.labels("accuracy", predicted(fast)[:100], truth=TRUTH[:100])

    def bounds(times):
        keys = {"settings": {"times": times}, "warmup": 0, "steps": 1, "check_steps": times, **limited(0.01)}
        return check(world.study(workload, {"c": {"fast": True}}, APPROXIMATE, **keys)["c"], "score").bounds

    assert bounds(40) == pytest.approx(bounds(1), rel=0.01)


@given(st.integers(0, 999), st.integers(1, 32), st.sampled_from([0.5, 0.9, 0.99]))
def test_batches_of_unlike_items_are_not_taken_for_repeats(seed, size, accuracy):
    batches = np.random.default_rng(seed).random((100, size)) < accuracy
    assert unlike_share(batches.tolist()) >= 0.98


def test_texts_and_tokens_that_are_alike_all_count(world):
    def workload(probe, fast=False):
        for item in probe.each(range(400)):
            world.work(1 if fast else 2)
            wrong = fast and item < 4
            probe.text("said", f"the answer to that is {'no' if wrong else 'yes'}")
            for position in range(5):
                probe.token(position + (wrong and position == 4))

    verdict = world.study(workload, {"c": {"fast": True}}, APPROXIMATE, limits={"wer": 0.02})["c"]
    assert (check(verdict, "wer").value, check(verdict, "token_agreement").value) == (4 / 2400, 1996 / 2000)
    assert verdict.status == "recommended"


def test_an_exact_change_keeps_its_labels_and_an_approximate_one_needs_a_limit(world):
    verdict = world.study(classifying(world, 8), {"c": {"fast": True}})["c"]
    first = min(*ORDER[:7], *ORDER[78:90])
    assert verdict.status == "rejected" and f"in item {first}:" in reason(world, verdict)
    verdict = world.study(classifying(world, 8), {"c": {"fast": True}}, APPROXIMATE)["c"]
    assert ruled(verdict.model_dump(), "deferred", "no-limit", output="accuracy")


@pytest.mark.parametrize(
    ("give", "status", "words"),
    [
        (lambda item, fast: (["POSITIVE"], [1]), "deferred", "gets no item"),
        (lambda item, fast: ([item + (fast and item % 2)], None), "rejected", "100 of 100 to 50 of 100"),
        (lambda item, fast: ([1] * (2 - fast), None), "rejected", "are 100, and the reference's 200"),
        (lambda item, fast: ([item + fast], [item + fast]), "rejected", "100 of 100 to 0 of 100"),
        (lambda item, fast: (np.ones((2, 3)), [1, 1]), "deferred", "6 labels and 2 truths"),
    ],
    ids=["names against numbers", "no truth", "items left out", "its own truths", "logits"],
)
def test_labels_as_people_get_them_wrong(world, give, status, words):
    def workload(probe, fast=False):
        for item in probe.each(range(100)):
            world.work(1 if fast else 2)
            probe.labels("accuracy", *give(item, fast))

    verdict = world.study(workload, {"c": {"fast": True}}, APPROXIMATE, **limited(0.1))["c"]
    assert verdict.status == status and words in reason(world, verdict)


def test_labels_that_go_wrong_only_in_timed_runs_are_rejected(world):
    def workload(probe, fast=False):
        for item in probe.each(range(100)):
            world.work(1 if fast else 2)
            probe.labels("accuracy", item if probe.checking or not fast else -1, truth=item)

    verdict = world.study(workload, {"c": {"fast": True}}, APPROXIMATE, **limited(0.1))["c"]
    assert ruled(verdict.model_dump(), "rejected", "timed-run-differs")


def drawing(world):
    def workload(probe, seed=0, score=0.5, size=16, fault=""):
        for step in probe.steps():
            world.work(1 if seed else 2)
            picture = np.random.default_rng([seed, step]).random((size, size, 3))
            if step == 2 and fault in ("blank", "nan"):
                picture = picture * (0 if fault == "blank" else np.nan)
            if not (fault == "missing" and step == 2):
                probe.frames(picture, range=(0, 1))
            probe.metric("clip", score)

    return workload


JUDGED = {**APPROXIMATE, "judged_by": "clip"}
CLIP = {"limits": {"psnr_db": 35, "scores": {"clip": {"max_drop": 0.02}}}, "previews": []}


def test_several_outputs_that_move_share_one_clause(world):
    def workload(probe, *, shift=0.0):
        for _ in probe.steps():
            world.work(1 if shift else 2)
            probe.tensor("depth", np.ones(8) + shift)
            probe.tensor("normals", np.ones(8) + 2 * shift)
            probe.metric("clip", 0.5)

    text = reason(world, world.study(workload, {"shifted": {"shift": 0.25}}, JUDGED, **CLIP)["shifted"])
    assert "the output moves (tensor error of depth 0.125; tensor error of normals 0.250 at its worst)" in text


def test_scores_judge_other_pictures_and_the_cost_is_stated(world):
    candidates = {
        "other": {"seed": 1, "score": 0.49},
        "larger": {"seed": 1, "size": 24},
        "bad": {"seed": 1, "score": 0},
    }
    other, larger, bad = world.study(drawing(world), candidates, JUDGED, **CLIP).values()
    assert [verdict.status for verdict in (other, larger, bad)] == ["recommended", "recommended", "rejected"]
    assert "clip goes from 0.500 to 0.490 and the output moves (PSNR 7." in reason(world, other)
    assert "24×24" in reason(world, larger) and "no measured cost" not in reason(world, larger)
    assert world.study(drawing(world), candidates, APPROXIMATE, **CLIP)["other"].status == "rejected"


@pytest.mark.parametrize("size", [16, 24])
@pytest.mark.parametrize("fault", ["blank", "nan", "missing"])
def test_no_score_excuses_a_broken_output(world, fault, size):
    verdict = world.study(drawing(world), {"c": {"seed": 1, "fault": fault, "size": size}}, JUDGED, **CLIP)["c"]
    assert verdict.status != "recommended" and found(verdict.model_dump(), "faulty")


def test_what_judges_must_be_measured_and_limited(world):
    verdict = world.study(drawing(world), {"c": {"seed": 1}}, JUDGED, previews=[])["c"]
    assert ruled(verdict.model_dump(), "deferred", "no-limit", output="clip")
    verdict = world.study(drawing(world), {"c": {"seed": 1}}, JUDGED | {"judged_by": ["clpi"]}, **CLIP)["c"]
    assert ruled(verdict.model_dump(), "deferred", "unmeasured", output="clpi")
    with pytest.raises(InputError, match="kind: approximate"):
        world.study(drawing(world), {"c": {"seed": 1}}, {"judged_by": ["clip"]})


DETECTING = """
import numpy as np
def generate(probe, *, cost=2, extra=0):
    with open("launches", "a") as log:
        log.write("x")
    for item in probe.each(range(40)):
        spend(probe, cost)
        probe.tensor("boxes", np.ones((2 + extra, 4)) * (item + 1))
        probe.text("reply", f"So it is <b>{item + (extra and item < 2)}", truth=str(item))

def overlap(reference, candidate):
    return len(reference) / len(candidate)
"""
SCORERS = """
import re
def last_number(text, truth):
    return re.findall(r"\\d+", text)[-1]
def more_boxes(reference, candidate):
    return sum(map(len, candidate)) - sum(map(len, reference))
"""


def test_scorers_of_unlike_shapes_whole_sets_and_truths_and_scoring_again(project):
    project.write("score.py", SCORERS)
    scorers = {
        "overlap": {"function": "work.py:overlap", "output": "boxes"},
        "more": {"function": "score.py:more_boxes", "output": "boxes", "takes": "sets"},
        "right": {"function": "score.py:last_number", "takes": "truth"},
    }
    limits = {"scores": {"overlap": {"min": 0.9}, "right": {"max_drop": 0.3}}}
    candidates = [{"name": "c", "set": {"cost": 1, "extra": 1}, **APPROXIMATE}]
    keys = {"rounds": "auto", "scorers": scorers, "limits": limits, "candidates": candidates}
    project.study(DETECTING, **keys)
    verdict = project.run()["c"]
    scores = {check["output"]: check for check in verdict["checks"] if check["metric"] == "score"}
    assert ruled(verdict, "rejected", "score-missed", output="overlap", worst=2 / 3) and scores["more"]["value"] == 40
    assert (scores["right"]["tally"]["after"], scores["right"]["state"]) == (38, "pass")

    launches, stored = (project.folder / "launches").read_text(), (project.result / "verdict.json").read_text()
    project.study(DETECTING.replace("len(reference) / len(candidate)", "1"), **keys)
    [again] = project.json("harness", "verdict", project.result, "--study", "study.yaml")["candidates"]
    assert not found(again, "score-missed") and (project.result / "verdict.json").read_text() == stored
    assert (project.folder / "launches").read_text() == launches
    assert project.run("--resume")["c"]["status"] == "recommended"
    assert len(list(project.result.glob("runs/c.*.run*.json"))) == 1
    project.call("reportgen", "build", "--strict")
    card = next(project.folder.glob("site/models/*/index.html")).read_text()
    assert "40 of 40 to 38 of 40" in card and "input 1" in card and "lost" in card

    project.study(DETECTING.replace("item + 1", "item + 2"), **keys)
    assert "work.py changed" in project.refuses("harness", "run", "study.yaml", "--out", project.result, "--resume")


def test_an_answer_that_is_a_number_is_no_score_and_a_scorer_s_imports_are_its_code(project):
    project.write("score.py", "import helper\ndef right(text, truth):\n    return helper.kind(text.split('>')[-1])")
    project.write("helper.py", "kind = int")
    keys = {"scorers": {"right": {"function": "score.py:right", "takes": "truth"}}, **ONLY_CHECK}
    project.study(DETECTING, candidates=[{"name": "c", "set": {"cost": 1}}], **keys)
    assert "return an answer as a string" in project.run()["c"]["reasons"][-1]
    project.write("helper.py", "kind = str  # now")
    [again] = project.json("harness", "verdict", project.result, "--study", "study.yaml", "--save")["candidates"]
    assert [check["tally"]["after"] for check in again["checks"] if check["tally"]] == [40]


def test_a_scorer_gets_the_same_rows_on_both_sides(project):
    source = """
    import numpy as np
    def generate(probe, *, batch=1):
        for step in probe.steps():
            spend(probe, 1)
            for rows in np.split(np.arange(12.0).reshape(4, 3) + step, 4 // batch):
                probe.tensor("x", rows)
    def alike(reference, candidate):
        return float(np.array_equal(reference, candidate))
    """
    keys = {"scorers": {"alike": "work.py:alike"}, "limits": {"scores": {"alike": {"min": 1}}}, **ONLY_CHECK}
    project.study(source, candidates=[{"name": "c", "set": {"batch": 4}}], **keys)
    assert {check["state"] for check in project.run()["c"]["checks"]} == {"pass", "shown"}
    assert json.loads(next(project.result.glob("quality/c.*")).read_text())["outputs"][-1]["of"] == "x"
