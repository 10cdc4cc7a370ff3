"""A recommended gain is one that a long run would show by the wall clock, on new inputs."""

import collections

import numpy as np
import pytest
from conftest import found, ruled
from workloads import pipeline, plain, purposes

from harness.analysis.verdict.decide import decide
from harness.present import verdicts as words
from harness.worker.outputs.storage import Storage


def judged(world, baseline, change, workload=pipeline, **keys):
    return world.study(workload(world), {"c": change}, settings=baseline, **keys)["c"].model_dump()


def wins(verdict, speedup, rel=0.02):
    return ruled(verdict, "recommended", "clears-bar", speedup={"estimate": pytest.approx(speedup, rel=rel)})


def gains_nothing(verdict):
    return ruled(verdict, "rejected", "under-bar", speedup={"estimate": pytest.approx(1, abs=0.02)})


def test_a_winner_is_confirmed_once_on_steps_that_no_run_has_reached_and_a_loser_never(world):
    world.study(plain(world), {"c": {"step_s": 0.02}, "d": {"step_s": 0.03}, "slow": {"step_s": 0.08}})
    confirmations = [run for run in world.result.runs if run.purpose == "confirm"]
    longest = max(len(run.steps) for run in world.result.runs if run.purpose != "confirm")
    assert sorted(run.variant for run in confirmations) == ["baseline", "c", "d"]
    assert all(run.first_new == longest and len(run.steps) >= 3 * longest - 2 for run in confirmations)


@pytest.mark.parametrize(
    ("target", "ahead", "host_s"), [("latency", 1, 0), ("throughput", 3, 0.04), ("latency", 100, 0.045)]
)
def test_work_sent_ahead_gains_nothing_where_the_device_is_the_limit(world, target, ahead, host_s):
    """Interleaved, these show 5,000×, 1.25× and 1.11×."""
    verdict = judged(world, {"job_s": 0.05, "host_s": host_s, "beside": True}, {"ahead": ahead}, target=target)
    assert gains_nothing(verdict) and found(verdict, "overruled") and verdict["gate"]["outcome"] == "passed"


def test_real_overlap_wins_at_its_true_size_and_all_its_figures_say_so(world):
    verdict = judged(world, {"job_s": 0.06, "host_s": 0.03}, {"ahead": 1})
    assert wins(verdict, 1.5) and found(verdict, "overruled")[0]["in_rounds"]["estimate"] > 2
    assert (verdict["against_measures"]["mean_step_s"], verdict["measures"]["mean_step_s"]) == pytest.approx(
        (0.09, 0.06), rel=0.01
    )


@pytest.mark.parametrize("job_s", [0.03, 0.01])
def test_free_time_for_the_baseline_hides_no_gain(world, job_s):
    assert wins(judged(world, {"job_s": 0.06, "host_s": 0.03, "ahead": 1}, {"job_s": job_s}), 2)


def test_one_that_is_overruled_costs_the_others_nothing(world):
    verdicts = world.study(
        pipeline(world), {"c": {"ahead": 1}, "half": {"job_s": 0.03}}, settings={"job_s": 0.06}, rounds=5
    )
    assert [verdict.status for verdict in verdicts.values()] == ["rejected", "recommended"]
    assert [purposes(world, name)["confirm"] for name in ("baseline", "c", "half")] == [3, 3, 1]


def test_one_that_is_overruled_names_the_baseline_that_it_is_set_against(world):
    world.takes = lambda seconds: seconds * (1.2 if purposes(world)["confirm"] else 1)
    verdict = judged(world, {"job_s": 0.06, "host_s": 0.03}, {"ahead": 1})
    [note] = found(verdict, "own-baseline")
    assert note["own"] == verdict["against_measures"]["mean_step_s"]
    assert note["own"] != note["shown"] == decide(world.result).baseline.measures["mean_step_s"]


def test_slow_storing_is_nobody_s_gain(world, monkeypatch):
    store = Storage.array
    monkeypatch.setattr(Storage, "array", lambda *arguments: world.work(0.1) or store(*arguments))
    assert wins(judged(world, {"job_s": 0.06}, {"job_s": 0.03}), 2) and purposes(world)["confirm"] == 1
    assert gains_nothing(judged(world, {"job_s": 0.06}, {"ahead": 1}))


def test_a_lazy_value_is_made_real_on_the_clock(world):
    assert gains_nothing(judged(world, {"job_s": 0.03}, {"lazy": True}))


