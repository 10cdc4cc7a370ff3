"""Quality that is pooled over a sample, by its interval."""

import numpy as np
import pytest
from scipy import special, stats

from harness.analysis.quality.checker import Checker
from harness.analysis.quality.limits import Limits
from harness.present.quality.checks import check_row, headline, message
from harness.records.policy import Policy, ScoreLimit, Terms
from harness.records.quality import OutputComparison, Quality, Series
from harness.records.run import Run
from harness.records.steps import Step
from harness.stats import sampling
from harness.worker.outputs import logits


def check_of(series, kind="approximate", **terms):
    quality = Quality(variant="v", case="c", outputs=[OutputComparison(kind="any", name="n", series=series)])
    run = Run(variant="v", case="c", group="g", steps=[Step(1)] * len(next(iter(series.values())).values))
    [check] = Checker("c", Limits(Terms(kind=kind, **terms), Policy()), run=run).checks(quality)
    return check


def agreement(misses, tokens, kind="approximate"):
    series = Series(values=[tokens - int(count) for count in misses], reference=[tokens] * len(misses))
    return check_of({"forced_agreeing": series}, kind)


def score(before, after, kind="approximate", sizes=(), **limit):
    series = Series(values=list(after), reference=list(before), sizes=list(sizes))
    return check_of({"score": series}, kind, scores={"n": ScoreLimit(**limit)})


@pytest.mark.parametrize(("good", "items"), [(0, 20), (7, 20), (990, 1000), (400, 400)])
def test_items_that_vary_less_than_chance_get_clopper_and_pearson_s_interval(good, items):
    ours = sampling.share(sampling.Groups([good / 4] * 4, [items / 4] * 4), 0)
    assert ours == pytest.approx(stats.binomtest(good, items).proportion_ci())


@pytest.mark.parametrize(("prompts", "tokens"), [(1, 64), (4, 16), (4, 512), (16, 64), (32, 64), (64, 32), (400, 4)])
@pytest.mark.parametrize("correlation", [1e-6, 0.05, 0.1])
def test_a_model_with_98_percent_agreement_seldom_passes_99(prompts, tokens, correlation):
    chance, weight = np.random.default_rng(prompts), 1 / correlation - 1
    studies = chance.binomial(tokens, chance.beta(0.02 * weight, 0.98 * weight, (200, prompts)))
    assert np.mean([agreement(misses, tokens).state == "pass" for misses in studies]) <= 0.025


@pytest.mark.parametrize(
    ("truth", "state", "least"), [(0.9995, "pass", 0.9), (0.98, "fail", 0.9), (0.99, "missing", 0.95)]
)
def test_2048_tokens_settle_what_is_not_at_the_limit(truth, state, least):
    studies = np.random.default_rng(0).binomial(32, 1 - truth, (200, 64))
    assert np.mean([agreement(misses, 32).state == state for misses in studies]) >= least


def test_the_misses_of_one_prompt_count_for_less_than_as_many_apart():
    assert agreement([1] * 40 + [0] * 24, 32).state == "fail"
    assert agreement([32, 8] + [0] * 62, 32).state == "missing"


def test_an_exact_change_needs_no_interval_to_pass_alike_or_to_fail():
    states = [agreement(misses, 16, "exact").state for misses in ([0, 0], [1, 0], [1] + [0] * 9, [1] + [0] * 99)]
    assert states == ["pass", "fail", "missing", "pass"]


def test_the_steps_that_are_asked_for_do_settle_it():
    check = agreement([0] * 4, 8)
    more = check.finding.more_steps
    assert agreement([0] * (4 + more), 8).state == "pass" and agreement([0] * int(more * 0.8), 8).state == "missing"
    assert f"check_steps: {4 + more}" in message(check)


def test_a_mean_score_has_student_s_interval():
    before = np.random.default_rng(0).normal(0.3, 0.05, 30)
    after = before + np.random.default_rng(1).normal(0, 0.01, 30)
    check = score(before, after, max_drop=0.01, pool="mean")
    assert check.bounds == pytest.approx(stats.ttest_rel(before, after).confidence_interval())
    assert check.state == "pass" and score(before, after, max_drop=0.01).state == "fail"


@pytest.mark.parametrize("items", [20, 100, 600])
def test_an_accuracy_that_drops_by_just_its_limit_seldom_passes(items):
    studies = np.random.default_rng(items).random((300, items)) > 0.01
    passes = [score([1] * items, after, max_drop=0.01, pool="mean").state == "pass" for after in studies]
    assert np.mean(passes) <= 0.025


