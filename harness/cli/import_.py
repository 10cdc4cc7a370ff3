"""`harness import`."""

import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from harness.console import Json, print_json
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.importers.reading import Imported
    from harness.importers.results import Facts
    from harness.records.result import Result
    from harness.records.store import Store

SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".gz")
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
    target: Annotated[
        Target, Option(metavar="latency|throughput", help="What the verdict's speedup is a ratio of.")
    ] = Target.latency,
    model: Annotated[str, Option(metavar="NAME", help="The model, in place of what the file says.")] = "",
    hardware: Annotated[
        str, Option(metavar="TEXT", help="The hardware, such as '2 x H100', in place of what the file says.")
    ] = "",
    commit: Annotated[str, Option("--commit", metavar="COMMIT", help="The commit that was measured.")] = "",
    label: Annotated[
        str, Option(metavar="NAME", help="A name for the result or, with --baseline, for the candidate.")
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
    from harness.analysis.decide import decide
    from harness.cli.display import print_decision
    from harness.importers import results
    from harness.importers.reading import read_file
    from harness.records.store import Store, kept_folder, project_root

    given = {
        "--model": model,
        "--hardware": hardware,
        "--commit": commit,
        "--label": label,
        "--unit": unit,
        "--column": column,
    }
    given |= {
        "--target": target.value * (target != Target.latency),
        "--quality": (quality and quality.resolve().name) or "",
    }
    flags = tuple(word for flag, value in given.items() if value for word in (flag, str(value)))
    facts = results.Facts(
        model, hardware, commit, label, "throughput" if target == Target.throughput else "latency", flags
    )
    paths, options = _expand(files), {"unit": unit or "", "column": column}
    if quality and not baseline:
        raise InputError("--quality is evidence for a verdict; name the baseline's files too, with --baseline")
    if baseline:
        before, after = ([read_file(path, **options) for path in side] for side in (_expand(baseline), paths))
        evidence = Store.open(quality) if quality else None
        result = results.comparison_of(before, after, facts, evidence)
        store, _ = _store(result, out, alone=True)
        if evidence:
            results.copy_previews(evidence, store, result)
        runs = [run for file in (*before, *after) for run in _entries(file)]
        return print_decision(
            result.manifest, decide(result), store.folder, as_json, format=before[0].format, runs=runs
        )

    one = len(files) == 1 and not files[0].is_dir()
    reports: list[dict[str, Any]] = []
    declined = []
    earlier = results.stored_files([project_root() / "artifacts", kept_folder()])
    for path in paths:
        try:
            file = read_file(path, **options)
            made = results.results_of(file, facts)
            stored = [_store(result, out, alone=one and len(made) == 1) for result in made]
        except (InputError, OSError) as error:
            if one:
                raise
            declined.append(str(error))
            print(f"declined: {error}", file=sys.stderr)
            continue
        folders = [str(store.folder) for store, _ in stored]
        ids = {result.manifest.id for result in made}
        others = [folder for folder in earlier.get(file.sha256, ()) if Store(folder).manifest().id not in ids]
        for warning in _warnings(file, facts, others):
            print(f"warning: {path}: {warning}", file=sys.stderr)
        reports.append({"file": str(path), "format": file.format, "results": folders, "runs": _entries(file)})
        if not as_json:
            _print(file, folders, new=any(new for _, new in stored), in_full=one)
    if as_json:
        formats = sorted({report["format"] for report in reports})
        runs = [run for report in reports for run in report["runs"]]
        listed = [{name: report[name] for name in ("file", "format", "results")} for report in reports]
        print_json({"format": ", ".join(formats), "runs": runs, "files": listed, "declined": declined})
    elif reports:
        print(f"Imported {len(reports)} of {len(paths)}. See the pages with `reportgen build` or `mkdocs serve`.")
        if not model and not all(run["model"] for report in reports for run in report["runs"]):
            print("A file that names no model gets a page of its own. To choose its page, import it with --model.")
        print("To publish them, copy them into git with `harness keep`.")
    # A folder may well hold other files. One that was named outright has to be read.
    named = {str(path) for path in files if not path.is_dir()}
    raise Exit(2 if not reports or not named <= {report["file"] for report in reports} else 0)


def _expand(paths: list[Path]) -> list[Path]:
    from harness.records.store import find_results

    files = []
    for path in paths:
        if path.is_dir():
            ours = find_results(path)
            inside = [file for file in sorted(path.rglob("*")) if file.suffix.lower() in SUFFIXES and file.is_file()]
            hidden = [
                file
                for file in inside
                if file.name.startswith(".")
                or any((r / "verdict.json").exists() and file.is_relative_to(r) for r in ours)
            ]
            if not (found := [file for file in inside if file not in hidden]):
                raise InputError(f"{path}: holds no JSON or CSV file; name the folder that the benchmark wrote to")
        files += found if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def _store(result: "Result", out: Path | None, *, alone: bool) -> tuple["Store", bool]:
    """The id comes from the content, so importing a file again finds its result and changes nothing."""
    from harness.measure.conclusion import conclude
    from harness.records.store import MANIFEST, Store, create_store, project_root

    folder = out if out and alone else (out or project_root() / "artifacts") / result.manifest.id
    store = Store(folder)
    begun = (folder / MANIFEST).exists() and store.manifest().id == result.manifest.id
    if begun and store.decision():
        return store, False
    store = store if begun else create_store(result.manifest, folder)
    for run in result.runs:
        store.save(run)
    for quality in result.quality:
        store.save(quality)
    conclude(store)
    return store, True


def _warnings(file: "Imported", facts: "Facts", others: list[Path]) -> Iterator[str]:
    from harness.present import wording

    named = {wording.hardware(found.machine) for found in file.benchmarks if found.machine.cpu or found.machine.gpus}
    if facts.hardware and (replaced := sorted(named - {facts.hardware})):
        yield f"--hardware replaces its own word for it, {'; '.join(replaced)}"
    if others:
        where = wording.listing(sorted(map(str, others)))
        yield f"is also stored with other flags; if this import corrects that one, delete {where}"


def _entries(file: "Imported") -> list[dict[str, Any]]:
    entries = []
    for found in file.benchmarks:
        report = file.reported(found)
        counts = {"completed": None, "failed": None, **report.counts}
        facts = report.model_dump(include={"metrics", "stages_s", "settings"})
        entries.append(
            {
                "name": found.name,
                "model": found.model or None,
                "counts": counts,
                **facts,
                "error": found.error or None,
                "notes": found.notes,
            }
        )
    return entries


def _print(file: "Imported", folders: list[str], *, new: bool, in_full: bool) -> None:
    from harness.analysis import acceptance
    from harness.cli.display import print_table
    from harness.present import wording

    where = folders[0] if len(folders) == 1 else f"{len(folders)} results beside {folders[0]}"
    print(
        f"{file.path}: {file.format}, {wording.count(len(file.benchmarks), 'benchmark')}, "
        f"{'' if new else 'already '}in {where}"
    )
    for note in dict.fromkeys(note for found in file.benchmarks for note in found.notes):
        print(f"  {note}")
    if in_full:
        print_table(
            acceptance.reported_rows([(found.name, file.reported(found), found.error) for found in file.benchmarks])
        )
