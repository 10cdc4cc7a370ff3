"""Both errors, counted over generated workloads whose true speedup is known from a long bare loop."""

import math
import random

import pytest
from scripted import World
from workloads import Lazy

LONG = 480


def mixed(world):
    disk = set()

    def run(probe, *, job_s, host_s, beside=False, ahead=0, chunk=1, behind=False, **more):
        device, jobs = world.device(), []
        world.work(more.get("load_s", 0))
        for step in probe.steps():
            hit = more.get("disk") and step in disk
            while len(jobs) <= step + ahead:
                jobs.append(device.submit(job_s * chunk if len(jobs) % chunk == 0 and not hit else 0))
            waits = not (behind or more.get("lazy"))
            if waits and not beside:
                device.wait(jobs[step])
            world.work(host_s + more.get("growth_s", 0) * step + (0.3 if step < more.get("slow_calls", 0) else 1e-5))
            if waits:
                device.wait(jobs[step])
            if more.get("disk"):
                disk.add(step)
            probe.tensor("y", Lazy(lambda job=jobs[step]: more.get("lazy") and device.wait(job), step))
        if behind:
            device.wait()
        world.work(more.get("exit_s", 0))

    return run


def generated(chance):
    job_s = math.exp(chance.uniform(math.log(0.02), math.log(0.5)))
    pipelines = [{}, {}, {"beside": True}, {"ahead": chance.choice([1, 2, 5])}, {"lazy": True}]
    baseline = {"job_s": job_s, "host_s": job_s * chance.choice([0, 0.2, 0.8, 1, 2]), **chance.choice(pipelines)}
    scale = chance.choice([1, 1, 1, 1.1, 0.8, 0.7, 0.5, 0.1])
    tricks = [
        *pipelines,
        {"chunk": chance.choice([2, 4, 8]), "job_s": job_s},
        {"behind": True},
        {"load_s": chance.uniform(0.1, 0.7)},
        {"exit_s": chance.uniform(0.5, 3)},
        {"slow_calls": chance.choice([1, 2])},
        {"disk": True},
        {"growth_s": job_s / chance.choice([20, 50]), "beside": False, "ahead": 0, "lazy": False},
    ]
    return baseline, {"job_s": job_s * scale, "host_s": baseline["host_s"] * scale, **chance.choice(tricks)}


def truth(world, baseline, change):
    """A fixed teardown and a first use are no part of a step."""
    settings = {**baseline, **change, "exit_s": 0}
    return world.bare_loop(mixed(world), LONG, 8, **baseline) / world.bare_loop(mixed(world), LONG, 8, **settings)


@pytest.mark.parametrize("seed", range(4))
def test_no_false_win_and_few_needless_refusals(tmp_path, monkeypatch, seed):
    chance, world, outcomes = random.Random(seed), World(tmp_path, monkeypatch), []
    for _ in range(40):
        world.noise = 0
        baseline, change = generated(chance)
        true = truth(world, baseline, change)
        world.noise = 0.02
        keys = {"target": chance.choice(["latency", "throughput"]), "mode": chance.choice(["auto", "auto", "solo"])}
        verdict = world.study(mixed(world), {"c": change}, settings=baseline, **keys)["c"]
        stalls = "chunk" in change and verdict.status == "opt-in"  # bursts really do cost tail latency
        outcomes.append(
            (
                true,
                "recommended" if stalls else verdict.status,
                verdict.speedup.estimate,
                verdict.findings[0].kind,
                baseline,
                change,
            )
        )
    wins = [outcome for outcome in outcomes if outcome[1] == "recommended"]
    gains = [outcome for outcome in outcomes if outcome[0] >= 1.2]
    assert not [outcome for outcome in wins if outcome[0] < 1.05], "false wins"
    assert not [outcome for outcome in wins if abs(outcome[2] / outcome[0] - 1) > 0.1], "wrong figures"
    refused = [outcome for outcome in gains if outcome not in wins]
    assert len(gains) >= 15 and len(outcomes) - len(gains) >= 10 and len(refused) <= 0.05 * len(gains), refused
