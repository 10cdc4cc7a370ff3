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
Cases = Mapping[Any, Iterable[object]]
Work = Callable[[Any], Mapping[str, float]]
AB_KEYS = (
    "name", "model", "task", "description", "rounds", "warmup", "steps", "check_steps", "budget_s", "timeout_s",
    "min_speedup", "target", "measure", "goal", "mode", "threads", "env", "limits", "scorers", "judged_by",
)  # fmt: skip
MOST_GENERATED = 10_000


def _display(progress: bool) -> BriefLog:
    return BriefLog(lambda line: print(line, file=sys.stderr, flush=True) if progress else None)


def _path(given: AnyPath | None) -> Path | None:
    return None if given is None else Path(given)


def _listed(inputs: Iterable[object], what: str) -> list[object]:
    most = MOST_INPUTS if isinstance(inputs, Sized) else MOST_GENERATED
    is_several = isinstance(inputs, Iterable) and not isinstance(inputs, str | bytes | Mapping)
    if not (listed := list(itertools.islice(inputs, most + 1)) if is_several else []):
        raise InputError(f"harness.ab: {what} holds one input for each call; write [x] for a single one")
    if len(listed) > most:
        advice = (
            "pass fewer" if isinstance(inputs, Sized) else "it may never end, so pass a list of those that you want"
        )
        raise InputError(f"harness.ab: {what} gives over {most:,} inputs, and each is checked; {advice}")
    return listed


def _amounts(work: Work, given: object) -> dict[str, float]:
    amounts = work(given)
    if not isinstance(amounts, Mapping) or not amounts.keys() <= {"flops", "bytes"}:
        raise InputError("harness.ab: `work` returns a dict with `flops`, `bytes` or both; write it so")
    return {name: float(amount) for name, amount in amounts.items()}


def _cases(inputs: Iterable[object] | None, cases: Cases | None, work: Work | None) -> dict[str, ab_action.Calls]:
    if work and (not callable(work) or (inputs is None and cases is None)):
        raise InputError("harness.ab: `work` is a function of one input; write work=lambda x: {'flops': 2 * x.size}")
    if cases is None:
        listed = {"": None if inputs is None else _listed(inputs, "`inputs`")}
    elif inputs is not None or not isinstance(cases, Mapping) or not cases:
        raise InputError("harness.ab: `cases` takes the place of `inputs`; write cases={'M=1': [x], 'M=2048': [y]}")
    else:
        listed = {" ".join(str(name).split()): _listed(each, f"the case '{name}'") for name, each in cases.items()}
        if len(listed) < len(cases) or "" in listed:
            raise InputError("harness.ab: each of the `cases` needs a name of its own; rename them")
    return {
        name: ab_action.Calls(each, [_amounts(work, given) for given in each] if work and each else [])
        for name, each in listed.items()
    }


def ab(
    baseline: Callable[..., object],
    *candidates: Callable[..., object],
    inputs: Iterable[object] | None = None,
    cases: Cases | None = None,
    work: Work | None = None,
    approximate: bool = False,
    approved: str = "",
    out: AnyPath | None = None,
    save_study: AnyPath | None = None,
    progress: bool = True,
    **keys: Any,
) -> Report:
    """Measures functions against the first, in fresh processes, and compares what they return.

    Each is called with one of `inputs` at a time or, without those, with nothing. `cases` gives several sets of
    inputs by name, and each gets its own pick. `work` returns an input's `flops` and `bytes`, in a dict. With
    `approximate`, the output may change within `limits`, and the status is at best opt-in until `approved` says who
    agreed. `save_study` names a folder for the study that repeats it. Further keywords are study keys, such as
    `limits`, `rounds` or `model`.
    """
    if not candidates or not all(map(callable, (baseline, *candidates))):
        raise InputError("harness.ab: needs two functions; write it as harness.ab(old, new, inputs=[...])")
    if unknown := [key for key in keys if key not in AB_KEYS]:
        raise InputError(
            f"harness.ab: takes no '{unknown[0]}'; {suggest(unknown[0], [*AB_KEYS, 'inputs', 'cases', 'work'])}"
        )
    calls = _cases(inputs, cases, work)
    terms = {
        name: value for name, value in {"kind": approximate and "approximate", "approved": approved}.items() if value
    }
    with _display(progress) as display:
        functions = [baseline, *candidates]
        return report_of(ab_action.of_functions(functions, calls, keys, terms, _path(out), _path(save_study), display))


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
