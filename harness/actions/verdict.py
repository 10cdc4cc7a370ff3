"""Decides again from stored records."""

import dataclasses
from pathlib import Path

from harness.actions.conclude import Judged, conclude
from harness.analysis.verdict.decide import decide
from harness.errors import InputError
from harness.project import kept_folder
from harness.records.manifest import Measured
from harness.records.migrations import SCHEMA_VERSION
from harness.records.result import Result
from harness.records.store import VERDICT, Store
from harness.runner.progress import Display
from harness.study.document import Document
from harness.study.rejudge import Revision


def rejudge(folder: Path, study: Path | None, display: Display, *, save: bool = False) -> Judged:
    """With a study, under its present limits, scorers, goals and approvals."""
    store = Store.open(folder)
    result = store.load()
    if save and not result.manifest.complete:
        raise InputError(f"{folder}: is unfinished; finish it with `harness run STUDY --resume`")
    revised = _revised(store, result, Document(study), display) if study else result
    if not save:
        return Judged(store.folder, revised.manifest, decide(revised))
    kept = Store(kept_folder() / result.manifest.id)
    if kept.folder.is_dir() and not kept.folder.samefile(store.folder):  # the site prefers this copy
        own = kept.manifest().model_dump(include={"left_out", "artifact_url"})
        _save(kept, kept.load(), dataclasses.replace(revised, manifest=revised.manifest.model_copy(update=own)))
    return _save(store, result, revised)


def _revised(store: Store, result: Result, document: Document, display: Display) -> Result:
    revision, manifest = Revision(document), result.manifest
    can_be_scored = (
        isinstance(manifest, Measured) and manifest.checked and manifest.measured_in_format == SCHEMA_VERSION
    )
    if can_be_scored and (revision.has_scorers or manifest.source.scoring_digest):
        from harness.runner.scoring.again import scored_again  # slow to import
        from harness.study.plan import read_plan

        result = scored_again(store, result, read_plan(document, candidates_required=False), display)
    return dataclasses.replace(result, manifest=revision.applied_to(result.manifest))


def _save(store: Store, stored: Result, revised: Result) -> Judged:
    """The verdict names its limits, so it does not count until the manifest has them too."""
    if revised.quality != stored.quality:
        store.file(VERDICT).unlink(missing_ok=True)
        for quality in revised.quality:
            store.save(quality)
    judged = conclude(store, revised)
    store.save(revised.manifest)
    return judged
