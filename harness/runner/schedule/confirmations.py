"""Who gets the next confirmation, and how long it is."""

import math
from statistics import median

from harness.analysis.timing.confirmation import Confirmation, mean_gain
from harness.analysis.timing.growth import growths
from harness.analysis.verdict.comparison import Comparison
from harness.records.manifest import BASELINE, Measured
from harness.runner.schedule.actions import Confirm, Stretch
from harness.runner.schedule.state import State
from harness.thresholds import THRESHOLDS

LIMITS = THRESHOLDS.confirmation


def _is_in_doubt(confirmation: Confirmation) -> bool:
    return confirmation.pending or (confirmation.straddles and confirmation.made < LIMITS.most)


def wants_confirmation(state: State, name: str) -> bool:
    comparison, _, cases = state.judged[name]
    confirmation = comparison.confirmation
    begun = len({run.round for run in state.result.every_run(name, "confirm")})
    if state.ruled_out(name) or comparison.failure or comparison.variant.reference or begun >= 2 * LIMITS.most:
        return False
    if confirmation.made < THRESHOLDS.rounds.least and any(growth.goes_on for growth in growths(confirmation)):
        return True
    won = [each.comparison.confirmation for each in cases.values() if each.comparison.confirmation.won]
    return any(map(_is_in_doubt, [confirmation, *won]))


def _new_steps(comparison: Comparison, case: str, to_cover: int, sharers: int) -> int:
    """Whatever was prepared before the steps took no longer than start-up. A run that saves more has used it up."""
    pairs = [pair for pair in comparison.confirmation.rounds.pairs if pair.case == case]
    runs = [sample.timed.run for pair in pairs for sample in (pair.baseline, pair.candidate) if sample.timed]
    before_s = median(max(run.wall_s(run.measured) / len(run.measured), 1e-9) for run in runs[::2])
    after_s = median(run.wall_s(run.measured) / len(run.measured) for run in runs[1::2])
    least = LIMITS.times * len(runs[0].measured)
    to_cover //= runs[0].calls
    wanted = max(least, to_cover, LIMITS.least_s / sharers / before_s)
    sees_inputs_early = not (isinstance(comparison.manifest, Measured) and comparison.manifest.of_functions)
    if before_s > after_s and sees_inputs_early:
        wanted = max(wanted, LIMITS.times * median(pair.candidate.start_s for pair in pairs) / (before_s - after_s))
    round_s = sum((run.startup_s or 0) / sharers + run.wall_s(run.steps) for run in runs) / len(pairs)
    affordable = max(LIMITS.cap_rounds * round_s, LIMITS.cap_s / sharers) / (before_s + after_s)
    most = min(affordable, max(LIMITS.times * THRESHOLDS.calibration.most_steps, to_cover))
    return math.ceil(max(least, min(wanted * 2**comparison.confirmation.made, most)))


def _sample_is_fair(comparison: Comparison) -> bool:
    """Whether the rounds' few inputs gave the gain that the accuracy run saw on them all."""
    confirmation, margin = comparison.confirmation, THRESHOLDS.deltas.margin
    arms = (confirmation.against, confirmation.candidate)
    on_all = mean_gain([arm.on("accuracy") for arm in arms], lambda run: run.steady)
    return 1 / margin < on_all / mean_gain(arms, lambda run: run.steady) < margin


def _stretch(state: State, comparisons: list[Comparison], case: str) -> Stretch:
    runs = [run for run in state.result.runs if run.case == case and run.ok]
    timed = next(run for run in runs if run.purpose == "timed")
    checked = max(len(run.steps) for run in runs if run.purpose == "check")
    if case in state.manifest.ran_out:
        return Stretch(timed.measured.indexes[0], max(checked, len(timed.steps)))
    inputs = timed.input_count
    sharers = next(len(cases) for cases in state.launches if case in cases)
    new = max(_new_steps(comparison, case, inputs or checked, sharers) for comparison in comparisons)
    if inputs:  # whole passes weigh all inputs alike
        if timed.calls == 1 and not all(map(_sample_is_fair, comparisons)):
            new = max(new, checked)
        return Stretch(len(timed.steps), len(timed.steps) + (new if new < inputs else math.ceil(new / inputs) * inputs))
    reached = max(checked, len(timed.steps), state.manifest.reached.get(case, 0))
    return Stretch(reached, reached + new)


def next_confirmation(state: State) -> Confirm | None:
    """All who want one share the baseline's run. A winner gets its first even if the budget is spent."""
    comparisons = [state.comparisons[name] for name in state.comparisons if wants_confirmation(state, name)]
    if state.limits.out_of_time:
        comparisons = [each for each in comparisons if not state.result.every_run(each.variant.name, "confirm")]
    if not comparisons:
        return None
    names = {name for comparison in comparisons for name in (comparison.variant.name, comparison.against_name)}
    return Confirm(
        group=state.check_name,
        number=1 + max((run.round for run in state.result.runs if run.purpose == "confirm"), default=-1),
        variants=[BASELINE, *(name for name in state.candidates if name in names)],
        stretches={case: _stretch(state, comparisons, case) for case in state.cases},
        launches=state.launches,
    )
