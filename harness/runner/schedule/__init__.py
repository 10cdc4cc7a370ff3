"""What to do next. It is a pure function of the stored records, which is what lets a study resume."""

import itertools
from dataclasses import dataclass

from harness.analysis.verdict.decision import Verdict
from harness.analysis.verdict.findings.shortcuts import NoLongRun
from harness.records.result import Result
from harness.runner.schedule import singles
from harness.runner.schedule.actions import Action, Score
from harness.runner.schedule.modes import changes_of_mode
from harness.runner.schedule.rounds import Rounds
from harness.runner.schedule.state import Limits, State


@dataclass(frozen=True)
class Outlook:
    actions: list[Action]
    """The next one, and then those that follow up to the next look, if nothing unforeseen happens."""
    settled: list[Verdict]
    """Of the candidates whose status is final. With a fixed number of rounds, only the check pass ends one early."""


def outlook(result: Result, limits: Limits) -> Outlook:
    state = State(result, limits)
    scoring: list[Action] = [] if state.manifest.checked else [Score()]
    if state.baseline_failed:
        return Outlook(scoring, [])
    rounds = Rounds(state)
    changes = list(changes_of_mode(state, rounds))
    searches = list(singles.searches(state))
    actions = [*singles.checks(state), *scoring, *changes, *searches, *singles.kernel_runs(state)]
    # Only a candidate that has won needs a long run.
    actions += list(rounds.remaining()) or singles.long_runs(state)
    if scoring or changes or searches or rounds.cut_short:
        return Outlook(actions, [])
    if not state.looks:
        verdicts = [] if state.manifest.latest_round else state.verdicts.values()
        return Outlook(actions, [verdict for verdict in verdicts if verdict.gate.outcome in ("failed", "quality")])
    going_on = {*rounds.wanted, *rounds.in_doubt}
    names = [name for name in state.candidates if name not in going_on and not state.findings(name, NoLongRun)]
    if state.manifest.chain:  # what a commit is set against depends on all those before it
        names = list(itertools.takewhile(names.__contains__, state.candidates))
    return Outlook(actions, [state.verdicts[name] for name in names])
