"""Every row of the verdict table, from records."""

import pytest
from conftest import ROOT
from made_up import frames, result, side

from harness.analysis.decide import decide
from harness.records.manifest import Requires
from harness.records.policy import Goal, Lowering, Policy, ScoreLimit, Terms
from harness.records.quality import Fault, Replay, TensorScore, TokenScores
from harness.records.run import Step

CRASH = {"outcome": "crashed", "error": "boom"}
OOM = {"outcome": "out-of-memory", "error": "MemoryError"}
DROPPED = [Fault(kind="dropped", frame=3, detail="frame 3 is dropped")]


def terms(**keys):
    return {"terms": Terms(**keys)}


def tokens(forced):
    return TokenScores(count=200, reference_count=200, agreeing=50, forced_agreeing=forced)


def tensor(error, dtype="float32"):
    return {"tensors": [TensorScore(name="x", dtype=dtype, errors=[0, error])]}


ROWS = {
    "not run here": (
        side(variant={"not_run": "it needs 1 CUDA GPU"}),
        {},
        "deferred",
        "`harness run study.yaml --only c`",
    ),
    "baseline failed": (side(0.5), {"baseline": side(**CRASH)}, "deferred", "The baseline crashed"),
    "crashed": (side(**CRASH), {}, "rejected", "logs/c.default.turns.round1.log"),
    "hung": (side(outcome="hung"), {}, "rejected", "hung"),
    "ended early": (side(outcome="ended-early"), {}, "rejected", "ended early"),
    "out of memory": (side(**OOM), {}, "rejected", "ran out of memory"),
    "no effect, though worse": (
        side(
            0.5,
            variant={"changed": {"dtype": "half"}},
            resolved={"dtype": "torch.float32"},
            quality={"frames": frames(99)},
        ),
        {"baseline": side(variant={"settings": {"dtype": "float32"}})},
        "deferred",
        "did not take effect",
    ),
    "quality limit": (side(0.5, quality={"frames": frames(10)}), {}, "rejected", "under the limit of 40.0 dB"),
    "worst frame": (
        side(0.5, quality={"frames": frames(mse=0).model_copy(update={"mse": [0, 0, 0, 0, 9, 0]})}),
        {},
        "rejected",
        "at frame 4",
    ),
    "continuity": (side(0.5, quality={"frames": frames(faults=DROPPED)}), {}, "rejected", "frame 3 is dropped"),
    "presentation": (
        side(0.5, quality={"frames": frames(), "presentation": DROPPED}),
        {},
        "rejected",
        "frame 3 is dropped",
    ),
    "reset": (
        side(0.5, quality={"frames": frames(), "replay": Replay(compared=2, psnr_db=55, frame=4)}),
        {},
        "rejected",
        "may leak",
    ),
    "tokens": (side(0.5, quality={"tokens": tokens(197)}), {}, "rejected", "197 of 200"),
    "free-running tokens only show": (side(0.5, quality={"tokens": tokens(198)}), {}, "recommended", "2.00×"),
    "below the baseline on golden tokens": (
        side(0.5, quality={"tokens": tokens(199), "reference": "golden"}),
        {"floor": {"tokens": tokens(200), "reference": "golden"}},
        "rejected",
        "below the baseline's",
    ),
    "tensor": (side(0.5, quality=tensor(1e-3)), {}, "rejected", "Tensor error of x"),
    "tensor of a coarser type": (side(0.5, quality=tensor(1e-3, "float16")), {}, "recommended", "2.00×"),
    "own score": (
        side(
            0.5,
            variant=terms(scores={"clip": ScoreLimit(max_drop=0.1)}),
            quality={"scores": {"clip": ([1, 1], [1, 0.5])}},
        ),
        {},
        "rejected",
        "drops by 0.500",
    ),
    "too slow": (side(0.99), {}, "rejected", "under the 1.05× bar"),
    "mean rises": (side(lambda r, s, c: 20 if s == 5 else 0.5), {}, "rejected", "mean step rises"),
    "no outputs": (side(0.5, quality={}), {}, "deferred", "no outputs"),
    "named limit": (side(0.5, variant=terms(limits={"lpips": 0.1})), {}, "deferred", "LPIPS has a limit"),
    "two rounds": (side(0.5), {"rounds": 2}, "deferred", "Only 2 rounds"),
    "unequal work": (
        side(steps=[Step(seconds=0.5, frames=2)] * 10),
        {},
        "deferred",
        "20 frames against the baseline's 10",
    ),
    "noisy baseline": (
        side(0.5, quality={"frames": frames(10)}),
        {"floor": {"frames": frames(9)}},
        "deferred",
        "differs from itself",
    ),
    "baseline misses its reference": (
        side(0.5, quality={"tokens": tokens(200), "reference": "golden"}),
        {"floor": {"tokens": tokens(100), "reference": "golden"}},
        "deferred",
        "misses its reference",
    ),
    "decoder without a pin": (side(0.5, variant={"changes": "decoder"}), {}, "deferred", "probe.pin"),
    "cache without marks": (side(0.5, variant={"changes": "cache"}), {}, "deferred", "probe.mark('window')"),
    "port without golden": (side(0.5, variant={"changes": "port"}), {}, "deferred", "`golden`"),
    "presentation unrecorded": (side(0.5, variant={"changes": "presentation"}), {}, "deferred", "probe.presented"),
    "only smoke cases": (side(0.5), {"cases": ["smoke"]}, "deferred", "short, static"),
    "recommended": (
        side(0.5, variant={"changed": {"a": 2}}),
        {"baseline": side(variant={"settings": {"a": 1}})},
        "recommended",
        "the fallback is the baseline (a=1)",
    ),
    "start-up price": (side(0.5, startup_s=30), {}, "opt-in", "start-up rises from 2.00 s to 30.0 s"),
    "a start-up rise under a second is noise": (side(0.5, startup_s=2.9), {}, "recommended", "no proven price"),
    "memory price": (side(0.5, rss_bytes=2**31), {}, "opt-in", "peak memory rises"),
    "p90 price": (side(lambda r, s, c: 2 if s < 2 else 0.5), {}, "opt-in", "p90 step rises"),
    "slower case": (
        side(lambda r, s, c: 1.3 if c == "b" else 0.3),
        {"cases": ["a", "b"]},
        "opt-in",
        "case b is slower",
    ),
    "missed goal": (side(0.5), {"policy": Policy(goal=Goal(fps=24))}, "opt-in", "2.00/s against 24.0/s"),
    "met goal": (side(0.5), {"policy": Policy(goal=Goal(fps=2))}, "recommended", "no proven price"),
    "special hardware": (side(0.5, variant={"requires": Requires(gpus=2)}), {}, "opt-in", "2 CUDA GPUs"),
    "prewarm": (side(0.5, variant=terms(prewarm="make warm")), {}, "opt-in", "make warm"),
    "unapproved": (side(0.5, variant=terms(kind="approximate")), {}, "opt-in", "without approval"),
    "approved": (
        side(0.5, variant=terms(kind="approximate", approved="yes"), quality={"frames": frames(10)}),
        {},
        "recommended",
        "no proven price",
    ),
    "side gain": (side(1.2, rss_bytes=2**29), {}, "opt-in", "peak memory falls"),
    "fits": (
        side(quality={"frames": frames(), "reference": "golden"}),
        {"baseline": side(**OOM)},
        "opt-in",
        "fits where",
    ),
    "fits, unchecked": (
        side(quality=None),
        {"baseline": side(**OOM)},
        "deferred",
        "`golden` outputs or a smaller case",
    ),
    "straddles": (side(lambda r, s, c: [0.8, 1.0, 0.9, 0.95, 0.85][r]), {}, "deferred", "rounds would settle it"),
    "lowered": (
        side(0.5, variant=terms(lower=Lowering(status="rejected", reason="too complex"))),
        {},
        "rejected",
        "too complex",
    ),
    "never raised": (
        side(1.0, variant=terms(lower=Lowering(status="opt-in", reason="please"))),
        {},
        "rejected",
        "under the",
    ),
    "quick": (side(0.5), {"rounds": 1, "quick": True}, "deferred", "never recommends"),
    "unfinished": (side(0.5), {"complete": False}, "deferred", "--resume"),
}


