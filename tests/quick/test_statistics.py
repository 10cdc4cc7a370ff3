import math

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from made_up import result, side

from harness.analysis.timing.measures import Timed, read_all
from harness.analysis.verdict.decide import decide
from harness.present import wording
from harness.records.run import Delivery, Run
from harness.records.steps import Step
from harness.stats import intervals, multiplicity, sequential, student

ratios = st.lists(st.floats(0.1, 10), min_size=2, max_size=12).filter(lambda values: np.std(values) > 1e-6)


@given(ratios)
def test_interval_matches_scipy(values):
    interval = intervals.paired(values)
    low, high = scipy.stats.ttest_1samp(np.log(values), 0).confidence_interval()
    assert (interval.low, interval.estimate, interval.high) == pytest.approx(
        (math.exp(low), scipy.stats.gmean(values), math.exp(high))
    )


@given(st.lists(st.floats(0, 1e6), min_size=1), st.floats(0, 1))
def test_percentile_matches_numpy(values, share):
    assert intervals.percentile(values, share) == pytest.approx(np.quantile(values, share), abs=1e-6)


@pytest.mark.parametrize("rounds", [3, 7])
def test_interval_covers_the_truth_under_drift_process_effects_and_spikes(rounds):
    chance, covered, trials = np.random.default_rng(rounds), 0, 500
    for _ in range(trials):
        drift = chance.lognormal(0, 0.4, (rounds, 8))
        times = [
            drift
            * chance.lognormal(0, 0.03, (rounds, 1))
            * chance.lognormal(0, 0.05, drift.shape)
            * np.where(chance.random(drift.shape) < 0.05, 3, 1)
            for _ in range(2)
        ]
        made = result(
            {"c": side(lambda r, s, _, t=times: t[0][r, s] / 1.15, quality=None)},
            side(lambda r, s, _, t=times: t[1][r, s]),
            rounds=rounds,
            steps=8,
        )
        speedup = decide(made).candidates[0].speedup
        covered += speedup.low <= 1.15 <= speedup.high
    assert 0.92 <= covered / trials <= 0.98


def test_rounds_to_settle_would_settle():
    speedup = intervals.paired([1.02, 1.16, 1.09])
    needed = sequential.Question(speedup, 1.05, intervals.PLAIN).size_to_settle()
    spread, distance = np.std(np.log([1.02, 1.16, 1.09]), ddof=1), math.log(speedup.estimate / 1.05)
    assert [scipy.stats.t.ppf(0.975, n - 1) * spread / n**0.5 < distance for n in (needed - 1, needed)] == [False, True]


def test_summary_leaves_out_warm_up_and_cache_fill():
    steps = [Step(seconds=9, phase="warmup"), Step(seconds=5, phase="fill")]
    steps += [Step(seconds=seconds, tokens=3, token_s=[0.5, 0.6, 0.9]) for seconds in (1, 2, 6)]
    run = Run(variant="v", case="c", group="g", steps=steps)
    expected = {
        "step_s": 2,
        "mean_step_s": 3,
        "p90_step_s": 5.2,
        "fill_step_s": 5,
        "ttft_s": 0.5,
        "tpot_s": 0.2,
        "tokens_per_s": 1,
    }
    measures = read_all(Timed(run, run.steady))
    assert {name: measures[name] for name in expected} == pytest.approx(expected)
    assert "fps" not in measures


def test_a_stall_is_a_gap_longer_than_the_frames_before_it_last():
    produced = [Delivery(at_s=at, step=step, count=4) for step, at in enumerate([0, 0.4, 0.8, 1.6, 2.0])]
    run = Run(variant="v", case="c", group="g", steps=[Step(seconds=0.4)] * 5, produced=produced)
    assert read_all(Timed(run, run.steady, goal_fps=10))["stalls"] == 1


@pytest.mark.parametrize(
    ("value", "text"), [(0.99996, "1.00 s"), (0.01234, "12.3 ms"), (2.5e-7, "250 ns"), (1234.5, "1,234 s")]
)
def test_times_have_three_digits_and_a_unit(value, text):
    assert wording.seconds(value) == text


@given(st.integers(1, 999), st.floats(-7, math.log10(0.4)))
def test_student_s_t_is_scipy_s(freedom, exponent):
    risk = 10**exponent
    t = scipy.stats.t.isf(risk, freedom)
    assert (student.critical(freedom, risk), student.tail(t, freedom)) == pytest.approx((t, risk), rel=1e-6)


@given(st.lists(st.floats(0.01, 3), min_size=1, max_size=8))
def test_a_win_among_many_is_hochberg_s(values):
    """By his adjusted p-values: from the largest down, the least so far of each one times its rank."""
    ordered = sorted(values, reverse=True)
    adjusted = np.minimum.accumulate(np.array(ordered) * np.arange(1, len(values) + 1))
    expected = {value: bool(least <= 1) for value, least in zip(ordered, adjusted, strict=True)}
    assert {value: multiplicity.family_size(value, values) is None for value in values} == expected


def test_parts_of_unlike_size_are_pooled_as_a_ratio_of_totals():
    chance, sizes, hits = np.random.default_rng(0), np.array([40, 80, 160, 320, 320]), 0
    for _ in range(1000):
        times = chance.gamma(4 * sizes, 1 / 8)
        interval = intervals.pooled(list(sizes / times), list(sizes))
        assert interval.estimate == pytest.approx(sizes.sum() / times.sum())
        hits += interval.low <= 2 <= interval.high
    assert 920 <= hits <= 980
