"""Damage in one place, which an average over the frame hides: a broken patch, or the seam of a tiled decoder."""

from typing import NamedTuple

import numpy as np

from harness.quality.frames.kernels import CELL, Rows
from harness.records.quality import Box

PATCH = 2 * CELL
AROUND = np.array([5, 7, 9, 12, 15])
"""A seam stands out from the usual line at these distances, on both sides. So one seam does not hide the next."""
LEAST_LENGTH = 48
"""A shorter line is too much like the edge of one object."""


class Spot(NamedTuple):
    error: float
    box: Box


def worst_patch(cells: Rows, height: int, width: int) -> Spot:
    """Patches overlap by half. One that reaches over the frame's edge counts as if nothing were wrong there."""
    cells = np.pad(cells, [(0, max(2 - size, 0)) for size in cells.shape])
    tall = cells[:-1] + cells[1:]
    patches = tall[:, :-1] + tall[:, 1:]
    row, column = divmod(int(patches.argmax()), patches.shape[1])
    values = 3 * min(PATCH, height) * min(PATCH, width)
    return Spot(float(patches[row, column]) / values, (column * CELL, row * CELL, PATCH, PATCH))


def _standing_out(errors: Rows) -> tuple[float, int]:
    padded, lines = np.pad(errors, AROUND[-1], mode="reflect"), np.arange(len(errors))[:, None] + AROUND[-1]
    before, after = (np.sort(padded[lines + side * AROUND])[:, len(AROUND) // 2] for side in (-1, 1))
    excess = errors - np.maximum(before, after)
    return max(float(excess.max()), 0), int(excess.argmax())


def worst_seam(rows: Rows, columns: Rows) -> Spot | None:
    """From the absolute errors' sums by row, and by column and colour."""
    height, width = len(rows), len(columns) // 3
    if min(height, width) < LEAST_LENGTH:
        return None
    row_error, top = _standing_out(rows / (3 * width))
    column_error, left = _standing_out((columns[0::3] + columns[1::3] + columns[2::3]) / (3 * height))
    if row_error > column_error:
        return Spot(row_error, (0, top, width, 1))
    return Spot(column_error, (left, 0, 1, height))
