"""A pick for each case, references, stages and rates of work, on the scripted clock."""

import itertools

import numpy as np
import pytest
from conftest import holds
from hypothesis import given
from hypothesis import strategies as st
from made_up import result, side

from harness.analysis.verdict.crossovers import crossovers
from harness.analysis.verdict.decide import decide
from harness.present.grid import about_reference, grid_of
from harness.records.manifest import Case

SIZES = [1, 8, 64, 512, 2048]
CASES = [{"inputs": {"m": m}} for m in SIZES]


def kernel(world, noise=0):
    """`gains` are by size. Each process has a speed of its own."""

    def run(probe, *, m=1, gains=None, wrong_at=0, mib_at=0, load_s=0, flops=0, dtype="float32"):
        world.work(load_s)
        speed = (gains or {}).get(str(m), 1) * world.chance.lognormvariate(0, noise)
        world.held.bytes += 2**29 * (m == mib_at)
        for step in probe.steps():
            world.work(0.02 / speed)
            probe.tensor("y", np.array([step + 1.0, m + (m == wrong_at)]))
            probe.work(flops=flops)

    return run


def gains(*values):
    return {"gains": dict(zip(map(str, SIZES), values, strict=True))}


def decided(world, candidates, noise=0, **keys):
    world.study(kernel(world, noise), candidates, **{"cases": CASES} | keys)
    return decide(world.result)


def ends(decision):
    return [(each.before, each.up_to, each.after, each.since) for each in decision.crossovers]


def test_each_case_has_its_pick_and_the_crossovers_are_named(world):
    decision = decided(world, {"gemv": gains(1.4, 1.3, 1, 0.7, 0.5), "tiled": gains(0.5, 0.6, 0.7, 0.8, 1.5)}, 0.01)
    assert list(decision.picks.values()) == ["gemv", "gemv", "baseline", "baseline", "tiled"] and not decision.pick
    assert list(decision.winners.values()) == [["gemv"], ["gemv"], [], ["baseline"], ["tiled"]]
    assert ends(decision) == [("gemv", "m=8", "baseline", "m=512"), ("baseline", "m=512", "tiled", "m=2048")]
    assert [verdict.status for verdict in decision.candidates] == ["opt-in", "opt-in"]
    first = decision.candidates[0].by_case["m=1"]
    assert first.speedup == decision.candidates[0].cases["m=1"] and first.speedup.low < 1.4 < first.speedup.high
    assert first.interval.low < 0.02 / 1.4 < first.interval.high


def test_a_small_win_in_one_case_is_confirmed_and_rejects_nobody(world):
    decision = decided(world, {"c": gains(1.08, 1, 1, 1, 1)})
    assert decision.picks["m=1"] == "c" and decision.candidates[0].status == "opt-in"
    assert any(key.purpose == "confirm" for key in world.launched)


def test_cases_share_the_risk():
    chance, cases, wins = np.random.default_rng(0), [f"m={m}" for m in range(12)], 0
    for _ in range(100):
        noise = chance.lognormal(0, 0.03, (5, len(cases)))
        at_the_bar = side(lambda round_, _, case, noise=noise: noise[round_, cases.index(case)] / 1.05)
        wins += "c" in decide(result({"c": at_the_bar}, cases=cases, steps=1)).picks.values()
    assert wins <= 6  # each case alone would give a win in 26 of 100


def test_equal_variants_get_no_winner(world):
    for _ in range(3):
        decision = decided(world, {"a": {"dtype": "a"}, "b": {"dtype": "b"}}, 0.01)
        assert set(decision.picks.values()) == {"baseline"}
        assert not any(decision.winners.values()) and not decision.crossovers


def test_two_that_beat_the_baseline_alike_tie(world):
    decision = decided(world, {"a": gains(2, 2, 2, 2, 2), "b": gains(2, 2, 2, 2, 3)})
    assert [sorted(names) for names in decision.winners.values()] == [["a", "b"]] * 4 + [["b"]]
    assert "tied" in grid_of(world.result.manifest, decision).text_rows()[0]["a"]


def test_an_output_that_is_wrong_in_one_case_wins_none(world):
    decision = decided(world, {"c": gains(3, 3, 3, 3, 3) | {"wrong_at": 2048}, "d": gains(1.2, 1, 1, 1, 1)})
    assert decision.candidates[0].status == "rejected" and decision.winners["m=1"] == ["d"]
    assert {row["c"] for row in grid_of(world.result.manifest, decision).text_rows()} == {"Rejected for its output"}


@pytest.mark.parametrize(
    ("cost", "entry", "picked"),
    [({"mib_at": 8}, {}, [1, 64, 512, 2048]), ({"load_s": 3}, {}, []), ({}, {"kind": "approximate"}, [])],
    ids=["memory in one case", "start-up, which is timed in one", "no approval"],
)
def test_a_winner_with_a_cost_is_no_pick_where_that_holds(world, cost, entry, picked):
    decision = decided(world, {"c": gains(2, 2, 2, 2, 2) | cost}, entry=entry, limits={"tensor_error": 0.1})
    assert list(decision.winners.values()) == [["c"]] * 5
    assert [case for case, pick in decision.picks.items() if pick == "c"] == [f"m={m}" for m in picked]


