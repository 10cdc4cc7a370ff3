"""Tensors, from `probe.tensor` and from `.npy` and `.npz` files given to `probe.file`."""

import math
import zipfile
import zlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.quality import rows
from harness.quality.arrays import Distance, distance, errors, kl_divergence
from harness.quality.columns import Columns
from harness.quality.comparator import Comparator, Stretch
from harness.quality.items import Places
from harness.quality.produced import Produced
from harness.quality.stored_arrays import SUFFIXES, StoredArray, tensors_of
from harness.records.outputs import Outputs
from harness.records.quality import Fault, Item, OutputComparison, Replay, Series
from harness.worker.outputs.precision import computed_in

TOLERANCES = {"bfloat16": 6e-2, "float16": 1e-2, "float32": 1e-4, "float64": 1e-9}
"""For exact changes, from the coarsest type to the finest. Other types must be equal."""
COMPLEX = {"complex64": "float32", "complex128": "float64"}
LOOKED_AT = 64
"""Arrays, to find the type that they were computed in."""
NAN = Fault(kind="nan", detail="has a NaN or infinity of its own")
BLANK = Fault(kind="blank", detail="is all zeros where the reference's is not")


class Tensors(Comparator):
    kind = "tensor"
    suffixes = SUFFIXES

    def names(self, produced: Produced) -> list[str]:
        return list(tensors_of(produced))

    def unreadable(self, produced: Produced) -> str:
        try:
            tensors_of(produced)
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            return f"cannot be read as NPY or NPZ ({error}); export it again"
        return ""

    def compare_all(self, name: str, reference: Produced, candidates: Sequence[Produced]) -> list[OutputComparison]:
        expected = Expected(name, tensors_of(reference)[name], reference.outputs)
        return [expected.compare(tensors_of(candidate)[name]) for candidate in candidates]

    def replay(self, produced: Produced, fresh: Stretch, again: Stretch) -> Replay:
        compared, mismatch = 0, ""
        for name, arrays in tensors_of(produced).items():
            first, second = _within(name, arrays, fresh), _within(name, arrays, again)
            count = min(len(first), len(second))
            compared += count
            if count and not _close(Expected(name, first[:count], Outputs()).compare(second[:count])):
                mismatch = mismatch or f"the tensor {name} differs from a fresh start's"
        return Replay(compared=compared, mismatch=mismatch)


def _within(name: str, arrays: list[StoredArray], stretch: Stretch) -> list[StoredArray]:
    return arrays[stretch.start.tensors.get(name, 0) : stretch.end.tensors.get(name, 0) if stretch.end else None]


def _close(comparison: OutputComparison) -> bool:
    return not comparison.faults and max(comparison.series["error"].values) <= comparison.tolerances["tensor_error"]


def type_of(dtypes: Sequence[str], values: Sequence[NDArray[Any]]) -> str:
    """The one that the reference's arrays were computed in."""
    types = {COMPLEX.get(dtype, dtype) for dtype in dtypes}
    dtype = next((dtype for dtype in TOLERANCES if dtype in types), min(types, default=""))
    real = [array.ravel()[:1024].real for array in values if array.dtype.kind in "fc"]
    return computed_in(dtype, np.concatenate(real)) if real else dtype


def of_distances(name: str, dtype: str, distances: Sequence[Distance]) -> OutputComparison:
    """What both whole arrays and their fingerprints can give."""
    series = {
        "error": Series(values=[found.error for found in distances]),
        "difference": Series(values=[found.difference for found in distances]),
        "cosine": Series(
            values=[found.mean_cosine for found in distances], worst=[found.least_cosine for found in distances]
        ),
    }
    return OutputComparison(
        kind=Tensors.kind,
        name=name,
        dtype=dtype,
        series=series,
        faults={} if all(math.isfinite(found.error) for found in distances) else {"integrity": [NAN]},
        tolerances={"tensor_error": TOLERANCES.get(dtype, 0.0)},
        differs=any(found.error for found in distances),
    )


def of_unlike_shapes(name: str, reference: Sequence[rows.Shape], candidate: Sequence[rows.Shape]) -> OutputComparison:
    kind, detail = rows.mismatch(reference, candidate)
    return OutputComparison(kind=Tensors.kind, name=name, faults={"tensor_error": [Fault(kind=kind, detail=detail)]})


def _joined(arrays: Sequence[StoredArray], calls: range, shape: tuple[int, ...]) -> NDArray[Any]:
    return np.concatenate([arrays[call].load().ravel() for call in calls]).reshape(shape)


def _is_finite(array: NDArray[Any]) -> NDArray[Any]:
    return np.isfinite(array) if array.dtype.kind in "fc" else np.ones(array.shape, bool)


def _is_blank(expected: NDArray[Any], got: NDArray[Any]) -> bool:
    """A sparse array may rightly lose its few values."""
    return expected.dtype.kind == "f" and expected.size > 1 and bool(expected.all()) and not got.any()


