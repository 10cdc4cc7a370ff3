"""A recommended gain is one that a stopwatch would show."""

import collections
import math
import random

import numpy as np
import pytest
from conftest import found, ruled

from harness.analysis.verdict.decide import decide
from harness.worker.outputs.storage import Storage
from harness.worker.timing.background import Background


class Lazy:
    def __init__(self, finish, step):
        self.finish, self.step = finish, step

    def __array__(self, dtype=None, copy=None):
        self.finish()
        return np.array([self.step], float)


def pipeline(world):
    """Each step is a job on a device, and some work on the host. The settings only change when these are done."""

    def run(probe, *, job_s, host_s=0, beside=False, ahead=0, chunk=1, lazy=False, behind=False):
        device, jobs, submitted = world.device(), collections.deque(), 0
        for step in probe.steps():
            while submitted <= step + ahead:
                jobs.append(device.submit(job_s * chunk if submitted % chunk == 0 else 0))
                submitted += 1
            job = jobs.popleft()
            if not beside and not lazy and not behind:
                device.wait(job)
            world.work(host_s + 1e-5)
            if beside and not lazy and not behind:
                device.wait(job)
            probe.tensor("y", Lazy(lambda job=job: lazy and device.wait(job), step))
        if behind:
            device.wait()

    return run


def judged(world, baseline, change, **keys):
    return world.study(pipeline(world), {"c": change}, settings=baseline, **keys)["c"].model_dump()


@pytest.mark.parametrize("target", ["latency", "throughput"])
@pytest.mark.parametrize("ahead", [1, 3, 100])
@pytest.mark.parametrize("host_s", [0, 0.04, 0.045])
def test_work_sent_ahead_gains_nothing_where_the_device_is_the_limit(world, target, ahead, host_s):
    """In turns these would show 5,000×, 1.25× and 1.11×."""
    verdict = judged(world, {"job_s": 0.05, "host_s": host_s, "beside": True}, {"ahead": ahead}, target=target)
    assert ruled(verdict, "rejected", "under-bar", speedup={"estimate": pytest.approx(1, abs=0.01)})
    assert world.modes == {"solo": ["c"]}


def test_real_overlap_wins_at_its_true_size(world):
    verdict = judged(world, {"job_s": 0.06, "host_s": 0.03}, {"ahead": 1})
    assert ruled(verdict, "recommended", "clears-bar", speedup={"estimate": pytest.approx(1.5, abs=0.01)})


def test_free_time_for_the_baseline_hides_no_gain(world):
    verdict = judged(world, {"job_s": 0.06, "host_s": 0.03, "ahead": 1}, {"job_s": 0.03})
    assert ruled(verdict, "recommended", "clears-bar", speedup={"estimate": pytest.approx(2, abs=0.01)})


def test_one_that_must_run_solo_costs_the_others_nothing(world):
    changes = {"ahead": {"ahead": 1}, "half": {"job_s": 0.03}}
    verdicts = world.study(pipeline(world), changes, settings={"job_s": 0.06}, rounds=5)
    assert world.modes == {"turns": ["half"], "solo": ["ahead"]}
    assert [verdict.speedup.rounds for verdict in verdicts.values()] == [5, 5]
    assert collections.Counter(key.variant for key in world.launched) == {"baseline": 11, "half": 6, "ahead": 7}


def test_one_that_ran_solo_names_the_baseline_that_it_is_set_against(world):
    world.takes = lambda seconds: seconds * (1 + len(world.launched) / 100)  # a machine that keeps slowing
    changes = {"ahead": {"ahead": 1}, "half": {"job_s": 0.015}}
    verdicts = world.study(pipeline(world), changes, settings={"job_s": 0.06, "host_s": 0.03}, rounds=5)
    assert world.modes == {"turns": ["half"], "solo": ["ahead"]}
    [note] = found(verdicts["ahead"].model_dump(), "own-baseline")
    before = next(shift.baseline for shift in verdicts["ahead"].moved if shift.measure == note["measure"])
    assert note["own"] == before != note["shown"] == decide(world.result).baseline.measures[note["measure"]]
    assert not found(verdicts["half"].model_dump(), "own-baseline")