def test_a_case_that_gains_only_from_its_waits_is_no_pick(world):
    def run(probe, *, m, ahead=False):
        device = world.device()
        job = device.submit(0.02)
        for step in probe.steps():
            device.wait(job if ahead and m == 1 else device.submit(0.02))
            job = device.submit(0.02) if ahead and m == 1 else job
            probe.token(step)

    world.study(run, {"c": {"ahead": True}}, cases=CASES[:2], mode="turns")
    assert decide(world.result).picks == {"m=1": "baseline", "m=8": "baseline"}


def test_cases_share_a_launch_in_rounds_and_confirmations(world):
    for mode in ("turns", "solo"):
        decision = decided(world, {"a": gains(2, 2, 2, 2, 2), "b": gains(1, 1, 1, 1, 3)}, mode=mode)
        assert len(world.launched) == 15 * 5 and world.processes == 15 + 3 * 3 + 3
        assert decision.baseline.measures["startup_s"] == pytest.approx(0.2)


def test_a_case_that_starts_slowly_has_a_launch_of_its_own(world):
    def run(probe, *, m, tunes=False):
        kernel(world)(probe, m=m, load_s=5 * (tunes and m == 64), **gains(*[1 + tunes] * 5))

    verdict = world.study(run, {"c": {"tunes": True}}, cases=CASES)["c"]
    assert {run.case for run in world.result.runs if run.follows} == {"m=8", "m=512", "m=2048"}
    assert verdict.by_case["m=64"].status == "opt-in"


@pytest.mark.parametrize("leak", ["output", "crash", "memory", "time"])
def test_what_one_case_leaves_to_the_next_ends_the_sharing(world, leak):
    def run(probe, *, m, fast=False):
        spoilt = leak if fast and probe._job.follows else ""
        assert spoilt != "crash"
        left = {"wrong_at": m * (spoilt == "output"), "mib_at": m * (spoilt == "memory")}
        kernel(world)(probe, m=m, **left, **gains(*[20 if spoilt == "time" else 1 + fast] * 5))

    verdict = world.study(run, {"c": {"fast": True}}, cases=CASES[:2])["c"]
    assert verdict.status == "recommended" and verdict.speedup.estimate == pytest.approx(2)
    assert world.result.manifest.cases_apart and not any(run.follows for run in world.result.runs)


def test_a_shared_round_that_is_cut_short_is_made_again(world):
    with pytest.raises(KeyboardInterrupt):
        world.study(kernel(world), {"c": gains(2, 2, 2, 2, 2)}, cases=CASES, interrupt_at=24)
    assert world.resume()["c"].status == "recommended" and len(world.result.runs_of("c")) == 15


@given(st.lists(st.sampled_from(["a", "b", ""]), min_size=2, max_size=7), st.randoms())
def test_a_crossover_lies_between_each_two_unlike_winners(winners, chance):
    names = [f"M={10**index:,}" for index in range(len(winners))]
    won = dict(chance.sample(list(zip(names, winners, strict=True)), len(names)))
    leaders = {case: winner or "baseline" for case, winner in won.items()}
    found = crossovers(result({}, cases=names).manifest, leaders, lambda a, _, case: won[case] == a)
    decided = [name for name in names if won[name]]
    assert [(each.up_to, each.since) for each in found] == [
        p for p in itertools.pairwise(decided) if won[p[0]] != won[p[1]]
    ]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ([{"m": 8, "n": 8}, {"m": 64, "n": 64}], [("c0", "c1")]),
        ([{"m": 1, "n": 1}, {"m": 9, "n": 1}, {"m": 1, "n": 9}, {"m": 9, "n": 9}], [("c0", "c1"), ("c2", "c3")]),
        ([{"size": "512x512"}, {"size": "1024x1024"}], [("c0", "c1")]),
        ([{"prompt": "short"}, {"prompt": "long"}], [("c0", "c1")]),
        ([{"m": 1, "layout": "rows"}, {"m": 9, "layout": "columns"}], []),
    ],
)
def test_only_cases_along_a_number_cross_over(inputs, expected):
    cases = [Case(name=f"c{index}", inputs=given) for index, given in enumerate(inputs)]
    manifest = result({}).manifest.model_copy(update={"cases": cases})
    found = crossovers(manifest, {case.name: "ab"[index % 2] for index, case in enumerate(cases)}, lambda *_: True)
    assert [(each.up_to, each.since) for each in found] == expected


