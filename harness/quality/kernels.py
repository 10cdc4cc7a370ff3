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

TAPS = 11
_GAUSS = np.exp(-0.5 * ((np.arange(TAPS) - TAPS // 2) / 1.5) ** 2)
W0, W1, W2, W3, W4, W5 = (f32(weight) for weight in (_GAUSS / _GAUSS.sum())[:6])
HALO = (TAPS - 1) * 3
TILE = 192
"""Values in a strip. The 11 rows of 4 filtered maps then take 33 kB, and stay in the first-level cache."""
SPAN = TILE + 32
THUMBNAIL = 32


def _kernel(function: F) -> F:
    # Sums may be reordered, but NaN must survive.
    flags = {"reassoc", "contract", "arcp", "nsz"}
    return cast(F, numba.njit(cache=True, nogil=True, fastmath=flags, error_model="numpy")(function))


def _inline(function: F) -> F:
    return cast(F, numba.njit(inline="always")(function))


@_inline
def _blur(v: Rows, at: int) -> Any:
    """Across a row, within one colour."""
    outer = W0 * (v[at] + v[at + 30]) + W1 * (v[at + 3] + v[at + 27]) + W2 * (v[at + 6] + v[at + 24])
    return outer + W3 * (v[at + 9] + v[at + 21]) + W4 * (v[at + 12] + v[at + 18]) + W5 * v[at + 15]


@_inline
def _blur_down(r: tuple[Rows, ...], at: int) -> Any:
    outer = W0 * (r[0][at] + r[10][at]) + W1 * (r[1][at] + r[9][at]) + W2 * (r[2][at] + r[8][at])
    return outer + W3 * (r[3][at] + r[7][at]) + W4 * (r[4][at] + r[6][at]) + W5 * r[5][at]


@_kernel
def ssim(x: Rows, y: Rows) -> float:
    """Wang et al. 2004, with the border cropped. Frames must be at least 11 pixels a side.

    It filters s = x + y and d = x - y and their squares: four maps in place of five. The result then depends on the
    variance of d, which is small when frames are close, so float32 loses almost nothing to cancellation.
    """
    height, width = x.shape
    c1, c2 = f32(2 * (0.01 * 255) ** 2), f32(2 * (0.03 * 255) ** 2)
    row = np.zeros(4 * SPAN, f32)
    spare = np.zeros(TAPS * 4 * TILE + 16, f32)
    shift = (-spare.ctypes.data % 64) // 4  # rows that start on a cache line load faster
    ring = spare[shift : shift + TAPS * 4 * TILE].reshape(TAPS, 4 * TILE)
    total = 0.0
    for left in range(0, width - HALO, TILE):
        count = min(TILE, width - HALO - left)
        for line in range(height):
            a, b = x[line, left:], y[line, left:]
            for i in range(count + HALO):
                s, d = f32(a[i]) + f32(b[i]) - f32(255), f32(a[i]) - f32(b[i])
                row[i], row[SPAN + i], row[2 * SPAN + i], row[3 * SPAN + i] = s, d, s * s, d * d
            newest = ring[line % TAPS]
            for part in range(4):
                source, target = row[part * SPAN :], newest[part * TILE :]
                for i in range(count):
                    target[i] = _blur(source, i)
            if line < TAPS - 1:
                continue
            k = line + 1
            rows = (
                ring[k % TAPS], ring[(k + 1) % TAPS], ring[(k + 2) % TAPS], ring[(k + 3) % TAPS], ring[(k + 4) % TAPS],
                ring[(k + 5) % TAPS], ring[(k + 6) % TAPS], ring[(k + 7) % TAPS], ring[(k + 8) % TAPS],
                ring[(k + 9) % TAPS], newest,
            )  # fmt: skip
            loss = f32(0)
            for i in range(count):
                mean_s, mean_d = _blur_down(rows, i), _blur_down(rows, TILE + i)
                variance_s = _blur_down(rows, 2 * TILE + i) - mean_s * mean_s + c2
                variance_d = _blur_down(rows, 3 * TILE + i) - mean_d * mean_d
                light, gap = (mean_s + f32(255)) * (mean_s + f32(255)) + c1, mean_d * mean_d
                loss += (light * variance_d + gap * variance_s) / ((light + gap) * (variance_s + variance_d))
            total += loss
    return float(1 - 2 * total / ((height - TAPS + 1) * (width - HALO)))


@_kernel
def errors(x: Rows, y: Rows, x_before: Rows, y_before: Rows) -> tuple[float, float, float]:
    """Mean squared error, mean absolute error, and temporal MAE against the frames before."""
    squared = absolute = temporal = 0.0
    for line in range(x.shape[0]):
        a, b, a_before, b_before = x[line], y[line], x_before[line], y_before[line]
        row_squared = row_absolute = row_temporal = f32(0)
        for i in range(a.size):
            d = f32(b[i]) - f32(a[i])
            row_squared += d * d
            row_absolute += abs(d)
            row_temporal += abs(d - (f32(b_before[i]) - f32(a_before[i])))
        squared += row_squared
        absolute += row_absolute
        temporal += row_temporal
    return squared / x.size, absolute / x.size, temporal / x.size


@_kernel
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
