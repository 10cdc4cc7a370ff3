"""Searches for the best settings, and has an ordinary study measure the finalists."""

import dataclasses
import itertools
import shlex
import shutil
import time
from pathlib import Path

from harness.actions import run
from harness.actions.conclude import Judged
from harness.errors import InputError, JobError
from harness.project import artifacts_folder
from harness.records.manifest import MANIFEST, Measured
from harness.records.search import Search
from harness.records.store import Store, readable_results
from harness.runner import provenance
from harness.runner.process.turns import Start
from harness.runner.process.worker import Worker
from harness.runner.progress import Display
from harness.search.searcher import Searcher
from harness.search.spaces import Tuning
from harness.study.document import Document, write_study

SCREENING = ".screening"
"""In the result's folder, until the result is decided."""


def _latest(tuning: Tuning) -> Path:
    """The one whose search or study was cut short, or left a finalist unsettled."""
    results = readable_results([artifacts_folder(), *artifacts_folder().glob(f"*/{SCREENING}")])
    found = [
        (manifest.created, store.folder.parent if store.folder.name == SCREENING else store.folder)
        for store, manifest in results
        if isinstance(manifest, Measured)
        and manifest.name == tuning.plan.name
        and (manifest.search or store.folder.name == SCREENING)
    ]
    if not found:
        raise InputError(f"{tuning.plan.path}: artifacts/ has no search of this; name one with --out")
    return max(found)[1]


def _write_study(tuning: Tuning, keys: dict[str, object]) -> Path:
    """Beside the user's, whose paths it shares. It never writes over a file that says something else."""
    given = tuning.plan.path
    stem = given.stem if tuning.plan.document.has_file else given.name
    for ending in itertools.chain([""], (f"-{number}" for number in itertools.count(2))):
        path = given.with_name(f"{stem}.tuned{ending}.yaml")
        if not path.exists():
            write_study(path, keys)
            break
        try:
            if Document(path).data == keys:
                break
        except InputError:
            continue
    return path


def _confirm(study: Path, search: Search, out: Path, budget_s: float, display: Display, start: Start) -> Judged:
    has_finalists = any(each.outcome == "finalist" for each in search.screened)
    request = run.read_request(study, run.Narrowing(quick=not has_finalists))
    plan = dataclasses.replace(request.plan, study=request.plan.study.model_copy(update={"budget_s": budget_s}))
    return run.measure(dataclasses.replace(request, plan=plan, search=search), out, display, resume=True, start=start)


def tune(
    tuning: Tuning, out: Path | None, budget_s: float, display: Display, *, resume: bool = False, start: Start = Worker
) -> Judged:
    """The budget counts from when the tuning was read."""
    deadline, plan = tuning.began + budget_s, tuning.plan
    out = out or (_latest(tuning) if resume else artifacts_folder() / provenance.new_id(plan.name, provenance.now()))
    if not resume and (out.is_file() or (out / SCREENING).exists() or any(out.glob("[!.]*"))):
        raise InputError(f"{out}: is not an empty folder; add --resume to go on with it, or choose another --out")
    try:
        if (out / MANIFEST).exists():
            manifest = Store(out).manifest()
            if not isinstance(manifest, Measured) or not manifest.search:
                raise InputError(f"{out}: was made by `{manifest.command}`, and is no search; choose another --out")
            study, search, left_s = plan.path.with_name(manifest.source.study), manifest.search, budget_s
        else:
            found = Searcher(tuning, out / SCREENING, display, start).search(deadline)
            study, search = _write_study(tuning, found.keys), found.search
            display.say(f"The search is over, and {study} has the study of its finalists.")
            left_s = max(deadline - time.perf_counter() - found.ending_s, found.least_s)
        judged = _confirm(study, search, out, left_s, display, start)
    except (KeyboardInterrupt, run.Interrupted):
        again = f"{tuning.command} --out {shlex.quote(str(out))} --resume"
        raise JobError(f"interrupted, with the finished runs stored; go on with: {again}") from None
    reasons = " ".join(each.reason for each in search.screened)
    for log in (out / SCREENING).glob("logs/*.log"):
        if log.name in reasons and (out / "logs").is_dir():
            log.rename(out / "logs" / log.name)
    shutil.rmtree(out / SCREENING, ignore_errors=True)
    return judged