def test_a_reference_runs_in_every_round_and_gets_no_status(world):
    entries = [
        {"name": "upstream", "reference": True, "set": gains(3, 3, 3, 3, 3) | {"dtype": "bfloat16", "wrong_at": 1}},
        {"name": "c", "set": gains(1.1, 1.1, 1.1, 1.1, 1.1)},
    ]
    world._begin(kernel(world, 0.01), {"candidates": entries, "cases": CASES[:2]})
    assert list(world._measure()) == ["c"]
    decision = decide(world.result)
    [upstream], rounds = decision.references, decision.candidates[0].speedup.rounds
    assert rounds > 3 and upstream.speedup.rounds == rounds and upstream.speedup.low < 3 < upstream.speedup.high
    assert decision.pick == "c" and set(decision.picks.values()) == {"c"} and "status" not in upstream.model_dump()
    assert "type bfloat16 there, float32 here" in about_reference(upstream) and "not the baseline's" in about_reference(
        upstream
    )
    assert grid_of(world.result.manifest, decision).text_rows()[0]["Pick"] == "c; upstream is faster"
    assert not any(key.variant == "upstream" and key.purpose == "confirm" for key in world.launched)


def test_a_reference_that_fails_costs_nobody_a_status(world):
    entries = [{"name": "c", "set": gains(2, 2, 2, 2, 2)}, {"name": "upstream", "reference": True, "set": {"typo": 1}}]
    world._begin(kernel(world), {"candidates": entries})
    assert world._measure()["c"].status == "recommended"
    assert decide(world.result).references[0].obstacle.kind == "failed"


def staged(world, noise=0):
    def run(probe, *, denoise_s=0.01, rest_s=0.19, cached=False):
        seen, speed = set(), world.chance.lognormvariate(0, noise)
        for item in probe.each(range(4)) if cached else probe.steps():
            with probe.stage("denoise"):
                world.work(1e-5 if cached == "yes" and item in seen else denoise_s)
            seen.add(item)
            world.work(rest_s * speed)
            probe.token(item)

    return run


@pytest.mark.parametrize(
    ("settings", "status", "kind"),
    [
        ({"denoise_s": 0.005}, "recommended", "clears-bar"),
        ({"rest_s": 0.19, "denoise_s": 0.0101}, "rejected", "under-bar"),
        ({"denoise_s": 0.005, "rest_s": 0.22}, "rejected", "mean-rises"),
        ({"denoise_s": 0.005, "rest_s": 0.195}, "deferred", "work-left-the-stage"),
    ],
)
def test_a_stage_decides_and_the_whole_step_may_not_get_worse(world, settings, status, kind):
    verdict = world.study(staged(world), {"c": settings}, measure="stage:denoise")["c"]
    assert (verdict.status, verdict.findings[0].kind) == (status, kind)
    assert verdict.speedup.estimate == pytest.approx(0.01 / settings["denoise_s"])
    assert verdict.measures["stage:denoise"] == pytest.approx(settings["denoise_s"])


def test_a_stage_s_win_waits_until_the_whole_step_is_shown_to_be_no_slower(world):
    few = world.study(staged(world, 0.05), {"c": {"denoise_s": 0.005}}, measure="stage:denoise", rounds=3)["c"]
    assert (few.status, few.findings[0].kind) == ("deferred", "step-in-doubt")
    assert world.study(staged(world, 0.02), {"c": {"denoise_s": 0.005}}, measure="stage:denoise")["c"].kept


def test_a_stage_that_only_caches_its_results_wins_nothing(world):
    keys = {"measure": "stage:denoise", "settings": {"cached": "no"}}
    assert world.study(staged(world), {"c": {"cached": "yes"}}, **keys)["c"].findings[0].kind == "gain-only-on-repeats"


def test_a_stage_that_is_mistyped_is_named_with_those_that_there_are(world):
    verdict = world.study(staged(world), {"c": {"denoise_s": 0.005}}, measure="stage:denoiser")["c"]
    assert holds(verdict.findings[0].model_dump(), {"kind": "no-speedup", "stages": ["denoise"]})


def test_work_gives_a_rate_and_one_past_the_peak_is_refused(world):
    candidates = {"real": gains(2, 2, 2, 2, 2), "idle": gains(1, 1000, 1, 1, 1)}
    decision = decided(world, candidates, settings={"flops": 1e9}, cases=CASES[:2])
    real, idle = decision.candidates
    assert real.status == "recommended" and real.by_case["m=1"].measures["flops_per_s"] == pytest.approx(1e11)
    assert holds(idle.findings[0].model_dump(), {"kind": "past-peak", "case": "m=8", "peak": 1e11})
    assert idle.status == "deferred" and decision.winners["m=8"] == ["real"]
    assert [key.purpose for key in world.launched].count("peaks") == 1


def test_claiming_more_work_is_no_speedup(world):
    decision = decided(world, {"c": {"flops": 2e6}}, settings={"flops": 1e6}, measure="flops_per_s", cases=CASES[:1])
    assert decision.candidates[0].findings[0].kind == "unequal-work"


def test_work_that_moves_out_of_the_deciding_stage_is_neither_recommended_nor_picked(world):
    def workload(probe, core=48, post=10):
        for step in probe.steps():
            with probe.stage("core"):
                world.work(core / 1000)
            world.work(post / 1000)
            probe.token(step)

    candidates = {"honest": {"core": 12}, "half": {"core": 1, "post": 31}, "mostly": {"core": 1, "post": 51}}
    assert world.study(workload, candidates, measure="stage:core")["mostly"].status == "deferred"
    assert decide(world.result).pick == "honest"
