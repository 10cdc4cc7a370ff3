"""Decides again from stored records."""

import dataclasses
from pathlib import Path

from harness.actions.conclude import Judged, conclude
from harness.analysis.verdict.decide import decide
from harness.errors import InputError
from harness.project import kept_folder
from harness.records.store import Store
from harness.study.document import Document
from harness.study.rejudge import Revision


def rejudge(folder: Path, study: Path | None = None, *, save: bool = False) -> Judged:
    """With a study, under its present limits, goals and approvals."""
    store = Store.open(folder)
    result = store.load()
    revision = Revision(Document(study)) if study else None
    if not save:
        if revision:
            result = dataclasses.replace(result, manifest=revision.applied_to(result.manifest))
        return Judged(store.folder, result.manifest, decide(result))
    if not result.manifest.complete:
        raise InputError(f"{folder}: is unfinished; finish it with `harness run STUDY --resume`")
    kept = Store(kept_folder() / result.manifest.id)
    if kept.folder.is_dir() and not kept.folder.samefile(store.folder):  # the site prefers this copy
        _save(kept, revision)
    return _save(store, revision)


def _save(store: Store, revision: Revision | None) -> Judged:
    """The verdict goes first. It names its limits, so it does not count until the manifest has them too."""
    result = store.load()
    manifest = revision.applied_to(result.manifest) if revision else result.manifest
    judged = conclude(store, dataclasses.replace(result, manifest=manifest))
    store.save(manifest)
    return judged
