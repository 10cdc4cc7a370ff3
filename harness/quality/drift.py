"""Whether a timed run gave the outputs that were checked. Only those that differ get a comparison."""

import base64
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.analysis.quality.metrics import METRICS
from harness.quality.arrays import Distance, distance
from harness.quality.comparator import Comparators
from harness.quality.kinds.labels import changes, compare_labels
from harness.quality.kinds.replies import compare_replies
from harness.quality.kinds.tensors import LOOKED_AT, NAN, of_distances, of_unlike_shapes, type_of
from harness.quality.kinds.texts import compare_texts
from harness.quality.kinds.tokens import agreeing_until_they_part, script
from harness.quality.produced import Produced
from harness.quality.rows import Stretch, lined_up
from harness.quality.sound import scores
from harness.quality.sound.compare import compare_sounds, of_unlike_counts
from harness.quality.sound.media import Sound
from harness.records.outputs import Fingerprint, Labels, Mark, Outputs
from harness.records.quality import Fault, OutputComparison, Series, Sounds
from harness.thresholds import THRESHOLDS
from harness.worker.outputs.fingerprint import flat_places

ENOUGH = 64
"""Sampled values, to tell a clip's level."""


def _sample(fingerprint: Fingerprint) -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(fingerprint.sample), fingerprint.sample_dtype)


def _whole(fingerprint: Fingerprint) -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(fingerprint.whole), fingerprint.sample_dtype)


def _distance(expected: Fingerprint, got: Fingerprint) -> Distance:
    read = _whole if expected.whole and got.whole else _sample
    return Distance() if expected == got else distance(read(expected), read(got))


def _by_place(fingerprints: Sequence[Fingerprint], calls: range) -> dict[int, Any]:
    """The values that these calls kept, by their place among all that they had."""
    values: dict[int, Any] = {}
    start = 0
    for fingerprint in (fingerprints[call] for call in calls):
        size = math.prod(fingerprint.shape)
        values |= dict(zip((flat_places(size) + start).tolist(), _sample(fingerprint), strict=True))
        start += size
    return values


def _distances(expected: Sequence[Fingerprint], got: Sequence[Fingerprint], stretches: list[Stretch]) -> list[Distance]:
    """Calls of unlike sizes have few sampled places in common, so those are taken together."""
    if [f.shape for f in expected] == [f.shape for f in got]:
        return list(map(_distance, expected, got))
    common = []
    for stretch in stretches:
        ours, theirs = _by_place(expected, stretch.expected), _by_place(got, stretch.got)
        common += [(value, theirs[place]) for place, value in ours.items() if place in theirs]
    return [distance(np.array([a for a, _ in common]), np.array([b for _, b in common]))]


def _compare_tensors(name: str, expected: Sequence[Fingerprint], got: Sequence[Fingerprint]) -> OutputComparison:
    shapes = [f.shape for f in expected], [f.shape for f in got]
    if (stretches := lined_up(*shapes)) is None:
        return of_unlike_shapes(name, *shapes)
    dtype = type_of([f.dtype for f in expected], [_sample(f) for f in expected[:LOOKED_AT]])
    return of_distances(name, dtype, _distances(expected, got, stretches))


def _tensors(expected: Outputs, got: Outputs, shared: Mark | None) -> Iterator[OutputComparison]:
    for name, fingerprints in expected.fingerprints.tensors.items():
        given, end = got.fingerprints.tensors.get(name, []), _end(shared, "tensors", name)
        if (
            given[:end] != fingerprints[:end]
            and (found := _compare_tensors(name, fingerprints[:end], given[:end])).differs
        ):
            yield found
        if all(f.finite for f in fingerprints) and not all(f.finite for f in given):
            yield OutputComparison(kind="tensor", name=name, faults={"integrity": [NAN]})


def _labels(expected: Outputs, got: Outputs, shared: Mark | None, truths: bool) -> Iterator[OutputComparison]:
    for name, labels in expected.labels.items():
        given, end = got.labels.get(name, Labels(predicted=[], truth=[], sizes=[])), _end(shared, "labels", name)
        if labels.predicted[:end] != given.predicted[:end]:
            found = compare_labels(name, expected, given) if truths else None
            yield found or changes(name, labels.predicted[:end], given.predicted[:end])


