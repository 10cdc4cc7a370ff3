"""Whether a timed run gave the outputs that were checked. Only those that differ get a comparison."""

import base64
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.quality.comparator import Comparators
from harness.quality.kinds.tensors import compare_tensors, tensor_error
from harness.quality.kinds.tokens import agreeing_until_they_part, script
from harness.quality.produced import Produced
from harness.records.outputs import Fingerprint, Outputs
from harness.records.quality import Comparison, Fault, Series


def _sample(fingerprint: Fingerprint) -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(fingerprint.sample), fingerprint.sample_dtype)


def _error(expected: Fingerprint, got: Fingerprint) -> tuple[float, float]:
    if expected.finite and not got.finite:
        return math.inf, math.inf
    if expected.sample == got.sample:
        return 0.0, 0.0
    return tensor_error(_sample(expected), _sample(got))


def _tensors(expected: Outputs, got: Outputs) -> Iterator[Comparison]:
    for name, fingerprints in expected.fingerprints.tensors.items():
        given = got.fingerprints.tensors.get(name, [])
        if given != fingerprints:
            comparison = compare_tensors(name, fingerprints, given, _error)
            if comparison.faults or any(comparison.series["error"].values):
                yield comparison


def _by_frame(fingerprints: Sequence[Fingerprint]) -> list[tuple[list[int], NDArray[Any]]]:
    """Each frame's size and sample."""
    frames = []
    for fingerprint in fingerprints:
        count, *size = fingerprint.shape
        frames += [(size, row) for row in _sample(fingerprint).astype(np.float32).reshape(count, -1).clip(0, 255)]
    return frames


def _frames(expected: Sequence[Fingerprint], got: Sequence[Fingerprint]) -> Iterator[Comparison]:
    if expected == got:
        return
    expected_frames, frames = _by_frame(expected), _by_frame(got)
    if [size for size, _ in expected_frames] != [size for size, _ in frames]:
        detail = f"there are {len(frames)} frames against {len(expected_frames)}, or their sizes differ"
        yield Comparison(kind="frames", faults={"continuity": [Fault(kind="size", detail=detail)]})
    elif not all(fingerprint.finite for fingerprint in got):
        if all(fingerprint.finite for fingerprint in expected):
            yield Comparison(kind="frames", faults={"integrity": [Fault(kind="nan", detail="a frame has a NaN")]})
    else:
        errors = [float(np.mean(np.square(a - b))) for (_, a), (_, b) in zip(expected_frames, frames, strict=True)]
        if any(errors):
            yield Comparison(kind="frames", series={"mse": Series(values=errors)})


def _tokens(expected: Outputs, got: Outputs) -> Iterator[Comparison]:
    if expected.tokens != got.tokens and script(expected.tokens) != script(got.tokens):
        agreeing = agreeing_until_they_part(expected.tokens, got.tokens)
        yield Comparison(kind="tokens", series={"forced_agreeing": agreeing})


def _file_fault(name: str, detail: str) -> Comparison:
    return Comparison(kind="file", name=name, faults={"file": [Fault(kind="differs", detail=detail)]})


def _files(expected: Produced, got: Produced, comparators: Comparators) -> Iterator[Comparison]:
    """Equal pictures may be encoded as different bytes, so files that differ are compared in full."""
    for name, expected_blobs in expected.outputs.fingerprints.files.items():
        blobs = got.outputs.fingerprints.files.get(name, [])
        if len(blobs) != len(expected_blobs):
            yield _file_fault(name, f"was given {len(blobs)} times, and not {len(expected_blobs)}")
            continue
        pairs = [(a, b) for a, b in zip(expected_blobs, blobs, strict=True) if a and b]
        if all(a == b for a, b in pairs):
            continue
        reference = Produced(Outputs(files={name: [a for a, _ in pairs]}), expected.blobs)
        candidate = Produced(Outputs(files={name: [b for _, b in pairs]}), got.blobs)
        if comparators.unreadable(reference):  # the check pass has said so
            continue
        if problem := comparators.unreadable(candidate):
            yield _file_fault(name, problem)
        else:
            yield from comparators.compare(reference, [candidate])[0]


def drift(expected: Produced, got: Produced, comparators: Comparators) -> list[Comparison]:
    return [
        *_frames(expected.outputs.fingerprints.frames, got.outputs.fingerprints.frames),
        *_tokens(expected.outputs, got.outputs),
        *_tensors(expected.outputs, got.outputs),
        *_files(expected, got, comparators),
    ]


def broken(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """What is wrong whatever the values should be: a NaN, or another size."""
    faulty = []
    for comparison in comparisons:
        faults = {}
        for metric, found in comparison.faults.items():
            if certain := [fault for fault in found if fault.kind in ("nan", "size")]:
                faults[metric] = certain
        if faults:
            faulty.append(Comparison(kind=comparison.kind, name=comparison.name, faults=faults))
    return faulty
