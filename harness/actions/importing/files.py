"""Stores other tools' result files as results."""

import contextlib
import dataclasses
import mimetypes
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from harness.actions.conclude import Judged, conclude, conclude_once
from harness.actions.importing import task_scores
from harness.analysis.identity import Listed, listed_runs
from harness.errors import InputError
from harness.importers import lm_eval, results
from harness.importers.reading import NoResultFile, ResultFile, read_file
from harness.importers.results import Facts
from harness.project import artifacts_folder, kept_folder
from harness.records.manifest import MANIFEST, Compared, Machine, namesakes
from harness.records.policy import Target, Terms
from harness.records.result import Result
from harness.records.store import Store, create_store, find_results, readable_results

OF_RESULTS = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt")
"""One with another suffix that cannot be read is taken for a side file, and not for a damaged result."""
MAX_DROP = 0.01


@dataclass(frozen=True)
class Options:
    model: str = ""
    hardware: str = ""
    commit: str = ""
    label: str = ""
    unit: str = ""
    column: str = ""
    target: Target = "latency"
    quality: Path | None = None
    max_drop: float | None = None
    approved: str = ""

    @property
    def facts(self) -> Facts:
        given = {name: getattr(self, name) for name in ("model", "hardware", "commit", "label", "unit", "column")}
        if self.target != "latency":
            given["target"] = self.target
        if self.quality:
            given["quality"] = self.quality.resolve().name
        given |= {"max-drop": "" if self.max_drop is None else f"{self.max_drop:g}", "approved": self.approved}
        flags: list[str] = []
        for name, value in given.items():
            if value:
                flags += [f"--{name}", value]
        return Facts(self.model, self.hardware, self.commit, self.label, self.target, tuple(flags))

    def read(self, path: Path) -> ResultFile:
        return read_file(path, unit=self.unit, column=self.column)


@dataclass(frozen=True)
class Stored:
    """One file, stored on its own."""

    file: ResultFile
    folders: list[Path]
    new: bool
    replaced_machines: list[Machine] = field(default_factory=list)
    """What the file said, where --hardware says otherwise."""
    namesakes: list[str] = field(default_factory=list)
    """Stored models that are named like its own, but for a folder or an organisation."""


@dataclass(frozen=True)
class Declined:
    path: Path
    cause: str


def find_files(paths: list[Path]) -> list[Path]:
    files = []
    for path in paths:
        files += _files_in(path) if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def _files_in(folder: Path) -> list[Path]:
    """Without hidden files, pictures, sound, and the files of our own results."""
    stored = [path for path in find_results(folder) if Store(path).decided]
    files = []
    for file in sorted(folder.rglob("*")):
        is_media = (mimetypes.guess_type(file.name)[0] or "").startswith(("image/", "video/", "audio/"))
        readable = (
            file.is_file() and not is_media and not any(p.startswith(".") for p in file.relative_to(folder).parts)
        )
        if readable and not any(map(file.is_relative_to, stored)):
            files.append(file)
    if not files:
        raise InputError(f"{folder}: holds no file to import; name the folder that the benchmark wrote to")
    return files


def _repeats(paths: list[Path], logs: list[Path], options: Options, skipped: Callable[[str], None]) -> list[ResultFile]:
    """A folder may hold side files. A damaged repeat is refused, since leaving it out would bias the rest."""
    files, of_quality = [], {*logs, *map(lm_eval.summary_of, logs)}
    for path in (path for path in find_files(paths) if path not in of_quality):
        try:
            files.append(options.read(path))
        except InputError as error:
            if path in paths or (path.suffix.lower() in OF_RESULTS and not isinstance(error, NoResultFile)):
                raise
            skipped(str(error))
    if not files and not logs:
        raise InputError(f"{paths[0]}: holds no result file; name the folder that the benchmark wrote to")
    tools = {file.format for file in files} - {"table"}
    side_tables = [file for file in files if tools and file.format == "table" and file.path not in paths]
    for file in side_tables:
        skipped(f"{file.path}: is a plain table among the files of {min(tools)}")
    return [file for file in files if file not in side_tables]


