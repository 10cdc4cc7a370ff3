"""Finds out which of the reference's frames each of a candidate's shows."""

from collections.abc import Sequence

import numpy as np

from harness.quality.frames.media import Frame

REACH = 16
"""How far from its expected place a frame is looked for."""
CLEARLY = 0.1
"""Another frame must be this much closer than the expected one. Mere loss of quality never makes it so."""
EQUAL, ALIKE = 1e-4, 4.0
"""Mean squared differences between thumbnails."""


def _distances(thumbnail: Frame, reference: Sequence[Frame], frames: Sequence[int]) -> dict[int, float]:
    frames = [frame for frame in frames if 0 <= frame < len(reference) and reference[frame].shape == thumbnail.shape]
    if not frames:
        return {}
    stacked = np.stack([reference[frame] for frame in frames])
    errors = ((stacked - thumbnail) ** 2).mean(axis=(1, 2))
    return dict(zip(frames, np.nan_to_num(errors, nan=np.inf).tolist(), strict=True))


def match_frames(reference: Sequence[Frame], candidate: Sequence[Frame]) -> list[int]:
    """For each of the candidate's thumbnails, the reference frame that it shows."""
    matches = []
    offset = 0
    for index, thumbnail in enumerate(candidate):
        expected = index + offset
        # Past the reference's end there is nothing to expect, and only an equal frame counts as a match.
        error = _distances(thumbnail, reference, [expected]).get(expected, 2 * EQUAL)
        if error > EQUAL:
            within_reach = {index, *range(expected - REACH, expected + REACH + 1)}
            nearest_first = sorted(within_reach, key=lambda frame: abs(frame - expected))
            distances = _distances(thumbnail, reference, nearest_first)
            best = min(distances, key=distances.__getitem__, default=expected)
            if distances.get(best, error) < min(error * CLEARLY, ALIKE):
                offset = best - index
        matches.append(index + offset)
    return matches