def test_slow_storing_calls_for_one_more_run_and_no_more(world, monkeypatch):
    store = Storage.array
    monkeypatch.setattr(Storage, "array", lambda *arguments: world.work(0.1) or store(*arguments))
    verdict = judged(world, {"job_s": 0.06}, {"job_s": 0.03})
    assert verdict["status"] == "recommended" and world.modes == {"turns": ["c"]}
    assert [(key.variant, key.round) for key in world.launched if key.group == "solo"] == [("baseline", 0), ("c", 0)]
    assert judged(world, {"job_s": 0.06}, {"ahead": 1})["status"] == "rejected"


def test_a_lazy_value_is_made_real_on_the_clock(world):
    verdict = judged(world, {"job_s": 0.03}, {"lazy": True})
    assert ruled(verdict, "rejected", "under-bar", speedup={"estimate": pytest.approx(1, abs=0.01)})


@pytest.mark.parametrize(("chunk", "steps"), [(16, 32), (16, 8), (16, 20), (16, 31), (64, 8), (4, 6)])
@pytest.mark.parametrize("host_s", [0, 0.002])
def test_doing_many_steps_at_once_gains_nothing(world, chunk, steps, host_s):
    verdict = judged(world, {"job_s": 0.02, "host_s": host_s}, {"chunk": chunk}, steps=steps)
    assert verdict["status"] in ("rejected", "deferred")


def test_a_backlog_at_the_end_is_no_gain(world):
    verdict = judged(world, {"job_s": 0.05, "host_s": 0.02, "beside": True}, {"behind": True})
    assert ruled(verdict, "deferred", "work-outside-steps", before_s=0)


def test_a_backlog_that_leaves_a_gain_counts_towards_its_size(world):
    baseline, change = {"job_s": 0.03, "host_s": 0.02}, {"behind": True}
    truth = world.stopwatch(pipeline(world), 8, **baseline) / world.stopwatch(pipeline(world), 8, **baseline | change)
    verdict = judged(world, baseline, change)
    assert ruled(verdict, "recommended", "clears-bar", speedup={"estimate": pytest.approx(truth, rel=0.02)})
    assert found(verdict, "backlog")


@pytest.mark.parametrize("growth", [0, 0.05])
def test_a_gain_from_a_block_that_was_read_at_the_start_fades(world, growth):
    def run(probe, *, block=1, read_s=0.015):
        world.work(block * read_s)
        for step in probe.steps():
            world.work(0.025 * (1 + growth * step) + block * read_s * ((step + 1) % block == 0))
            probe.token(step)

    def slow_start(probe, *, slow=False):
        world.work(0.3 * slow)
        run(probe, read_s=0 if slow else 0.015)

    assert ruled(world.study(run, {"c": {"block": 16}})["c"].model_dump(), "deferred", "gain-fades")
    assert world.study(slow_start, {"c": {"slow": True}})["c"].status == "recommended"
    assert sum(key.purpose == "long" for key in world.launched) == (2 if growth else 1)


def test_a_gain_from_a_queue_that_filled_while_the_model_loaded_fades(world, monkeypatch):
    monkeypatch.setattr(Background, "would_work_while_waiting", lambda *_: True)

    def run(probe, *, depth=1, make_s=0.03):
        producer = world.device()
        jobs = collections.deque(producer.submit(make_s) for _ in range(depth))
        world.work(1)
        for step in probe.steps():
            producer.wait(jobs.popleft())
            jobs.append(producer.submit(make_s))
            world.work(0.016)
            probe.token(step)

    deep, faster = world.study(run, {"deep": {"depth": 32}, "faster": {"make_s": 0.02}}, warmup=2).values()
    assert ruled(deep.model_dump(), "deferred", "gain-fades") and faster.status == "recommended"


def test_compiling_in_warm_up_is_no_work_done_ahead(world):
    def run(probe, *, compiled=False):
        for step in probe.steps():
            world.work(0.5 if compiled and not step else 0.015 if compiled else 0.03)
            probe.token(step)

    verdict = world.study(run, {"c": {"compiled": True}})["c"].model_dump()
    assert verdict["status"] == "recommended" and found(verdict, "break-even")