def _shared(a: Mark, b: Mark) -> Mark:
    """The calls that two loops of unlike lengths both made. What follows a loop may rightly differ."""

    def fewer(ours: dict[str, int], theirs: dict[str, int]) -> dict[str, int]:
        return {name: min(count, theirs.get(name, 0)) for name, count in ours.items()}

    named = {kind: fewer(getattr(a, kind), getattr(b, kind)) for kind in ("tensors", "texts", "files", "labels")}
    return Mark(frames=min(a.frames, b.frames), tokens=min(a.tokens, b.tokens), sounds=min(a.sounds, b.sounds), **named)


def _end(shared: Mark | None, kind: str, name: str) -> int | None:
    return getattr(shared, kind).get(name, 0) if shared else None


def _texts(expected: Outputs, got: Outputs, shared: Mark | None, truths: bool) -> Iterator[OutputComparison]:
    for name, texts in expected.texts.items():
        given, end = got.texts.get(name, []), _end(shared, "texts", name)
        if [text.text for text in texts[:end]] != [text.text for text in given[:end]]:
            yield compare_texts(name, texts[:end], given[:end], truths=truths).model_copy(update={"passages": []})


def _by_frame(fingerprints: Sequence[Fingerprint]) -> list[tuple[list[int], NDArray[Any]]]:
    """Each frame's size and sample."""
    frames = []
    for fingerprint in fingerprints:
        count, *size = fingerprint.shape
        frames += [(size, row) for row in _sample(fingerprint).astype(np.float32).reshape(count, -1).clip(0, 255)]
    return frames


def _frames(
    expected: Sequence[Fingerprint], got: Sequence[Fingerprint], end: Mark | None
) -> Iterator[OutputComparison]:
    if expected == got:
        return
    expected_frames, frames = _by_frame(expected), _by_frame(got)
    if end:
        expected_frames, frames = expected_frames[: end.frames], frames[: end.frames]
    if [size for size, _ in expected_frames] != [size for size, _ in frames]:
        detail = f"there are {len(frames)} frames against {len(expected_frames)}, or their sizes differ"
        kind = "shape" if len(frames) == len(expected_frames) else "size"
        yield OutputComparison(kind="frames", faults={"continuity": [Fault(kind=kind, detail=detail)]})
    elif not all(fingerprint.finite for fingerprint in got):
        if all(fingerprint.finite for fingerprint in expected):
            yield OutputComparison(kind="frames", faults={"integrity": [Fault(kind="nan", detail="a frame has a NaN")]})
    else:
        errors = [float(np.mean(np.square(a - b))) for (_, a), (_, b) in zip(expected_frames, frames, strict=True)]
        if any(errors):
            yield OutputComparison(kind="frames", series={"mse": Series(values=errors)})


def _sounds(expected: Outputs, got: Outputs, shared: Mark | None) -> Iterator[OutputComparison]:
    end = shared.sounds if shared else None
    clips, given = expected.fingerprints.sounds[:end], got.fingerprints.sounds[:end]
    if clips == given or not all(clip.finite for clip in clips):
        return
    if len(clips) != len(given):
        yield of_unlike_counts("", len(clips), len(given))
    elif not all(clip.finite for clip in given):
        yield OutputComparison(kind="sound", faults={"integrity": [Fault(kind="nan", detail="has a NaN")]})
    else:
        samples = [(_sample(a)[:, None], _sample(b)[:, None]) for a, b in zip(clips, given, strict=True)]
        pairs = [[np.pad(side, ((0, max(map(len, pair)) - len(side)), (0, 0))) for side in pair] for pair in samples]
        before, after = (np.concatenate(side) for side in zip(*pairs, strict=True))
        level = max(
            scores.level(a, b).value for a, b in [*pairs, (before, after)] if len(a) >= min(len(before), ENOUGH)
        )
        values = {"distortion": scores.distortion(before, after), "level": level}
        series = {name: Series(values=[value]) for name, value in values.items()}
        yield OutputComparison(kind="sound", series=series, sounds=Sounds())
        last = [pair for pair in zip(clips, given, strict=True) if all(each.whole for each in pair)]
        if heard := [(_heard(a), _heard(b)) for a, b in last]:
            yield compare_sounds("", heard)


