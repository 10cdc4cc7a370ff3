"""Every row of the verdict table, from records."""

import itertools
import re

import pytest
from conftest import ROOT, found, holds
from made_up import frames, gave, result, side

from harness.analysis.timing.pairing import Delta
from harness.analysis.verdict.decide import decide
from harness.analysis.verdict.findings import KINDS
from harness.analysis.verdict.findings.speed import UnderBar
from harness.analysis.verdict.rule import grounds
from harness.present import verdicts
from harness.present.findings import explain, own_words
from harness.present.markdown import summary_markdown
from harness.present.reasons import by_outcome
from harness.records.interval import Interval
from harness.records.manifest import Requires
from harness.records.policy import Lowering, Policy, ScoreLimit, Terms
from harness.records.quality import Fault, OutputComparison, Replay, Series
from harness.records.run import Delivery, GpuUse
from harness.records.steps import Step

CRASH = {"outcome": "crashed", "error": "boom"}
OOM = {"outcome": "out-of-memory", "error": "MemoryError"}
DROPPED = [Fault(kind="dropped", frame=3, detail="frame 3 is dropped")]
WORSE = gave(frames(10))


def terms(**keys):
    return {"terms": Terms(**keys)}


def tokens(forced):
    counts = {"free_agreeing": 50, "forced_agreeing": forced}
    return OutputComparison(
        kind="tokens", series={name: Series(values=[n], reference=[200]) for name, n in counts.items()}
    )


def tensor(error, tolerance):
    series = {"error": Series(values=[0, error])}
    return OutputComparison(kind="tensor", name="x", series=series, tolerances={"tensor_error": tolerance})


def score(reference, values):
    return OutputComparison(kind="score", name="clip", series={"score": Series(values=values, reference=reference)})


def row(candidate, status, kind, facts=None, **study):
    return candidate, study, status, kind, facts or {}


