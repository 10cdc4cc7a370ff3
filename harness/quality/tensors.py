"""Numerical comparison of tensors."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.records.outputs import Array
from harness.records.quality import TensorScore

COARSE_TO_FINE = ("bfloat16", "float16", "float32", "float64")
COMPLEX = {"complex64": "float32", "complex128": "float64"}


def score_tensor(name: str, reference: Sequence[Array], candidate: Sequence[Array], blobs: Path) -> TensorScore:
    types = {COMPLEX.get(array.dtype, array.dtype) for array in (*reference, *candidate)}
    dtype = next((dtype for dtype in COARSE_TO_FINE if dtype in types), min(types))
    if len(reference) != len(candidate):
        return TensorScore(
            name=name, dtype=dtype, mismatch=f"was given {len(candidate)} times, and the reference's {len(reference)}"
        )
    errors, largest = [], 0.0
    for theirs, own in zip(reference, candidate, strict=True):
        if theirs.shape != own.shape:
            return TensorScore(
                name=name, dtype=dtype, mismatch=f"has shape {own.shape}, and the reference's {theirs.shape}"
            )
        error, difference = (0.0, 0.0) if theirs.blob == own.blob else _error(blobs / theirs.blob, blobs / own.blob)
        errors.append(error)
        largest = max(largest, difference)
    return TensorScore(name=name, dtype=dtype, errors=errors, max_difference=largest)


def _error(reference_file: Path, candidate_file: Path) -> tuple[float, float]:
    """The scale of each element includes the tensor's typical size, so that values near zero do not dominate."""
    reference, candidate = (np.load(file, allow_pickle=False).ravel() for file in (reference_file, candidate_file))
    finite = np.isfinite(reference)
    if (
        not np.array_equal(reference[~finite], candidate[~finite], equal_nan=True)
        or not np.isfinite(candidate[finite]).all()
    ):
        return math.inf, math.inf
    # Attention masks and suppressed logits hold the type's lowest value, which would swamp the typical size.
    reference, candidate = (side[finite].astype(np.result_type(side, np.float64)) for side in (reference, candidate))
    sizes, gaps = np.abs(reference), np.abs(candidate - reference)
    if not gaps.any():
        return 0.0, 0.0
    ordinary = sizes[sizes <= 1000 * np.median(sizes[sizes > 0])] if sizes.any() else np.ones(1)
    return float((gaps / (sizes + ordinary.mean())).max()), float(gaps.max())