def _heard(fingerprint: Fingerprint) -> Sound:
    return Sound(_whole(fingerprint).reshape(fingerprint.shape), fingerprint.rate)


def _tokens(expected: Outputs, got: Outputs, shared: Mark | None) -> Iterator[OutputComparison]:
    end = shared.tokens if shared else None
    tokens, given = expected.tokens[:end], got.tokens[:end]
    if tokens != given and script(tokens) != script(given):
        agreeing = agreeing_until_they_part(tokens, given)
        yield OutputComparison(kind="tokens", series={"forced_agreeing": agreeing})


def _replies(expected: Outputs, got: Outputs) -> Iterator[OutputComparison]:
    """Batches form differently in each run, and that changes tokens. So only a gross difference counts."""
    for name in got.replies:
        if series := compare_replies(name, expected, got).series.get("forced_agreeing"):
            bounds = METRICS["token_agreement"].bounds
            if bounds and bounds(series, 1)[1] < THRESHOLDS.fingerprints.replies:
                yield OutputComparison(kind="replies", name=name, series={"forced_agreeing": series})


def _file_fault(name: str, detail: str) -> OutputComparison:
    return OutputComparison(kind="file", name=name, faults={"file": [Fault(kind="differs", detail=detail)]})


def _files(
    expected: Produced, got: Produced, comparators: Comparators, shared: Mark | None
) -> Iterator[OutputComparison]:
    """Equal pictures may be encoded as different bytes, so files that differ are compared in full."""
    for name, expected_blobs in expected.outputs.fingerprints.files.items():
        end = _end(shared, "files", name)
        expected_blobs, blobs = expected_blobs[:end], got.outputs.fingerprints.files.get(name, [])[:end]
        if len(blobs) != len(expected_blobs):
            yield _file_fault(name, f"was given {len(blobs)} times, and not {len(expected_blobs)}")
            continue
        pairs = [(a, b) for a, b in zip(expected_blobs, blobs, strict=True) if a and b]
        if all(a == b for a, b in pairs):
            continue
        reference = Produced(Outputs(files={name: [a for a, _ in pairs]}), expected.blobs)
        candidate = Produced(Outputs(files={name: [b for _, b in pairs]}), got.blobs)
        if comparators.unreadable(reference):  # the accuracy run has said so
            continue
        if problem := comparators.unreadable(candidate):
            yield _file_fault(name, problem)
        else:
            yield from comparators.for_file(name, expected).compare(reference, [candidate])[0]


def drift(
    expected: Produced, got: Produced, comparators: Comparators, *, alike: bool = True, truths: bool = False
) -> list[OutputComparison]:
    """`alike` says that the two runs had as many steps. With `truths`, what has one is scored against it."""
    shared = None if alike else _shared(expected.outputs.loop_end, got.outputs.loop_end)
    return [
        *_frames(expected.outputs.fingerprints.frames, got.outputs.fingerprints.frames, shared),
        *_sounds(expected.outputs, got.outputs, shared),
        *_tokens(expected.outputs, got.outputs, shared),
        *_tensors(expected.outputs, got.outputs, shared),
        *_replies(expected.outputs, got.outputs),
        *_texts(expected.outputs, got.outputs, shared, truths),
        *_labels(expected.outputs, got.outputs, shared, truths),
        *_files(expected, got, comparators, shared),
    ]


def broken(comparisons: Sequence[OutputComparison]) -> list[OutputComparison]:
    """What is wrong whatever the values should be: a NaN, or another size."""
    faulty = []
    for comparison in comparisons:
        faults = {}
        for metric, found in comparison.faults.items():
            if certain := [fault for fault in found if fault.kind in ("nan", "size", "shape")]:
                faults[metric] = certain
        if faults:
            faulty.append(OutputComparison(kind=comparison.kind, name=comparison.name, faults=faults))
    return faulty
