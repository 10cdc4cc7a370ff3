"""Scores two clips that came from anywhere."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness.errors import InputError
from harness.present import wording
from harness.quality.frames import hints
from harness.quality.frames.clips import Perceptual, frame_size, score_clips
from harness.quality.frames.media import Frame, Span, colour_tags, read_frames
from harness.records.quality import OutputComparison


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
) -> OutputComparison:
    """Nothing is resized, cut or clipped to make the two fit."""
    expected, got = next(read_frames(reference, span)), next(read_frames(candidate, span))
    if expected.shape != got.shape:
        raise InputError(
            f"{candidate}: frames are {frame_size(got)}, and those of {reference} are {frame_size(expected)}; "
            "export both at one size"
        )
    [comparison] = score_clips(_sound_frames(reference, span), [_sound_frames(candidate, span)], perceptual)
    clip, faults = comparison.clip, comparison.faults["continuity"]
    assert clip
    if faults and faults[0].kind == "shape":
        raise InputError(f"{candidate}: {faults[0].detail}; export both at one size")
    if clip.count != clip.reference_count:
        lengths = f"has {wording.count(clip.count, 'frame')}, and {reference} has {clip.reference_count}"
        if faults:
            lengths += f" ({wording.listing([fault.detail for fault in faults], 3)})"
        raise InputError(f"{candidate}: {lengths}; compare clips of equal length")
    tags = hints.colour_tags(colour_tags([reference]), colour_tags([candidate]))
    return comparison.model_copy(update={"hints": comparison.hints + tags})
