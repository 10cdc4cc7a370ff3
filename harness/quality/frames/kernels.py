"""Compiled pixel metrics. A frame arrives as `[H, W * 3]`, uint8 or float32, on a 0-255 scale.

Each kernel makes one pass, works in float32 within a row and adds rows up in float64. None holds the GIL.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])
Rows = NDArray[Any]
f32: Any = np.float32

THUMBNAIL = 32
CELL = 4
STRETCH = 32


def kernel(function: F) -> F:
    # Sums may be reordered, but NaN must survive.
    flags = {"reassoc", "contract", "arcp", "nsz"}
    return cast(F, numba.njit(cache=True, nogil=True, fastmath=flags, error_model="numpy")(function))


@kernel
def errors(x: Rows, y: Rows, x_before: Rows, y_before: Rows) -> tuple[float, float, Rows, Rows, Rows]:
    """Mean squared error, and temporal MAE against the frames before. Then the absolute error, summed by row, by column
    and over squares of `CELL` pixels."""
    height, width = x.shape[0], x.shape[1] // 3
    rows, columns, band = np.zeros(height), np.zeros(x.shape[1], f32), np.zeros(x.shape[1] + 3 * CELL, f32)
    cells = np.zeros((-(-height // CELL), -(-width // CELL)), f32)
    squared = temporal = 0.0
    for line in range(height):
        a, b, a_before, b_before = x[line], y[line], x_before[line], y_before[line]
        row_squared = row_absolute = row_temporal = f32(0)
        for i in range(a.size):
            d = f32(b[i]) - f32(a[i])
            row_squared += d * d
            row_absolute += abs(d)
            row_temporal += abs(d - (f32(b_before[i]) - f32(a_before[i])))
            band[i] += abs(d)
        squared += row_squared
        temporal += row_temporal
        rows[line] = row_absolute
        if line % CELL == CELL - 1 or line == height - 1:
            for cell in range(cells.shape[1]):
                total = f32(0)
                for i in range(3 * CELL):
                    total += band[3 * CELL * cell + i]
                cells[line // CELL, cell] = total
            for i in range(a.size):
                columns[i] += band[i]
                band[i] = 0
    return squared / x.size, temporal / x.size, rows, columns, cells


@kernel
def stretches(x: Rows, y: Rows) -> tuple[Rows, Rows]:
    """For each `STRETCH` pixels of a row, and then of a column: the summed absolute error, and x's step from the line
    before. Those of a column are by colour."""
    height, size = x.shape[0], 3 * STRETCH
    across = np.zeros((2, height, x.shape[1] // size), f32)
    down = np.zeros((2, height // STRETCH + 1, x.shape[1]), f32)
    for line in range(height):
        a, b, above = x[line], y[line], x[max(line - 1, 0)]
        for part in range(across.shape[2]):
            error = step = f32(0)
            own, other, over = a[part * size :], b[part * size :], above[part * size :]
            for i in range(size):
                error += abs(f32(other[i]) - f32(own[i]))
                step += abs(f32(over[i]) - f32(own[i]))
            across[0, line, part], across[1, line, part] = error, step
        errors, steps, right = down[0, line // STRETCH], down[1, line // STRETCH, 3:], a[3:]
        for i in range(a.size):
            errors[i] += abs(f32(b[i]) - f32(a[i]))
        for i in range(right.size):
            steps[i] += abs(f32(right[i]) - f32(a[i]))
    return across, down[:, :-1]


@kernel
def detail(x: Rows) -> tuple[float, float, Rows]:
    """From Rec. 709 luma: the variance of its Laplacian, its mean absolute gradient, and a thumbnail of block means."""
    height, width = x.shape[0], x.shape[1] // 3
    tall, wide = min(THUMBNAIL, height), min(THUMBNAIL, width)
    thumbnail = np.zeros((THUMBNAIL, THUMBNAIL), f32)
    luma, columns = np.zeros((3, width), f32), np.zeros(width, f32)
    laplacian = squares = across = down = 0.0
    band_start = 0
    for line in range(height):
        pixels, here, above, top = x[line], luma[line % 3], luma[(line + 2) % 3], luma[(line + 1) % 3]
        for i in range(width):
            here[i] = (
                f32(0.2126) * f32(pixels[3 * i])
                + f32(0.7152) * f32(pixels[3 * i + 1])
                + f32(0.0722) * f32(pixels[3 * i + 2])
            )
        row_across = row_down = row_sum = row_squares = f32(0)
        for i in range(width - 1):
            row_across += abs(here[i + 1] - here[i])
        for i in range(width):
            row_down += abs(here[i] - above[i])
            columns[i] += here[i]
        for i in range(width - 2 if line >= 2 else 0):
            value = above[i] + above[i + 2] + top[i + 1] + here[i + 1] - f32(4) * above[i + 1]
            row_sum += value
            row_squares += value * value
        across += row_across
        down += row_down if line else 0.0
        laplacian += row_sum
        squares += row_squares
        band = line * tall // height
        if (line + 1) * tall // height != band:
            for block in range(wide):
                thumbnail[band, block] = columns[block * width // wide : (block + 1) * width // wide].mean() / (
                    line + 1 - band_start
                )
            columns[:] = 0
            band_start = line + 1
    inner = max(height - 2, 1) * max(width - 2, 1)
    gradient = (across / max(height * (width - 1), 1) + down / max((height - 1) * width, 1)) / 2
    return max(squares / inner - (laplacian / inner) ** 2, 0.0), gradient, thumbnail[:tall, :wide].copy()


@kernel
def interleaved(red: Rows, green: Rows, blue: Rows, width: int) -> Rows:
    out = np.empty((red.shape[0], 3 * width), np.uint8)
    for line in range(red.shape[0]):
        r, g, b, pixels = red[line], green[line], blue[line], out[line]
        for i in range(width):
            pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2] = r[i], g[i], b[i]
    return out


@kernel
def amplified(x: Rows, y: Rows, gain: int) -> Rows:
    """The absolute difference of two flat arrays of bytes, times the gain, as bytes."""
    out = np.empty_like(x)
    for i in range(x.size):
        out[i] = min(abs(np.int32(x[i]) - np.int32(y[i])) * np.int32(gain), 255)
    return out
