"""`harness verdict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.console import Json

ResultFolder = Annotated[Path, Argument(metavar="RESULT", help="A result's folder.", show_default=False)]


def verdict(
    result: ResultFolder,
    study: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Apply this study's limits, scorers, goals and approvals. Other edits need a new run."
        ),
    ] = None,
    save: Annotated[
        bool, Option("--save", help="Store the new limits and verdict, so that the site shows them.")
    ] = False,
    gate: Annotated[
        bool, Option("--gate", help="Exit 1 on a proven slowdown, a failure, or missing evidence.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Decide again from stored records, without measuring."""
    from harness.actions.verdict import rejudge
    from harness.analysis.verdict.gate import PASSING, gated, overall
    from harness.cli.display import print_decision, progress_display
    from harness.present.verdicts import GATES, gate_outcome, gate_reason

    with progress_display() as display:
        judged = rejudge(result, study, display, save=save)
    if not gate:
        print_decision(judged, as_json)
        raise typer.Exit(judged.decision.baseline_failed)
    verdicts = gated(judged.manifest, judged.decision)
    outcome = overall(verdicts)
    answer, _ = GATES[outcome]
    print_decision(judged, as_json, gate=answer)
    if not as_json:
        print(f"\nGate: {gate_outcome(outcome)}")
        for each in verdicts:
            print(f"  {each.name}: {gate_outcome(each.gate.outcome)}. {gate_reason(judged.manifest, each)}.")
    raise typer.Exit(outcome not in PASSING)
