"""Who can no longer take short turns, or any."""

from collections.abc import Iterator, Sequence

from harness.analysis.timing.solo import Cause, SoloReason
from harness.analysis.timing.stopwatch import gained_from_pauses
from harness.analysis.verdict.findings.shortcuts import Backlog
from harness.records.manifest import BASELINE, Group
from harness.records.run import Run
from harness.runner.schedule.actions import GoSolo, TakeWholeSteps
from harness.runner.schedule.rounds import Rounds
from harness.runner.schedule.state import State

HEADROOM = 1.25


def changes_of_mode(state: State, rounds: Rounds) -> Iterator[TakeWholeSteps | GoSolo]:
    if not (turns := state.turns_group):
        return
    if names := [name for name in (BASELINE, *turns.candidates) if _needs_whole_steps(state, turns, name)]:
        yield TakeWholeSteps(turns.name, [BASELINE] if state.manifest.chain else names)  # commits pair in any way
    yield from map(GoSolo, _reasons_to_go_solo(state, rounds, turns))


def _needs_whole_steps(state: State, turns: Group, name: str) -> bool:
    """By its first two rounds: one may be spared because another ran ahead. The rest is for the stopwatch."""
    if state.rounds_of(name, turns.name) > 2 or name in state.manifest.whole_steps:
        return False
    checks = {run.case: run for run in state.checks_of(name)}
    return any(gained_from_pauses(checks[run.case], run) for run in state.timed(name, turns.name))


def _reasons_to_go_solo(state: State, rounds: Rounds, turns: Group) -> Iterator[SoloReason]:
    names = state.taking_turns
    for name in (BASELINE, *names):
        if cause := _cause(state, turns, name):
            yield SoloReason(cause, [name])
    if too_big := _without_room(state, turns):
        yield SoloReason("no-room", too_big)
    for name, stopwatch in rounds.stopwatches.items():
        never_agreed = name in rounds.in_doubt and state.rounds_of(name, state.solo_name) >= len(stopwatch.turns)
        if any(not run.ok for run in state.timed(name, state.solo_name)):
            yield SoloReason("failed-alone", [name])
        elif rounds.at_a_look(name) and state.findings(name, Backlog):  # waits let it work some of that off
            yield SoloReason("backlog", [name])
        elif stopwatch.plainly_disagrees or never_agreed:
            yield SoloReason("stopwatch", [name], stopwatch.gains)
    if len(state.manifest.groups) > 1 and not names and not state.timed(BASELINE, turns.name):
        yield SoloReason("none-left", [BASELINE])


def _cause(state: State, turns: Group, name: str) -> Cause | None:
    timed = state.timed(name, turns.name)
    if any(run.outcome == "out-of-memory" for run in timed):
        return "out-of-memory"
    if state.limits.insist_on_turns:
        return None
    for run in state.checks_of(name) + timed:
        if run.gpus:
            return "gpu"
        if run.presented:
            return "presents"
        if run.background:
            return "background"
    return None


def _peak_bytes(runs: Sequence[Run]) -> int:
    return max((run.peak_rss_bytes for run in runs), default=0)


def _without_room(state: State, turns: Group) -> list[str]:
    if state.limits.insist_on_turns or state.timed(BASELINE, turns.name):
        return []
    needed, too_big = _peak_bytes(state.checks_of(BASELINE)), []
    for name in state.taking_turns:
        peak = _peak_bytes(state.checks_of(name))
        if (needed + peak) * HEADROOM > state.limits.free_bytes:
            too_big.append(name)
        else:
            needed += peak
    return too_big