def import_comparison(
    baseline: list[Path], candidate: list[Path], options: Options, out: Path | None, skipped: Callable[[str], None]
) -> tuple[Judged, list[ResultFile]]:
    """Also returns the files that were read."""
    logs = [list(filter(lm_eval.is_log, find_files(paths))) for paths in (baseline, candidate)]
    before, after = _repeats(baseline, logs[0], options, skipped), _repeats(candidate, logs[1], options, skipped)
    evidence = _evidence(logs[0], logs[1], options, skipped)
    if bool(before) != bool(after):
        raise InputError(f"{[*before, *after][0].path}: only one side has timings; name the other's too")
    result = evidence if evidence and not before else results.comparison_of(before, after, options.facts)
    if evidence and before:
        result = results.with_evidence(result, evidence, task_scores.arguments(logs[0], logs[1]))
    store = Store(out or artifacts_folder() / result.manifest.id)
    _save(result, store)
    if options.quality:
        _copy_previews(result, Store.open(options.quality), store)
    return conclude_once(store), before + after


def _evidence(
    baseline: list[Path], candidate: list[Path], options: Options, skipped: Callable[[str], None]
) -> Result | None:
    """Of quality: both sides' per-sample logs, or a stored comparison."""
    if baseline or candidate:
        if options.quality:
            raise InputError(f"{options.quality}: --quality cannot go with per-sample logs; keep one of the two")
        terms = Terms(kind="approximate", approved=options.approved)
        max_drop = MAX_DROP if options.max_drop is None else options.max_drop
        return task_scores.of_logs(baseline, candidate, options.facts, terms, max_drop, skipped)
    if options.max_drop is not None or options.approved:
        raise InputError("--max-drop and --approved are for lm-evaluation-harness's per-sample logs; name those too")
    compared = Store.open(options.quality).load() if options.quality else None
    if compared and not isinstance(compared.manifest, Compared):
        raise InputError(f"{options.quality}: is not a comparison; make one with `harness compare A B --out DIR`")
    return compared


def import_listings(paths: list[Path], options: Options, out: Path | None) -> Iterator[Stored | Declined]:
    """Among several files, one that cannot be read does not stop the rest."""
    if options.quality:
        raise InputError("--quality is evidence for a verdict; name the baseline's files too, with --baseline")
    alone = len(paths) == 1 and not paths[0].is_dir()
    models = {manifest.model for _, manifest in readable_results([artifacts_folder(), kept_folder()])}
    for path in find_files(paths):
        try:
            listed = _import_listing(options.read(path), options, out, alone)
            own = {options.model or found.model for found in listed.file.benchmarks} - {""}
            yield dataclasses.replace(listed, namesakes=namesakes(own, models))
            models |= own
        except (InputError, OSError) as error:
            if alone:
                raise
            yield Declined(path, str(error))


def _import_listing(file: ResultFile, options: Options, out: Path | None, alone: bool) -> Stored:
    made = {result.manifest.id: result for result in results.results_of(file, options.facts)}
    folders = [(out or artifacts_folder()) / result_id for result_id in made]
    if out and alone and len(made) == 1:
        folders = [out]
    written = [_save(result, Store(folder)) for result, folder in zip(made.values(), folders, strict=True)]
    replaced = {}
    for found in file.benchmarks:
        if options.hardware and (found.machine.cpu or found.machine.gpus) and found.machine.key != options.hardware:
            replaced[found.machine.key] = found.machine
    return Stored(file, folders, any(written), [replaced[key] for key in sorted(replaced)])


def _save(result: Result, store: Store) -> bool:
    """The id comes from the content, so importing a file again finds its result. Then nothing is written."""
    begun = (store.folder / MANIFEST).exists() and store.manifest().id == result.manifest.id
    if begun and store.decided:
        return False
    if begun:  # what an interrupted import left
        shutil.rmtree(store.file("runs"), ignore_errors=True)
        shutil.rmtree(store.file("quality"), ignore_errors=True)
    else:
        create_store(result.manifest, store.folder)
    store.save_all(result)
    conclude(store)
    return True


def _copy_previews(result: Result, source: Store, target: Store) -> None:
    for quality in result.quality:
        for preview in quality.previews:
            if source.file(preview.path).is_file():
                target.file(preview.path).parent.mkdir(exist_ok=True)
                shutil.copyfile(source.file(preview.path), target.file(preview.path))


def runs_beside(folders: list[Path]) -> dict[str, list[Listed]]:
    """By model: the runs of these results, and of all that their pages will show them with."""
    own = {Store(folder).manifest().model for folder in folders}
    stores = {m.id: s for s, m in readable_results([kept_folder(), artifacts_folder(), *folders]) if m.model in own}
    found = defaultdict(list)
    for store in stores.values():
        with contextlib.suppress(InputError):
            if (manifest := store.manifest()).is_listing:
                found[manifest.model].append(store.load())
    return {model: listed_runs(results) for model, results in found.items()}
