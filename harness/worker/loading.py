"""Imports the workload, under a name by which its own child processes can import it too."""

from __future__ import annotations

import gc
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from . import facts, torch_internals
from .job import LAUNCHED, Job

ALIAS = "_perfledger_workload"
"""For a file whose own name is taken, or is none that Python could import."""
ALIASED_FILE = "PERFLEDGER_WORKLOAD"
BUILT_IN = Path(__file__).resolve().parents[1] / "workloads"
BUILT_IN_PACKAGE = "_perfledger_workloads"


def _load_file(name: str, file: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def load(job: Job) -> Callable[..., object]:
    if job.peaks:
        from .peaks import measure

        return measure
    sys.path[:0] = job.import_path
    os.environ.pop(ALIASED_FILE, None)
    if job.module:
        module = importlib.import_module(job.module)
    elif Path(job.file).resolve().parent == BUILT_IN:
        sys.modules[BUILT_IN_PACKAGE] = ModuleType(BUILT_IN_PACKAGE)
        sys.modules[BUILT_IN_PACKAGE].__path__ = [str(BUILT_IN)]
        module = importlib.import_module(f"{BUILT_IN_PACKAGE}.{Path(job.file).stem}")
    else:
        name = Path(job.file).stem
        taken = name in sys.modules or name in sys.stdlib_module_names
        if taken or "." in name or str(Path(job.file).parent) not in job.import_path:
            name, os.environ[ALIASED_FILE] = ALIAS, job.file
        module = _load_file(name, job.file)
    function: Callable[..., object] = getattr(module, job.function)
    return function


def load_in_child() -> None:
    if file := os.environ.get(ALIASED_FILE):
        _load_file(ALIAS, file)


class Snapshot:
    """Of a process before its first case. Each further one imports the project's own code afresh."""

    def __init__(self) -> None:
        self._modules, self._path = set(sys.modules), list(sys.path)
        self._folder, self._variables = Path.cwd(), dict(os.environ)

    def restore(self, job: Job) -> None:
        """Installed libraries stay loaded, which is what saves the time."""
        own = set(facts.loaded_under(list(filter(None, [job.project, *job.import_path]))))
        installed = (sys.prefix + os.sep, sys.base_prefix + os.sep, str(Path(__file__).parent))
        for name in sys.modules.keys() - self._modules:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            if file in own and file.endswith(".py") and not file.startswith(installed):
                del sys.modules[name]
        sys.path[:] = self._path
        os.chdir(self._folder)
        os.environ.clear()
        os.environ.update(self._variables)
        os.environ.pop(LAUNCHED, None)
        torch_internals.forget_graphs()
        gc.collect()
