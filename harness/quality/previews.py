"""Videos and sheets for people to look at. They are lossy, and no metric is ever taken from them."""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from harness.analysis.metrics import METRICS, psnr_db
from harness.quality.drawing import AMPLIFY, compose, difference, layout_for
from harness.quality.media import UNBIASED, Frame
from harness.records.quality import FrameScores, Layout, Preview, PreviewKind

SHEET_FRAMES, WORST_FRAMES = 6, 3
BT709 = 1
SRGB_TRANSFER = 13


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
class Studio:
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
        scores: FrameScores,
    ) -> list[Preview]:
        if not self.kinds:
            return []
        layout = layout_for(scores.width, scores.height)
        moving: list[PreviewKind] = ["video", "side-by-side", "difference"]
        previews = [self._preview(kind, stem, layout) for kind in moving if kind in self.kinds]
        length = max(scores.count, scores.reference_count)
        spread = sorted({round(i * (length - 1) / (SHEET_FRAMES - 1)) for i in range(SHEET_FRAMES)})
        ranked = sorted(
            range(len(scores.mse)), key=lambda i: -math.inf if math.isnan(scores.mse[i]) else -scores.mse[i]
        )
        worst = [index for index in ranked[:WORST_FRAMES] if scores.mse[index] != 0]
        if worst:  # or a sheet of a damaged clip could look perfect
            spread[min(range(len(spread)), key=lambda i: abs(spread[i] - worst[0]))] = worst[0]
        held = {}
        with contextlib.ExitStack() as stack:
            videos = {
                p.kind: stack.enter_context(contextlib.closing(Video(self.folder / p.path, self.fps))) for p in previews
            }
            for index, (theirs, own) in enumerate(itertools.zip_longest(reference, candidate)):
                score = METRICS["psnr_db"].text(psnr_db(scores.mse[index])) if index < len(scores.mse) else ""
                cells = [
                    (theirs, labels[0], f"frame {index}"),
                    (own, labels[1], score),
                    (difference(theirs, own), f"difference ×{AMPLIFY}", f"frame {index}"),
                ]
                shown = {
                    "video": [(own, labels[1], f"frame {index}")],
                    "side-by-side": cells[:2],
                    "difference": cells[2:],
                }
                for kind, video in videos.items():
                    video.add(compose([shown[kind]], layout))
                if index in spread or index in worst:
                    held[index] = cells
        sheets: dict[PreviewKind, tuple[list[list[tuple[Frame | None, str, str]]], int]] = {
            "contact-sheet": ([[held[index][side] for index in spread] for side in range(3)], 192),
            "worst-frames": ([held[index] for index in worst], 256),
        }
        for kind, (rows, side) in sheets.items():
            if kind in self.kinds and rows:
                previews.append(self._preview(kind, stem))
                sheet = compose(rows, layout_for(scores.width, scores.height, least=side, most=side * 2 + 128))
                sheet.save(self.folder / previews[-1].path, quality=82, optimize=True)
        return self._sized(previews)
