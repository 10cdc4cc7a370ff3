"""`harness golden`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from harness.cli.run import StudyFile
from harness.console import Json, print_json


def golden(
    study: StudyFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default the study's `golden`, or golden.json beside it.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Record the baseline's tokens, frames and tensors, for later runs to be compared with."""
    from harness.actions.golden import record_golden
    from harness.cli.display import progress_display

    with progress_display() as progress:
        recording = record_golden(study, out, progress)
    if as_json:
        return print_json({"golden": str(recording.file), "cases": recording.cases})
    advice = "" if recording.in_study else f" To use it, add `golden: {recording.file.name}` to the study."
    print(f"Recorded in {recording.file}.{advice}")