@pytest.mark.parametrize(("candidate", "study", "status", "words"), ROWS.values(), ids=ROWS)
def test_row(candidate, study, status, words):
    [verdict] = decide(result({"c": candidate}, **study)).candidates
    assert (verdict.status, words in verdict.reasons[0]) == (status, True), verdict.reasons


def test_all_reasons_are_kept():
    [verdict] = decide(result({"c": side(2, quality={"frames": frames(10)})}, rounds=2)).candidates
    assert [reason.split()[1] for reason in verdict.reasons] == ["is", "speedup", "mean", "2"]


def test_a_smoke_case_gates_only_on_what_is_broken():
    made = result({"c": side(lambda r, s, case: 9 if case == "smoke" else 0.5)}, cases=["short", "smoke"])
    made.quality[1] = made.quality[1].model_copy(
        update={"frames": frames(mse=0).model_copy(update={"mse": [0, 0, 50, 90, 99, 99]})}
    )
    [verdict] = decide(made).candidates
    assert (verdict.status, verdict.speedup.estimate) == ("recommended", pytest.approx(2))
    assert "PSNR drifts past its limit at frame 2" in [check.message for check in verdict.checks]
    made.quality[1] = made.quality[1].model_copy(
        update={"frames": frames(faults=[Fault(kind="blank", frame=1, detail="frame 1 is blank")])}
    )
    assert decide(made).candidates[0].status == "rejected"


@pytest.mark.parametrize(("target", "expected"), [("latency", 2), ("throughput", 10 / 6), ("cadence", 1)])
def test_each_target_has_its_own_measure(target, expected):
    [verdict] = decide(result({"c": side(lambda r, s, c: 1 if s in (4, 8) else 0.5)}, target=target)).candidates
    assert verdict.speedup.estimate == pytest.approx(expected)


def test_warnings():
    trending = side(lambda r, s, c: 2 if s < 2 else 1, busy_cores=1.5)
    recompiling = side(steps=[Step(seconds=1, frames=1, recompiles=step == 4) for step in range(10)])
    decision = decide(result({"a": trending, "b": recompiling, "c": side()}, floor={"frames": frames(9)}))
    assert "Warm-up was too short" in decision.candidates[0].warnings[0]
    assert "recompiled in measured step 4" in decision.candidates[1].warnings[0]
    assert decision.candidates[2].warnings == ["The PSNR limit of 40.0 dB is tighter than the baseline's own 38.6 dB."]
    assert "other programs used up to" in decide(result({"a": trending}, side(busy_cores=1.5))).warnings[0]


def test_a_terminal_without_unicode_still_gets_the_verdict(project):
    project.env["PYTHONIOENCODING"] = "ascii"
    stored = ROOT / "tests/formats/v1/fixture-20261226-014448-d27c"
    assert "Recommended" in project.call("harness", "verdict", stored).stdout
