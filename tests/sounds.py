"""Real speech, and files to put it in."""

import functools
from fractions import Fraction

import av
import numpy as np
from conftest import ROOT
from scipy.signal import resample_poly

RATE = 16000
CODECS = {
    ".wav": "pcm_s16le",
    ".flac": "flac",
    ".mp3": "libmp3lame",
    ".m4a": "aac",
    ".opus": "libopus",
    ".mkv": "flac",
    ".mp4": "aac",
}


@functools.cache
def speech(index=0):
    """Three recordings in a row, with a peak of a half."""
    parts = []
    for number in range(index, index + 3):
        with av.open(ROOT / f"harness/workloads/examples/{number % 24:02}.opus") as container:
            parts += [frame.to_ndarray()[0] for frame in container.decode(audio=0)]
    samples = resample_poly(np.concatenate(parts), 1, 3)
    return (samples * 0.5 / np.abs(samples).max()).astype("f4")


def loud_at(samples, after_s):
    """The start of the loudest 20 ms in the second that follows."""
    start, size = round(after_s * RATE), RATE // 50
    return start + int(np.convolve(samples[start : start + RATE] ** 2, np.ones(size), "valid").argmax())


def write(path, samples, rate=RATE, frames=0, fps=10, late_s=0, **options):
    """A sound file, or with frames a video. `samples` is `[samples]`, `[samples, channels]` or None."""
    with av.open(path, "w") as container:
        packets = []
        if frames:
            video = container.add_stream("ffv1" if path.suffix == ".mkv" else "libx264", Fraction(fps))
            video.width = video.height = 64
            video.pix_fmt, video.options = "yuv420p", options
        if samples is not None:
            layout = "stereo" if samples.ndim == 2 else "mono"
            track = container.add_stream(CODECS[path.suffix], rate, layout=layout)
            track.bit_rate = 64_000
            frame = av.AudioFrame.from_ndarray(samples.astype("f4").reshape(1, -1), format="flt", layout=layout)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(late_s * rate)
            packets += [*track.encode(frame), *track.encode()]
        for index in range(frames):
            picture = np.roll(
                np.random.default_rng(0).integers(0, 256, (8, 8, 3), "uint8").repeat(8, 0).repeat(8, 1), index, 1
            )
            packets += video.encode(av.VideoFrame.from_ndarray(picture))
        container.mux([*packets, *(video.encode() if frames else ())])
    return path
