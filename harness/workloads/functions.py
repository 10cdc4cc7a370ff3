"""Calls a function that `harness.ab` stored beside this file, and hands over what it returns. One step is one call or,
if they are short, so many that handing over the last one's result takes next to no time.

It is copied to each such study, so it imports nothing of its package.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import hashlib
import inspect
import itertools
import json
import os
import pickle
import random
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
MOST_NAMED = 32
"""A larger map is compared as its keys and its values."""


def _is_picture(value: Any) -> bool:
    return hasattr(value, "getbands")


def _labelled(value: Any) -> dict[str, Any]:
    """Of a pandas table or series."""
    columns = value.items() if hasattr(value, "columns") else [("values", value)]
    return {"(index)": value.index.to_numpy(), **{str(key): column.to_numpy() for key, column in columns}}


def _hand_over_items(probe: Any, name: str, items: list[Any] | tuple[Any, ...]) -> None:
    """The first item says what a long list holds, since looking at them all would be on the clock."""
    first, few = items[0], items[:MOST_NAMED]
    if isinstance(items, tuple) and len(items) <= MOST_NAMED:  # a record, whose fields have scales of their own
        for index, item in enumerate(items):
            hand_over(probe, f"{name}.{index}", item)
    elif all(isinstance(item, (int, float)) for item in few) and abs(first) < 2**63 and type(items[-1]) is not str:
        probe.tensor(name, items)
    elif all(isinstance(item, str) for item in few):
        probe.text(name, " ¶ ".join(map(str, items)))
    elif len(items) > MOST_NAMED and isinstance(first, Mapping):
        for key in first:
            hand_over(probe, f"{name}.{key}", [item.get(key) for item in items])
    else:
        alike = len(items) > MOST_NAMED or all(type(item) is type(first) for item in items)
        for index, item in enumerate(items):
            hand_over(probe, name if alike else f"{name}.{index}", item)


def hand_over(probe: Any, name: str, value: Any) -> None:
    if isinstance(value, (Iterator, range)):
        value = list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, Mapping):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "iloc"):
        for key, column in _labelled(value).items():
            hand_over(probe, f"{name}.{key}", column)
        return
    if hasattr(value, "mask") and hasattr(value, "filled"):
        value = {"mask": sys.modules["numpy"].ma.getmaskarray(value), "values": value.filled(0)}
    if isinstance(value, (set, frozenset)):
        value = sorted(value, key=repr)
    if isinstance(value, Mapping) and len(value) > MOST_NAMED:
        keys = sorted(value, key=str)
        value = {"keys": list(map(str, keys)), "values": [value[key] for key in keys]}
    if isinstance(value, Mapping) or hasattr(value, "columns"):  # or a table
        for key in value.columns if hasattr(value, "columns") else value:
            hand_over(probe, f"{name}.{key}", value[key])
    elif isinstance(value, str):
        probe.text(name, value)
    elif isinstance(value, (bytes, bytearray)):
        probe.text(name, f"sha256:{hashlib.sha256(value).hexdigest()}" if value else "")
    elif value is None or (isinstance(value, int) and abs(value) >= 2**63):
        probe.text(name, "None" if value is None else hex(value))
    elif _is_picture(value):
        probe.frames(value.convert("RGBA" if "A" in value.getbands() else "RGB"), layout="HWC")
    elif isinstance(value, (list, tuple)):
        _hand_over_items(probe, name, value) if value else probe.text(name, "")
    elif getattr(getattr(value, "dtype", None), "kind", "") in ("O", "U", "S", "M", "m"):
        hand_over(probe, name, [str(item) for item in sys.modules["numpy"].ravel(value)])
    elif isinstance(value, (int, float, complex)) or hasattr(value, "__array__"):
        probe.tensor(name, value)
    else:
        raise TypeError(
            f"it returned a {type(value).__name__}; return arrays, images or text, or dicts and lists of them"
        )


def _is_unchanged(value: Any, original: Any) -> bool:
    """Of arrays, and of whatever holds them in the open. What an object keeps to itself may rightly change."""
    if type(value) is not type(original):
        return False
    if hasattr(value, "iloc"):
        return bool(value.equals(original))
    if hasattr(value, "detach"):
        return bool(value.shape == original.shape and ((value == original) | (value != value)).all())
    if hasattr(value, "tobytes"):
        return getattr(getattr(value, "dtype", None), "kind", "") == "O" or value.tobytes() == original.tobytes()
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return all(_is_unchanged(getattr(value, name), getattr(original, name)) for name in names)
    if isinstance(value, Mapping):
        return _is_unchanged(list(value.items()), list(original.items()))
    if isinstance(value, (list, tuple)):
        return len(value) == len(original) and all(map(_is_unchanged, value, original))
    is_plain = isinstance(value, (str, int, float, bytes, bytearray, set))
    return not is_plain or value == original or value != value


def _load(file: str) -> Any:
    return pickle.loads((HERE / file).read_bytes())


def _overwritten(inputs: list[Any], file: str) -> list[int]:
    pairs = zip(inputs, _load(file), strict=True)
    return [index for index, pair in enumerate(pairs) if not _is_unchanged(*pair)]


def _seed() -> None:
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


async def _awaited(value: Any) -> Any:
    return [item async for item in value] if inspect.isasyncgen(value) else await value


def call(probe: Any, *, function: str, case: str = "") -> None:
    """With one input or none, every step is the same call."""
    stored = json.loads((HERE / "functions.json").read_text("utf-8"))
    os.chdir(HERE / stored["folder"])
    sys.path += [str(HERE / entry) for entry in stored["import_path"]]
    import numpy  # noqa: F401  so that a function that imports it later finds it seeded

    file, work = stored["cases"][case]["file"], stored["cases"][case]["work"]
    run, inputs = _load(stored["files"][function]), _load(file)
    _seed()
    calls = [(given,) for given in inputs] if inputs else [()]
    amounts = dict(zip(map(id, calls), work, strict=False))
    others = itertools.cycle(random.Random(0).sample(calls, len(calls)) if probe.calls > 1 else ())
    loop, awaits = asyncio.new_event_loop(), False
    for arguments in probe.each(calls) if len(calls) > 1 else (calls[0] for _ in probe.steps()):
        for other in itertools.islice(others, probe.calls - 1):
            run(*other)
        with probe.stage("call") if probe.checking else contextlib.nullcontext():
            value = run(*arguments)
        if awaits := inspect.isawaitable(value) or inspect.isasyncgen(value):
            value = loop.run_until_complete(_awaited(value))
        if value is not None:
            hand_over(probe, "value", value)
        if amounts:
            probe.work(**amounts[id(arguments)])
    loop.close()
    if inputs and probe.checking:
        probe.overwritten(_overwritten(inputs, file))
    if probe.checking and not awaits:
        probe.time_a_call(lambda: run(*calls[0]))
