"""Begins a result, or finds the one to go on with."""

from pathlib import Path

from harness.actions.conclude import begin
from harness.analysis.identity import study_of
from harness.errors import InputError
from harness.project import artifacts_folder
from harness.records.manifest import MANIFEST, Measured
from harness.records.migrations import SCHEMA_VERSION
from harness.records.store import Store, readable_results
from harness.runner import provenance, reopening
from harness.study.plan import Plan


def open_result(plan: Plan, manifest: Measured, out: Path | None, resume: bool) -> Store:
    stopped_before_writing = out and not (out / MANIFEST).exists()
    if not resume or stopped_before_writing:
        return begin(manifest, out, advice="add --resume to finish it, or choose another --out")
    store = Store(out or latest_to_resume(plan, manifest))
    stored = store.manifest()
    if not isinstance(stored, Measured):
        raise InputError(
            f"{store.folder}: was made by `{stored.command}`, and has no runs to resume; choose another --out"
        )
    if stored.launcher != manifest.launcher:
        raise InputError(f"{store.folder}: was begun with `{stored.command}`; resume it with the same launcher")
    if stored.measured_in_format < SCHEMA_VERSION:
        raise InputError(f"{store.folder}: was measured by an earlier release; run without --resume")
    here = manifest.machine if manifest.launcher == "local" else None
    provenance.check_unchanged(stored, manifest.source, here, store.folder, plan.folder)
    reopening.forget_the_baseline_s_failures(store)
    resumed = reopening.resumed(store, plan)
    if stored.complete and not resumed.complete:
        reopening.require_outputs(store)
    reopening.store_resumed(store, resumed)
    return store


def latest_to_resume(plan: Plan, manifest: Measured) -> Path:
    """The study's latest unfinished result, or else its latest, if more rounds could change that."""
    found = [
        (not store.decided, stored.created, store.folder)
        for store, stored in readable_results([artifacts_folder()])
        if study_of(stored) == study_of(manifest)
    ]
    if found:
        unfinished, _, folder = max(found)
        if unfinished or reopening.spoilt_runs(Store(folder)) or not reopening.resumed(Store(folder), plan).complete:
            return folder
    raise InputError(
        f"{plan.path.name}: artifacts/ has no unfinished or unsettled result of this study; name one with --out"
    )