@pytest.mark.parametrize(
    ("items", "lost", "gained"), [(30, 0.1, 0.02), (200, 0.01, 0), (872, 0.014, 0.008), (50, 0.5, 0.3)]
)
def test_the_interval_of_a_change_in_accuracy_covers_the_truth(items, lost, gained):
    covered, widths = [], []
    for turns in np.random.default_rng(items).choice([-1, 0, 1], (400, items), p=[lost, 1 - lost - gained, gained]):
        low, high = score(1.0 * (turns < 1), 1.0 * (turns > -1), max_drop=0.01, pool="mean").tally.change
        covered.append(low <= gained - lost <= high)
        widths.append(high - low)
    walds = 2 * 1.96 * np.sqrt((lost + gained - (lost - gained) ** 2) / items)
    assert np.mean(covered) >= 0.95 and np.mean(widths) <= walds + 6 / items


@pytest.mark.parametrize("prompts", [8, 64])
def test_the_interval_of_a_mean_kl_covers_the_truth(prompts):
    chance, covered = np.random.default_rng(prompts), []
    for sums in chance.lognormal(0, 0.5, (400, prompts)) * chance.gamma(16, 1 / 16, (400, prompts)):
        low, high = check_of({"kl": Series(values=list(sums), reference=[1] * prompts)}).bounds
        covered.append(low <= np.exp(0.125) <= high)
    assert np.mean(covered) >= 0.92


def test_one_infinite_value_does_not_carry_a_mean():
    assert score([np.inf] * 30, [np.inf, *range(29)], min=30, pool="mean").state == "fail"
    assert score([0.7] * 30, [np.inf, *[0.4] * 29], max_drop=0.01, pool="mean").state == "fail"
    assert score([np.inf] * 30, [np.inf] * 30, min=30, pool="mean").state == "pass"


def test_a_score_reads_as_before_and_after_at_its_worst():
    check = score([0.9, 0.8, 0.7], [0.9, 0.795, 0.71], max_drop=0.01, min=0.1)
    assert str(headline([check])) == "n 0.800 → 0.795 (limit drop ≤ 0.01)"
    assert str(headline([score([1], [1], max_drop=0.01), check])).startswith("n 0.800")
    assert check_row(score([1], [1], max_drop=0.01))["Worst"] == "1.00 → 1.00"
    assert score([0.8], [0.79], max_drop=0.01).state == "pass"


def test_a_miss_never_reads_as_its_limit():
    assert "is 0.9999999, under the limit of 0.99999999" in message(score([1], [0.9999999], min=0.99999999))
    assert message(score([1, 1], [1, np.nan], max_drop=0.1, pool="mean")) == "'n' has a NaN"


def divergences(reference, candidate):
    ours, theirs = [], []
    for index, (a, b) in enumerate(zip(reference, candidate, strict=True)):
        ours.append(logits.divergence(logits.sketch((0, index, 0), logits.log_softmax(a)), logits.log_softmax(b)))
        theirs.append(stats.entropy(special.softmax(a), special.softmax(b)))
    return np.array(ours), np.array(theirs)


@pytest.mark.parametrize("noise", [0.01, 0.3, 3])
def test_kl_is_scipy_s_for_a_small_vocabulary(noise):
    chance = np.random.default_rng(0)
    reference = chance.normal(0, 3, (20, 300))
    reference[:, :5] = -np.inf
    ours, theirs = divergences(reference, reference + chance.normal(0, noise, reference.shape))
    assert ours == pytest.approx(theirs, rel=1e-3)


@pytest.mark.parametrize("spread", [1, 3, 8])
def test_mean_kl_is_scipy_s_from_3_kb_a_token_of_a_large_vocabulary(spread):
    chance = np.random.default_rng(spread)
    reference = chance.normal(0, spread, (60, 150_000))
    ours, theirs = divergences(reference, reference + chance.normal(0, 0.1, reference.shape))
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.03) and logits.SKETCH.itemsize < 3100


def test_kl_at_its_edges():
    reference = np.random.default_rng(0).normal(0, 3, (1, 5000))
    elsewhere, ruled_out = reference.copy(), reference.copy()
    elsewhere[0, reference.argmin()], ruled_out[0, reference.argmax()] = 14, -np.inf
    assert divergences(reference, reference + 7)[0] < 1e-9 and divergences(reference, ruled_out)[0] == np.inf
    ours, theirs = divergences(reference, elsewhere)
    assert ours == pytest.approx(theirs, rel=0.1)