GROUNDS = {
    "not run here": row(
        side(variant={"not_run": "it needs 1 CUDA GPU"}),
        "deferred",
        "not-run",
        {"command": "harness run study.yaml --only c"},
    ),
    "baseline failed": row(side(0.5), "deferred", "baseline-failed", baseline=side(**CRASH)),
    "crashed": row(side(**CRASH), "rejected", "failed", {"failure": {"log": "logs/c.default.turns.round1.log"}}),
    "hung": row(side(outcome="hung"), "rejected", "failed", {"failure": {"outcome": "hung"}}),
    "ended early": row(side(outcome="ended-early"), "rejected", "failed", {"failure": {"outcome": "ended-early"}}),
    "out of memory": row(side(**OOM), "rejected", "failed", {"failure": {"outcome": "out-of-memory"}}),
    "no effect, though worse": row(
        side(0.5, variant={"changed": {"dtype": "half"}}, resolved={"dtype": "torch.float32"}, quality=WORSE),
        "deferred",
        "no-effect",
        {"setting": "dtype"},
        baseline=side(variant={"settings": {"dtype": "float32"}}),
    ),
    "quality limit": row(side(0.5, quality=WORSE), "rejected", "limit-missed", {"metric": "psnr_db", "limit": 40}),
    "worst frame": row(side(0.5, quality=gave(frames([0, 0, 0, 0, 9, 0]))), "rejected", "limit-missed", {"frame": 4}),
    "continuity": row(
        side(0.5, quality=gave(frames(faults={"continuity": DROPPED}))), "rejected", "faulty", {"metric": "continuity"}
    ),
    "presentation": row(
        side(0.5, quality=gave(frames(), faults={"presentation": DROPPED})),
        "rejected",
        "faulty",
        {"metric": "presentation"},
    ),
    "reset": row(
        side(0.5, quality=gave(frames(), replay=Replay(compared=2, psnr_db=55, frame=4))), "rejected", "state-leak"
    ),
    "tokens": row(side(0.5, quality=gave(tokens(197))), "rejected", "limit-missed", {"counts": (197, 200)}),
    "free-running tokens only show": row(side(0.5, quality=gave(tokens(200))), "recommended", "clears-bar"),
    "below the baseline on golden tokens": row(
        side(0.5, quality=gave(tokens(199), reference="golden")),
        "rejected",
        "below-baseline",
        floor=gave(tokens(200), reference="golden"),
    ),
    "tensor": row(side(0.5, quality=gave(tensor(1e-3, 1e-4))), "rejected", "limit-missed", {"output": "x"}),
    "tensor of a coarser type": row(side(0.5, quality=gave(tensor(1e-3, 1e-2))), "recommended", "clears-bar"),
    "own score": row(
        side(0.5, variant=terms(scores={"clip": ScoreLimit(max_drop=0.1)}), quality=gave(score([1, 1], [1, 0.5]))),
        "rejected",
        "score-missed",
        {"rule": "max_drop", "worst": 0.5},
    ),
    "too slow": row(side(0.99), "rejected", "under-bar", {"bar": 1.05}),
    "mean rises": row(
        side(lambda r, s, c: 20 if s == 5 else 0.5), "rejected", "under-bar", {"speedup": {"estimate": 1 / 2.45}}
    ),
    "mean in doubt": row(side(lambda r, s, c: 0.5 + 7 * (s == 5 and r < 2)), "deferred", "straddles-bar", rounds=4),
    "mean rises, whatever is named": row(
        side(lambda r, s, c: 6.5 if s == 5 else 0.5), "rejected", "mean-rises", policy=Policy(measure="step_s")
    ),
    "meets a goal that the baseline misses": row(
        side(0.96), "opt-in", "meets-goal", policy=Policy(goal={"step_s": 0.98})
    ),
    "a worsening inside its goal": row(
        side(lambda r, s, c: 2 if s < 2 else 0.5), "recommended", "clears-bar", policy=Policy(goal={"p90_step_s": 3})
    ),
    "unconfirmed": row(side(0.5), "deferred", "unconfirmed", vouched=[]),
    "timed out": row(side(outcome="timed-out"), "rejected", "failed", {"failure": {"outcome": "timed-out"}}),
    "named measure": row(side(rss_bytes=2**29), "recommended", "clears-bar", policy=Policy(measure="rss_bytes")),
    "named, and absent": row(
        side(0.5), "deferred", "no-speedup", {"measure": "ttft_s"}, policy=Policy(measure="ttft_s")
    ),
    "faster in one case": row(
        side(lambda r, s, c: 0.87 if c == "a" else 1),
        "opt-in",
        "side-gain",
        {"shift": {"case": "a"}},
        cases=["a", "b", "c", "d"],
    ),
    "memory that only a graph pool hides": row(
        side(gpus=[GpuUse(name="G", allocated_bytes=2**30, reserved_bytes=2**32)]),
        "rejected",
        "under-bar",
        baseline=side(gpus=[GpuUse(name="G", allocated_bytes=2**31, reserved_bytes=2**32)]),
    ),
    "no outputs": row(side(0.5, quality={}), "deferred", "no-outputs"),
    "named limit": row(side(0.5, variant=terms(limits={"lpips": 0.1})), "deferred", "unmeasured", {"metric": "lpips"}),
    "two rounds": row(side(0.5), "deferred", "too-few-rounds", {"rounds": 2}, rounds=2),
    "unequal work": row(
        side(steps=[Step(seconds=0.5, frames=2)] * 10),
        "deferred",
        "unequal-work",
        {"quantity": "frames", "baseline": 10, "candidate": 20},
    ),
    "noisy baseline": row(
        side(0.5, quality=WORSE), "deferred", "baseline-fails-check", {"golden": False}, floor=gave(frames(9))
    ),
    "baseline misses its reference": row(
        side(0.5, quality=gave(tokens(200), reference="golden")),
        "deferred",
        "baseline-fails-check",
        {"golden": True},
        floor=gave(tokens(100), reference="golden"),
    ),
    "decoder without a pin": row(
        side(0.5, variant={"changes": "decoder"}), "deferred", "not-provided", {"needs": "pin"}
    ),
    "cache without marks": row(
        side(0.5, variant={"changes": "cache"}), "deferred", "not-provided", {"needs": "window"}
    ),
    "port without golden": row(side(0.5, variant={"changes": "port"}), "deferred", "not-provided", {"needs": "golden"}),
    "presentation unrecorded": row(
        side(0.5, variant={"changes": "presentation"}), "deferred", "not-provided", {"needs": "presented"}
    ),
    "only smoke cases": row(side(0.5), "deferred", "only-smoke", cases=["smoke"]),
    "recommended": row(
        side(0.5, variant={"changed": {"a": 2}}),
        "recommended",
        "clears-bar",
        {"speedup": {"estimate": 2.0}, "fallback": {"a": 1}},
        baseline=side(variant={"settings": {"a": 1}}),
    ),
    "a start-up rise under a second is noise": row(side(0.5, startup_s=2.9), "recommended", "clears-bar"),
    "met goal": row(side(0.5), "recommended", "clears-bar", policy=Policy(goal={"fps": 2})),
    "approved": row(
        side(0.5, variant=terms(kind="approximate", approved="yes"), quality=WORSE), "recommended", "clears-bar"
    ),
    "side gain": row(side(1.2, rss_bytes=2**29), "opt-in", "side-gain", {"shift": {"measure": "rss_bytes"}}),
    "fits": row(side(quality=gave(frames(), reference="golden")), "opt-in", "only-it-fits", baseline=side(**OOM)),
    "fits, unchecked": row(side(quality=None), "deferred", "baseline-too-big", baseline=side(**OOM)),
    "straddles": row(side(lambda r, s, c: [0.8, 1.0, 0.9, 0.95, 0.85][r]), "deferred", "straddles-bar"),
    "lowered": row(
        side(0.5, variant=terms(lower=Lowering(status="rejected", reason="too complex"))),
        "rejected",
        "lowered",
        {"reason": "too complex"},
    ),
    "never raised": row(
        side(1.0, variant=terms(lower=Lowering(status="opt-in", reason="please"))), "rejected", "under-bar"
    ),
    "quick": row(side(0.5), "deferred", "too-few-rounds", {"quick": True}, rounds=1, quick=True),
    "unfinished": row(side(0.5), "deferred", "unfinished", complete=False),
}
COSTS = {
    "start-up": row(
        side(0.5, startup_s=30), "opt-in", "price", {"shift": {"measure": "startup_s", "baseline": 2, "candidate": 30}}
    ),
    "memory": row(side(0.5, rss_bytes=2**31), "opt-in", "price", {"shift": {"measure": "rss_bytes"}}),
    "p90": row(side(lambda r, s, c: 2 if s < 2 else 0.5), "opt-in", "price", {"shift": {"candidate": 2}}),
    "slower case": row(
        side(lambda r, s, c: 1.3 if c == "b" else 0.3),
        "opt-in",
        "price",
        {"shift": {"case": "b"}},
        cases=["a", "b"],
    ),
    "reserved memory": row(
        side(0.5, gpus=[GpuUse(name="G", allocated_bytes=2**30, reserved_bytes=2**33)]),
        "opt-in",
        "price",
        {"shift": {"measure": "gpu_reserved_bytes"}},
        baseline=side(gpus=[GpuUse(name="G", allocated_bytes=2**31, reserved_bytes=2**32)]),
    ),
    "missed goal": row(side(0.5), "opt-in", "missed-goal", {"reached": 2, "goal": 24}, policy=Policy(goal={"fps": 24})),
    "special hardware": row(side(0.5, variant={"requires": Requires(gpus=2)}), "opt-in", "needs-hardware"),
    "prewarm": row(side(0.5, variant=terms(prewarm="make warm")), "opt-in", "prewarm", {"step": "make warm"}),
    "unapproved": row(side(0.5, variant=terms(kind="approximate")), "opt-in", "unapproved"),
}
COLUMNS = ("candidate", "study", "status", "kind", "facts")


