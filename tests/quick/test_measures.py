"""One quantity has one value, wherever it is shown."""

import json
from statistics import median

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from made_up import result, side

from harness.analysis.timing.arm import Arms
from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.decide import decide
from harness.records.steps import Step, Steps
from harness.records.store import Store

times = st.lists(st.floats(0.01, 10), min_size=24, max_size=24)


def timed(values):
    """Two cases of three rounds of four steps."""
    return side(lambda round_, step, case: values[12 * (case == "b") + 4 * round_ + step])


def judged(baseline, candidate, cases):
    return decide(result({"c": timed(candidate)}, timed(baseline), rounds=3, steps=4, cases=cases))


@given(times, times, st.sampled_from([["a"], ["a", "b"]]))
def test_stages_add_up_to_their_step(baseline, candidate, cases):
    for summary in judged(baseline, candidate, cases).summaries:
        assert sum(summary.stages_s.values()) == pytest.approx(summary.measures["mean_step_s"])


@given(times, times, st.sampled_from([["a"], ["a", "b"]]))
def test_shifts_combine_into_the_figures_that_are_shown(baseline, candidate, cases):
    decision = judged(baseline, candidate, cases)
    [verdict] = decision.candidates
    assert {shift.measure for shift in verdict.shifts} == set(verdict.measures)
    for name, figure in verdict.measures.items():
        shifts = [shift for shift in verdict.shifts if shift.measure == name]
        combine = MEASURES[name].over_cases
        assert [shift.case for shift in shifts] == cases
        assert combine([shift.candidate for shift in shifts]) == pytest.approx(figure)
        assert combine([shift.baseline for shift in shifts]) == pytest.approx(decision.baseline.measures[name])


def test_a_price_quotes_the_figures_of_the_tables():
    """Memory is that of the largest case, both in the figure and in the ratio that makes it a price."""
    made = result({"c": side(0.5)}, cases=["small", "large"])
    peaks_gib = {("baseline", "small"): 1, ("baseline", "large"): 8, ("c", "small"): 0.5, ("c", "large"): 12}
    for index, run in enumerate(made.runs):
        made.runs[index] = run.model_copy(update={"rss_bytes": int(peaks_gib[run.variant, run.case] * 2**30)})
    [verdict] = decide(made).candidates
    [price] = [finding.shift for finding in verdict.findings if finding.kind == "price"]
    assert (price.baseline, price.candidate) == (8 * 2**30, verdict.measures["rss_bytes"])
    assert price.gain.estimate == pytest.approx(8 / 12)


def test_time_outside_the_stages_is_what_the_raw_steps_have():
    steps = [Step(seconds=1.004, frames=1, stages_s={"a": 0.25, "b": 0.75, "b/inner": 0.5})] * 4
    [verdict] = decide(result({"c": side(steps=steps)})).candidates
    assert verdict.stages_s == pytest.approx({"a": 0.25, "b": 0.75})


def median_ttft_s(runs):
    return median(median(step.token_s[0] for step in run.steady) for run in runs)


def test_a_real_result_has_one_ttft_and_stages_that_add_up(project):
    [folder] = (ROOT / "tests/formats/v2").glob("smollm-decode-*")
    stored = Store(folder).load()
    steps = [step for run in stored.runs_of("baseline") for step in run.steady]
    outside_s = sum(step.seconds - step.stages_s["prefill"] - step.stages_s["decode"] for step in steps) / len(steps)
    decision = project.json("harness", "verdict", folder)
    baseline = decision["baseline"]
    assert baseline["measures"]["mean_step_s"] - sum(baseline["stages_s"].values()) == pytest.approx(outside_s, rel=0.1)
    assert baseline["measures"]["ttft_s"] == pytest.approx(median_ttft_s(stored.runs_of("baseline")))
    for verdict in decision["candidates"]:
        purpose = "timed" if verdict["speedup"]["rounds"] else "check"
        beside = stored.runs_of("baseline", partner=verdict["name"], purpose=purpose)
        beside = beside[: verdict["speedup"]["rounds"] or 1]
        [before] = {shift["baseline"] for shift in verdict["shifts"] if shift["measure"] == "ttft_s"}
        assert before == pytest.approx(median_ttft_s(beside))
    assert json.loads((folder / "verdict.json").read_bytes())["baseline"]["measures"] == pytest.approx(
        baseline["measures"]
    )


def staged(times_of):
    """`times_of` gives each stage's time, from a run's round and case."""
    made = result({}, cases=["small", "large"])
    for index, run in enumerate(made.runs):
        stages_s = times_of(run.round, run.case)
        made.runs[index] = run.model_copy(update={"steps": Steps([Step(sum(stages_s.values()), stages_s=stages_s)])})
    return Arms(made)("baseline")


def test_a_stall_in_one_round_moves_no_other_stage():
    baseline = staged(lambda round_, case: {"compute": 15, "io": 600 if round_ == 1 else 2})
    assert baseline.stages_s == pytest.approx({"compute": 15, "io": 2})


def test_a_small_case_does_not_decide_where_the_time_goes():
    baseline = staged(lambda round_, case: {"fixed": 5, "attention": 1 if case == "small" else 29})
    assert [times.stages_s["fixed"] for times in baseline.by_stage.values()] == [5, 5]
    assert baseline.stages_s["attention"] / baseline.measures["mean_step_s"] == pytest.approx(30 / 40)
