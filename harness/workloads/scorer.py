"""Calls one of the user's scoring functions, in a process of its own and with the study's interpreter."""

from __future__ import annotations

import importlib
import importlib.util
import json
import sys
import traceback
from pathlib import Path
from typing import Any


def _function(file: str, module: str, name: str) -> Any:
    if module:
        return getattr(importlib.import_module(module), name)
    sys.path.insert(0, str(Path(file).parent))
    spec = importlib.util.spec_from_file_location("_perfledger_scorer", file)
    assert spec and spec.loader
    sys.modules[spec.name] = loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return getattr(loaded, name)


def _argument(given: dict[str, Any]) -> Any:
    if "value" in given:
        return given["value"]
    if "file" in given:
        return Path(given["file"])
    if "all" in given:
        return list(map(_argument, given["all"]))
    import numpy as np

    if "sound" in given:
        return np.load(given["sound"]), given["rate"]
    arrays = list(map(np.load, given["arrays"]))
    if given["shape"] is None:
        return np.concatenate(arrays)
    return np.concatenate([array.ravel() for array in arrays]).reshape(given["shape"])


def _results(value: Any) -> list[float | str]:
    """Numbers, or the answer that it found. None is no answer."""
    values = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(values, (list, tuple)):
        return [result for item in values for result in _results(item)]
    if values is None or isinstance(values, str):
        return [values or ""]
    if not isinstance(values, (int, float)):
        raise TypeError(f"it returned {type(value).__name__}; return a number, or a list of them")
    return [float(values)]


def run(probe: Any, *, file: str, module: str, function: str, sides: list[Any], answers_file: str) -> None:
    """An error on one side's outputs costs only that side its score."""
    score = _function(file, module, function)
    answers: list[Any] = []
    for step in probe.steps():
        try:
            answers.append([_results(score(*map(_argument, pair))) for pair in sides[step]])
        except Exception as error:
            traceback.print_exc()
            answers.append(f"its scorer failed ({' '.join(f'{type(error).__name__}: {error}'.split())[:300]})")
    Path(answers_file).write_text(json.dumps(answers), "utf-8")