def judged(candidate, **study):
    [verdict] = decide(result({"c": candidate}, **study)).candidates
    return verdict


def kinds(subject, effect):
    return [finding.kind for finding in subject.findings if finding.effect == effect]


@pytest.mark.parametrize(COLUMNS, GROUNDS.values(), ids=GROUNDS)
def test_the_first_ground_gives_the_status(candidate, study, status, kind, facts):
    verdict = judged(candidate, **study)
    ground = verdict.findings[0]
    assert (verdict.status, ground.kind) == (status, kind)
    assert holds(ground.model_dump(), facts), ground


@pytest.mark.parametrize(COLUMNS, COSTS.values(), ids=COSTS)
def test_a_win_at_a_cost_is_opt_in(candidate, study, status, kind, facts):
    verdict = judged(candidate, **study)
    prices = [finding for finding in verdict.findings if finding.effect == "price"]
    assert (verdict.status, kinds(verdict, "win"), set(kinds(verdict, "price"))) == (status, ["clears-bar"], {kind})
    assert all(holds(price.model_dump(), facts) for price in prices), prices


@pytest.mark.parametrize(COLUMNS, [*GROUNDS.values(), *COSTS.values()], ids=[*GROUNDS, *COSTS])
def test_a_verdict_is_stored_whole_and_explained(candidate, study, status, kind, facts):
    made = result({"c": candidate}, **study)
    [verdict] = decide(made).candidates
    stored = type(verdict).model_validate_json(verdict.model_dump_json())
    assert stored == verdict
    assert all(map(own_words, stored.findings)) and verdicts.reasons(made.manifest, stored)


