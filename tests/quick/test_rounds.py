"""`rounds: auto` decides in as few runs as the evidence needs, and takes no more chance of an error for it."""

import collections
import math

import numpy as np
import pytest
from conftest import found, ruled
from made_up import result, side
from scipy import stats as reference

from harness.analysis.verdict.decide import decide
from harness.records.manifest import Group
from harness.records.policy import Terms
from harness.stats import sequential, student


def noisy(world):
    """Each run has its own luck, which its steps share."""

    def run(probe, *, gain=1, spread=0, wrong=0, load_s=0, load_spread=0, tag=0):
        luck = world.chance.lognormvariate(0, spread)
        world.work(load_s * world.chance.lognormvariate(0, load_spread))
        for step in probe.steps():
            world.work(0.06 * luck / gain)
            probe.tensor("y", np.array([step + wrong / 100], float))

    return run


def launches(world):
    return collections.Counter(key.variant for key in world.launched if key.purpose == "timed")


def t_statistics(logs):
    """After each round."""
    rounds = np.arange(1, logs.shape[-1] + 1)
    means = logs.cumsum(-1) / rounds
    variances = ((logs**2).cumsum(-1) - rounds * means**2)[..., 2:] / (rounds[2:] - 1)
    return means[..., 2:] / np.sqrt(variances / rounds[2:])


def critical(most, contenders=1):
    return np.array([student.critical(n - 1, sequential.spending(0.025)(n) / contenders) for n in range(3, most + 1)])


def test_false_wins_at_the_bar_stay_under_alpha_however_the_rounds_stop():
    logs = np.random.default_rng(0).normal(size=(50_000, max(sequential.ANALYSES)))
    assert 0.015 < (t_statistics(logs) > critical(logs.shape[1])).any(1).mean() < 0.025


def test_so_do_those_of_any_of_32_candidates():
    chance = np.random.default_rng(0)
    logs = chance.normal(size=(8000, 32, 20)) - chance.normal(size=(8000, 1, 20))
    assert (t_statistics(logs) > critical(20, 32)).any((1, 2)).mean() < 0.025


def lucky(chance, gain, spread=0.04):
    luck = chance.lognormal(0, spread, 100)
    return side(lambda round_, *_: luck[round_] / gain)


def test_the_rule_gives_no_win_that_the_simulation_lacks_and_finds_a_true_ten_percent():
    solo = {"stopping": "looks", "groups": [Group(name="turns", mode="solo", candidates=["c"])]}

    def outcome(seed, gain):
        made = result({"c": lucky(np.random.default_rng(seed), gain)}, rounds=20, steps=1, **solo)
        for look in (3, 4, 5, 7, 10, 15, 20):
            runs = [run for run in made.runs if run.round < look]
            [verdict] = decide(type(made)(made.manifest, runs, made.quality)).candidates
            if verdict.standing != "open":
                return verdict.status

    logs = np.array([-np.log(np.random.default_rng(seed).lognormal(0, 0.04, 20)) for seed in range(60)])
    simulated = set(np.flatnonzero((t_statistics(logs) > critical(20)).any(1)))
    assert set() < {seed for seed in range(60) if outcome(seed, 1.05) == "recommended"} <= simulated
    assert sum(outcome(seed, 1.10) == "recommended" for seed in range(40)) >= 38


@pytest.mark.parametrize("rounds", [3, 6, 20])
def test_an_interval_is_scipy_s_at_the_alpha_of_its_interim_analysis(rounds):
    made = result({"c": lucky(np.random.default_rng(1), 1.2)}, rounds=rounds, steps=1, stopping="looks")
    logs = [-math.log(run.steps[0].seconds) for run in made.runs_of("c")]
    risk = {3: 0.005, 6: 0.0003, 20: 0.005}[rounds]
    expected = reference.ttest_1samp(logs, 0).confidence_interval(1 - 2 * risk)
    speedup = decide(made).candidates[0].speedup
    assert (speedup.low, speedup.high) == pytest.approx(np.exp(expected))


def test_the_luckiest_of_many_is_no_winner_and_a_clear_one_still_is():
    chance, alone, together = np.random.default_rng(0), 0, 0
    for _ in range(12):
        candidates = {f"c{number}": lucky(chance, 1.05) for number in range(32)}
        *close, clear = decide(result({**candidates, "clear": lucky(chance, 2)}, steps=1)).candidates
        assert clear.status == "recommended"
        alone += any(verdict.speedup.low >= 1.05 for verdict in close)
        together += any(verdict.status == "recommended" for verdict in close)
        assert all(verdict.gate.outcome in ("passed", "noisy") for verdict in close)
    assert alone >= 3 and not together


def test_the_pick_among_equals_is_exact_and_changes_least():
    def candidate(gain, changed, kind="exact"):
        variant = {"changed": dict.fromkeys(changed, 1), "terms": Terms(kind=kind, approved="yes")}
        return side(lambda round_, *_: (1 + 0.01 * (round_ % 2)) / gain, variant=variant)

    equals = {"rough": candidate(2.02, "a", "approximate"), "two": candidate(2.01, "bc"), "one": candidate(2, "b")}
    decision = decide(result({**equals, "slow": candidate(1.5, "d")}))
    assert (decision.pick, decision.equals) == ("one", ["two", "rough"])
    decision = decide(result({**equals, "fast": candidate(2.5, "abc", "approximate")}))
    assert (decision.pick, decision.equals) == ("fast", [])


