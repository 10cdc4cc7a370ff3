"""Log-mel spectrograms."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

BANDS = 64
WINDOW_S, HOP_S = 0.032, 0.01
BLOCK = 2048
"""Frames that are transformed at once."""


def hop(rate: int) -> int:
    return max(round(HOP_S * rate), 1)


@cache
def _filters(rate: int, size: int) -> NDArray[Any]:
    """Triangles on HTK's mel scale, each with a height of 1."""
    edges = 700 * np.expm1(np.linspace(0, np.log1p(rate / 2 / 700), BANDS + 2))
    bins = np.fft.rfftfreq(size, 1 / rate)[:, None]
    rising, falling = (bins - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - bins) / np.diff(edges)[1:]
    filters: NDArray[Any] = np.maximum(np.minimum(rising, falling), 0)
    return filters.astype(np.float32)


def mel_power(channel: NDArray[Any], rate: int) -> NDArray[Any]:
    """`[frames, bands]`. Frame n has its middle at n hops."""
    size = 2 * max(round(WINDOW_S * rate / 2), 1)
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(channel, size // 2), size)[:: hop(rate)]
    blocks = (np.fft.rfft(frames[start : start + BLOCK] * window) for start in range(0, len(frames), BLOCK))
    return np.concatenate([np.square(np.abs(block)) @ _filters(rate, size) for block in blocks])


def decibels(power: NDArray[Any], floor: float) -> NDArray[Any]:
    found: NDArray[Any] = 10 * np.log10(np.maximum(power, floor))
    return found
