"""Tensors, from `probe.tensor` and from `.npy` files given to `probe.file`."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from harness.quality.arrays import Distance, distance
from harness.quality.comparator import Comparator, Stretch
from harness.quality.produced import Produced
from harness.records.outputs import Array, Fingerprint
from harness.records.quality import Fault, OutputComparison, Replay, Series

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

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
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


def _close(comparison: OutputComparison) -> bool:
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
) -> OutputComparison:
    def measure(expected: Array, got: Array) -> Distance:
        if expected.blob == got.blob:  # blobs are named for their content
            return Distance()
        return distance(np.load(reference_blobs / expected.blob), np.load(blobs / got.blob))

    comparison, distances = compare_tensors(name, reference, candidate, measure)
    if not distances or comparison.faults:
        return comparison
    series, remarks = dict(comparison.series), {}
    if comparison.dtype not in TOLERANCES:
        sizes = [math.prod(array.shape) for array in reference]
        series["differing"] = Series(values=[found.differing for found in distances], reference=[*sizes])
        remarks = _first_difference(distances, sum(sizes))
    if comparison.dtype not in TOLERANCES or any(array.shape[-1:] <= [1] for array in reference):
        del series["cosine"]  # labels have no direction, and nor has a single value
    else:
        series["top1"] = _top1(reference, candidate, distances)
    return comparison.model_copy(update={"series": series, "remarks": remarks})


def _first_difference(distances: Sequence[Distance], size: int) -> dict[str, str]:
    for call, found in enumerate(distances):
        if found.first is not None:
            count, place = sum(found.differing for found in distances), f"at {list(found.first)} in call {call}"
            return {
                "differing": f"the first is {place}",
                "tensor_error": f"{count:,} of {size:,} differ, first {place}",
            }
    return {}


def _top1(reference: Sequence[Array], candidate: Sequence[Array], distances: Sequence[Distance]) -> Series:
    """Calls that repeat an earlier one count once."""
    calls = {}
    for expected, got, found in zip(reference, candidate, distances, strict=True):
        rows = math.prod(expected.shape[:-1])
        calls[expected.blob, got.blob] = (rows - found.top1_misses, rows)
    return Series(values=[agreeing for agreeing, _ in calls.values()], reference=[rows for _, rows in calls.values()])


def compare_tensors(
    name: str, reference: Sequence[T], candidate: Sequence[T], measure: Callable[[T, T], Distance]
) -> tuple[OutputComparison, list[Distance]]:
    """What both whole arrays and their fingerprints can give."""
    types = {COMPLEX.get(array.dtype, array.dtype) for array in (*reference, *candidate)}
    dtype = next((dtype for dtype in TOLERANCES if dtype in types), min(types))
    if mismatch := _mismatch(reference, candidate):
        faults = {"tensor_error": [Fault(kind="size", detail=mismatch)]}
        return OutputComparison(kind=Tensors.kind, name=name, dtype=dtype, faults=faults), []
    distances, faults = list(map(measure, reference, candidate)), {}
    series = {
        "error": Series(values=[found.error for found in distances]),
        "difference": Series(values=[found.difference for found in distances]),
        "cosine": Series(
            values=[found.mean_cosine for found in distances], worst=[found.least_cosine for found in distances]
        ),
    }
    if not all(math.isfinite(found.error) for found in distances):
        faults["integrity"] = [Fault(kind="nan", detail="has a NaN or infinity of its own")]
    tolerances = {"tensor_error": TOLERANCES.get(dtype, 0.0)}
    comparison = OutputComparison(
        kind=Tensors.kind, name=name, dtype=dtype, series=series, faults=faults, tolerances=tolerances
    )
    return comparison, distances
