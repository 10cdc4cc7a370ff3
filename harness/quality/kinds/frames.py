"""Frames, from `probe.frames` and from videos and pictures given to `probe.file`, as one clip.

Only frames need the `measure` extra, so whatever reads them is imported when there are some.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from harness.analysis.quality.metrics import psnr_db
from harness.errors import InputError
from harness.quality.comparator import Comparator, Stretch
from harness.quality.extra import require_measure
from harness.quality.frames.formats import PICTURES
from harness.quality.produced import Produced
from harness.records.quality import OutputComparison, Replay

if TYPE_CHECKING:
    from harness.quality.frames.clips import Perceptual
    from harness.quality.frames.media import Frame

BATCH = 16
"""Clips scored in one pass over a reference. It bounds the frames held in memory."""


def has_frames(produced: Produced) -> bool:
    return bool(produced.outputs.frames or produced.files(PICTURES))


def frames_of(produced: Produced) -> Iterator["Frame"]:
    from harness.quality.frames.media import read_frames

    for array in produced.outputs.frames:
        yield from read_frames(produced.blobs / array.blob, (0, 255))
    for paths in produced.files(PICTURES).values():
        for path in paths:
            yield from read_frames(path)


class Frames(Comparator):
    kind = "frames"
    suffixes = PICTURES

    def names(self, produced: Produced) -> list[str]:
        return [""] if has_frames(produced) else []

    def _require_extra(self) -> None:
        require_measure(lpips=bool(self.options.lpips), then="add --resume")

    @cached_property
    def _perceptual(self) -> "Perceptual | None":
        if not self.options.lpips:
            return None
        from harness.quality.frames.perceptual import Lpips

        return Lpips(self.options.lpips if isinstance(self.options.lpips, Path) else None)

    def unreadable(self, produced: Produced) -> str:
        if not produced.files(PICTURES):
            return ""
        self._require_extra()
        try:
            for _ in frames_of(produced):
                pass
        except InputError as error:
            return str(error).partition(": ")[2]  # without the blob's path
        return ""

    def compare_all(self, name: str, reference: Produced, candidates: Sequence[Produced]) -> list[OutputComparison]:
        """The reference's frames are read and analysed once for a whole batch."""
        self._require_extra()
        from harness.quality.frames.clips import Cuts, score_clips

        starts = set(itertools.accumulate((array.shape[0] for array in reference.outputs.frames), initial=0))
        first_of_files = max(starts)
        cuts = Cuts(set(reference.outputs.cuts), lambda index: index in starts or index > first_of_files)
        comparisons = []
        for start in range(0, len(candidates), BATCH):
            clips = [frames_of(candidate) for candidate in candidates[start : start + BATCH]]
            comparisons += score_clips(frames_of(reference), clips, self._perceptual, cuts)
        return [
            _with_marks(found, reference, candidate) for found, candidate in zip(comparisons, candidates, strict=True)
        ]

    def replay(self, produced: Produced, fresh: Stretch, again: Stretch) -> Replay:
        if not produced.outputs.frames:
            return Replay(compared=0)
        compared, worst_mse, worst_frame = 0, 0.0, None
        for first, second in zip(_within(produced, fresh), _within(produced, again), strict=False):
            mse = math.nan
            if first.shape == second.shape:
                mse = float(np.mean(np.square(first.astype(np.float32) - second)))
            if not mse <= worst_mse and not math.isnan(worst_mse):
                worst_mse, worst_frame = mse, again.start.frames + compared
            compared += 1
        return Replay(compared=compared, psnr_db=psnr_db(worst_mse), frame=worst_frame)


def _within(produced: Produced, stretch: Stretch) -> Iterator["Frame"]:
    return itertools.islice(frames_of(produced), stretch.start.frames, stretch.end.frames if stretch.end else None)


def _with_marks(comparison: OutputComparison, reference: Produced, candidate: Produced) -> OutputComparison:
    from harness.quality.frames import hints, media

    assert comparison.clip
    videos = (itertools.chain(*side.files(PICTURES).values()) for side in (reference, candidate))
    tags = hints.colour_tags(*map(media.colour_tags, videos))
    window = candidate.outputs.window or reference.outputs.window
    clip = comparison.clip.model_copy(update={"resets": [mark.frames for mark in candidate.outputs.resets]})
    update = {"window": window.frames if window else None, "clip": clip, "hints": comparison.hints + tags}
    return comparison.model_copy(update=update)
