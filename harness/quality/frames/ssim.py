"""SSIM (Wang et al. 2004), with the border cropped."""

from typing import Any

import numba
import numpy as np

from harness.quality.frames.kernels import Rows, f32, kernel
from harness.quality.frames.media import Frame

TAPS = 11
_GAUSS = np.exp(-0.5 * ((np.arange(TAPS) - TAPS // 2) / 1.5) ** 2)
W0, W1, W2, W3, W4, W5 = (f32(weight) for weight in (_GAUSS / _GAUSS.sum())[:6])
HALO = (TAPS - 1) * 3
TILE = 192
"""Values in a strip. The 11 rows of 4 filtered maps then take 33 kB, and stay in the first-level cache."""
SPAN = TILE + 32


def score(reference: Frame, candidate: Frame) -> float | None:
    """Of two frames of one size and type. None where the metric does not apply."""
    if min(reference.shape[:2]) < TAPS:
        return None
    if np.array_equal(reference[0], candidate[0]) and np.array_equal(reference, candidate):
        return 1.0
    return _ssim(reference.reshape(len(reference), -1), candidate.reshape(len(candidate), -1))


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _blur(v: Rows, at: int) -> Any:
    """Across a row, within one colour."""
    outer = W0 * (v[at] + v[at + 30]) + W1 * (v[at + 3] + v[at + 27]) + W2 * (v[at + 6] + v[at + 24])
    return outer + W3 * (v[at + 9] + v[at + 21]) + W4 * (v[at + 12] + v[at + 18]) + W5 * v[at + 15]


@numba.njit(inline="always")  # type: ignore[untyped-decorator]
def _blur_down(r: tuple[Rows, ...], at: int) -> Any:
    outer = W0 * (r[0][at] + r[10][at]) + W1 * (r[1][at] + r[9][at]) + W2 * (r[2][at] + r[8][at])
    return outer + W3 * (r[3][at] + r[7][at]) + W4 * (r[4][at] + r[6][at]) + W5 * r[5][at]


@kernel
def _ssim(x: Rows, y: Rows) -> float:
    """Filters s = x + y and d = x - y and their squares: four maps in place of five.

    The result then depends on the variance of d, which is small when frames are close, so float32 loses almost nothing
    to cancellation.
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
