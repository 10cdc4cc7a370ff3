"""Scores two clips that came from anywhere."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness.errors import InputError
from harness.present import wording
from harness.quality.frames import Perceptual, score_clips
from harness.quality.media import Frame, Span, read_frames
from harness.records.quality import FrameScores


def _sound_frames(path: Path, span: Span | None) -> Iterator[Frame]:
    for index, frame in enumerate(read_frames(path, span)):
        if frame.dtype != np.uint8:
            low, high = float(frame.min()), float(frame.max())
            if not np.isfinite([low, high]).all():
                raise InputError(f"{path}: frame {index} has NaN or infinite values; find out what produced them")
            if span and (low < -127 or high > 382):
                low, high = (span[0] + value / 255 * (span[1] - span[0]) for value in (low, high))
                raise InputError(
                    f"{path}: frame {index} has values from {low:.3g} to {high:.3g}, far outside the range "
                    f"{span[0]:g} to {span[1]:g}; correct --range"
                )
        yield frame


def compare_files(
    reference: Path, candidate: Path, span: Span | None = None, perceptual: Perceptual | None = None
) -> FrameScores:
    """Nothing is resized, cut or clipped to make the two fit."""
    first = [next(read_frames(path, span)) for path in (reference, candidate)]
    if first[0].shape != first[1].shape:
        theirs, own = (f"{frame.shape[1]}×{frame.shape[0]}" for frame in first)
        raise InputError(
            f"{candidate}: frames are {own}, and those of {reference} are {theirs}; export both at one size"
        )
    [scores] = score_clips(_sound_frames(reference, span), [_sound_frames(candidate, span)], perceptual)
    if scores.faults and scores.faults[0].kind == "size":
        raise InputError(f"{candidate}: {scores.faults[0].detail}; export both at one size")
    if scores.count != scores.reference_count:
        details = wording.listing([fault.detail for fault in scores.faults if fault.kind != "blank"], 3)
        raise InputError(
            f"{candidate}: has {wording.count(scores.count, 'frame')}, and {reference} has {scores.reference_count}"
            f"{f' ({details})' if details else ''}; compare clips of equal length"
        )
    return scores