class Expected:
    """The reference's side of one output."""

    def __init__(self, name: str, arrays: Sequence[StoredArray], outputs: Outputs) -> None:
        self._name, self._arrays, self._outputs = name, arrays, outputs
        self._distinct = list({array.content: array for array in arrays}.values())
        self._places = Places(outputs, f"tensor {name}", f"file {name}", f"file {name.rpartition(':')[0]}")

    @cached_property
    def _dtype(self) -> str:
        values = [array.load().ravel()[:1024].copy() for array in self._distinct[:LOOKED_AT]]
        return type_of([array.dtype for array in self._arrays], values)

    @property
    def _are_logits(self) -> bool:
        return self._name == "logits" and self._dtype in TOLERANCES and all(array.shape for array in self._arrays)

    @cached_property
    def _columns(self) -> Columns:
        return Columns((array.load() for array in self._distinct if self._dtype in TOLERANCES), self._dtype)

    @cached_property
    def _vacuous(self) -> str:
        if not any(math.prod(array.shape) for array in self._distinct):
            return "empty"
        return "" if any(_is_finite(array.load()).any() for array in self._distinct) else "nan"

    def compare(self, candidate: Sequence[StoredArray]) -> OutputComparison:
        shapes = [array.shape for array in self._arrays], [array.shape for array in candidate]
        if (stretches := rows.lined_up(*shapes)) is None:
            return self._of_unlike_shapes(candidate)
        distances, is_blank = [], False
        for stretch in stretches:
            if [self._arrays[i].content for i in stretch.expected] == [candidate[i].content for i in stretch.got]:
                distances.append(Distance())
                continue
            expected, got = self._both(candidate, stretch)
            distances.append(distance(expected, got, self._columns.shares(stretch.shape)))
            if self._are_logits:
                distances[-1] = distances[-1]._replace(kl=kl_divergence(expected, got))
            is_blank = is_blank or _is_blank(expected, got)
        comparison = of_distances(self._name, self._dtype, distances)
        series = self._series(comparison.series, stretches, distances)
        if differing := series.get("differing"):
            comparison.remarks["tensor_error"] = (
                f"{sum(differing.values):,.0f} of {sum(differing.reference):,.0f} differ"
            )
        update = {
            "series": series,
            "faults": comparison.faults or ({"integrity": [BLANK]} if is_blank else {}),
            "first": self._first(candidate, stretches, distances),
            "vacuous": self._vacuous,
        }
        return comparison.model_copy(update=update)

    def _both(self, candidate: Sequence[StoredArray], stretch: rows.Stretch) -> tuple[NDArray[Any], NDArray[Any]]:
        return _joined(self._arrays, stretch.expected, stretch.shape), _joined(candidate, stretch.got, stretch.shape)

    def _of_unlike_shapes(self, candidate: Sequence[StoredArray]) -> OutputComparison:
        """A scorer may still judge it, unless it is broken."""
        found = of_unlike_shapes(self._name, [a.shape for a in self._arrays], [a.shape for a in candidate])
        for expected, got in ((a.load(), b.load()) for a, b in zip(self._arrays, candidate, strict=False)):
            has_a_nan = _is_finite(expected).all() and not _is_finite(got).all()
            if has_a_nan or _is_blank(expected, got):
                return found.model_copy(update={"faults": {"integrity": [NAN if has_a_nan else BLANK]}})
        return found

    def _series(
        self, series: dict[str, Series], stretches: list[rows.Stretch], distances: list[Distance]
    ) -> dict[str, Series]:
        series = dict(series)
        if self._dtype not in TOLERANCES:
            sizes = [math.prod(stretch.shape) for stretch in stretches]
            series["differing"] = Series(values=[found.differing for found in distances], reference=[*sizes])
        if self._dtype not in TOLERANCES or any(array.shape[-1:] <= (1,) for array in self._arrays):
            del series["cosine"]  # labels have no direction, and nor has a single value
            return series
        counts = [math.prod(stretch.shape[:-1]) for stretch in stretches]
        agreeing = [count - found.top1_misses for count, found in zip(counts, distances, strict=True)]
        inputs, repeated = len(self._outputs.inputs), self._outputs.repeated_inputs
        distinct = 1 - repeated / inputs if inputs else len(self._distinct) / len(self._arrays)
        if self._are_logits:
            series["kl"] = Series(values=[found.kl for found in distances], reference=[*counts], distinct=distinct)
        return series | {"top1": Series(values=[*agreeing], reference=[*counts], distinct=distinct)}

    def _first(
        self, candidate: Sequence[StoredArray], stretches: list[rows.Stretch], distances: list[Distance]
    ) -> Item | None:
        """That differs by more than rounding, if any does."""
        tolerance = TOLERANCES.get(self._dtype, 0.0)
        least = tolerance if any(found.error > tolerance for found in distances) else 0
        wrong = {s.expected.start: s for s, found in zip(stretches, distances, strict=True) if found.error > least}
        if not wrong:
            return None
        stretch = wrong[self._places.in_order(wrong)[0]]
        expected, got = self._both(candidate, stretch)
        index = offset = int(np.argmax(errors(expected, got, self._columns.shares(stretch.shape)) > least))
        for call in stretch.expected:
            if offset < (size := math.prod(shape := self._arrays[call].shape)):
                break
            offset -= size
        item = self._places[call]
        at = [*item.at, *map(int, np.unravel_index(offset, shape) if shape else ())]
        return item.model_copy(update={"at": at, "expected": str(expected.flat[index]), "got": str(got.flat[index])})
