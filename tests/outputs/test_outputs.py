"""Each kind of output, from the probe to the verdict."""

import jiwer
import numpy as np
import pytest
from conftest import found, ruled
from hypothesis import given
from hypothesis import strategies as st
from scipy import spatial, special, stats

from harness.analysis.quality.metrics import pooled
from harness.present.quality.checks import headline
from harness.present.verdicts import reasons
from harness.quality.arrays import distance
from harness.quality.kinds.texts import compare_texts
from harness.records.outputs import Text

APPROXIMATE = {"kind": "approximate", "approved": "yes"}


def check(verdict, metric):
    return next(check for check in verdict.checks if check.metric == metric)


def reason(world, verdict):
    return reasons(world.result.manifest, verdict)[0]


def decoding(world):
    """Its logits depend on the last token, as a model's do."""

    def workload(probe, noise=0.0, prompts=1000):
        for step in probe.steps():
            token = step % prompts
            for position in range(16):
                world.work(0.01 if noise else 0.02)
                scores = logits_at(step % prompts, position, token, noise)
                token = probe.token(int(scores.argmax()), scores)

    return workload


def logits_at(prompt, position, token, noise):
    chance = np.random.default_rng([prompt, position, token])
    return chance.normal(0, 3, 50) + chance.normal(0, noise, 50)


