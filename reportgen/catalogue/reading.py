"""Reads folders of results into a catalogue."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.analysis.decide import decide
from harness.analysis.measures import MEASURES
from harness.analysis.metrics import METRICS
from harness.analysis.verdict import Decision, stored_decision
from harness.errors import InputError, JobError
from harness.git.commands import ask_git, fingerprint
from harness.records.manifest import Profiled
from harness.records.result import Result
from harness.records.store import Store, find_results
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Catalogue, Model


def _uses_known_names(result: Result, decision: Decision) -> bool:
    measures, metrics = {decision.measure, *result.manifest.policy.goal}, set[str]()
    for summary in decision.summaries:
        measures.update(summary.measures)
    for verdict in decision.candidates:
        measures.update(verdict.against_measures)
        metrics.update(check.metric for check in verdict.checks)
    for benchmark in result.benchmarks:
        measures.update(benchmark.metrics)
    for reference in result.manifest.references:
        measures.update(reference.metrics)
    return measures <= MEASURES.keys() and metrics <= METRICS.keys()


def _belong_together(result: Result, decision: Decision) -> bool:
    names = [variant.name for variant in result.manifest.variants]
    if decision.runs != result.run_count or [summary.name for summary in decision.summaries] != names:
        return False
    places = [(run.variant, run.case) for run in result.runs]
    places += [(benchmark.variant, benchmark.case) for benchmark in result.benchmarks]
    places += [(quality.variant, quality.case) for quality in result.quality]
    variants = {variant for variant, _ in places}
    variants |= {profile.variant for profile in result.profiles}
    variants |= {verdict.against for verdict in decision.candidates}
    return variants <= set(names) and {case for _, case in places} <= {case.name for case in result.manifest.all_cases}


def _published_files(result: Result) -> Iterator[str]:
    for quality in result.quality:
        yield from (preview.path for preview in quality.previews)
    yield from (run.log for run in result.runs if not run.ok)


def _load(store: Store) -> Entry:
    result = store.load()
    decision = stored_decision(store) or decide(result)
    if not _uses_known_names(result, decision) or not _belong_together(result, decision):
        raise InputError(
            f"{store.folder}: is damaged (its verdict and its runs do not match); restore it, or measure again"
        )
    for relative in _published_files(result):
        store.file(relative)  # which refuses a link that leads outside
    return Entry(result, decision, [store])


def _stale_paths(entry: Entry, top: Path) -> Iterator[str]:
    source = entry.manifest.source
    folder = (top / source.folder).resolve()
    if not folder.is_relative_to(top):
        return
    # After a chain, the advice is to go back to the last commit kept, and that is measured code too.
    kept = [variant for variant, verdict in entry.rows if verdict.kept]
    last_kept = kept[-1] if kept else entry.manifest.baseline
    for path, measured in source.paths.items():
        with contextlib.suppress(JobError):  # a path outside this repository
            if not folder.is_dir() or fingerprint(folder, path) not in (measured, last_kept.paths.get(path)):
                yield path


def _mark_stale(models: list[Model], root: Path) -> None:
    watching = [entry for model in models for entry in model.current if entry.manifest.source.paths]
    if watching and (top := ask_git(root, "rev-parse", "--show-toplevel")):
        for entry in watching:
            entry.stale = list(_stale_paths(entry, Path(top).resolve()))


def _by_model(entries: Iterable[Entry]) -> list[Model]:
    models: dict[str, Model] = {}
    for entry in sorted(entries, key=lambda entry: (entry.manifest.created, entry.manifest.id)):
        model = models.setdefault(entry.manifest.model, Model(entry.manifest.model))
        if isinstance(entry.manifest, Profiled):
            model.profiles.append(entry)
        else:
            model.entries.append(entry)
    return [models[name] for name in sorted(models, key=lambda name: (name.lower(), name))]


def read_catalogue(folders: Iterable[Path], root: Path) -> Catalogue:
    """A damaged result is named, and costs no other. One that is in several folders appears once."""
    entries: dict[str, Entry] = {}
    damaged = []
    for folder in folders:
        for path in find_results(folder):
            try:
                entry = _load(Store(path))
            except (InputError, OSError) as error:
                shown = folder.relative_to(root) if folder.is_relative_to(root) else folder.name
                damaged.append(str(error).replace(str(folder), str(shown)))
                continue
            if first := entries.get(entry.manifest.id):
                first.stores += entry.stores
            else:
                entries[entry.manifest.id] = entry
    models = _by_model(entries.values())
    _mark_stale(models, root)
    return Catalogue(models, damaged)


def stored_ids(folders: Iterable[Path]) -> set[str]:
    """From the manifests alone."""
    ids = set()
    for folder in folders:
        for path in find_results(folder):
            with contextlib.suppress(InputError):
                ids.add(Store(path).manifest().id)
    return ids
