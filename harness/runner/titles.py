"""What progress calls each piece of work."""

from harness.records.manifest import Measured
from harness.records.run import RunKey
from harness.runner.schedule.actions import Round


def _in_case(manifest: Measured, title: str, case: str) -> str:
    return f"{title}, {case}" if len(manifest.cases) > 1 else title


def title_of_run(manifest: Measured, key: RunKey) -> str:
    match key.purpose:
        case "kernels":
            return "Finding the attention kernels"
        case "long":
            title = f"A run of {key.size:,} steps, to see if a gain lasts"
        case "capacity":
            title = f"Trying {manifest.capacity_setting}={key.size}"
        case _:
            title = "Check pass, noise floor" if key.round else "Check pass"
    return _in_case(manifest, title, key.case)


def title_of_round(manifest: Measured, round_: Round) -> str:
    lineup = round_.lineup
    if lineup.mode not in [group.mode for group in manifest.groups]:
        return _in_case(manifest, f"Stopwatch {lineup.number + 1}", round_.case)
    title = f"Round {lineup.number + 1}"
    if manifest.stopping == "fixed" and lineup.number < manifest.rounds:
        title += f" of {manifest.rounds}"
    return _in_case(manifest, f"{title}, {lineup.mode}" if len(manifest.groups) > 1 else title, round_.case)
