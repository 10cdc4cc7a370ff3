"""What `probe.labels` is given, as text."""

from __future__ import annotations

import math
from typing import Any

from ..report import Labels
from . import arrays


def held(value: Any, *, queued: bool) -> Any:
    """A copy, as nested lists. What a GPU still owes is copied there."""
    if queued:
        return value.detach().clone()
    value = value.tolist() if hasattr(value, "tolist") else value
    return [held(item, queued=False) for item in value] if isinstance(value, (list, tuple)) else value


def count(value: Any) -> int:
    if arrays.is_torch(value):
        return math.prod(value.shape)
    return sum(map(count, value)) if isinstance(value, list) else 1


def _flat(value: Any) -> list[str]:
    """1, 1.0, True and "1" are one label."""
    if isinstance(value, list):
        return [label for item in value for label in _flat(item)]
    is_whole = isinstance(value, int) or (isinstance(value, float) and value.is_integer())
    return [str(int(value) if is_whole else value)]


def add(labels: Labels, predicted: Any, truth: Any) -> int:
    """Returns how many they were."""
    predicted = held(predicted, queued=False)
    flat = _flat(predicted)
    labels.predicted += flat
    labels.truth += [None] * len(flat) if truth is None else _flat(held(truth, queued=False))
    labels.sizes += map(count, predicted if isinstance(predicted, list) else [predicted])
    return len(flat)
