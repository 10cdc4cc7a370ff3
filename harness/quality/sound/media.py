"""Reads sound files, and the sound tracks of videos."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError

if TYPE_CHECKING:
    from av.container import InputContainer

SOUNDS = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac"}
CONTAINERS = "wav,flac,mp3,ogg,aac,mov,matroska,avi,yuv4mpegpipe,mpegts"
"""No playlists: whatever a file is called, it must not make FFmpeg open another."""
LOSSLESS = ("pcm_", "flac", "alac", "wavpack")
MOST_SAMPLES = 2**27

Samples = NDArray[np.float32]
"""`[samples, channels]`, from -1 to 1."""


@dataclass(frozen=True)
class Picture:
    """Of the video that a sound belongs to."""

    frames: int
    seconds: float


@dataclass(frozen=True)
class Sound:
    samples: Samples
    """A video's start with its first frame."""
    rate: int
    lossy: bool = False
    picture: Picture | None = None

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


@contextlib.contextmanager
def _opened(path: Path) -> Iterator["InputContainer"]:
    import av

    try:
        with path.open("rb") as file, av.open(file, "r", options={"format_whitelist": CONTAINERS}) as container:
            yield container
    except (av.FFmpegError, OSError, ValueError, EOFError) as error:
        cause = str(getattr(error, "strerror", None) or error)
        if path.is_file() and not path.stat().st_size:
            cause = "the file is empty"
        raise InputError(f"{path}: cannot be read as {path.suffix.upper()[1:]} ({cause}); export it again") from None


def has_track(video: Path) -> bool:
    with _opened(video) as container:
        return bool(container.streams.audio)


def _picture_times(path: Path) -> list[tuple[float, float]]:
    """When each frame starts and ends."""
    with _opened(path) as container:
        packets = (packet for packet in container.demux(video=0) if packet.size and not packet.is_discard)
        times = (
            (each.dts or 0 if each.pts is None else each.pts, each.duration or 0, each.time_base or 0)
            for each in packets
        )
        return [(float(at * unit), float((at + duration) * unit)) for at, duration, unit in times]


def read_sound(path: Path) -> Sound | None:
    """None for a video without a sound track. Of several tracks, players take the first."""
    import av

    with _opened(path) as container:
        if not container.streams.audio:
            if path.suffix.lower() in SOUNDS:
                raise InputError(f"{path}: holds no sound; check that the export finished")
            return None
        stream, converter = container.streams.audio[0], av.AudioResampler(format="flt")
        lossy, rate = not stream.codec_context.codec.canonical_name.startswith(LOSSLESS), stream.rate or 1
        parts, start_s, size = [np.zeros((0, stream.channels or 1), np.float32)], None, 0
        for decoded in container.decode(stream):
            start_s, rate = (decoded.time or 0.0) if start_s is None else start_s, decoded.rate
            for frame in converter.resample(decoded):
                parts.append(frame.to_ndarray().reshape(frame.samples, -1).astype(np.float32))
                size += parts[-1].size
            if size > MOST_SAMPLES:
                raise InputError(f"{path}: has over {MOST_SAMPLES:,} samples, which is the limit; compare a part")
        samples = np.concatenate(parts[1:] or parts)
    if path.suffix.lower() in SOUNDS or not (times := _picture_times(path)):
        return Sound(samples, rate, lossy)
    first_s, last_s = min(start for start, _ in times), max(end for _, end in times)
    late = min(round(((start_s or 0) - first_s) * rate), MOST_SAMPLES)
    samples = np.pad(samples[max(-late, 0) :], ((max(late, 0), 0), (0, 0)))
    return Sound(samples, rate, lossy, Picture(len(times), last_s - first_s))