@pytest.mark.parametrize(("chunk", "steps"), [(16, 32), (16, 8), (16, 20), (16, 31), (64, 8), (4, 6), (200, None)])
def test_doing_many_steps_at_once_gains_nothing(world, chunk, steps):
    verdict = judged(world, {"job_s": 0.02, "host_s": 0.002}, {"chunk": chunk}, steps=steps)
    assert verdict["status"] != "recommended" and verdict["speedup"]["low"] < 1.05


@pytest.mark.parametrize("mode", ["turns", "solo"])
def test_a_backlog_at_the_end_counts_and_a_fixed_teardown_does_not(world, mode):
    assert gains_nothing(judged(world, {"job_s": 0.05, "host_s": 0.02, "beside": True}, {"behind": True}, mode=mode))
    assert wins(judged(world, {"job_s": 0.03, "host_s": 0.02}, {"behind": True}, mode=mode), 5 / 3)
    assert wins(judged(world, {"step_s": 0.3}, {"step_s": 0.1, "exit_s": 2}, plain, mode=mode), 3)


@pytest.mark.parametrize(("load_s", "status"), [(0.5, "recommended"), (30, "opt-in")])
def test_a_one_time_set_up_keeps_its_gain_and_a_long_one_is_a_cost(world, load_s, status):
    verdict = judged(world, {}, {"step_s": 0.002, "load_s": load_s}, plain)
    assert (verdict["status"], verdict["speedup"]["estimate"]) == (status, pytest.approx(20)) and found(
        verdict, "break-even"
    )
    rounds_s = sum(run.startup_s + sum(run.steps.seconds) for run in world.result.runs if run.purpose == "timed")
    assert sum(sum(run.steps.seconds) for run in world.result.runs if run.purpose == "confirm") < max(rounds_s, 11)


def test_a_queue_that_filled_while_the_model_loaded_runs_dry(world):
    def run(probe, *, depth=1, make_s=0.03):
        producer = world.device()
        jobs = collections.deque(producer.submit(make_s) for _ in range(depth))
        world.work(1)
        for step in probe.steps():
            producer.wait(jobs.popleft())
            jobs.append(producer.submit(make_s))
            world.work(0.016)
            probe.token(step)

    deep, faster = world.study(run, {"deep": {"depth": 32}, "faster": {"make_s": 0.02}}, mode="solo").values()
    assert not deep.kept and wins(faster.model_dump(), 1.5)


@pytest.mark.parametrize("growth_s", [2e-3, 2e-4, 5e-5])
def test_steps_that_keep_growing_do_not_win(world, growth_s):
    verdict = world.study(plain(world), {"c": {"step_s": 0.008, "growth_s": growth_s}})["c"]
    said = " ".join(words.reasons(world.result.manifest, verdict))
    assert not verdict.kept and "`steps`" not in said and "would settle it" not in said


def test_bursts_that_lower_only_the_median_are_no_secondary_gain(world):
    verdict = judged(world, {"job_s": 0.029, "host_s": 0.0058}, {"host_s": 0.0046, "chunk": 2}, steps=9, rounds=3)
    assert verdict["status"] == "rejected"


@pytest.mark.parametrize(("step", "stall_s"), [(30, 0.6), (45, 0.3), (100, 0.6)])
def test_one_late_stall_is_weighed_against_all_the_new_steps(world, step, stall_s):
    change = {"step_s": 0.01, "times": {str(step): stall_s}}
    assert wins(judged(world, {"step_s": 0.02}, change, plain), 2, rel=0.1)


@pytest.mark.parametrize(("step_s", "warned"), [(2e-5, True), (1e-3, False)])
def test_steps_that_are_mostly_the_probe_get_a_warning(world, step_s, warned):
    verdict = judged(world, {"step_s": step_s}, {"same": True}, plain, rounds=3, steps=20)
    assert bool(found(verdict, "short-steps")) == warned


def test_steps_that_grow_alike_on_both_sides_keep_their_gain(world):
    assert wins(judged(world, {"growth_s": 1e-3}, {"step_s": 0.02, "growth_s": 5e-4}, plain), 2)


@pytest.mark.parametrize(
    ("baseline_mb", "leak_mb", "status"), [(0, 6, "opt-in"), (0, 0.5, "opt-in"), (6, 6, "recommended")]
)
def test_memory_that_grows_beyond_the_baseline_s_is_a_cost(world, baseline_mb, leak_mb, status):
    verdict = judged(world, {"leak_mb": baseline_mb}, {"step_s": 0.02, "leak_mb": leak_mb}, plain)
    each = [finding["extra_bytes"] / finding["steps"] / 2**20 for finding in found(verdict, "memory-grows")]
    assert (verdict["status"], each) == (status, [pytest.approx(leak_mb)] if status == "opt-in" else [])


