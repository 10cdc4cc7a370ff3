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
    kl: float = 0
    """Summed over the rows, if they are logits."""


def typical(sizes: NDArray[Any]) -> float:
    """Their mean. Attention masks and suppressed logits hold the type's lowest value, which would swamp it."""
    finite = sizes[np.isfinite(sizes)]
    return float(finite[finite <= 1000 * np.median(finite[finite > 0])].mean()) if finite.any() else 1


def errors(reference: NDArray[Any], candidate: NDArray[Any], shares: Any = 1) -> NDArray[Any]:
    """For each value, flat: |candidate - reference| / (|reference| + mean |reference|), and infinity for a new NaN.

    The typical size keeps values near zero from dominating. `shares` gives each value its own part of that size.
    """
    reference, candidate = reference.ravel(), candidate.ravel()
    unequal = (reference != candidate) & ~((reference != reference) & (candidate != candidate))
    if not unequal.any() or {reference.dtype.kind, candidate.dtype.kind} - set("biufc"):
        return np.where(unequal, 1.0, 0.0)
    with np.errstate(all="ignore"):
        reference = reference.astype(np.result_type(reference, np.float64))
        sizes, gaps = np.abs(reference), np.abs(candidate - reference)
        gaps[gaps == 0] = 1  # integers too large for a float to tell apart
        found = np.nan_to_num(gaps / (sizes + typical(sizes) * np.ravel(shares)), nan=math.inf, posinf=math.inf)
    return np.where(unequal, found, 0)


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


def kl_divergence(reference: NDArray[Any], candidate: NDArray[Any]) -> float:
    """Of logits along the last axis, summed over the rows."""
    from scipy.special import rel_entr, softmax  # slow to import

    with np.errstate(all="ignore"):
        total = float(rel_entr(*(softmax(side.astype(float), -1) for side in (reference, candidate))).sum())
    return max(total, 0) if math.isfinite(total) else math.inf


def distance(reference: NDArray[Any], candidate: NDArray[Any], shares: Any = 1) -> Distance:
    if not reference.size or not (found := errors(reference, candidate, shares)).any():
        return Distance()
    error, differing = float(found.max()), int(np.count_nonzero(found))
    if {reference.dtype.kind, candidate.dtype.kind} - set("biufc"):
        return Distance(error, differing=differing)
    rows, candidate_rows = np.atleast_2d(reference, candidate)
    by_row, unequal = cosines(rows, candidate_rows), found > 0
    gaps = np.abs(candidate.ravel()[unequal] - reference.ravel()[unequal].astype(np.result_type(reference, float)))
    return Distance(
        error,
        float(gaps.max()) if math.isfinite(error) else math.inf,
        mean_cosine=float(by_row.mean()),
        least_cosine=float(by_row.min()),
        top1_misses=int((rows.real.argmax(-1) != candidate_rows.real.argmax(-1)).sum()),
        differing=differing,
    )
