"""Damage in one place, which an average over the frame hides: a broken patch, or the seam of a tiled decoder."""

from typing import NamedTuple

import numpy as np

from harness.quality.frames.kernels import CELL, STRETCH, Rows, stretches
from harness.records.quality import Box

PATCH = 2 * CELL
AROUND = np.array([5, 7, 9, 12, 15])
"""A seam stands out from the usual line at these distances, on both sides. So one seam does not hide the next."""
LEAST_LENGTH = 48
"""A shorter line is too much like the edge of one object."""
EDGE = 0.25
"""Blur and compression leave errors along an edge, of up to this share of its height."""
FAINT = 4
"""A part of a line with less error than this is not looked into."""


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


def _worst_part(errors: Rows, steps: Rows) -> tuple[float, int, int]:
    """Both are `[lines, stretches]`. A part is two stretches."""
    errors, steps = ((sums[:, 1:] + sums[:, :-1]) / (6 * STRETCH) for sums in (errors, steps))
    own = errors - EDGE * np.maximum(steps, np.roll(steps, -1, 0))
    lines, parts = np.nonzero(own > FAINT)
    if not len(lines):
        return 0, 0, 0
    padded = np.pad(errors, ((AROUND[-1],) * 2, (0, 0)), mode="reflect")
    near = (padded[lines[:, None] + AROUND[-1] + side * AROUND, parts[:, None]] for side in (-1, 1))
    before, after = (np.sort(values)[:, len(AROUND) // 2] for values in near)
    worst = int((excess := own[lines, parts] - np.maximum(before, after)).argmax())
    return float(excess[worst]), int(lines[worst]), int(parts[worst]) * STRETCH


def worst_short_seam(reference: Rows, candidate: Rows) -> Spot:
    across, down = stretches(reference, candidate)
    row_error, top, left = _worst_part(*across)
    column_error, column, start = _worst_part(*(down[..., 0::3] + down[..., 1::3] + down[..., 2::3]).swapaxes(1, 2))
    if row_error > column_error:
        return Spot(row_error, (left, top, 2 * STRETCH, 1))
    return Spot(column_error, (column, start, 1, 2 * STRETCH))
