"""Turns that end within a long step."""

import itertools
import math

import pytest


def decoding(world, order=None, load=lambda: 1):
    def run(probe, *, token_s=0.07, name="baseline", tokens=16):
        for step in probe.steps():
            for position in range(tokens):
                with probe.stage("decode"):
                    world.work(token_s * load())
                    if order is not None and step:
                        order.append(name)
                    probe.token(step + position)

    return run


@pytest.mark.parametrize(("short_turns", "longest"), [(True, 2), (False, 32)])
def test_variants_do_the_same_tokens_close_together(world, short_turns, longest):
    order = []
    keys = {"rounds": 1, "steps": 2, "short_turns": short_turns}
    verdict = world.study(decoding(world, order), {"c": {"name": "c", "token_s": 0.035}}, **keys)["c"]
    assert max(len(list(turn)) for _, turn in itertools.groupby(order[64:128])) == longest
    assert verdict.measures["tpot_s"] == pytest.approx(0.035) and verdict.stages_s == {"decode": pytest.approx(0.56)}


def test_they_cancel_a_load_that_comes_and_goes(world):
    def half_width(short_turns):
        workload = decoding(world, load=lambda: 1.5 + 0.5 * math.sin(world.now * 1.3))
        speedup = world.study(workload, {"c": {"name": "c"}}, rounds=5, steps=3, short_turns=short_turns)["c"].speedup
        return math.log(speedup.high / speedup.estimate)

    assert half_width(True) < half_width(False) / 3


def streaming(world):
    def run(probe, *, token_s=0.07, streams=True, tag=0):
        server = world.device()
        for step in probe.steps():
            jobs = [server.submit(token_s) for _ in range(16 * streams)]
            for position in range(16):
                server.wait(jobs[position] if streams else server.submit(token_s))
                probe.token(step + position)

    return run


@pytest.mark.parametrize(("token_s", "status"), [(0.035, "recommended"), (0.07, "rejected")])
def test_where_a_pause_is_free_time_the_confirmation_gives_the_figures(world, token_s, status):
    verdict = world.study(streaming(world), {"c": {"token_s": token_s, "tag": 1}}, rounds=3, steps=2)["c"]
    assert verdict.status == status
    assert (verdict.speedup.estimate, verdict.measures["tpot_s"]) == pytest.approx((0.07 / token_s, token_s))


def test_free_time_for_one_costs_the_others_nothing(world):
    changes = {"streams": {"streams": True}, "half": {"token_s": 0.035}}
    streams, half = world.study(streaming(world), changes, settings={"streams": False}, rounds=3, steps=2).values()
    assert [round(verdict.speedup.estimate, 2) for verdict in (streams, half)] == [1, 2]


@pytest.mark.parametrize("gain", [1.15, 3, 8])
def test_waking_up_cold_does_not_shrink_a_gain(world, gain):
    last = [None]

    def run(probe, *, step_s=0.055):
        for step in probe.steps():
            world.work(step_s + 0.002 * (last[0] not in (None, probe) and step > 0))
            last[0] = probe
            probe.tensor("y", [step + 1.0])

    verdict = world.study(run, {"c": {"step_s": 0.055 / gain}}, rounds=3, warmup=2, steps=16)["c"]
    assert verdict.speedup.estimate == pytest.approx(gain, rel=0.04)
    assert len(world.launched) == 2 * (1 + 3 + 1), "one confirmation agrees with the rounds"
