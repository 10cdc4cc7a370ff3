"""Imports the workload, under a name by which its own child processes can import it too."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from .job import Job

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
