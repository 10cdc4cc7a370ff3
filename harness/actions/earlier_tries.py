"""What a try takes from those before it."""

import json
import os
import shutil
import sys
import sysconfig
from pathlib import Path

from harness.actions.conclude import Judged
from harness.analysis.verdict.decide import decision_of, stored_decision
from harness.git.commands import ask_git
from harness.git.ignored import stamp_of_ignored
from harness.project import artifacts_folder, kept_folder
from harness.records.base import digest, slug
from harness.records.manifest import BASELINE, Measured
from harness.records.store import Store, readable_results
from harness.study.plan import Plan
from harness.study.rejudge import measured_part


def of_study(study: Path) -> list[Judged]:
    """From the first."""
    folder = (ask_git(study.parent, "rev-parse", "--show-prefix") or "").rstrip("/") or "."
    found: dict[str, Judged] = {}
    for store, manifest in readable_results([kept_folder(), artifacts_folder()]):
        source = manifest.source
        if isinstance(manifest, Measured) and manifest.tried and (source.folder, source.study) == (folder, study.name):
            decision = stored_decision(store, manifest) or decision_of(store, store.load())
            found[manifest.id] = Judged(store.folder, manifest, decision)
    return sorted(found.values(), key=lambda each: each.manifest.created)


def same_edit(earlier: list[Judged], edit: str) -> Judged | None:
    """One that crashed or failed the tests may have met a passing fault, and has had no chance to be lucky."""
    for each in reversed(earlier):
        is_same = isinstance(each.manifest, Measured) and each.manifest.tried and each.manifest.tried.edit == edit
        if is_same and each.decision.candidates[0].speedup:
            return each
    return None


def rivals(earlier: list[Judged], head: str) -> int:
    """Edits of one commit share their risk of a lucky win, as the candidates of a study do."""
    speedups = (each.decision.candidates[0].speedup for each in earlier if each.manifest.baseline.revision == head)
    return sum(bool(speedup and speedup.low is not None) for speedup in speedups)


def base_digest(plan: Plan, manifest: Measured, top: Path) -> str:
    """Its code, study, machine, ignored files and packages."""
    python = Path(plan.variants[0].python or sys.executable)
    folders = [*python.parents[1].glob("lib/*/site-packages"), Path(sysconfig.get_path("purelib"))]
    facts = [
        manifest.baseline.revision,
        measured_part(plan.study),
        plan.check_steps,
        manifest.machine.model_dump(exclude={"memory_bytes"}),
        stamp_of_ignored(top),
        [folder.stat().st_mtime_ns for folder in folders],
    ]
    return digest(json.dumps(facts, sort_keys=True))


def reuse_accuracy_run(earlier: list[Judged], store: Store) -> bool:
    """Takes the base's from the last try that has it, with its stored outputs and any compiler cache."""
    manifest = store.manifest()
    assert isinstance(manifest, Measured) and manifest.tried
    for each in reversed(earlier):
        source, theirs = Store(each.folder), each.manifest.tried if isinstance(each.manifest, Measured) else None
        if not theirs or theirs.base != manifest.tried.base or not source.file("outputs").is_dir():
            continue
        result, cache = source.load(), f".work/caches/{slug(BASELINE)}"
        runs = result.every_run(BASELINE, "check")
        lacks_cache = any(run.compiled for run in runs) and not source.file(cache).is_dir()
        if not runs or not all(run.ok for run in runs) or lacks_cache:
            continue
        if source.file(cache).is_dir():
            shutil.copytree(source.file(cache), store.file(cache), symlinks=True)
        store.file("outputs/blobs").mkdir(parents=True)
        store.file("logs").mkdir()
        for run in runs:
            outputs = source.file(f"outputs/{run.stem}.json").read_text("utf-8")
            for blob in source.file("outputs/blobs").glob("*"):
                if blob.name in outputs and not (copy := store.file(f"outputs/blobs/{blob.name}")).exists():
                    os.link(blob, copy)
            for name in (f"outputs/{run.stem}.json", run.log):
                shutil.copyfile(source.file(name), store.file(name))
            store.save(run)
        repeats = [quality.repeatable for quality in result.quality_of(BASELINE) if quality.reference == "repeat"]
        repeatable = theirs.repeatable or bool(result.every_run(BASELINE) and all(repeats))
        store.save(manifest.model_copy(update={"tried": manifest.tried.model_copy(update={"repeatable": repeatable})}))
        return True
    return False
