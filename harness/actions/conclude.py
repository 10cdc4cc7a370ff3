"""The first and the last thing written to a result."""

from dataclasses import dataclass
from pathlib import Path

from harness.analysis.verdict.decide import decide, stored_decision
from harness.analysis.verdict.decision import Decision
from harness.present.markdown import summary_markdown
from harness.project import artifacts_folder
from harness.records.manifest import Manifest
from harness.records.result import Result
from harness.records.store import Store, create_store, write_atomically
from harness.signals import is_running


@dataclass(frozen=True)
class Judged:
    """A result with its decision."""

    folder: Path
    manifest: Manifest
    decision: Decision


def begin(manifest: Manifest, out: Path | None, advice: str = "choose another --out") -> Store:
    """By default in a new folder under `artifacts/`."""
    return create_store(manifest, out or artifacts_folder() / manifest.id, advice)


def conclude(store: Store, result: Result | None = None) -> Judged:
    """Decides, and stores the summary and the verdict."""
    result = result or store.load()
    for draft in (*store.folder.glob(".*.tmp"), *store.folder.glob("[!.]*/.*.tmp")):  # of a command that was killed
        if not is_running(draft.name.split(".")[-2]):
            draft.unlink(missing_ok=True)
    decision = decide(result)
    write_atomically(store.folder / "summary.md", summary_markdown(result, decision))
    store.save(decision)
    return Judged(store.folder, result.manifest, decision)


def conclude_once(store: Store) -> Judged:
    """A verdict that is stored stays."""
    if decision := stored_decision(store):
        return Judged(store.folder, store.manifest(), decision)
    return conclude(store)
