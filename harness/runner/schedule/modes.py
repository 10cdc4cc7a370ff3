"""Who can no longer be interleaved."""

from collections.abc import Iterator, Sequence

from harness.present import findings, wording
from harness.records.manifest import BASELINE, Group
from harness.records.run import Run
from harness.runner.schedule.groups import GoSequential
from harness.runner.schedule.state import State

HEADROOM = 1.25


def changes_of_mode(state: State) -> Iterator[GoSequential]:
    if not (group := state.interleaved):
        return
    names = [name for name in group.candidates if _goes_on(state, group, name)]
    for name in (BASELINE, *names):
        if cause := _cause(state, group, name):
            yield GoSequential([name], f"{name} {cause}.")
    if too_big := _without_room(state, group, names):
        yield GoSequential(too_big, f"There was not enough memory to interleave {wording.listing(too_big)}.")
    if len(state.manifest.groups) > 1 and not names and not state.timed(BASELINE, group.name):
        yield GoSequential([BASELINE])


def _goes_on(state: State, group: Group, name: str) -> bool:
    """One that failed in company is tried alone before it is blamed."""
    in_company = any(not run.ok for run in state.timed(name, group.name))
    return all(run.ok for run in state.checks_of(name)) and (in_company or not state.ruled_out(name))


def _cause(state: State, group: Group, name: str) -> str:
    timed = state.timed(name, group.name)
    if failed := next((run for run in timed if not run.ok), None):
        return f"{findings.FAILURES[failed.outcome]} beside the others ({failed.error.rstrip('.')})"
    for run in () if state.limits.insist_on_interleaving else state.checks_of(name) + timed:
        if run.gpus:
            return "uses a GPU"
        if run.presented:
            return "presents frames"
        if run.background:
            return "keeps working while it waits for its turn"
    return ""


def _peak_bytes(runs: Sequence[Run]) -> int:
    return max((run.peak_rss_bytes for run in runs), default=0)


def _without_room(state: State, group: Group, names: list[str]) -> list[str]:
    if state.limits.insist_on_interleaving or state.timed(BASELINE, group.name):
        return []
    needed, too_big = _peak_bytes(state.checks_of(BASELINE)), []
    for name in names:
        peak = _peak_bytes(state.checks_of(name))
        if (needed + peak) * HEADROOM > state.limits.free_bytes:
            too_big.append(name)
        else:
            needed += peak
    return too_big
