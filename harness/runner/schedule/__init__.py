"""What to do next. It is a pure function of the stored records, which is what lets a study resume."""

import itertools
from dataclasses import dataclass

from harness.analysis.verdict.decision import Verdict
from harness.records.result import Result
from harness.runner.schedule import singles
from harness.runner.schedule.actions import Action, Score
from harness.runner.schedule.cold_starts import cold_starts, cold_starts_for
from harness.runner.schedule.confirmations import next_confirmation, wants_confirmation
from harness.runner.schedule.modes import changes_of_mode
from harness.runner.schedule.rounds import Rounds
from harness.runner.schedule.state import Limits, State


@dataclass(frozen=True)
class Outlook:
    actions: list[Action]
    """The next one, and then those that follow up to the next interim analysis, if nothing unforeseen happens."""
    settled: list[Verdict]
    """Of the candidates whose status is final. With a fixed number of rounds, only the accuracy run ends one early."""
    state: State


def outlook(result: Result, limits: Limits) -> Outlook:
    state = State(result, limits)
    scoring: list[Action] = [] if state.manifest.checked else [Score()]
    if state.baseline_failed:
        return Outlook(scoring, [], state)
    rounds = Rounds(state)
    changes = list(changes_of_mode(state))
    searches = list(singles.searches(state))
    follow_ups = list(singles.follow_ups(state))
    actions = [*singles.checks(state), *scoring, *follow_ups, *changes, *searches, *singles.kernel_runs(state)]
    actions += [*singles.peak_runs(state), *rounds.remaining()]
    if not actions and (confirmation := next_confirmation(state)):  # last, so that all winners share the baseline's
        actions.append(confirmation)
    actions = actions or [*cold_starts(state)]
    if scoring or follow_ups or changes or searches or rounds.cut_short:
        return Outlook(actions, [], state)
    if not state.manifest.stops_early:
        verdicts = [] if state.manifest.latest_round else state.verdicts.values()
        return Outlook(
            actions, [verdict for verdict in verdicts if verdict.gate.outcome in ("failed", "quality")], state
        )
    names = [name for name in state.candidates if name in state.verdicts]
    names = [name for name in names if name not in rounds.wanted and not wants_confirmation(state, name)]
    names = [name for name in names if not any(cold_starts_for(state, name))]
    if state.manifest.chain:  # what a commit is set against depends on all those before it
        names = list(itertools.takewhile(names.__contains__, state.candidates))
    return Outlook(actions, [state.verdicts[name] for name in names], state)