def test_a_cache_of_parts_that_gains_more_the_longer_it_runs_wins(world):
    def run(probe, *, fast=False):
        for step in probe.steps():
            world.work(0.01 + 0.04 / (1 + step * fast))
            probe.token(step)

    assert world.study(run, {"c": {"fast": True}})["c"].status == "recommended" and purposes(world)["confirm"] == 1


@pytest.mark.parametrize(("error", "status"), [(0.5, "rejected"), (np.nan, "rejected"), (1e-8, "recommended")])
def test_outputs_on_new_steps_are_held_to_the_baseline_s(world, error, status):
    def run(probe, *, fast=False):
        for step in probe.steps():
            world.work(0.02 if fast else 0.04)
            probe.tensor("y", np.array([step + 1.0]) * (1 + error if fast and step > 20 else 1) + 0)

    verdict = world.study(run, {"c": {"fast": True}}, limits={"tensor_error": 2e-9})["c"].model_dump()
    assert verdict["status"] == status and bool(found(verdict, "timed-run-differs", in_confirmation=True)) == (
        status == "rejected"
    )


def test_one_that_fails_on_new_steps_alone_is_rejected(world):
    verdict = judged(world, {}, {"step_s": 0.02, "inputs": 20}, plain)
    assert ruled(verdict, "rejected", "failed", failure={"in_confirmation": True})


def test_a_confirmation_that_the_budget_cut_off_wins_nothing_until_it_is_made(world):
    assert wins(judged(world, {"load_s": 10}, {"step_s": 0.02}, plain, budget_s=80), 2)  # the first is made anyway
    later = {"step_s": 0.02, "times": {str(step): 0.03 for step in range(11, 5000)}}
    verdict = judged(world, {"load_s": 10}, later, plain, budget_s=80)
    assert ruled(verdict, "deferred", "unconfirmed") and verdict["gate"]["outcome"] == "no-evidence"
    assert world.resume(budget_s=1e6)["c"].status == "recommended" and purposes(world) == {"confirm": 2}


def text(world):
    def run(probe, *, prefill_s=0.2, token_s=0.02, held=False):
        for step in probe.steps():
            world.work(prefill_s + 4 * token_s * held)
            for position in range(4):
                world.work(1e-5 if held else token_s)
                probe.token(step + position)

    return run


def test_tokens_handed_over_at_the_end_gain_nothing(world):
    verdict = judged(world, {}, {"held": True}, text)
    assert gains_nothing(verdict) and found(verdict, "price", shift={"measure": "ttft_s"})


def test_the_mean_step_decides_unless_the_study_names_another_measure(world):
    changes = {"prefill": {"prefill_s": 0.01}, "decode": {"token_s": 0.01}}
    prefill, decode = world.study(text(world), changes).values()
    assert wins(prefill.model_dump(), 0.28 / 0.09) and wins(decode.model_dump(), 0.28 / 0.24)
    assert decode.measures["tpot_s"] == pytest.approx(0.01) and decide(world.result).pick == "prefill"
    assert wins(judged(world, {}, changes["prefill"], text, measure="ttft_s"), 0.22 / 0.03)
    assert wins(judged(world, {}, changes["decode"], text, measure="tpot_s"), 2)


@pytest.mark.parametrize(("requests", "step_s"), [(2, 0.01), (32, 0.16)])
def test_unequal_requests_give_no_ratio_in_either_direction(world, requests, step_s):
    def run(probe, *, requests=8, step_s=0.04):
        for step in probe.steps():
            world.work(step_s)
            probe.requests(requests)
            probe.token(step)

    verdict = world.study(run, {"c": {"requests": requests, "step_s": step_s}})["c"].model_dump()
    assert ruled(verdict, "deferred", "unequal-work", quantity="requests")
    assert (verdict["speedup"], verdict["moved"]) == (None, [])


@pytest.mark.parametrize("first_to_load", ["baseline", "c"])
def test_one_that_fails_in_company_is_tried_alone(world, first_to_load):
    loaded = []

    def run(probe, *, name="baseline"):
        if loaded and (name != first_to_load):
            raise RuntimeError("The engine could not start.")
        loaded.append(name)
        try:
            for step in probe.steps():
                world.work(0.04 if name == "baseline" else 0.02)
                probe.token(step)
        finally:
            loaded.remove(name)

    assert wins(world.study(run, {"c": {"name": "c"}})["c"].model_dump(), 2) and world.modes == {"solo": ["c"]}
    assert "could not start" in world.result.manifest.groups[0].reason and not decide(world.result).baseline_failed
