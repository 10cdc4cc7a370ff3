"""How large each column of an output is beside the others, so that a large one cannot hide a wrong small one."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.quality.arrays import MASKED, typical

BY_CHANCE = 1e-3
"""The chance that some column of ordinary size is taken for a small one."""
ROUNDING = 100
"""A column within so many roundings of the typical size is zero, and has no size of its own."""


class Sums:
    def __init__(self) -> None:
        self.rows = 0
        self._sums: Any = 0

    def add(self, rows: NDArray[Any]) -> None:
        rows = rows.real.astype(np.float64)
        rows[~np.isfinite(rows) | (rows <= MASKED)] = 0
        self.rows += len(rows)
        self._sums += np.stack([np.abs(rows).sum(0), rows.sum(0), np.square(rows).sum(0)])

    def shares(self, rounding: float) -> NDArray[Any] | None:
        """Each column's size over the typical one. It is small only if its values and their spread both are."""
        size, mean, square = self._sums / self.rows
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        usual_size, usual_spread = typical(size), typical(spread)
        if self.rows < 2 or not spread.any() or not usual_spread > rounding * usual_size:
            return None
        shares = np.maximum(size / usual_size, spread / usual_spread)
        has_a_size = size > ROUNDING * rounding * usual_size
        shares[~has_a_size] = shares[has_a_size].min()
        at_most = np.minimum(shares / (BY_CHANCE / len(shares)) ** (1 / (self.rows - 1)), 1)
        found: NDArray[Any] = np.maximum(at_most, size / usual_size)
        return found


def _axes(shape: tuple[int, ...]) -> list[int]:
    """Features come last or, as a detector's do, right after the batch."""
    return [axis for axis in (-1, -2)[: 1 + (len(shape) == 3)] if math.prod(shape) and shape and shape[axis] > 1]


class Columns:
    def __init__(self, arrays: Iterable[NDArray[Any]], dtype: str) -> None:
        """Of the reference's distinct arrays."""
        sums: dict[tuple[int, int], Sums] = {}
        with np.errstate(all="ignore"):
            for array in arrays:
                for axis in _axes(array.shape):
                    rows = np.moveaxis(array, axis, -1).reshape(-1, array.shape[axis])
                    sums.setdefault((axis, array.shape[axis]), Sums()).add(rows)
            rounding = float(np.finfo("float64" if dtype == "float64" else "float32").eps)
            self._shares = {key: found.shares(rounding) for key, found in sums.items()}

    def shares(self, shape: tuple[int, ...]) -> NDArray[Any]:
        """For each value of an array of this shape, the part of the typical size that is its own scale."""
        shares = np.ones(1)
        for axis in _axes(shape):
            if (found := self._shares.get((axis, shape[axis]))) is not None:
                shares = shares * (found if axis == -1 else found[:, None])
        return np.broadcast_to(shares, shape or (1,))
