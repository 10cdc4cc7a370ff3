"""Videos and sheets for people to look at. All but the stills are lossy, and no metric is ever taken from them."""

import contextlib
import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import imageio.v3 as iio
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from scipy.ndimage import uniform_filter

from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import psnr_db
from harness.present import wording
from harness.present.quality.deciding_checks import frame_checks
from harness.quality.frames.drawing import AMPLIFY, Canvas, Cell, difference, layout_for, to_bytes
from harness.quality.frames.media import UNBIASED, Frame
from harness.quality.sound.media import Sound
from harness.quality.sound.previews import add_track
from harness.records.quality import Box, Clip, Layout, OutputComparison, Preview, PreviewKind

SHEET_FRAMES, WORST_FRAMES = 6, 3
DETAIL = 128
"""The side of the part of a large frame that is kept losslessly where the whole would not fit a budget."""
BT709 = 1
SRGB_TRANSFER = 13
MOVING: tuple[PreviewKind, ...] = ("video", "side-by-side", "difference")


class Video:
    """H.264 that browsers play. It is both converted to BT.709 and tagged so, which imageio's writer cannot do."""

    def __init__(self, path: Path, fps: float, canvas: Canvas, sound: Sound | None) -> None:
        self._canvas, self._converter = canvas, VideoReformatter()
        self._container = av.open(f"file:{path}", "w", format="mp4", options={"movflags": "+faststart"})
        # By default x264 spends least on a frame that is unlike its neighbours, which is the very one to be inspected.
        options = {"crf": "20", "preset": "superfast", "g": "30", "bf": "0", "mbtree": "0"}
        self._stream = self._container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        self._stream.thread_type = "AUTO"  # so that it encodes while the next picture is drawn
        self._write_sound = add_track(self._container, sound) if sound else None
        self._started = False

    def add(self, cells: Sequence[Cell]) -> None:
        picture = self._canvas.draw([cells])
        if not self._started:
            codec, self._started = self._stream.codec_context, True
            codec.width, codec.height, codec.pix_fmt = picture.shape[1], picture.shape[0], "yuv420p"
            codec.colorspace = codec.color_primaries = BT709
            codec.color_trc, codec.color_range = SRGB_TRANSFER, 1
        frame = self._converter.reformat(
            av.VideoFrame.from_numpy_buffer(picture, format="rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            interpolation=UNBIASED,
            threads=1,
        )
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        if self._started:
            self._container.mux(self._stream.encode())
            if self._write_sound:
                self._write_sound()
        self._container.close()


@dataclass(frozen=True)
class PreviewWriter:
    folder: Path
    """The result's."""
    kinds: Collection[PreviewKind]
    fps: float
    sound: Sound | None = None
    """The candidate's."""

    def _preview(self, kind: PreviewKind, stem: str, layout: Layout | None = None) -> Preview:
        path = f"media/{stem}.{kind}.{'mp4' if layout else 'jpg'}"
        (self.folder / "media").mkdir(parents=True, exist_ok=True)
        return Preview(kind=kind, path=path, size_bytes=0, layout=layout, fps=self.fps if layout else None)

    def _sized(self, previews: Iterable[Preview]) -> list[Preview]:
        return [p.model_copy(update={"size_bytes": (self.folder / p.path).stat().st_size}) for p in previews]

    def alone(self, stem: str, label: str, frames: Iterable[Frame]) -> list[Preview]:
        if "video" not in self.kinds:
            return []
        frames = iter(frames)
        first = next(frames)
        layout = layout_for(first.shape[1], first.shape[0])
        preview = self._preview("video", stem, layout)
        with contextlib.closing(Video(self.folder / preview.path, self.fps, Canvas(1, 1, layout), self.sound)) as video:
            for index, frame in enumerate(itertools.chain([first], frames)):
                video.add([(frame, label, f"frame {index}")])
        return self._sized([preview])

    def compared(
        self,
        stem: str,
        labels: tuple[str, str],
        reference: Iterable[Frame],
        candidate: Iterable[Frame],
        comparison: OutputComparison,
        checks: list[Check],
    ) -> list[Preview]:
        clip = comparison.clip
        if not self.kinds or not clip:
            return []
        mse = comparison.series["mse"].values if "mse" in comparison.series else []
        if mse and not any(mse) and clip.count == clip.reference_count == len(mse):
            return self.alone(stem, labels[1], candidate)  # there is nothing to set beside it
        deciding = [check.frame for check in frame_checks(checks) if check.frame is not None]
        worst = [index for index in dict.fromkeys(deciding + _worst_frames(comparison)) if index < _length(clip)]
        stills, worst = worst[: len(set(deciding)) or 1], worst[:WORST_FRAMES]
        spread = _spread_frames(_length(clip), worst)
        layout = layout_for(clip.width, clip.height)
        previews = [self._preview(kind, stem, layout) for kind in MOVING if kind in self.kinds]
        held = {}
        with contextlib.ExitStack() as stack:
            videos = {}
            for preview in previews:
                canvas = Canvas(1, 2 if preview.kind == "side-by-side" else 1, layout)
                videos[preview.kind] = Video(self.folder / preview.path, self.fps, canvas, self.sound)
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
                    video.add(shown[kind])
                if index in (*spread, *worst, *stills):
                    held[index] = cells
        columns = [held[index] for index in spread]
        previews += self._sheet("contact-sheet", stem, list(zip(*columns, strict=True)), clip, 192)
        previews += self._sheet("worst-frames", stem, [held[index] for index in worst], clip, 256)
        for index in stills if "side-by-side" in self.kinds else ():
            boxes = [check.box for check in frame_checks(checks) if check.frame == index and check.state == "fail"]
            previews += self._still(stem, index, held[index], layout, boxes or [None])
        return self._sized(previews)

    def _still(
        self, stem: str, index: int, cells: Sequence[Cell], layout: Layout, boxes: Sequence[Box | None]
    ) -> Iterator[Preview]:
        expected, got = cells[0][0], cells[1][0]
        if expected is None or got is None or expected.shape != got.shape:
            return
        sides, name = [to_bytes(expected), to_bytes(got)], f"media/{stem}.frame{index}"
        iio.imwrite(self.folder / f"{name}.png", np.hstack(sides), plugin="pillow")
        yield Preview(kind="still", path=f"{name}.png", size_bytes=0, layout=layout, frame=index)
        is_large = expected.shape[0] * expected.shape[1] > 2 * DETAIL**2
        for box in _details(sides[0], sides[1], boxes) if is_large else ():
            x, y, width, height = box
            path = f"{name}-{x}-{y}.png"
            iio.imwrite(
                self.folder / path, np.hstack([s[y : y + height, x : x + width] for s in sides]), plugin="pillow"
            )
            yield Preview(kind="detail", path=path, size_bytes=0, layout=layout, frame=index, box=box)

    def _sheet(
        self, kind: PreviewKind, stem: str, rows: Sequence[Sequence[Cell]], clip: Clip, side: int
    ) -> list[Preview]:
        if kind not in self.kinds or not rows:
            return []
        preview = self._preview(kind, stem)
        canvas = Canvas(len(rows), len(rows[0]), layout_for(clip.width, clip.height, least=side, most=side * 2 + 128))
        iio.imwrite(self.folder / preview.path, canvas.draw(rows), plugin="pillow", quality=82, optimize=True)
        return [preview]


def _details(expected: Frame, got: Frame, boxes: Sequence[Box | None]) -> list[Box]:
    """Around the worst spot of each box, or of the frame."""
    errors = uniform_filter(np.abs(got.astype(np.float32) - expected).sum(-1), 8)
    found: list[Box] = []
    rows, columns = errors.shape
    for left, top, width, height in (box or (0, 0, columns, rows) for box in sorted(boxes, key=lambda box: not box)):
        y, x = np.unravel_index((part := errors[top : top + height, left : left + width]).argmax(), part.shape)
        x, y, width, height = x + left, y + top, min(DETAIL, columns), min(DETAIL, rows)
        if not any(0 <= x - other[0] < width and 0 <= y - other[1] < height for other in found):
            corner = np.clip([x - width // 2, y - height // 2], 0, [columns - width, rows - height])
            found.append((int(corner[0]), int(corner[1]), width, height))
    return found


def _length(clip: Clip) -> int:
    return max(clip.count, clip.reference_count)


def _worst_frames(comparison: OutputComparison) -> list[int]:
    """The worst by each kind of error, and then the next by the first kind."""
    rankings = []
    for name in ("mse", "patch_error", "seam_error"):
        errors = comparison.series[name].values if name in comparison.series else []
        ranked = sorted((-math.inf if math.isnan(error) else -error, index) for index, error in enumerate(errors))
        rankings.append([index for error, index in ranked[:WORST_FRAMES] if error])
    firsts = [ranking[0] for ranking in rankings if ranking]
    return list(dict.fromkeys(firsts + rankings[0]))[:WORST_FRAMES]


def _spread_frames(length: int, worst: list[int]) -> list[int]:
    """Evenly over the clip, but with the worst among them, or a sheet of a damaged clip could look perfect."""
    spread = sorted({round(place * (length - 1) / (SHEET_FRAMES - 1)) for place in range(SHEET_FRAMES)})
    if worst:
        nearest = min(spread, key=lambda index: abs(index - worst[0]))
        spread[spread.index(nearest)] = worst[0]
    return spread
