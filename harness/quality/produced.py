"""One run's stored outputs, and their comparison with another's."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from harness.analysis.checks import TENSOR_LIMITS
from harness.analysis.metrics import psnr_db
from harness.quality.formats import PICTURES
from harness.quality.tensors import score_tensor
from harness.records.outputs import Array, Mark, Outputs
from harness.records.quality import Replay, TensorScore

if TYPE_CHECKING:
    from harness.quality.media import Frame


@dataclass(frozen=True)
class Produced:
    outputs: Outputs
    blobs: Path

    def _files(self, *, suffixes: set[str], inside: bool = True) -> dict[str, list[str]]:
        return {
            name: blobs for name, blobs in self.outputs.files.items() if (Path(blobs[0]).suffix in suffixes) == inside
        }

    @property
    def has_frames(self) -> bool:
        return bool(self.outputs.frames or self._files(suffixes=PICTURES))

    def frames(self) -> Iterator["Frame"]:
        from harness.quality.media import read_frames  # only frames need the `measure` extra

        for array in self.outputs.frames:
            yield from read_frames(self.blobs / array.blob, (0, 255))
        for blobs in self._files(suffixes=PICTURES).values():
            for blob in blobs:
                yield from read_frames(self.blobs / blob)

    @property
    def tensors(self) -> dict[str, list[Array]]:
        def described(blob: str) -> Array:
            array = np.lib.format.open_memmap(self.blobs / blob, mode="r")
            return Array(blob=blob, shape=list(array.shape), dtype=array.dtype.name)

        files = {name: list(map(described, blobs)) for name, blobs in self._files(suffixes={".npy"}).items()}
        return {**self.outputs.tensors, **files}

    @property
    def plain_files(self) -> dict[str, list[str]]:
        return self._files(suffixes={*PICTURES, ".npy"}, inside=False)

    def kinds(self) -> list[str]:
        return [
            *(["frames"] if self.has_frames else []),
            *(["tokens"] if self.outputs.tokens else []),
            *(f"tensor {name}" for name in self.tensors),
            *(f"file {name}" for name in self.plain_files),
        ]

    def score_tensors(self, reference: "Produced") -> list[TensorScore]:
        own = self.tensors
        return [
            score_tensor(name, arrays, own[name], self.blobs)
            for name, arrays in reference.tensors.items()
            if name in own
        ]

    def replay(self) -> Replay | None:
        """What followed each reset, against what began the run. The worst of them."""
        resets = self.outputs.resets
        if not resets:
            return None
        ends: Sequence[Mark | None] = [*resets[1:], None]
        replays = [self._replay(resets[0], start, end) for start, end in zip(resets, ends, strict=True)]
        return min(
            replays, key=lambda r: (not r.compared, not r.mismatch, -math.inf if math.isnan(r.psnr_db) else r.psnr_db)
        )

    def _replay(self, first: Mark, start: Mark, end: Mark | None) -> Replay:
        compared, worst, frame, mismatch = 0, 0.0, None, ""
        if self.outputs.frames:
            fresh = itertools.islice(self.frames(), first.frames)
            again = itertools.islice(self.frames(), start.frames, end.frames if end else None)
            for index, (a, b) in enumerate(zip(fresh, again, strict=False), start.frames):
                compared += 1
                mse = float(np.mean(np.square(a.astype(np.float32) - b))) if a.shape == b.shape else math.nan
                if not mse <= worst and not math.isnan(worst):
                    worst, frame = mse, index
        tokens = self.outputs.tokens
        for index, (one, two) in enumerate(
            zip(tokens[: first.tokens], tokens[start.tokens : end.tokens if end else None], strict=False)
        ):
            compared += 1
            if one.ids != two.ids:
                mismatch = mismatch or f"token {index} after it differs from a fresh start's"
        for name, arrays in self.outputs.tensors.items():
            after = arrays[start.tensors.get(name, 0) : end.tensors.get(name, 0) if end else None]
            if count := min(first.tensors.get(name, 0), len(after)):
                compared += count
                score = score_tensor(name, arrays[:count], after[:count], self.blobs)
                if score.mismatch or not max(score.errors) <= TENSOR_LIMITS.get(score.dtype, 0):
                    mismatch = mismatch or f"the tensor {name} differs from a fresh start's"
        return Replay(compared=compared, psnr_db=psnr_db(worst), frame=frame, mismatch=mismatch)
