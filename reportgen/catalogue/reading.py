"""Reads folders of results into a catalogue."""

import functools
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from harness.analysis.quality.metrics import METRICS
from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.decide import decision_of
from harness.analysis.verdict.decision import Decision
from harness.errors import InputError
from harness.records.base import digest
from harness.records.manifest import Profiled
from harness.records.result import Result
from harness.records.store import Store, find_results, readable_results
from reportgen.cache import Cache
from reportgen.catalogue.checkout import Checkout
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
    return all(map(MEASURES.knows, measures)) and metrics <= METRICS.keys()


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


def _load(store: Store, stamp: str) -> Entry:
    result = store.load()
    decision = decision_of(store, result)
    if not _uses_known_names(result, decision) or not _belong_together(result, decision):
        raise InputError(
            f"{store.folder}: is damaged (its verdict and its runs do not match); restore it, or measure again"
        )
    for quality in result.quality:
        for preview in quality.previews:
            store.file(preview.path)  # which refuses a link that leads outside
    entry = Entry(result, decision, [store], stamp)
    _ = entry.logs  # and so does reading these
    return entry


def _by_model(entries: Collection[Entry], root: Path) -> list[Model]:
    commits = {entry.commit_of(variant) for entry in entries for variant in entry.manifest.variants}
    checkout, results = Checkout(root, commits - {""}), defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (entry.manifest.created, entry.manifest.id)):
        results[entry.manifest.model].append(entry)
    models = []
    for name in sorted(results, key=lambda name: (name.lower(), name)):
        profiles = [entry for entry in results[name] if isinstance(entry.manifest, Profiled)]
        others = [entry for entry in results[name] if not isinstance(entry.manifest, Profiled)]
        in_order = [others[index] for index in checkout.order([entry.commit for entry in others])]
        models.append(Model(name, in_order, profiles, checkout))
    return models


def _files(folder: Path | str, depth: int = 1) -> Iterator[tuple[str, int, int]]:
    """Of a result, without the raw outputs, which pages never read."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                status = entry.stat(follow_symlinks=False)
                yield entry.path, status.st_ctime_ns, status.st_size
            elif depth and entry.name != "outputs" and not entry.name.startswith("."):
                yield from _files(entry.path, depth - 1)


def read_catalogue(folders: Iterable[Path], root: Path, cache: Cache | None = None) -> Catalogue:
    """A damaged result is named, and costs no other. One that is in several folders appears once."""
    entries: dict[str, Entry] = {}
    damaged, cache = [], cache or Cache()
    for folder in folders:
        for path in find_results(folder):
            try:
                stamp = digest(repr(list(_files(path))))
                entry = cache.get(stamp, functools.partial(_load, Store(path), stamp))
            except (InputError, OSError) as error:
                shown = folder.relative_to(root) if folder.is_relative_to(root) else folder.name
                damaged.append(str(error).replace(str(folder), str(shown)))
                continue
            if first := entries.get(entry.manifest.id):
                entry = Entry(first.result, first.decision, first.stores + entry.stores, first.stamp + stamp)
            entries[entry.manifest.id] = entry
    return Catalogue(_by_model(entries.values(), root), damaged)


def stored_ids(folders: Iterable[Path]) -> set[str]:
    """From the manifests alone."""
    return {manifest.id for _, manifest in readable_results(folders)}
