"""Measures commands or functions without a study file: it makes the study, and goes on as `harness run` does."""

import dataclasses
import io
import json
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from harness.actions import run
from harness.actions.conclude import Judged
from harness.actions.resume import latest_to_resume
from harness.errors import InputError
from harness.privacy import Scrubber
from harness.records.manifest import BASELINE, SEQUENTIAL, TWIN, Launched
from harness.records.run import RunKey
from harness.records.store import Store, write_atomically
from harness.runner.host import parking
from harness.runner.process.launches import Launcher
from harness.runner.process.turns import run_alone
from harness.runner.process.worker import Worker
from harness.runner.progress import Display
from harness.study.document import Document, write_study
from harness.study.plan import Plan, read_plan
from harness.study.workload import FUNCTIONS, FUNCTIONS_FILE, WORKLOADS
from harness.thresholds import THRESHOLDS

Keys = dict[str, Any]
SLOW_S = 2
"""A command that takes this long gets no warm-up."""
MOST_EXECUTIONS = 10


def _names(given: Iterable[str]) -> list[str]:
    """Each is unlike the others, and the harness's own."""
    names: list[str] = []
    for name in (" ".join(name.split()) for name in given):
        name = name if len(name) <= 80 else f"{name[:39]}…{name[-40:]}"
        names.append(f"{name} ({len(names) + 1})" if name in (*names, BASELINE, TWIN) else name)
    return names


def _first_step_s(plan: Plan, display: Display) -> float | None:
    """One run of the baseline, which is not stored. If it fails, the accuracy run will say how."""
    display.begin("Finding the pace")
    with tempfile.TemporaryDirectory() as folder:
        key = RunKey(variant=BASELINE, case=plan.cases[0].name, group="pace")
        ran = run_alone(Launcher(plan, Path(folder)).launch(key, warmup=0, steps=1), display, Worker).run
    return max(ran.steps.seconds[-1], 1e-6) if ran.ok else None


def _request(keys: Keys, name: str, command: str, label: str = "") -> run.Request:
    plan = read_plan(Document.of(keys, name))
    if label:
        plan = dataclasses.replace(plan, workload=dataclasses.replace(plan.workload, label=label))
    return run.Request(plan, run.Narrowing(), "", None, typed=command, from_python=label == FUNCTIONS)


def _refuse_to_overwrite(study: Path | None) -> None:
    if study and study.exists():
        raise InputError(f"{study}: already exists; choose another name for the study")


@dataclasses.dataclass(frozen=True)
class Commands:
    lines: Sequence[str]
    """For `sh`, from the baseline's."""
    workload: Keys
    """The other keys of a command."""
    approximate: bool
    keys: Keys
    """Of the study."""

    def study(self, folder: Path = Path()) -> Keys:
        """For a file in that folder. Only `{out}` and `{step}` stand for anything."""
        way_back = os.path.relpath(Path.cwd(), folder)
        lines = [re.sub(r"(?<!\$)\{(?!(?:out|step)\})([A-Za-z_]\w*)\}", r"{{\1}}", line) for line in self.lines]
        outputs = self.workload.get("outputs", [])
        if way_back != ".":
            lines = [f"cd {shlex.quote(way_back)}\n{line}" for line in lines]
            outputs = [name if name.startswith("{out}") else str(Path(way_back, name)) for name in outputs]
        workload = {
            "command": lines[0],
            "shell": True,
            **self.workload,
            **({"outputs": outputs} if outputs else {"stdout": True}),
        }
        first, *names = _names(map(Scrubber(), self.lines))
        kind = {"kind": "approximate"} if self.approximate else {}
        candidates = [{"name": name, "command": line, **kind} for name, line in zip(names, lines[1:], strict=True)]
        others = f"{len(names)} commands" if names[1:] else names[0]
        return {"name": f"{others} against {first}", "workload": workload, **self.keys, "candidates": candidates}


def _pace_of_commands(step_s: float | None) -> Keys:
    if not step_s or step_s > SLOW_S:
        return {"warmup": 0, "steps": 1, "mode": SEQUENTIAL}
    return {"warmup": 1, "steps": min(max(round(THRESHOLDS.calibration.run_s / step_s), 1), MOST_EXECUTIONS)}


