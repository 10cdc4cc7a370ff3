"""Reads the external figures that a study sets its results beside."""

from harness.analysis.insights.likeness import SET_UP, set_up_in
from harness.analysis.timing.conditions import CONDITIONS
from harness.analysis.timing.measures import MEASURES
from harness.errors import suggest
from harness.importers.reading import read_file
from harness.records.base import Settings
from harness.records.manifest import External, Machine
from harness.study.document import Document, Place
from harness.study.schema import Reference, Study


def read_references(study: Study, document: Document) -> list[External]:
    return [_external(entry, ("references", index), document) for index, entry in enumerate(study.references)]


def _external(entry: Reference, place: Place, document: Document) -> External:
    stated = entry.model_dump(include={"model", "hardware", *CONDITIONS, *SET_UP}, exclude_defaults=True)
    if bool(entry.file) == bool(entry.metrics):
        raise document.error(place, "a reference is either a `file` or typed `metrics`; give one of the two")
    if entry.metrics:
        if not entry.source:
            raise document.error(place, "typed figures need a `source`; say where they come from")
        for name in entry.metrics.keys() - MEASURES.keys():
            raise document.error((*place, "metrics", name), f"'{name}' is no measure; {suggest(name, MEASURES)}")
        return External(name=entry.name, source=entry.source, note=entry.note, metrics=entry.metrics, conditions=stated)
    file = read_file(document.path.parent / entry.file)
    chosen = [found for found in file.benchmarks if entry.benchmark in ("", found.name)]
    if len({found.name for found in chosen}) != 1:
        names = suggest(entry.benchmark, dict.fromkeys(found.name for found in file.benchmarks))
        raise document.error(
            (*place, "benchmark"), f"choose one of the benchmarks in {entry.file} with `benchmark`; {names}"
        )
    found, report = chosen[-1], file.reported(chosen[-1])
    if not report.metrics:
        raise document.error((*place, "file"), f"{entry.file} has no figures ({found.error}); name another run")
    known: Settings = {name: value for name, value in found.settings.items() if name in CONDITIONS}
    known |= set_up_in(found.settings)
    if found.model:
        known["model"] = found.model
    if found.machine != Machine():
        known["hardware"] = found.machine.key
    failures = f"{report.counts['failed']} of its requests failed." if report.counts.get("failed") else ""
    return External(
        name=entry.name,
        source=entry.source or f"{report.producer}, {report.file} (SHA-256 {report.sha256[:12]})",
        note=f"{entry.note} {failures}".strip(),
        imported=True,
        metrics=report.metrics,
        conditions=known | stated,
    )
