"""`harness import`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from harness.console import Json, print_json

if TYPE_CHECKING:
    from harness.actions.importing.files import Stored
    from harness.importers.reading import ResultFile

Unit = StrEnum("Unit", "s ms us ns")
Target = StrEnum("Target", "latency throughput")


def import_(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE", help="Result files, or folders of them. With --baseline, the candidate's."),
    ],
    baseline: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The baseline's file or folder, to get a verdict. May be repeated."),
    ] = None,
    quality: Annotated[
        Path | None, Option(metavar="RESULT", help="Quality evidence for the verdict, from `harness compare --out`.")
    ] = None,
    max_drop: Annotated[
        float | None,
        Option(
            min=0, max=1, metavar="SHARE", help="For lm-evaluation-harness's logs: how far a score may fall (0.01)."
        ),
    ] = None,
    approved: Annotated[str, Option(metavar="TEXT", help="With those logs: who or what agreed to the change.")] = "",
    target: Annotated[
        Target, Option(metavar="latency|throughput", help="What the verdict's speedup is a ratio of.")
    ] = Target.latency,
    model: Annotated[str, Option(metavar="NAME", help="The model, in place of what the file says.")] = "",
    hardware: Annotated[
        str, Option(metavar="TEXT", help="The hardware, such as '2 x H100', in place of what the file says.")
    ] = "",
    commit: Annotated[str, Option("--commit", metavar="COMMIT", help="The commit that was measured.")] = "",
    label: Annotated[
        str, Option(metavar="NAME", help="The engine that the files are of or, with --baseline, the candidate.")
    ] = "",
    unit: Annotated[
        Unit | None, Option(metavar="s|ms|us|ns", help="For a table's times, where the headers give none.")
    ] = None,
    column: Annotated[str, Option(metavar="NAME", help="The column of a table that holds the step times.")] = "",
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The result's folder or, for several, their parent. By default under artifacts/."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Store other tools' result files as results."""
    from harness.actions.importing import files as action
    from harness.cli.display import print_decision

    judged_on: Any = target.value
    options = action.Options(
        model, hardware, commit, label, str(unit or ""), column, judged_on, quality, max_drop, approved
    )
    if baseline:
        judged, read = action.import_comparison(
            baseline, files, options, out, lambda cause: print(f"skipped: {cause}", file=sys.stderr)
        )
        return print_decision(judged, as_json, format=read[0].format if read else "lm-eval", runs=_runs(read))

    imported, declined = [], []
    for outcome in action.import_listings(files, options, out):
        if isinstance(outcome, action.Declined):
            declined.append(outcome)
            print(f"declined: {outcome.cause}", file=sys.stderr)
            continue
        imported.append(outcome)
        _warn(outcome)
        if not as_json:
            _print(outcome, in_full=files == [outcome.file.path])
    _say_how_they_count(imported)
    if as_json:
        print_json({**_document(imported), "declined": [each.cause for each in declined]})
    elif imported:
        _print_next_steps(imported, len(imported) + len(declined), named=bool(model))
    # A folder may well hold other files. One that was named outright has to be read.
    raise Exit(2 if not imported or any(each.path in files for each in declined) else 0)


def _runs(files: list["ResultFile"]) -> list[dict[str, object]]:
    runs = []
    for file in files:
        for found in file.benchmarks:
            report = file.reported(found)
            runs.append(
                {
                    "name": found.name,
                    "model": found.model or None,
                    "counts": {"completed": None, "failed": None, **report.counts},
                    **report.model_dump(include={"metrics", "stages_s", "settings", "notes"}),
                    "error": found.error or None,
                }
            )
    return runs


def _document(imported: list["Stored"]) -> dict[str, object]:
    files = [listed.file for listed in imported]
    return {
        "format": ", ".join(sorted({file.format for file in files})),
        "runs": _runs(files),
        "files": [{"file": each.file.path, "format": each.file.format, "results": each.folders} for each in imported],
    }


def _warn(listed: "Stored") -> None:
    from harness.present import wording

    lead = f"warning: {listed.file.path}:"
    if listed.replaced_machines:
        machines = "; ".join(map(wording.hardware, listed.replaced_machines))
        print(f"{lead} --hardware replaces its own word for it, {machines}", file=sys.stderr)
    if listed.namesakes:
        names = wording.listing(listed.namesakes)
        print(f"{lead} its model gets pages apart from {names}; if it is the same, pass --model", file=sys.stderr)


def _say_how_they_count(imported: list["Stored"]) -> None:
    """Nothing is blended or dropped in silence."""
    from harness.actions.importing.files import runs_beside
    from harness.present.imports import how_they_count
    from harness.records.store import Store

    folders = [folder for each in imported for folder in each.folders]
    ids = {Store(folder).manifest().id for folder in folders}
    for runs in runs_beside(folders).values():
        for line in how_they_count(runs, ids):
            print(f"note: {line}", file=sys.stderr)


def _print(listed: "Stored", *, in_full: bool) -> None:
    from harness.cli.display import print_table
    from harness.present import wording
    from harness.present.rows import benchmark_rows

    file, folders = listed.file, listed.folders
    where = f"in {folders[0]}" if len(folders) == 1 else f"in {len(folders)} results beside {folders[0]}"
    if not listed.new:
        where = f"already {where}"
    print(f"{file.path}: {file.format}, {wording.count(len(file.benchmarks), 'benchmark')}, {where}")
    for note in dict.fromkeys(note for found in file.benchmarks for note in found.notes):
        print(f"  {note}")
    if in_full:
        print_table(benchmark_rows([(found.name, file.reported(found)) for found in file.benchmarks]))


def _print_next_steps(imported: list["Stored"], total: int, *, named: bool) -> None:
    print(f"Imported {len(imported)} of {total}. See the pages with `reportgen serve`.")
    if not named and not all(found.model for listed in imported for found in listed.file.benchmarks):
        print("A file that names no model gets a page of its own. To choose its page, import it with --model.")
    print("To publish them, copy them into git with `harness keep`.")