def _stored_pace(request: run.Request, out: Path | None) -> Keys:
    manifest = Store.open(out or latest_to_resume(request.plan, run.describe(request))).manifest()
    warmup, steps = (manifest.warmup, manifest.steps) if isinstance(manifest, Launched) else (0, 1)
    return {"warmup": warmup, "steps": steps} if warmup else _pace_of_commands(None)


def of_commands(
    commands: Commands, typed: str, out: Path | None, study: Path | None, display: Display, *, resume: bool
) -> Judged:
    """`typed` is the command line that asked for it."""
    _refuse_to_overwrite(study)
    first = _request(commands.study(), "harness ab", typed)
    pace = _stored_pace(first, out) if resume else _pace_of_commands(_first_step_s(first.plan, display))
    paced = dataclasses.replace(commands, keys=pace | commands.keys)
    if study:
        write_study(study, paced.study(study.parent))
    return run.measure(_request(paced.study(), "harness ab", typed), out, display, resume=resume)


def _pickled(value: object, what: str, on_a_gpu: list[object]) -> bytes:
    """Adds the tensors that it meets there to the list."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> object:
            if parking.is_on_a_gpu(part):
                on_a_gpu.append(part)
            return super().reducer_override(part)

    try:
        Pickler(content := io.BytesIO()).dump(value)
    except Exception as error:  # an object's own `__reduce__` may raise anything
        raise InputError(
            f"harness.ab: {what} cannot be sent to a fresh process ({error}); make such objects inside the function"
        ) from None
    return content.getvalue()


@dataclasses.dataclass(frozen=True)
class Calls:
    """Of one case."""

    inputs: list[object] | None
    work: list[dict[str, float]]
    """For each input, what `probe.work` is told. Or nothing."""


def _store_functions(
    folder: Path, functions: dict[str, Callable[..., object]], cases: dict[str, Calls]
) -> list[object]:
    """Each run loads only its own, so that its start-up and memory are its own. Returns their tensors on a GPU."""
    on_a_gpu: list[object] = []
    files = {name: f"function-{index}.pickle" for index, name in enumerate(functions)}
    for name, function in functions.items():
        write_atomically(folder / files[name], _pickled(function, name, on_a_gpu))
    stored = {}
    for index, (name, calls) in enumerate(cases.items()):
        stored[name] = {"file": (file := f"inputs-{index}.pickle"), "work": calls.work}
        write_atomically(folder / file, _pickled(calls.inputs, "an input", on_a_gpu))
    installed = (Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve())
    own = [path for entry in sys.path if not any(map((path := Path(entry).resolve()).is_relative_to, installed))]
    places = [os.path.relpath(path, folder.resolve()) for path in (Path.cwd(), *own)]
    contents = {"files": files, "cases": stored, "folder": places[0], "import_path": places[1:]}
    write_atomically(folder / "functions.json", json.dumps(contents))
    shutil.copyfile(WORKLOADS / "functions.py", folder / FUNCTIONS_FILE)
    return on_a_gpu


def of_functions(
    functions: Sequence[Callable[..., object]],
    cases: dict[str, Calls],
    keys: Keys,
    terms: Keys,
    out: Path | None,
    study: Path | None,
    display: Display,
) -> Judged:
    """`keys` are the study's, and `terms` each candidate's. `study` is a folder. A lone case has no name."""
    _refuse_to_overwrite(study and study / "study.yaml")
    given = [
        getattr(getattr(function, "func", function), "__name__", type(function).__name__) for function in functions
    ]
    first, *names = _names(given)
    candidates = [{"name": name, "set": {"function": name}, **terms} for name in names]
    keys = {"name": f"{names[0]} against {first}", "settings": {"function": first}, **keys, "candidates": candidates}
    if "" not in cases:
        keys["cases"] = [{"name": name, "inputs": {"case": name}} for name in cases]
    data = ", cases=…" if "" not in cases else ", inputs=…" if cases[""].inputs else ""
    typed = f"harness.ab({', '.join(given)}{data})"
    with tempfile.TemporaryDirectory() as scratch:
        folder = (study or Path(scratch)).resolve()
        on_a_gpu = _store_functions(folder, dict(zip([first, *names], functions, strict=True)), cases)
        here = {"workload": f"{folder / FUNCTIONS_FILE}:call"}
        request = _request(here | keys, "harness.ab", typed, FUNCTIONS)
        if study:
            write_study(study / "study.yaml", {"workload": f"{FUNCTIONS_FILE}:call", **keys})
        with parking.room_for_a_copy(on_a_gpu):
            return run.measure(request, out, display)
