"""More starts with an empty compiler cache, where one alone has left a status in doubt."""

from collections.abc import Iterator

from harness.analysis.timing.measures import COLD
from harness.analysis.verdict.findings.costs import Regression
from harness.records.finding import having
from harness.records.run import RunKey
from harness.runner.schedule.actions import Single
from harness.runner.schedule.state import State
from harness.thresholds import THRESHOLDS


def _is_in_doubt(state: State, name: str) -> bool:
    """It would be Recommended but for a cold start that is neither proven slower nor cleared."""
    verdict = state.verdicts[name]
    costs = having("price", verdict.findings)
    unproven = [isinstance(cost, Regression) and cost.shift.measure in COLD and not cost.settled for cost in costs]
    return bool(having("win", verdict.findings) and costs) and verdict.status == "opt-in" and all(unproven)


def cold_starts_for(state: State, name: str) -> Iterator[Single]:
    """The next of each side that compiles. The accuracy run was the first."""
    if state.limits.out_of_time or name not in state.verdicts or not _is_in_doubt(state, name):
        return
    comparison = state.comparisons[name]
    arms = [arm for arm in (comparison.against, comparison.candidate) if arm.cold_run]
    made = [1 + len(state.result.every_run(arm.name, "cold")) for arm in arms]
    for arm, number in zip(arms, made, strict=True):
        if number == min(made) < THRESHOLDS.rounds.most_cold:
            case = arm.cold_runs[0].case
            yield Single(RunKey(variant=arm.name, case=case, group=state.check_name, purpose="cold", round=number))


def cold_starts(state: State) -> list[Single]:
    return [single for name in state.candidates for single in cold_starts_for(state, name)]
