"""What progress calls each piece of work."""

from harness.present import wording
from harness.records.manifest import Measured
from harness.records.run import RunKey
from harness.runner.schedule.actions import Confirm, Round


def _in_case(manifest: Measured, title: str, *cases: str) -> str:
    if len(cases) > 1:
        return f"{title}, {len(cases)} cases"
    return f"{title}, {cases[0]}" if len(manifest.cases) > 1 else title


def title_of_run(manifest: Measured, key: RunKey) -> str:
    match key.purpose:
        case "kernels":
            return "Finding the attention kernels"
        case "peaks":
            return "Measuring the device's peaks"
        case "control":
            title = "Accuracy run of the control"
        case "cold":
            title = f"Cold start {key.round + 1}"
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
        manifest, f"{title}, {wording.MODES[lineup.mode]}" if len(manifest.groups) > 1 else title, *round_.cases
    )


def title_of_confirmation(manifest: Measured, confirm: Confirm, cases: list[str]) -> str:
    steps = sum(confirm.stretches[case].end for case in cases)
    return _in_case(manifest, f"Confirmation {confirm.number + 1}, of {steps:,} steps", *cases)
