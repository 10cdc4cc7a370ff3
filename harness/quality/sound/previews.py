"""Sound for people to listen to and look at. No metric is ever taken from these."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from harness.analysis.quality.checks import Check
from harness.present.quality.deciding_checks import moment_checks
from harness.quality.frames.drawing import GROUND
from harness.quality.sound import scores, spectra
from harness.quality.sound.media import Samples, Sound
from harness.records.base import slug
from harness.records.quality import Heard, Moment, OutputComparison, Preview

EXCERPT_S, EXCERPTS = 6, 3
PLAYED_RATE = 48000
WIDTH, WAVE, SPECTRUM = 1000, 56, 128
"""In pixels. A picture has a waveform and a spectrogram for each side, and then the difference of those."""
WAVE_COLOURS = ((168, 174, 186), (143, 182, 255))
SHADES = np.array([GROUND, (70, 32, 110), (186, 54, 84), (248, 142, 20), (252, 250, 190)])
DIFFERENCE_DB = 20


def _frames(samples: Samples, rate: int) -> av.AudioFrame:
    """More than two channels are mixed into one."""
    samples = np.nan_to_num(samples if samples.shape[1] <= 2 else samples.mean(1, keepdims=True)).clip(-1, 1)
    layout = "mono" if samples.shape[1] == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples).reshape(1, -1), format="flt", layout=layout)
    frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), 0
    return frame


def _converted(sound: Sound, rate: int, channels: int) -> Samples:
    if not sound.samples.size:
        return np.zeros((0, channels), np.float32)
    converter = av.AudioResampler("flt", "mono" if channels == 1 else "stereo", rate)
    frames = [*converter.resample(_frames(sound.samples, sound.rate)), *converter.resample(None)]
    parts = [frame.to_ndarray().reshape(-1, channels) for frame in frames]
    return np.concatenate([np.zeros((0, channels)), *parts], dtype=np.float32)


def _fitted(samples: Samples, start: int, length: int) -> Samples:
    part = samples[start : start + length]
    return np.pad(part, ((0, length - len(part)), (0, 0)))


def track(sounds: Iterable[Sound | None]) -> Sound | None:
    """The clips of a video, one after another, each as long as its picture."""
    parts = []
    for sound in filter(None, sounds):
        seconds = sound.picture.seconds if sound.picture else sound.seconds
        parts.append(_fitted(_converted(sound, PLAYED_RATE, 2), 0, round(seconds * PLAYED_RATE)))
    return Sound(np.concatenate(parts), PLAYED_RATE) if sum(map(len, parts)) else None


def add_track(container: av.container.OutputContainer, sound: Sound, codec: str = "aac") -> Callable[[], None]:
    """Returns what writes it, since a container takes no stream once it has had a packet."""
    frame = _frames(sound.samples, sound.rate)
    stream: Any = container.add_stream(codec, sound.rate, layout=frame.layout.name)
    stream.bit_rate = 64_000
    return lambda: container.mux([*stream.encode(frame), *stream.encode()])


def _write(path: Path, sound: Sound, codec: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w") as container:
        add_track(container, sound, codec)()


def _waveform(samples: Samples, peak: float, colour: Sequence[int]) -> NDArray[Any]:
    starts = np.linspace(0, len(samples), WIDTH, endpoint=False).astype(int)
    lows, highs = np.minimum.reduceat(samples.min(1), starts), np.maximum.reduceat(samples.max(1), starts)
    levels = np.linspace(peak, -peak, WAVE)[:, None]
    inside = (levels >= lows - peak / WAVE) & (levels <= highs + peak / WAVE)
    return np.where(inside[..., None], colour, GROUND)


def _shaded(shares: NDArray[Any], height: int) -> NDArray[Any]:
    """From `[frames, bands]`, each from 0 to 1."""
    image = Image.fromarray(shares.T[::-1].astype(np.float32)).resize((WIDTH, height), Image.Resampling.BILINEAR)
    stops = np.linspace(0, 1, len(SHADES))
    return np.stack([np.interp(np.asarray(image), stops, shade) for shade in SHADES.T], -1)


def _picture(sides: Sequence[Samples], rate: int) -> Image.Image:
    powers = np.array([[spectra.mel_power(channel, rate) for channel in side.T] for side in sides]).sum(1)
    floor = max(float(np.max(powers)), 1e-3) * scores.MEL_RANGE / 10
    before, after = (spectra.decibels(power / floor, 1) for power in powers)
    peak, top = max(float(np.abs(sides).max()), 1e-4), -10 * np.log10(scores.MEL_RANGE / 10)
    bands = []
    for side, decibels, colour in zip(sides, (before, after), WAVE_COLOURS, strict=True):
        bands += [_waveform(side, peak, colour), _shaded(decibels / top, SPECTRUM)]
    bands.append(_shaded(np.abs(after - before) / DIFFERENCE_DB, SPECTRUM // 2))
    return Image.fromarray(np.concatenate(bands).astype(np.uint8))


def _stem(stem: str, name: str) -> str:
    return f"media/{stem}{f'.{slug(name)}' if name else ''}"


def sample(folder: Path, stem: str, sound: Sound | None) -> list[Preview]:
    """The start of a clip, small and lossy."""
    if not sound or not sound.samples.size:
        return []
    start = Sound(sound.samples[: 2 * EXCERPT_S * sound.rate], sound.rate)
    path = f"{_stem(stem, '')}.sample.mp3"
    _write(folder / path, Sound(_converted(start, 44100, min(sound.samples.shape[1], 2)), 44100), "libmp3lame")
    return [Preview(kind="sample", path=path, size_bytes=(folder / path).stat().st_size)]


def _excerpt(folder: Path, stem: str, name: str, moment: Moment, reference: Sound, candidate: Sound) -> list[Preview]:
    """Both sides are in one file, one after the other, so that neither is ever kept alone."""
    rate, channels = reference.rate, min(max(side.samples.shape[1] for side in (reference, candidate)), 2)
    sides = [_converted(side, rate, channels) for side in (reference, candidate)]
    if not (length := min(max(map(len, sides)), EXCERPT_S * rate)):
        return []
    start = max(min(round((moment.at_s or 0) * rate) - length // 2, max(map(len, sides)) - length), 0)
    sides = [_fitted(side, start, length) for side in sides]
    heard = Heard(output=name, clip=moment.clip, item=moment.item, start_s=start / rate, seconds=length / rate)
    path = f"{_stem(stem, name)}.clip{moment.clip}-{start * 1000 // rate}"
    _write(folder / f"{path}.flac", Sound(np.concatenate(sides), rate), "flac")
    _picture(sides, rate).save(folder / f"{path}.jpg", quality=80, optimize=True)
    files = {"sound": f"{path}.flac", "spectrogram": f"{path}.jpg"}
    return [
        Preview.model_validate(
            {"kind": kind, "path": file, "size_bytes": (folder / file).stat().st_size, "heard": heard}
        )
        for kind, file in files.items()
    ]


def excerpts(
    folder: Path,
    stem: str,
    comparison: OutputComparison,
    checks: Sequence[Check],
    expected: Callable[[int], Sound | None],
    got: Callable[[int], Sound | None],
) -> list[Preview]:
    """Around the moments that decide."""
    previews: list[Preview] = []
    for check in moment_checks(checks, comparison.name) if comparison.differs else ():
        assert check.moment
        if len(previews) < 2 * EXCERPTS and not any(p.heard and p.heard.holds(check.moment) for p in previews):
            reference, candidate = expected(check.moment.clip), got(check.moment.clip)
            if reference:
                candidate = candidate or Sound(reference.samples[:0], reference.rate)
                previews += _excerpt(folder, stem, comparison.name, check.moment, reference, candidate)
    return previews
