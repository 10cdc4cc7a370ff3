"""The functions for scripts and notebooks."""

import itertools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from pathlib import Path
from typing import Any

from harness.actions import ab as ab_action
from harness.actions import run as run_action
from harness.actions.conclude import Judged
from harness.analysis.verdict.decide import decision_of
from harness.errors import InputError, suggest
from harness.records.store import Store
from harness.report import Report, report_of
from harness.runner.progress import BriefLog
from harness.study.document import Document
from harness.worker.inputs import MOST_INPUTS

AnyPath = str | os.PathLike[str]
AB_KEYS = (
    "name", "model", "task", "description", "rounds", "warmup", "steps", "check_steps", "budget_s", "timeout_s",
    "min_speedup", "target", "measure", "goal", "mode", "threads", "env", "limits", "scorers", "judged_by",
)  # fmt: skip
MOST_GENERATED = 10_000


def _display(progress: bool) -> BriefLog:
    return BriefLog(lambda line: print(line, file=sys.stderr, flush=True) if progress else None)


def _path(given: AnyPath | None) -> Path | None:
    return None if given is None else Path(given)


def _listed(inputs: Iterable[object]) -> list[object]:
    most = MOST_INPUTS if isinstance(inputs, Sized) else MOST_GENERATED
    is_several = isinstance(inputs, Iterable) and not isinstance(inputs, str | bytes | Mapping)
    if not (listed := list(itertools.islice(inputs, most + 1)) if is_several else []):
        raise InputError("harness.ab: `inputs` holds one input for each call; write inputs=[x] for a single one")
    if len(listed) > most:
        advice = (
            "pass fewer" if isinstance(inputs, Sized) else "it may never end, so pass a list of those that you want"
        )
        raise InputError(f"harness.ab: `inputs` gives over {most:,} inputs, and each is checked; {advice}")
    return listed


def ab(
    baseline: Callable[..., object],
    *candidates: Callable[..., object],
    inputs: Iterable[object] | None = None,
    approximate: bool = False,
    approved: str = "",
    out: AnyPath | None = None,
    save_study: AnyPath | None = None,
    progress: bool = True,
    **keys: Any,
) -> Report:
    """Measures functions against the first, in fresh processes, and compares what they return.

    Each is called with one of `inputs` at a time or, without those, with nothing. With `approximate`, the output may
    change within `limits`, and the status is at best opt-in until `approved` says who agreed. `save_study` names a
    folder for the study that repeats it. Further keywords are study keys, such as `limits`, `rounds` or `model`.
    """
    if not candidates or not all(map(callable, (baseline, *candidates))):
        raise InputError("harness.ab: needs two functions; write it as harness.ab(old, new, inputs=[...])")
    if unknown := [key for key in keys if key not in AB_KEYS]:
        raise InputError(f"harness.ab: takes no '{unknown[0]}'; {suggest(unknown[0], [*AB_KEYS, 'inputs'])}")
    listed = None if inputs is None else _listed(inputs)
    terms = {
        name: value for name, value in {"kind": approximate and "approximate", "approved": approved}.items() if value
    }
    with _display(progress) as display:
        functions = [baseline, *candidates]
        return report_of(ab_action.of_functions(functions, listed, keys, terms, _path(out), _path(save_study), display))


def run(
    study: AnyPath | Mapping[str, Any],
    *,
    out: AnyPath | None = None,
    only: Sequence[str] = (),
    resume: bool = False,
    progress: bool = True,
) -> Report:
    """Measures a study, as `harness run` does: a file, or a dict of the same keys, whose paths start here."""
    source = Document.of({"name": "study", **study}, "harness.run") if isinstance(study, Mapping) else Path(study)
    request = run_action.read_request(source, run_action.Narrowing([only] if isinstance(only, str) else only))
    with _display(progress) as display:
        return report_of(run_action.measure(request, _path(out), display, resume=resume))


def load(folder: AnyPath) -> Report:
    """Reads a stored result, with the verdicts that it was stored with."""
    store = Store.open(Path(folder))
    return report_of(Judged(store.folder, store.manifest(), decision_of(store, store.load())))
