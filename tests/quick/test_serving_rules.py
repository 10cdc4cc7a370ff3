"""Goals, failures and gaps of a server, from requests whose times are given."""

import dataclasses

import numpy as np
import pytest
from conftest import found, ruled
from made_up import result, side
from scipy import stats

from harness.analysis.timing.requests import times_s
from harness.analysis.verdict.decide import decide
from harness.present.verdicts import reasons
from harness.records.policy import Policy
from harness.records.run import Reported, Request
from harness.stats.percentiles import count_to_show, is_shown
from harness.stats.sampling import difference_of_shares
from harness.workloads.serving.stream import Stream


def load(count, ttft_s, gap_s, *, per_chunk=1, late=(), failed=0, pause_s=0):
    requests = []
    for number in range(count):
        first_s = ttft_s + (number in late)
        times = [first_s + gap_s * chunk + pause_s * (chunk > 3) for chunk in range(24 // per_chunk)]
        error = "HTTP 500" if number < failed else ""
        facts = {"chunks_s": times, "seconds": times[-1], "output_tokens": 24, "error": error}
        requests.append(Request(due_s=number * times[-1], **facts))
    counts = {"completed": count - failed, "failed": failed}
    return {"requests": requests, "counts": counts, "settings": {"concurrency": 4, "output_tokens": 24}}


def judged(baseline, candidate, goal=(), stopping="fixed"):
    """Each side is a load, or one for each round."""
    made = result({"c": side()}, rounds=3, policy=Policy(goal=dict(goal)), servers="started", stopping=stopping)
    made = dataclasses.replace(made, manifest=made.manifest.model_copy(update={"rounds": 20}))
    for index, run in enumerate(made.runs):
        loads = candidate if run.variant == "c" else baseline
        facts = loads[run.round] if isinstance(loads, list) else loads
        own = Reported(variant=run.variant, case=run.case, round=run.round, part="concurrency=4", producer="", **facts)
        made.runs[index] = run.model_copy(update={"benchmarks": [own], "served": True})
    [verdict] = decide(made).candidates
    return verdict.model_dump() | {"said": reasons(made.manifest, verdict)[0]}


def test_a_percentile_takes_as_many_requests_as_mlperf_asks():
    assert [count_to_show(share) for share in (0.9, 0.99)] == [64, 662]
    assert count_to_show(0.99, 0.011) is None and is_shown(0.99, 2000, 5) and not is_shown(0.99, 2000, 15)


def test_a_tail_that_is_just_at_its_goal_is_seldom_shown_to_meet_it():
    assert np.mean([is_shown(0.99, 1500, over) for over in np.random.default_rng(0).binomial(1500, 0.01, 999)]) < 0.02


def test_a_tail_goal_is_met_only_with_enough_requests():
    goal = {"p99_ttft_s": 0.5}
    verdict = judged(load(16, 0.2, 0.02), load(16, 0.1, 0.01), goal)
    assert ruled(verdict, "deferred", "goal-unsettled", requests=48, needed=662) and "221 in each" in verdict["said"]
    assert verdict["gate"]["outcome"] == "passed" and verdict["loads_unsettled"] and not verdict["load_met"]
    assert judged(load(221, 0.2, 0.02), load(221, 0.1, 0.01), goal)["status"] == "recommended"


@pytest.mark.parametrize(("count", "standing"), [(16, "settled"), (100, "open")])
def test_more_rounds_are_made_where_they_could_bring_enough(count, standing):
    verdict = judged(load(count, 0.2, 0.02), load(count, 0.1, 0.01), {"p99_ttft_s": 0.5}, "looks")
    assert verdict["standing"] == standing


def test_a_tail_that_one_round_has_counts():
    rounds = [load(300, 0.1, 0.01, late=range(20 * (number == 1))) for number in range(3)]
    verdict = judged(load(300, 0.2, 0.02), rounds, {"p99_ttft_s": 0.5})
    assert verdict["measures"]["p99_ttft_s"] == pytest.approx(1.1) and found(verdict, "missed-goal")


@pytest.mark.parametrize(
    ("count", "before", "after", "status"),
    [
        (1000, 10, [10, 10, 11], "recommended"),
        (1000, 0, [1, 0, 0], "recommended"),
        (16, 0, [1, 1, 0], "deferred"),
        (100, 1, [9, 9, 9], "rejected"),
    ],
)
def test_failures_are_compared_with_an_interval(count, before, after, status):
    rounds = [load(count, 0.1, 0.01, failed=failed) for failed in after]
    assert judged(load(count, 0.2, 0.02, failed=before), rounds)["status"] == status


def test_the_interval_of_two_shares_is_newcombe_s():
    assert difference_of_shares((56, 70), (48, 80)) == pytest.approx((0.0524, 0.3339), abs=1e-4)
    assert difference_of_shares((5, 56), (0, 10**9))[0] == pytest.approx(
        stats.binomtest(5, 56).proportion_ci(method="wilson").low, abs=1e-6
    )


def test_a_longer_gap_with_more_tokens_in_it_is_no_cost_and_a_stall_is():
    assert judged(load(16, 0.2, 0.02), load(16, 0.2, 0.03, per_chunk=3))["status"] == "recommended"
    assert judged(load(16, 0.2, 0.05), load(16, 0.2, 0.03, per_chunk=3, pause_s=0.4))["status"] == "opt-in"


@pytest.mark.parametrize(
    ("goal", "pause_s", "status"),
    [
        ({"tpot_s": 0.25, "ttft_s": 1}, 0.5, "recommended"),
        ({"tpot_s": 0.25, "ttft_s": 1}, 1.5, "opt-in"),
        ({"ttft_s": 1}, 0, "opt-in"),
    ],
)
def test_continuous_batching_within_the_goal_has_no_cost(goal, pause_s, status):
    assert judged(load(16, 4, 0.02), load(16, 0.3, 0.05, pause_s=pause_s), goal)["status"] == status


def test_tokens_that_are_held_back_for_the_first_chunk_do_not_shorten_tpot():
    stream = Stream(times=[0.15, 0.18, 0.21, 0.24], chunks=["word " * 5, *["word "] * 3], output_tokens=8)
    request = Request(due_s=0, chunks_s=stream.times, seconds=0.24, output_tokens=8, first_tokens=stream.first_tokens)
    assert times_s([request])["tpot"] == pytest.approx([0.03])
