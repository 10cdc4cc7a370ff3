"""`harness summary` and `harness comment`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from harness.console import Json, print_json


def summary(
    results: Annotated[list[Path], Argument(metavar="RESULT", help="Results, or folders of them.")],
    gate: Annotated[
        bool, Option("--gate", help="Exit 1 on a proven slowdown, a failure, or missing evidence in any of them.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print one Markdown summary of a change's results: the gate first, then what moved, with the rest folded."""
    from harness.actions.comment import summarize
    from harness.analysis.verdict.gate import PASSING
    from harness.present.verdicts import GATES

    text, outcome = summarize(results)
    if as_json:
        print_json({"gate": GATES[outcome][0] if outcome else "skipped", "markdown": text})
    else:
        print(text, end="")
    raise typer.Exit(gate and outcome not in (None, *PASSING))


def comment(
    file: Annotated[Path, Argument(metavar="FILE", help="What `harness summary` printed.")],
    pull_request: Annotated[int, Option(min=1, metavar="N", help="Its number.", show_default=False)],
    as_json: Json = False,
) -> None:
    """Post a summary on a GitHub pull request, in place of the last one. Needs GITHUB_TOKEN and GITHUB_REPOSITORY."""
    from harness.actions.comment import post

    address = post(file.read_text("utf-8-sig", errors="replace"), pull_request)
    if not address:
        print("warning: the token may not write comments, so nothing was posted", file=sys.stderr)
    if as_json:
        print_json({"comment": address or None})
    elif address:
        print(address)