def test_all_grounds_are_kept():
    verdict = judged(side(2, quality=WORSE), rounds=2)
    expected = ["limit-missed", "under-bar", "too-few-rounds"]
    assert [ground.kind for ground in grounds(verdict.findings)] == expected


def test_a_smoke_case_gates_only_on_what_is_broken():
    made = result({"c": side(lambda r, s, case: 9 if case == "smoke" else 0.5)}, cases=["short", "smoke"])
    made.quality[1] = made.quality[1].model_copy(update=gave(frames([0, 0, 50, 90, 99, 99])))
    [verdict] = decide(made).candidates
    assert (verdict.status, verdict.speedup.estimate) == ("recommended", pytest.approx(2))
    [drift] = [check.finding for check in verdict.checks if check.finding and check.metric == "psnr_db"]
    assert (drift.kind, drift.frame) == ("drifts", 2)
    blank = Fault(kind="blank", frame=1, detail="frame 1 is blank")
    made.quality[1] = made.quality[1].model_copy(update=gave(frames(faults={"integrity": [blank]})))
    assert decide(made).candidates[0].status == "rejected"


@pytest.mark.parametrize(
    ("target", "expected"), [("latency", 10 / 5.1), ("throughput", 10 / 5.1), ("cadence", 1 / 0.55)]
)
def test_each_target_has_its_own_measure(target, expected):
    verdict = judged(side(lambda r, s, c: 0.55 if s in (4, 8) else 0.5), target=target)
    assert verdict.speedup.estimate == pytest.approx(expected)


def test_warnings():
    trending = side(lambda r, s, c: 2 if s < 2 else 1, busy_cores=1.5)
    recompiling = side(steps=[Step(seconds=1, frames=1, recompiles=step == 4) for step in range(10)])
    decision = decide(result({"a": trending, "b": recompiling, "c": side()}, floor=gave(frames(9))))
    assert [kinds(verdict, "warning") for verdict in decision.candidates] == [
        ["tight-limit"],
        ["recompiled", "tight-limit"],
        ["tight-limit"],
    ]
    assert found(decision.candidates[1].model_dump(), "recompiled", steps=[4])
    assert kinds(decide(result({"a": trending}, side(busy_cores=1.5))), "warning") == ["busy-machine"]


def test_stalls_in_fast_steps_fail_the_gate():
    stalling = side(lambda r, s, c: 8e-3 if s % 20 == 10 else 50e-6)
    verdict = judged(stalling, baseline=side(100e-6), steps=400)
    assert (verdict.status, verdict.gate.outcome) == ("rejected", "slower")


def test_memory_in_one_case_is_a_cost_and_is_shown():
    made = result({"c": side(0.5)}, cases=["small", "medium", "large"])
    for index, run in enumerate(made.runs):
        size = {"large": 8}.get(run.case, 1) * (1.3 if (run.variant, run.case) == ("c", "medium") else 1)
        made.runs[index] = run.model_copy(update={"rss_bytes": int(size * 2**30)})
    decision = decide(made)
    [verdict] = decision.candidates
    assert verdict.status == "opt-in"
    assert [(f.shift.measure, f.shift.case) for f in verdict.findings if f.effect == "price"] == [
        ("rss_bytes", "medium")
    ]
    row = "| c | medium | Peak memory | 1.00 GiB | 1.30 GiB | worse | 0.77× (0.77 to 0.77) |"
    assert row in summary_markdown(made, decision)


def chain(*commits):
    """Each commit halves the step, and contains all the earlier ones."""
    sides = {}
    for index, facts in enumerate(commits):
        variant = {"contains": list(sides), **facts.pop("variant", {})}
        sides[f"c{index}"] = side(0.5 ** (index + 1), variant=variant, **facts)
    return decide(result(sides, chain=True)).candidates


def test_a_commit_inherits_the_costs_that_it_still_pays():
    _, after = chain({"variant": terms(kind="approximate")}, {})
    assert found(after.model_dump(), "inherited-price", commit="c0", cause={"kind": "unapproved"})
    more = {"rss_bytes": 2**31}
    assert [verdict.status for verdict in chain({**more}, {**more}, {})] == ["opt-in", "opt-in", "recommended"]
    creeping = chain({"rss_bytes": int(1.08 * 2**30)}, {"rss_bytes": int(1.16 * 2**30)})
    assert [verdict.status for verdict in creeping] == ["recommended", "opt-in"]


