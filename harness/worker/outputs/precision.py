"""The type that values were computed in, which a cast such as `float(x)` or `logits.float()` hides."""

from __future__ import annotations

from typing import Any

import numpy as np

BITS = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}
"""Of the significand."""
LOOKED_AT = 2**16


def computed_in(dtype: str, values: Any) -> str:
    """The narrowest type that the values fill. Whole numbers and short fractions fit any, and so show none."""
    if dtype not in ("float32", "float64"):
        return dtype
    values = np.ravel(values)[:LOOKED_AT].astype(np.float64)
    values = values[np.isfinite(values) & (values != 0)]
    fractions, exponents = np.frexp(values)
    has_a_fraction = values % 1 != 0

    def need_more_than(bits: int) -> Any:
        return fractions * 2.0**bits % 1 != 0

    for half in ("bfloat16", "float16"):
        if not need_more_than(BITS[half]).any():
            # A grid such as k / 256 uses the last bit only in its top octave. A floating type uses it in all.
            octaves = set(exponents[need_more_than(BITS[half] - 1) & has_a_fraction].tolist())
            return half if len(octaves) > 1 else dtype
    fills_float32 = (need_more_than(16) & has_a_fraction).any() and not need_more_than(BITS["float32"]).any()
    return "float32" if fills_float32 else dtype


def last_place(dtype: str, value: float) -> float:
    """The distance from a value to the next one of its type."""
    return float(np.ldexp(1.0, np.frexp(value)[1] - BITS.get(dtype, BITS["float32"])))
