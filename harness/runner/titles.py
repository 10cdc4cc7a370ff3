"""What progress calls each piece of work."""

from harness.present import wording
from harness.records.manifest import Measured
from harness.records.run import RunKey
from harness.runner.schedule.actions import Confirm, Round


def _in_case(manifest: Measured, title: str, case: str) -> str:
    return f"{title}, {case}" if len(manifest.cases) > 1 else title


def title_of_run(manifest: Measured, key: RunKey) -> str:
    match key.purpose:
        case "kernels":
            return "Finding the attention kernels"
        case "control":
            title = "Accuracy run of the control"
        case "capacity":
            title = f"Trying {manifest.capacity_setting}={key.size}"
        case _:
            title = "Accuracy run, noise floor" if key.round else "Accuracy run"
    return _in_case(manifest, title, key.case)


def title_of_round(manifest: Measured, round_: Round) -> str:
    lineup = round_.lineup
    title = f"Round {lineup.number + 1}"
    if not manifest.stops_early and lineup.number < manifest.rounds:
        title += f" of {manifest.rounds}"
    return _in_case(
        manifest, f"{title}, {wording.MODES[lineup.mode]}" if len(manifest.groups) > 1 else title, round_.case
    )


def title_of_confirmation(manifest: Measured, confirm: Confirm, case: str) -> str:
    return _in_case(manifest, f"Confirmation {confirm.number + 1}, of {confirm.stretches[case].end:,} steps", case)