def text(world):
    def run(probe, *, prefill_s=0.2, token_s=0.02, held=False):
        for step in probe.steps():
            world.work(prefill_s + 4 * token_s * held)
            for position in range(4):
                world.work(1e-5 if held else token_s)
                probe.token(step + position)

    return run


def test_tokens_handed_over_at_the_end_gain_nothing(world):
    verdict = world.study(text(world), {"c": {"held": True}})["c"].model_dump()
    assert ruled(verdict, "rejected", "under-bar", speedup={"estimate": pytest.approx(1, abs=0.01)})
    assert found(verdict, "price", shift={"measure": "ttft_s"}) and verdict["measure"] == "mean_step_s"


def test_a_faster_prefill_is_a_faster_request(world):
    verdicts = world.study(text(world), {"prefill": {"prefill_s": 0.01}, "decode": {"token_s": 0.01}})
    assert [(v.status, round(v.speedup.estimate, 2), v.measure) for v in verdicts.values()] == [
        ("recommended", round(0.28 / 0.09, 2), "mean_step_s"),
        ("recommended", 2, ""),
    ]
    assert found(verdicts["decode"].model_dump(), "step-gains-less") and decide(world.result).pick == "prefill"
    named = world.study(text(world), {"prefill": {"prefill_s": 0.01}}, measure="ttft_s")["prefill"]
    assert (named.status, named.speedup.estimate) == ("recommended", pytest.approx(0.22 / 0.03))


def cached(world):
    disk = set()

    def run(probe, *, cache="", inputs=1000, share=1.0, cost_s=0.03, primed=False):
        seen = disk if cache == "disk" else {0} if primed else set()
        for step in probe.steps():
            hit = cache and step % inputs in seen
            seen.add(step % inputs)
            world.work(cost_s * (1 - share * bool(hit)) + 1e-5)
            probe.tensor("y", np.array([step % inputs]))

    return run


@pytest.mark.parametrize("share", [1, 0.5, 0.2])
@pytest.mark.parametrize(
    ("cache", "inputs", "kind"),
    [("disk", 1000, "gain-not-in-check"), ("memory", 1, "gain-only-on-repeats"), ("memory", 4, "gain-only-on-repeats")],
)
def test_a_cache_of_results_is_no_gain(world, share, cache, inputs, kind):
    verdict = world.study(cached(world), {"c": {"cache": cache, "share": share}}, settings={"inputs": inputs})["c"]
    assert ruled(verdict.model_dump(), "deferred", kind)


def test_one_input_for_every_step(world):
    changes = {"disk": {"cache": "disk"}, "primed": {"cache": "memory", "primed": True}, "real": {"cost_s": 0.015}}
    disk, primed, real = world.study(cached(world), changes, settings={"inputs": 1}).values()
    assert (disk.status, primed.status, real.status) == ("deferred", "deferred", "recommended")
    assert found(real.model_dump(), "gain-only-on-repeats", effect="warning")


@pytest.mark.parametrize("seed", range(60))
def test_no_generated_workload_gets_a_gain_that_a_stopwatch_would_not_show(world, seed):
    chance = random.Random(seed)

    def variant():
        trick = chance.choice([{}, {"ahead": chance.choice([1, 2, 5])}, {"chunk": chance.choice([2, 4, 8])}])
        return {"ahead": 0, "chunk": 1, "beside": chance.random() < 0.5, "lazy": chance.random() < 0.3, **trick}

    job_s = math.exp(chance.uniform(math.log(0.005), math.log(0.5)))
    baseline = {**variant(), "job_s": job_s, "host_s": job_s * chance.choice([0, 0.2, 0.8, 1, 2])}
    change = {**variant(), "job_s": job_s * chance.choice([1, 1, 1, 1.1, 0.8, 0.5])}
    workload, steps = pipeline(world), 16
    truth = world.stopwatch(workload, steps, **baseline) / world.stopwatch(workload, steps, **baseline | change)
    world.noise, target = 0.01, chance.choice(["latency", "throughput"])
    verdict = world.study(workload, {"c": change}, settings=baseline, steps=steps, target=target)["c"]
    assert verdict.speedup.estimate == pytest.approx(truth, rel=0.05)
    assert verdict.status != "recommended" or truth > 1.02
