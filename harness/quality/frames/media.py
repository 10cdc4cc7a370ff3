"""Reads videos, images, arrays and folders of frames, one frame at a time."""

import contextlib
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
import imageio.v3 as iio
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from harness.errors import InputError
from harness.quality.frames import kernels
from harness.quality.frames.formats import IMAGES, VIDEOS

Frame = NDArray[Any]
"""`[H, W, 3]`, uint8 or float32, on a 0-255 scale."""
Span = tuple[float, float]

CONTAINERS = "mov,matroska,avi,yuv4mpegpipe,mpegts,gif,apng,png_pipe,tiff_pipe"
"""No playlists: whatever a file is called, it must not make FFmpeg open another."""
MATRICES = {1: "BT.709", 5: "BT.601", 6: "BT.601", 9: "BT.2020"}
UNSPECIFIED = FULL_RANGE = 2
MAX_PIXELS = 7680 * 4320
UNBIASED = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
"""FFmpeg's default step from YUV to RGB is half a level dark."""


def to_rgb(pixels: NDArray[Any]) -> Frame:
    """Grey is repeated in three channels. Transparency is laid over mid-grey, so that it counts as it would show."""
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.shape[-1] in (2, 4):
        colour, alpha = pixels[..., :-1], pixels[..., -1:]
        opaque = (alpha == 255).all()
        pixels = colour if opaque else (colour.astype(np.float32) - 128) * (alpha / np.float32(255)) + 128
    if pixels.shape[-1] != 3:
        pixels = np.repeat(pixels, 3, axis=-1)
    return np.ascontiguousarray(pixels)


def read_frames(path: Path, span: Span | None = None) -> Iterator[Frame]:
    """`span` is the range of an array's values, unless they are uint8 or uint16."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; check the path")
    frames = _reader(path, span)
    empty = True
    try:
        for frame in frames:
            empty = False
            yield frame
    except (av.FFmpegError, OSError, ValueError, EOFError, Image.DecompressionBombError) as error:
        if path.is_file() and not path.stat().st_size:
            cause = "the file is empty"
        else:
            cause = str(getattr(error, "strerror", None) or error)
        kind = path.suffix.lower()[1:].upper()
        raise InputError(f"{path}: cannot be read as {kind} ({cause}); export it again") from None
    if empty:
        raise InputError(f"{path}: holds no frames; check that the export finished")


def frame_rate(path: Path) -> float | None:
    if path.suffix.lower() not in VIDEOS:
        return None
    with _opened(path) as container:
        return float(container.streams.video[0].average_rate or 0) or None


def colour_tags(paths: Iterable[Path]) -> set[str]:
    """Of those that are videos in YUV. The empty text stands for one that does not say how to turn it into RGB."""
    tags = set()
    for path in paths:
        if path.suffix.lower() in VIDEOS:
            with _opened(path) as container:
                codec = container.streams.video[0].codec_context
                if not codec.format or codec.format.is_rgb or len(codec.format.components) < 3:
                    continue
                levels = "full" if codec.color_range == FULL_RANGE else "limited"
                matrix = MATRICES.get(codec.colorspace, f"matrix {codec.colorspace}")
                codes = {"primaries": codec.color_primaries, "transfer": codec.color_trc}
                others = "".join(f", {name} {code}" for name, code in codes.items() if code != UNSPECIFIED)
                tags.add("" if codec.colorspace == UNSPECIFIED else f"{matrix} in {levels} range{others}")
    return tags


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[av.container.InputContainer]:
    with path.open("rb") as file, av.open(file, "r", options={"format_whitelist": CONTAINERS}) as container:
        yield container


def _reader(path: Path, span: Span | None) -> Iterator[Frame]:
    if path.is_dir():
        files = [file for file in path.iterdir() if file.suffix.lower() in {*IMAGES, ".npy"} and file.name[0] != "."]
        return (frame for file in sorted(files, key=_natural) for frame in read_frames(file, span))
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return _array(path, span)
    if suffix in VIDEOS:
        return _ffmpeg(path)
    if suffix in IMAGES:
        return _still(path, span)
    suffixes = ", ".join(sorted({*VIDEOS, *IMAGES, ".npy"}))
    raise InputError(f"{path}: is not a kind of file with frames; use {suffixes}")


def _natural(path: Path) -> list[str | int]:
    """`frame2` sorts before `frame10`."""
    parts = re.split(r"([0-9]+)", path.name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def _check_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{path}: frames of {width}×{height} are over the limit of 7680×4320; compare crops")


def _ffmpeg(path: Path) -> Iterator[Frame]:
    with _opened(path) as container:
        if not container.streams.video:
            return
        stream = container.streams.video[0]
        stream.thread_type = "AUTO" if path.suffix.lower() in VIDEOS else "NONE"
        _check_size(path, stream.width, stream.height)
        converter = VideoReformatter()  # setting one up takes as long as converting a frame
        for frame in container.decode(stream):  # as stored: nothing is repeated or dropped to fit a frame rate
            deep = _is_deep(frame.format)
            pixel_format = _pixel_format(frame.format, deep)
            converted = converter.reformat(frame, format=pixel_format, interpolation=UNBIASED, threads=1)
            pixels: Frame = _from_planes(converted) if pixel_format == "gbrp" else converted.to_ndarray()
            if deep:
                pixels = pixels.astype(np.float32) / 257
            yield to_rgb(np.rot90(pixels, round(frame.rotation / 90)))


def _is_deep(stored: av.VideoFormat | None) -> bool:
    return bool(stored and max(component.bits for component in stored.components) > 8)


def _pixel_format(stored: av.VideoFormat, deep: bool) -> str:
    """The format to convert to, which keeps the stored one's depth and transparency."""
    if stored.name in ("gray", "gray16le", "gray16be"):
        return stored.name
    alpha = stored.has_palette or any(component.is_alpha for component in stored.components)
    if deep:
        return "rgba64le" if alpha else "rgb48le"
    if alpha:
        return "rgba"
    return "rgb24" if stored.is_rgb else "gbrp"  # the same values as `rgb24`, in under half the time