def test_a_preliminary_timing_names_its_baseline_when_the_machine_has_slowed_since(world):
    world.takes = lambda seconds: seconds * (1.5 if launches(world) else 1)
    _, wrong = world.study(noisy(world), {"win": {"gain": 2}, "wrong": {"gain": 3, "wrong": 1}}).values()
    [note] = found(wrong.model_dump(), "own-baseline")
    assert (note["own"], note["shown"], wrong.speedup.estimate) == pytest.approx((0.06, 0.09, 3))


def test_clear_ones_stop_at_three_and_a_failed_check_gets_no_rounds(world):
    changes = {"win": {"gain": 2}, "loss": {"gain": 0.5}, "wrong": {"gain": 3, "wrong": 1}, "crash": {"gain": 0}}
    win, loss, wrong, crash = world.study(noisy(world), changes, settings={"spread": 0.01}).values()
    assert launches(world) == {"baseline": 3, "win": 3, "loss": 3} and len(world.launched) == 16
    assert [verdict.status for verdict in (win, loss, wrong, crash)] == ["recommended"] + 3 * ["rejected"]
    assert wrong.speedup.model_dump() == {"estimate": pytest.approx(3, 0.05), "low": None, "high": None, "rounds": 0}
    assert [finding.kind for finding in wrong.findings] == ["limit-missed", "first-look"] and not crash.speedup
    assert [line.partition(".")[0] for line in world.said if ": Re" in line] == [
        "wrong: Rejected",
        "crash: Rejected",
        "loss: Rejected after 3 rounds",
        "win: Recommended after 3 rounds",
    ]


def test_a_number_of_rounds_is_for_every_candidate(world):
    world.study(noisy(world), {"win": {"gain": 2}, "wrong": {"wrong": 1}}, rounds=4)
    assert launches(world) == {"baseline": 4, "win": 4, "wrong": 4} and world.result.manifest.stopping == "fixed"


def test_a_close_one_goes_on_alone_with_the_baseline(world):
    changes = {"win": {"gain": 3}, "close": {"gain": 1.1, "spread": 0.04}}
    _, close = world.study(noisy(world), changes).values()
    assert close.status == "recommended" and close.speedup.rounds in (4, 5, 7, 10, 15, 20)
    assert launches(world)["win"] == 3 and len(world.result.runs_of("baseline")) == close.speedup.rounds


def at_the_bar(world):
    """Its luck is even, so that it stays there."""
    runs = []

    def run(probe, *, gain=1):
        runs.append(gain)
        luck = 1 if gain == 1 else 1.03 ** (-1) ** runs.count(gain)
        for step in probe.steps():
            world.work(0.06 * luck / gain)
            probe.token(step)

    return run


def test_one_that_cannot_be_settled_stops_and_resuming_goes_on(world):
    verdict = world.study(at_the_bar(world), {"c": {"gain": 1.05}})["c"].model_dump()
    assert ruled(verdict, "deferred", "straddles-bar") and found(verdict, "unsettled", cause="hopeless", rounds=8)
    first = world.result.runs_of("c")
    for rounds in (20, 30):
        assert found(world.resume()["c"].model_dump(), "unsettled", cause="last-look", rounds=rounds)
    assert world.result.runs_of("c")[:8] == first and launches(world) == {"baseline": 10, "c": 10}


def test_no_round_starts_past_the_budget(world):
    keys = {"settings": {"load_s": 10}, "budget_s": 50}
    verdict = world.study(noisy(world), {"c": {"gain": 2}}, **keys)["c"].model_dump()
    assert ruled(verdict, "deferred", "too-few-rounds", rounds=2) and found(verdict, "unsettled", cause="open")
    assert world.resume()["c"].status == "recommended" and launches(world) == {"baseline": 1, "c": 1}
    verdict = world.study(noisy(world), {"c": {"gain": 2}}, **keys | {"budget_s": 1})["c"].model_dump()
    assert ruled(verdict, "deferred", "too-few-rounds", rounds=0) and verdict["speedup"]["rounds"] == 0


def test_new_limits_let_a_candidate_through(world):
    verdicts = world.study(noisy(world), {"win": {"gain": 2}, "rough": {"gain": 3, "wrong": 1}})
    assert verdicts["rough"].status == "rejected"
    verdicts = world.resume(limits={"tensor_error": 0.5})
    assert launches(world) == {"baseline": 3, "rough": 3} and len(world.launched) == 8
    assert [(v.status, v.speedup.rounds) for v in verdicts.values()] == [("recommended", 3)] * 2


def test_a_likely_regression_is_settled_too(world):
    change = {"gain": 3, "load_s": 13, "load_spread": 0.1}
    verdict = world.study(noisy(world), {"c": change}, settings={"load_s": 10})["c"].model_dump()
    assert verdict["status"] == "opt-in" and found(verdict, "price", shift={"measure": "startup_s"})
    assert verdict["speedup"]["rounds"] > 3


def test_a_likely_slowdown_is_proven_for_the_gate(world):
    verdict = world.study(noisy(world), {"c": {"gain": 0.9, "spread": 0.025}})["c"]
    assert verdict.gate.outcome == "slower" and verdict.speedup.rounds > 3


def test_an_interrupted_round_is_run_again_with_the_same_candidates(world):
    changes = {"win": {"gain": 2}, "loss": {"gain": 0.5}}
    keys = {"mode": "solo", "cases": [{"inputs": {"tag": 1}}, {"inputs": {"tag": 2}}]}
    expected = world.study(noisy(world), changes, **keys)
    for launch in range(1, len(world.launched)):
        with pytest.raises(KeyboardInterrupt):
            world.study(noisy(world), changes, interrupt_at=launch, **keys)
        assert [(v.status, v.speedup.rounds) for v in world.resume().values()] == [
            (v.status, 3) for v in expected.values()
        ]
