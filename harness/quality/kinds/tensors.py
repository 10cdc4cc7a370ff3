"""Tensors, from `probe.tensor` and from `.npy` files given to `probe.file`."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from harness.quality.comparator import Comparator, Stretch
from harness.quality.produced import Produced
from harness.records.outputs import Array, Fingerprint
from harness.records.quality import Comparison, Fault, Replay, Series

TOLERANCES = {"bfloat16": 6e-2, "float16": 1e-2, "float32": 1e-4, "float64": 1e-9}
"""For exact changes, from the coarsest type to the finest. Integer types must be equal."""
COMPLEX = {"complex64": "float32", "complex128": "float64"}
SUFFIXES = (".npy",)
T = TypeVar("T", Array, Fingerprint)


def _describe(path: Path) -> Array:
    array = np.lib.format.open_memmap(path, mode="r")
    return Array(blob=path.name, shape=list(array.shape), dtype=array.dtype.name)


def tensors_of(produced: Produced) -> dict[str, list[Array]]:
    files = {name: list(map(_describe, paths)) for name, paths in produced.files(SUFFIXES).items()}
    return produced.outputs.tensors | files


class Tensors(Comparator):
    kind = "tensor"
    suffixes = SUFFIXES

    def names(self, produced: Produced) -> list[str]:
        return list(produced.outputs.tensors | produced.files(SUFFIXES))

    def unreadable(self, produced: Produced) -> str:
        try:
            tensors_of(produced)
        except (ValueError, EOFError) as error:
            return f"cannot be read as NPY ({error}); export it again"
        return ""

    def compare(self, name: str, reference: Produced, candidate: Produced) -> Comparison:
        return _compare(
            name, tensors_of(reference)[name], tensors_of(candidate)[name], reference.blobs, candidate.blobs
        )

    def replay(self, produced: Produced, fresh: Stretch, again: Stretch) -> Replay:
        compared, mismatch = 0, ""
        for name, arrays in produced.outputs.tensors.items():
            first, second = _within(name, arrays, fresh), _within(name, arrays, again)
            count = min(len(first), len(second))
            compared += count
            if (
                count
                and not mismatch
                and not _close(_compare(name, first[:count], second[:count], produced.blobs, produced.blobs))
            ):
                mismatch = f"the tensor {name} differs from a fresh start's"
        return Replay(compared=compared, mismatch=mismatch)


def _within(name: str, arrays: list[Array], stretch: Stretch) -> list[Array]:
    return arrays[stretch.start.tensors.get(name, 0) : stretch.end.tensors.get(name, 0) if stretch.end else None]


def _close(comparison: Comparison) -> bool:
    return not comparison.faults and max(comparison.series["error"].values) <= comparison.tolerances["tensor_error"]


def _mismatch(reference: Sequence[Array | Fingerprint], candidate: Sequence[Array | Fingerprint]) -> str:
    if len(reference) != len(candidate):
        return f"was given {len(candidate)} times, and the reference's {len(reference)}"
    for expected, got in zip(reference, candidate, strict=True):
        if expected.shape != got.shape:
            return f"has shape {got.shape}, and the reference's {expected.shape}"
    return ""


def _compare(
    name: str, reference: Sequence[Array], candidate: Sequence[Array], reference_blobs: Path, blobs: Path
) -> Comparison:
    def error(expected: Array, got: Array) -> tuple[float, float]:
        if expected.blob == got.blob:  # blobs are named for their content
            return 0.0, 0.0
        return tensor_error(np.load(reference_blobs / expected.blob), np.load(blobs / got.blob))

    return compare_tensors(name, reference, candidate, error)


def compare_tensors(
    name: str, reference: Sequence[T], candidate: Sequence[T], error_of: Callable[[T, T], tuple[float, float]]
) -> Comparison:
    types = {COMPLEX.get(array.dtype, array.dtype) for array in (*reference, *candidate)}
    dtype = next((dtype for dtype in TOLERANCES if dtype in types), min(types))
    if mismatch := _mismatch(reference, candidate):
        faults = {"tensor_error": [Fault(kind="size", detail=mismatch)]}
        return Comparison(kind=Tensors.kind, name=name, dtype=dtype, faults=faults)
    errors, differences, faults = [], [], {}
    for expected, got in zip(reference, candidate, strict=True):
        error, difference = error_of(expected, got)
        errors.append(error)
        differences.append(difference)
    if not all(map(math.isfinite, errors)):
        faults["integrity"] = [Fault(kind="nan", detail="has a NaN or infinity of its own")]
    return Comparison(
        kind=Tensors.kind,
        name=name,
        dtype=dtype,
        series={"error": Series(values=errors), "difference": Series(values=differences)},
        faults=faults,
        tolerances={"tensor_error": TOLERANCES.get(dtype, 0.0)},
    )


def tensor_error(reference: NDArray[Any], candidate: NDArray[Any]) -> tuple[float, float]:
    """The largest |candidate - reference| / (|reference| + mean |reference|), and the largest plain difference.

    The scale of each element includes the tensor's typical size, so that values near zero do not dominate.
    """
    reference, candidate = reference.ravel(), candidate.ravel()
    finite = np.isfinite(reference)
    same_elsewhere = np.array_equal(reference[~finite], candidate[~finite], equal_nan=True)
    if not same_elsewhere or not np.isfinite(candidate[finite]).all():
        return math.inf, math.inf
    reference = reference[finite].astype(np.result_type(reference, np.float64))
    sizes, gaps = np.abs(reference), np.abs(candidate[finite] - reference)
    if not gaps.any():
        return 0.0, 0.0
    # Attention masks and suppressed logits hold the type's lowest value, which would swamp the typical size.
    ordinary = sizes[sizes <= 1000 * np.median(sizes[sizes > 0])] if sizes.any() else np.ones(1)
    return float((gaps / (sizes + ordinary.mean())).max()), float(gaps.max())