def test_load_in_any_run_is_a_warning():
    assert kinds(decide(result({"c": side(busy_cores=0)}, side(busy_cores=1.5))), "warning") == ["busy-machine"]


def test_a_terminal_without_unicode_still_gets_the_verdict(project):
    project.env["PYTHONIOENCODING"] = "ascii"
    stored = ROOT / "tests/formats/v2/fixture-20261227-122351-d4b5"
    assert "Recommended" in project.call("harness", "verdict", stored).stdout


def test_one_case_that_is_slower_by_the_bar_is_a_cost():
    made = result({"c": side(lambda _, __, case: 0.5 if case == "small" else 1.08)}, cases=["small", "large"])
    [verdict] = decide(made).candidates
    assert verdict.status == "opt-in" and [f.shift.case for f in verdict.findings if f.kind == "price"] == ["large"]


def varying(values):
    return side(lambda round_, *_: 1 / values[round_])


def test_a_clearer_candidate_wins_wherever_a_less_clear_one_does():
    spread = [0.974, 0.987, 1, 1.013, 1.026]
    candidates = {str(gain): varying([gain * luck for luck in spread]) for gain in (1.078, 1.080)}
    assert [verdict.status for verdict in decide(result(candidates)).candidates] == ["recommended"] * 2


def test_stalls_that_rise_from_none_are_a_cost():
    def frames_at(gaps):
        return [Delivery(at_s=at, step=step) for step, at in enumerate(itertools.accumulate(gaps))]

    stalling = side(lambda r, s, c: 0.5, produced=frames_at([0.1, 1.6] * 10))
    verdict = judged(stalling, baseline=side(produced=frames_at([1] * 20)), steps=20, policy=Policy(goal={"fps": 1}))
    assert verdict.status == "opt-in" and found(
        verdict.model_dump(), "price", shift={"measure": "stalls", "baseline": 0, "candidate": 10}
    )


@pytest.mark.parametrize("stopping", ["fixed", "looks"])
def test_a_regression_that_is_not_yet_proven_demotes_however_the_rounds_stop(stopping):
    made = result({"c": side(0.5)}, rounds=3, stopping=stopping)
    for index, run in enumerate(made.runs):
        if run.variant == "c":
            made.runs[index] = run.model_copy(update={"rss_bytes": int([1.1, 1.5, 2][run.round] * 2**30)})
    [verdict] = decide(made).candidates
    assert verdict.status == "opt-in" and found(verdict.model_dump(), "price", settled=False)


@pytest.mark.parametrize(("stopping", "rounds"), [("looks", 2), ("fixed", 2), ("looks", 3)])
def test_an_interval_that_says_nothing_is_not_printed(stopping, rounds):
    made = result({"c": varying([1, 3, 9])}, rounds=rounds, stopping=stopping)
    assert re.search(r"× \((no|too noisy for an) interval\)", summary_markdown(made, decide(made)))


@pytest.mark.parametrize(("high", "text"), [(1.0497, "0.82× (0.65 to 1.0497)"), (1.04, "0.82× (0.65 to 1.04)")])
def test_an_end_of_an_interval_never_reads_as_the_bar(high, text):
    assert text in explain(UnderBar(speedup=Interval(estimate=0.82, low=0.65, high=high), bar=1.05))


def test_figures_that_fall_are_never_listed_as_a_rise():
    gain = Interval(estimate=0.8, low=0.75, high=0.85)
    deltas = [
        Delta(case="a", measure="tpot_s", baseline=8.39e-3, candidate=after, gain=gain) for after in (8.37e-3, 0.01)
    ]
    assert [(delta.moved, delta.proven_worse) for delta in deltas] == [(False, False), (True, True)]


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_kind_that_bears_on_a_status_has_an_example_and_says_what_to_do(kind):
    listed = {reason.kind for reasons in by_outcome().values() for reason in reasons}
    bears = kind.model_fields["effect"].default not in ("note", "warning", "stop")
    assert bears == (kind.stored_as in listed) == bool(kind.example and kind.advice)


@pytest.mark.parametrize(COLUMNS, [*GROUNDS.values(), *COSTS.values()], ids=[*GROUNDS, *COSTS])
def test_a_reason_is_one_or_two_short_sentences(candidate, study, status, kind, facts):
    made = result({"c": candidate}, **study)
    for reason in verdicts.reasons(made.manifest, decide(made).candidates[0]):
        assert len(re.findall(r"\.( |$)", reason)) <= 2 and len(reason.split()) <= 45, reason
