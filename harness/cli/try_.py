"""`harness try`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from harness.cli.run import StudyFile
from harness.console import Json, print_json
from harness.errors import InputError
from harness.signals import stop_on_sigterm


def try_(
    study: StudyFile,
    message: Annotated[
        list[str] | None,
        Option("--message", "-m", metavar="TEXT", help="What the edit does, as for `git commit`. May be repeated."),
    ] = None,
    commit: Annotated[bool, Option("--commit", help="Commit an edit that is to be kept, with its gain.")] = False,
    listing: Annotated[bool, Option("--list", help="Measure nothing, and list what has been tried.")] = False,
    as_json: Json = False,
) -> None:
    """Judge the working tree against HEAD: keep, discard or undecided."""
    from harness.actions.try_ import try_edit
    from harness.cli.display import print_decision, progress_display
    from harness.present import tries
    from harness.runner.progress import ProgressLog

    if listing:
        return _list(study, as_json)
    if not message:
        raise InputError('harness try: needs a message; add one, as in -m "Cache keys and values"')
    stop_on_sigterm()
    with progress_display() if sys.stderr.isatty() else ProgressLog(lambda _: None) as progress:
        tried = try_edit(study, "\n\n".join(message), progress, commit=commit)
    manifest, [verdict] = tried.judged.manifest, tried.judged.decision.candidates
    stop = tries.is_time_to_stop(
        [(each.manifest, each.decision.candidates[0]) for each in (*tried.earlier, tried.judged)]
    )
    lines = tries.answer(manifest, verdict, tried.commit, repeated=tried.repeated, stop=stop)
    if as_json:
        more = {"action": tries.action_of(verdict), "next": tries.next_step(verdict, tried.commit)}
        return print_decision(
            tried.judged, True, **more, committed=tried.commit or None, stop=lines[-1] if stop else ""
        )
    print(*lines, f"Result: {tried.judged.folder}", sep="\n")


def _list(study: Path, as_json: bool) -> None:
    from harness.actions.earlier_tries import of_study
    from harness.present.tries import try_row
    from harness.study.document import Document

    rows = [try_row(each.manifest, each.decision.candidates[0]) for each in of_study(Document(study).path)]
    if as_json:
        return print_json({"tries": [{key.lower(): cell for key, cell in row.items()} for row in rows]})
    lines = [f"{row['Commit']} {row['Answer']}: {row['Edit']}. {row['Diff']}. {row['Reason']}" for row in rows]
    print("\n".join(lines) or "Nothing has been tried yet.")
