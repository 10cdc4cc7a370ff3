"""Videos and sheets for people to look at. They are lossy, and no metric is ever taken from them."""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from harness.analysis.metrics import psnr_db
from harness.present import wording
from harness.quality.drawing import AMPLIFY, compose, difference, layout_for
from harness.quality.media import UNBIASED, Frame
from harness.records.quality import Clip, Comparison, Layout, Preview, PreviewKind

SHEET_FRAMES, WORST_FRAMES = 6, 3
BT709 = 1
SRGB_TRANSFER = 13
MOVING: tuple[PreviewKind, ...] = ("video", "side-by-side", "difference")
Cell = tuple[Frame | None, str, str]
"""A frame, its label and a note."""


class Video:
    """H.264 that browsers play. It is both converted to BT.709 and tagged so: either alone shifts the colours."""

    def __init__(self, path: Path, fps: float) -> None:
        self._container = av.open(f"file:{path}", "w", format="mp4", options={"movflags": "+faststart"})
        # By default x264 spends least on a frame that is unlike its neighbours, which is the very one to be inspected.
        options = {"crf": "20", "preset": "veryfast", "g": "30", "bf": "0", "mbtree": "0"}
        self._stream = self._container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        self._started = False

    def add(self, picture: Image.Image) -> None:
        if not self._started:
            codec, self._started = self._stream.codec_context, True
            codec.width, codec.height, codec.pix_fmt = *picture.size, "yuv420p"
            codec.colorspace = codec.color_primaries = BT709
            codec.color_trc, codec.color_range = SRGB_TRANSFER, 1
        frame = av.VideoFrame.from_ndarray(np.asarray(picture), format="rgb24")
        frame = frame.reformat(
            format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG", interpolation=UNBIASED
        )
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        if self._started:
            self._container.mux(self._stream.encode())
        self._container.close()


@dataclass(frozen=True)
class PreviewWriter:
    folder: Path
    """The result's."""
    kinds: Collection[PreviewKind]
    fps: float

    def _preview(self, kind: PreviewKind, stem: str, layout: Layout | None = None) -> Preview:
        path = f"media/{stem}.{kind}.{'mp4' if layout else 'jpg'}"
        (self.folder / "media").mkdir(parents=True, exist_ok=True)
        return Preview(kind=kind, path=path, size_bytes=0, layout=layout)

    def _sized(self, previews: Iterable[Preview]) -> list[Preview]:
        return [p.model_copy(update={"size_bytes": (self.folder / p.path).stat().st_size}) for p in previews]

    def alone(self, stem: str, label: str, frames: Iterable[Frame]) -> list[Preview]:
        if "video" not in self.kinds:
            return []
        frames = iter(frames)
        first = next(frames)
        layout = layout_for(first.shape[1], first.shape[0])
        preview = self._preview("video", stem, layout)
        with contextlib.closing(Video(self.folder / preview.path, self.fps)) as video:
            for index, frame in enumerate(itertools.chain([first], frames)):
                video.add(compose([[(frame, label, f"frame {index}")]], layout))
        return self._sized([preview])

    def compared(
        self,
        stem: str,
        labels: tuple[str, str],
        reference: Iterable[Frame],
        candidate: Iterable[Frame],
        comparison: Comparison,
    ) -> list[Preview]:
        clip = comparison.clip
        if not self.kinds or not clip:
            return []
        mse = comparison.series["mse"].values if "mse" in comparison.series else []
        worst = _worst_frames(mse)
        spread = _spread_frames(max(clip.count, clip.reference_count), worst)
        layout = layout_for(clip.width, clip.height)
        previews = [self._preview(kind, stem, layout) for kind in MOVING if kind in self.kinds]
        held = {}
        with contextlib.ExitStack() as stack:
            videos = {}
            for preview in previews:
                videos[preview.kind] = Video(self.folder / preview.path, self.fps)
                stack.callback(videos[preview.kind].close)
            for index, (expected, got) in enumerate(itertools.zip_longest(reference, candidate)):
                score = wording.metric("psnr_db", psnr_db(mse[index])) if index < len(mse) else ""
                cells: list[Cell] = [
                    (expected, labels[0], f"frame {index}"),
                    (got, labels[1], score),
                    (difference(expected, got), f"difference ×{AMPLIFY}", f"frame {index}"),
                ]
                shown = {
                    "video": [(got, labels[1], f"frame {index}")],
                    "side-by-side": cells[:2],
                    "difference": cells[2:],
                }
                for kind, video in videos.items():
                    video.add(compose([shown[kind]], layout))
                if index in spread or index in worst:
                    held[index] = cells
        columns = [held[index] for index in spread]
        previews += self._sheet("contact-sheet", stem, list(zip(*columns, strict=True)), clip, 192)
        previews += self._sheet("worst-frames", stem, [held[index] for index in worst], clip, 256)
        return self._sized(previews)

    def _sheet(
        self, kind: PreviewKind, stem: str, rows: Sequence[Sequence[Cell]], clip: Clip, side: int
    ) -> list[Preview]:
        if kind not in self.kinds or not rows:
            return []
        preview = self._preview(kind, stem)
        sheet = compose(rows, layout_for(clip.width, clip.height, least=side, most=side * 2 + 128))
        sheet.save(self.folder / preview.path, quality=82, optimize=True)
        return [preview]


def _worst_frames(mse: list[float]) -> list[int]:
    ranked = sorted(range(len(mse)), key=lambda index: -math.inf if math.isnan(mse[index]) else -mse[index])
    return [index for index in ranked[:WORST_FRAMES] if mse[index] != 0]


def _spread_frames(length: int, worst: list[int]) -> list[int]:
    """Evenly over the clip, but with the worst among them, or a sheet of a damaged clip could look perfect."""
    spread = sorted({round(place * (length - 1) / (SHEET_FRAMES - 1)) for place in range(SHEET_FRAMES)})
    if worst:
        nearest = min(spread, key=lambda index: abs(index - worst[0]))
        spread[spread.index(nearest)] = worst[0]
    return spread
