"""Remembers a cache of results that a study found, since no later study can tell it from a gain."""

import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path

from harness.analysis.verdict.decision import Decision
from harness.project import artifacts_folder, from_the_top
from harness.records.base import digest
from harness.records.manifest import BASELINE, Measured, Variant
from harness.records.result import Result
from harness.records.store import Store, write_atomically
from harness.thresholds import THRESHOLDS

MOST_FOLDERS, MOST_FILES = 2000, 5


def _note(folder: Path, manifest: Measured, variant: Variant) -> Path:
    what = [str(folder), manifest.workload, variant.command, variant.settings, variant.env, variant.revision]
    return artifacts_folder() / ".caches" / f"{digest(json.dumps(what, sort_keys=True))}.json"


def _first_sight_over_last(result: Result, name: str, case: str) -> float:
    """How much longer the same steps took in its first process than in its last."""
    first, last = (
        [run for run in result.every_run(name, purpose) if run.ok and run.case == case]
        for purpose in ("check", "timed")
    )
    if not first or not last or first[0].compiled:
        return 1
    steps = min(len(first[0].steps), len(last[-1].steps))
    return sum(first[0].steps.seconds[:steps]) / max(sum(last[-1].steps.seconds[:steps]), 1e-9)


def _written(folder: Path, began: float, ended: float) -> Iterator[str]:
    """A cache is written once. Logs and outputs are written again by later runs."""
    for parent, folders, files in itertools.islice(os.walk(folder), MOST_FOLDERS):
        if "pyvenv.cfg" in files or "result.json" in files:
            folders.clear()
            continue
        folders[:] = [name for name in folders if name not in (".git", "__pycache__", "artifacts")]
        for path in sorted(Path(parent, name) for name in files):
            if path.is_file() and began <= path.stat().st_mtime <= ended:
                yield path.relative_to(folder).as_posix()


def remember(folder: Path, store: Store, decision: Decision) -> None:
    """`folder` is the study's."""
    doubted = [
        v.name
        for v in decision.candidates
        if not v.kept and {"gain-only-on-repeats", "overruled"} & {f.kind for f in v.findings}
    ]
    if not doubted or not isinstance(manifest := (result := store.load()).manifest, Measured):
        return
    for name, case in itertools.product(doubted, manifest.gating_cases):
        own, usual = (_first_sight_over_last(result, each, case) for each in (name, BASELINE))
        if own > max(usual, 1) * THRESHOLDS.repeats.margin:
            ended = max(store.file(run.path).stat().st_mtime for run in result.every_run(name, "check"))
            files = list(itertools.islice(_written(folder, manifest.created.timestamp(), ended), MOST_FILES))
            note = _note(folder, manifest, manifest.variant(name))
            write_atomically(note.with_name(".gitignore"), "*\n")
            write_atomically(note, json.dumps({"files": files, "code": manifest.source.code_digest}))


def _with_leftovers(folder: Path, manifest: Measured, variant: Variant) -> Variant:
    """Only some of a cache's files are known. But once it is cleared, the same code gains nothing and needs no note."""
    if not (note := _note(folder, manifest, variant)).is_file():
        return variant
    noted = json.loads(note.read_bytes())
    left = [name for name in noted["files"] if (folder / name).exists()]
    if left or noted["code"] == manifest.source.code_digest:
        return variant.model_copy(update={"leftovers": left, "cache_note": from_the_top(note)})
    return variant


def recalled(folder: Path, manifest: Measured) -> Measured:
    variants = [_with_leftovers(folder, manifest, variant) for variant in manifest.variants]
    return manifest.model_copy(update={"variants": variants})