def _from_planes(frame: av.VideoFrame) -> Frame:
    green, blue, red = (np.frombuffer(plane, np.uint8).reshape(plane.height, -1) for plane in frame.planes)  # type: ignore[call-overload]
    return kernels.interleaved(red, green, blue, frame.width).reshape(frame.height, frame.width, 3)


def _still(path: Path, span: Span | None) -> Iterator[Frame]:
    """Or an animation, or the pages of a TIFF."""
    with warnings.catch_warnings(action="ignore"), Image.open(path) as header:
        _check_size(path, *header.size)
        mode, kind, count = header.mode, header.format, getattr(header, "n_frames", 1)
    if kind in ("PNG", "TIFF") and mode in ("RGB", "RGBA", "LA") and count == 1:
        with _opened(path) as container:
            if _is_deep(container.streams.video[0].codec_context.format):  # imageio would cut it to 8 bits
                yield from _ffmpeg(path)
                return
    plain = mode in ("L", "RGB") and kind != "GIF"
    with path.open("rb") as file, iio.imopen(file, "r", plugin="pillow") as image:
        read: Any = image.read
        for index in range(1 if kind == "MPO" else count):  # a camera's further pictures are thumbnails and depth maps
            if mode.startswith(("I", "F")):
                yield _scaled(read(index=index, rotate=True), path, span)
            else:
                yield to_rgb(read(index=index, rotate=True, mode="RGB" if plain else "RGBA"))


def _as_frames(array: NDArray[Any], path: Path) -> NDArray[Any]:
    shape = array.shape
    channels = (1, 3, 4)
    if array.ndim == 5 and shape[0] == 1:
        return _as_frames(array[0], path)
    if array.ndim == 2 or (array.ndim == 3 and shape[-1] in channels):
        return array[None]
    if array.ndim == 3 or (array.ndim == 4 and shape[-1] in channels):
        return array
    if array.ndim == 4 and (shape[0] in channels) != (shape[1] in channels):
        return np.moveaxis(array, 1 if shape[1] in channels else 0, -1)
    raise InputError(f"{path}: cannot tell frames from channels in shape {shape}; save it as [T, H, W, C]")


def _value_range(path: Path, dtype: np.dtype[Any], span: Span | None) -> Span:
    if dtype.kind not in "fiu":
        raise InputError(f"{path}: holds {dtype} values; save pixels as integers or floats")
    if dtype == np.uint8:
        return 0, 255
    if not span and dtype == np.uint16:
        return 0, 65535
    if not span or span[0] == span[1]:
        raise InputError(
            f"{path}: holds {dtype} values of unstated range; give it, such as --range 0 1 or --range -1 1"
        )
    return span


def _array(path: Path, span: Span | None) -> Iterator[Frame]:
    def mapped() -> NDArray[Any]:
        return _as_frames(np.lib.format.open_memmap(path, mode="r"), path)

    whole = mapped()
    _check_size(path, whole.shape[2], whole.shape[1])
    for index in range(len(whole) if whole.size else 0):
        # Mapped afresh each time: pages of a kept mapping would pile up in memory.
        yield _scaled(np.array(mapped()[index]), path, span)


def _scaled(pixels: NDArray[Any], path: Path, span: Span | None) -> Frame:
    low, high = _value_range(path, pixels.dtype.newbyteorder("="), span)
    if pixels.dtype != np.uint8:
        pixels = (pixels.astype(np.float32) - np.float32(low)) * np.float32(255 / (high - low))
    return to_rgb(pixels)
