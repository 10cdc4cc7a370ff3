"""Whether a function can be called many times in one step, and what one call takes."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from ..outputs import arrays

SLOWEST_S = 0.05
"""A slower function is not tried."""
TIMED_S = 0.005
COMPARED_CALLS = 3


def _parts(value: Any) -> list[Any] | None:
    """Copies of all that it holds. None if any of it may still owe work, as a generator or a lazy array does."""
    import numpy as np

    if isinstance(value, (Mapping, list, tuple)):
        nested = [_parts(item) for item in (value.values() if isinstance(value, Mapping) else value)]
        return None if any(parts is None for parts in nested) else [part for parts in nested for part in parts or ()]
    if type(value) is np.ndarray or type(value) is getattr(sys.modules.get("torch"), "Tensor", np.ndarray):
        return [np.array(arrays.on_host(arrays.made_real(value)))]
    return [value] if value is None or isinstance(value, (str, bytes, int, float, complex, np.generic)) else None


def _alike(a: Any, b: Any) -> bool:
    """A GPU's atomic sums round differently each time."""
    import numpy as np

    if isinstance(a, np.ndarray) and a.dtype.kind == "f" and a.size and a.shape == np.shape(b):
        return bool(np.abs(a - b).max() <= 4 * np.finfo(a.dtype).eps * np.abs(a).max())
    return bool(np.array_equal(a, b))


def time_of(call: Callable[[], object], wait: Callable[[], None]) -> float | None:
    """None unless it finishes its work before it returns, and returns the same each time."""
    first = _parts(call())
    for _ in range(COMPARED_CALLS):
        again = _parts(call())
        if first is None or again is None or len(first) != len(again) or not all(map(_alike, first, again)):
            return None
    count = 1
    while True:
        began = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        if (seconds := time.perf_counter() - began) > TIMED_S:
            return seconds / count
        count *= 4