def test_check_steps_settle_what_a_timed_run_cannot(world):
    candidates, strict = {"close": {"noise": 1e-4}, "far": {"noise": 0.2}}, {"limits": {"token_agreement": 0.99}}
    assert world.study(decoding(world), candidates, APPROXIMATE, steps=3, **strict)["close"].status == "deferred"
    verdicts = world.study(decoding(world), candidates, APPROXIMATE, steps=3, check_steps=60, **strict)
    assert [verdict.status for verdict in verdicts.values()] == ["recommended", "rejected"]
    assert verdicts["close"].speedup.estimate == verdicts["far"].speedup.estimate == pytest.approx(2)
    assert {len(run.steps) for run in world.result.runs if run.purpose == "timed"} == {4}

    divergences, gaps = [], []
    for step in range(61):
        token = step
        for position in range(16):
            a, b = (logits_at(step, position, token, noise) for noise in (0, 0.2))
            divergences.append(stats.entropy(special.softmax(a), special.softmax(b)))
            gaps.append(a.max() - a[b.argmax()])
            token = int(a.argmax())
    tokens = world.result.quality_of("far")[0].output("tokens")
    expected = {"kl": np.mean(divergences), "kl_p99": np.percentile(divergences, 99), "kl_max": max(divergences)}
    assert {name: pooled(tokens)[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    misses = [gap for gap in gaps if gap]
    assert [gap for _, gap in tokens.gaps] == pytest.approx(misses, abs=1e-5)


def test_repeated_prompts_are_no_more_evidence(world):
    keys = {"settings": {"prompts": 2}, "steps": 3, "check_steps": 200, "limits": {"token_agreement": 0.99}}
    verdict = world.study(decoding(world), {"c": {"noise": 1e-4}}, APPROXIMATE, **keys)["c"]
    assert verdict.status == "deferred" and "99% of its outputs repeat" in reason(world, verdict)


@pytest.mark.parametrize(("given", "words"), [(0, "give probe.token the logits"), (9, "only 2 of 9 tokens")])
def test_a_limit_on_kl_needs_logits_for_every_token(world, given, words):
    def workload(probe, fast=False):
        for step in probe.steps():
            world.work(1 if fast else 2)
            probe.token(step, np.arange(10.0) if step < (2 if fast else given) else None)

    verdict = world.study(workload, {"c": {"fast": True}}, limits={"kl": 0.01})["c"]
    assert verdict.status == "deferred" and words in reason(world, verdict)
    assert str(headline(verdict.checks)) == "not established"


def test_labels_have_no_cosine_and_say_when_nothing_limits_them(world):
    def workload(probe, fast=False):
        for step in probe.steps():
            world.work(1 if fast else 2)
            probe.tensor("vector", np.arange(4.0) + step)
            probe.tensor("ids", np.arange(4) + 2**60 + fast)

    assert world.study(workload, {"c": {"fast": True}})["c"].status == "rejected"
    verdict = world.study(workload, {"c": {"fast": True}}, APPROXIMATE, limits={"cosine": 0.99})["c"]
    assert ruled(verdict.model_dump(), "deferred", "no-limit", output="ids")


@pytest.mark.parametrize("kind", ["frames", "tensor", "text", "token"])
def test_timed_runs_are_held_to_the_start_of_a_longer_check_pass(world, kind):
    def workload(probe, fast=False, cheats=False):
        for step in probe.steps():
            world.work(1 if fast else 2)
            seed = step + (cheats and not probe.checking)
            values = np.random.default_rng(seed).integers(0, 255, (1, 16, 16, 3), np.uint8)
            given = {"frames": [values], "tensor": ["x", values / 2], "text": ["x", f"a {seed}"], "token": [seed]}
            getattr(probe, kind)(*given[kind])
        probe.tensor("total", np.array([step]))

    candidates = {"honest": {"fast": True}, "cheat": {"fast": True, "cheats": True}}
    honest, cheat = world.study(workload, candidates, steps=3, check_steps=9, previews=[]).values()
    assert honest.status == "recommended" and cheat.findings[0].kind == "timed-run-differs"


@given(st.integers(0, 1000), st.sampled_from([(5,), (3, 7), (2, 3, 4)]), st.sampled_from([1e-3, 1]))
def test_cosine_and_top1_match_their_definitions(seed, shape, noise):
    chance = np.random.default_rng(seed)
    a = chance.normal(size=shape)
    b = a + chance.normal(0, noise, shape)
    rows = list(zip(a.reshape(-1, shape[-1]), b.reshape(-1, shape[-1]), strict=True))
    cosines, ours = [1 - spatial.distance.cosine(*pair) for pair in rows], distance(a, b)
    assert (ours.mean_cosine, ours.least_cosine) == pytest.approx((np.mean(cosines), min(cosines)))
    assert ours.top1_misses == sum(x.argmax() != y.argmax() for x, y in rows)


def test_masks_and_zeros_do_not_flatter_a_cosine():
    assert distance(np.array([1, 0, -3e38]), np.array([0, 1, -3e38])).least_cosine == 0
    assert distance(np.array([1, 0, -np.inf]), np.array([0, 1, -np.inf])).least_cosine == 0
    assert distance(np.array([[0.0, 0], [1, 1]]), np.array([[0.0, 0], [0, 0]]))[2:4] == (0.5, 0)


def embedding(world):
    def workload(probe, noise=0.0, timed_noise=0.0):
        for step in probe.steps():
            world.work(1 if noise else 2)
            chance = np.random.default_rng(step)
            vectors = chance.normal(size=(50, 64))
            probe.tensor("vectors", vectors + chance.normal(0, noise + timed_noise * (not probe.checking), (50, 64)))

    return workload


def test_embeddings_are_judged_by_cosine(world):
    candidates = {"close": {"noise": 0.01}, "far": {"noise": 0.35}}
    close, far = world.study(embedding(world), candidates, APPROXIMATE).values()
    assert far.status == "deferred" and str(headline(far.checks)).startswith("Cosine 0.8")
    close, far = world.resume(limits={"cosine": 0.99}).values()
    assert (close.status, far.status) == ("recommended", "rejected")
    assert check(far, "cosine").value == pytest.approx(0.94, abs=0.005) and "worst row" in reason(world, far)


def test_a_timed_run_is_held_to_its_check_whatever_the_limit_is_on(world):
    candidates = {"c": {"noise": 1e-6, "timed_noise": 1}}
    verdict = world.study(embedding(world), candidates, APPROXIMATE, limits={"top1_agreement": 0.9})["c"]
    assert check(verdict, "top1_agreement").state == "pass" and verdict.findings[0].kind == "timed-run-differs"


def test_integers_say_how_many_differ_and_where(world):
    def workload(probe, wrong=False):
        for step in probe.steps():
            world.work(1)
            labels = np.arange(20).reshape(4, 5) + step
            labels[2, 3:] += wrong and step == 2
            probe.tensor("labels", labels)

    verdict = world.study(workload, {"c": {"wrong": True}}, steps=4)["c"]
    assert "2 of 100 differ. The first difference is in step 2, at [2, 3]: 15 became 16" in reason(world, verdict)
    assert check(verdict, "differing").value == 0.02


SENTENCES = st.lists(st.sampled_from(["a", "b", "C", "d,"]), max_size=3).map(" ".join)


@given(st.lists(st.tuples(SENTENCES.filter(bool), SENTENCES, SENTENCES), min_size=1, max_size=6))
def test_wer_is_jiwer_s(rows):
    truths, before, after = map(list, zip(*rows, strict=True))
    candidate = [Text(text=text) for text in after]
    plain = compare_texts("t", [Text(text=text) for text in truths], candidate, truths=True)
    assert pooled(plain)["wer"] == pytest.approx(jiwer.wer(truths, after))
    both = compare_texts("t", [Text(text=text, truth=truth) for truth, text, _ in rows], candidate, truths=True)
    assert pooled(both)["wer"] == pytest.approx(jiwer.wer(truths, after) - jiwer.wer(truths, before))


def test_words_in_silence_count_by_the_text():
    heard = compare_texts(
        "t", [Text(text="", truth="")] * 4, [Text(text="thank you"), *[Text(text="")] * 3], truths=True
    )
    assert pooled(heard)["wer"] == 0.5


def test_with_a_truth_other_mistakes_pass_and_more_of_them_fail(world):
    def workload(probe, wrong=(0,)):
        for step in probe.steps():
            world.work(2 if wrong == (0,) else 1)
            truth = [f"w{step}.{index}" for index in range(10)]
            heard = ["oops" if index in wrong else word for index, word in enumerate(truth)]
            probe.text("transcript", " ".join(heard), " ".join(truth))

    candidates = {"other": {"wrong": [5]}, "more": {"wrong": [0, 5]}}
    other, more = world.study(workload, candidates, APPROXIMATE, check_steps=60, limits={"wer": 0.02}).values()
    assert (other.status, more.status) == ("recommended", "rejected")
    assert str(headline(more.checks)) == "WER 10% → 20% (limit rise ≤ 2%)"
    assert world.study(workload, candidates)["other"].findings[0].metric == "changed_words"


def test_a_few_values_that_go_wrong_only_in_a_long_run_are_found(world):
    def workload(probe, fast=False):
        for step in probe.steps():
            world.work(0.5 if fast else 1)
            probe.tensor("y", np.where((np.arange(2000) == 1997) & (fast and step > 9), 0, np.arange(2000.0) + step))

    assert world.study(workload, {"c": {"fast": True}})["c"].status == "rejected"


SPEECH = """
import pathlib, tempfile, time
def generate(probe, *, cost=2, level=1.0, word="cat"):
    for step in probe.steps():
        spend(probe, cost)
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "out.raw")
            path.write_text(f"{level + step} {time.time_ns()}")
            probe.file("audio", path)
        probe.text("said", f"the <b>{word}</b> sat {step}")
"""
SCORER = """
def loudness(reference, candidate):
    print("not JSON")
    before, after = (float(path.read_text().split()[0]) for path in (reference, candidate))
    if after > 90:
        raise ValueError("too loud to score")
    return abs(after - before)
"""


def test_a_scorer_judges_a_file_and_a_page_shows_the_words_that_differ(project):
    project.write("score.py", SCORER)
    settings = [{"level": 1.01}, {"level": 2}, {"level": 99}, {"word": "dog"}]
    candidates = [{"name": f"c{index}", "set": {"cost": 1, **change}} for index, change in enumerate(settings)]
    keys = {"scorers": {"audio": "score.py:loudness"}, "limits": {"scores": {"audio": {"max": 0.1}}}}
    project.study(SPEECH, rounds="auto", steps=1, candidates=candidates, **keys)
    near, far, unscored, other_word = project.run().values()
    assert near["status"] == "recommended" and ruled(far, "rejected", "score-missed", output="audio", worst=1.0)
    assert unscored["status"] == "deferred" and "too loud to score" in unscored["reasons"][0]
    assert found(other_word, "limit-missed", metric="wer", value=0.25)
    project.call("reportgen", "build", "--strict")
    [page] = project.folder.glob("site/results/*/index.html")
    assert "<del>&lt;b&gt;cat&lt;/b&gt;</del> <ins>&lt;b&gt;dog&lt;/b&gt;</ins>" in page.read_text()


def test_a_scorer_that_does_not_exist_is_named_before_anything_runs(project):
    project.write("score.py", SCORER)
    project.study(SPEECH, scorers={"audio": "score.py:loudnes"}, candidates=[{"set": {"cost": 1}}])
    assert "score.py has no function 'loudnes'" in project.refuses("harness", "run", "study.yaml")
