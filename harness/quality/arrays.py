"""How far one array lies from another of its shape."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MASKED = -1e4
"""Attention masks and suppressed logits lie at or under this. They would swamp a cosine."""


class Distance(NamedTuple):
    error: float = 0
    difference: float = 0
    mean_cosine: float = 1
    least_cosine: float = 1
    top1_misses: int = 0
    differing: int = 0
    first: tuple[int, ...] | None = None
    """Where they first differ."""


def tensor_error(reference: NDArray[Any], candidate: NDArray[Any]) -> tuple[float, float]:
    """The largest |candidate - reference| / (|reference| + mean |reference|), and the largest plain difference.

    The scale of each element includes the tensor's typical size, so that values near zero do not dominate.
    """
    reference, candidate = reference.ravel(), candidate.ravel()
    finite = np.isfinite(reference)
    same_elsewhere = np.array_equal(reference[~finite], candidate[~finite], equal_nan=True)
    if not same_elsewhere or not np.isfinite(candidate[finite]).all():
        return math.inf, math.inf
    if np.array_equal(reference[finite], candidate[finite]):
        return 0.0, 0.0
    reference = reference[finite].astype(np.result_type(reference, np.float64))
    sizes, gaps = np.abs(reference), np.abs(candidate[finite] - reference)
    if not gaps.any():  # integers too large for a float to tell apart
        return 1 / float(sizes.max()), 1.0
    # Attention masks and suppressed logits hold the type's lowest value, which would swamp the typical size.
    ordinary = sizes[sizes <= 1000 * np.median(sizes[sizes > 0])] if sizes.any() else np.ones(1)
    return float((gaps / (sizes + ordinary.mean())).max()), float(gaps.max())


def cosines(reference: NDArray[Any], candidate: NDArray[Any]) -> NDArray[Any]:
    """Along the last axis. Two rows of zeros have a cosine of 1, and one has 0."""
    masked = ~np.isfinite(reference) | ((reference.real <= MASKED) & (candidate.real <= MASKED))
    masked &= ~masked.all(axis=-1, keepdims=True) | ~np.isfinite(reference)
    wide = np.result_type(reference, candidate, np.float64)
    a, b = (np.where(masked, 0, side).astype(wide) for side in (reference, candidate))
    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
        found: NDArray[Any] = np.where(lengths == 0, 0, np.vecdot(a, b).real / lengths).clip(-1, 1)
    return np.where((a == b).all(axis=-1), 1, found)


def distance(reference: NDArray[Any], candidate: NDArray[Any]) -> Distance:
    if not reference.size:
        return Distance()
    rows, candidate_rows = np.atleast_2d(reference, candidate)
    by_row, unequal = cosines(rows, candidate_rows), reference != candidate
    first = np.unravel_index(unequal.argmax(), unequal.shape) if unequal.any() else None
    return Distance(
        *tensor_error(reference, candidate),
        mean_cosine=float(by_row.mean()),
        least_cosine=float(by_row.min()),
        top1_misses=int((rows.real.argmax(-1) != candidate_rows.real.argmax(-1)).sum()),
        differing=int(unequal.sum()),
        first=None if first is None else tuple(map(int, first)),
    )
