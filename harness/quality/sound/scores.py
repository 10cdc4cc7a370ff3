"""How one clip of sound differs from another of its rate and channels. docs/reference/metrics.md defines each score."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.quality.sound import spectra
from harness.quality.sound.media import Samples, Sound

WINDOW_S, BLOCK_S = 0.05, 0.005
SEARCHED_S, FARTHEST_LAG_S = 10, 2
QUIET = 1e-2
"""Of the clip's mean power. What is quieter is judged as if it were this loud."""
SILENT = 1e-9
"""A power under that of 16-bit rounding, with room for dither."""
DROPPED = 1e-3
MEL_RANGE = 1e-5
"""Of the loudest band."""
CLICK_NEIGHBOURS = 3
ROUNDED = 1.03


class Score(NamedTuple):
    value: float
    at_s: float | None = None
    """In the reference, where it has a place."""
    remark: str = ""


def _power(samples: NDArray[Any]) -> float:
    return float(np.square(samples, dtype=np.float64).mean()) if samples.size else 0.0


def is_silent(samples: Samples) -> bool:
    return not samples.size or float(np.abs(samples).max()) ** 2 < 4 * SILENT


def _blocks(values: NDArray[Any], size: int) -> NDArray[Any]:
    """`[blocks, size, channels]`"""
    return np.pad(values, ((0, -len(values) % size), (0, 0))).reshape(-1, size, values.shape[1])


def _powers(samples: NDArray[Any], size: int) -> NDArray[Any]:
    found: NDArray[Any] = np.square(_blocks(samples, size)).mean(1, dtype=np.float64)
    return found


def _windows(values: NDArray[Any], count: int) -> NDArray[Any]:
    """Each row with those around it, on a last axis."""
    padded = np.pad(values, ((count // 2, (count - 1) // 2), (0, 0)))
    return np.lib.stride_tricks.sliding_window_view(padded, count, axis=0)


def _worst(values: NDArray[Any], each_s: float, first_s: float) -> Score:
    """Of `[times, channels]`."""
    index = int(values.max(1).argmax())
    return Score(float(values[index].max()), first_s + index * each_s)


def lag(expected: Samples, got: Samples, rate: int) -> int:
    """In samples, by the loudest stretch. It is 0 unless a shift leaves under half of what differs without one."""
    from scipy.signal import correlate

    if is_silent(expected) or is_silent(got):
        return 0
    loudness = _powers(expected, rate)
    second, channel = np.unravel_index(loudness.argmax(), loudness.shape)
    start, reach = max(int(second) - SEARCHED_S // 2, 0) * rate, FARTHEST_LAG_S * rate
    wanted = expected[start : start + SEARCHED_S * rate, channel].astype(np.float64)
    around = got[max(start - reach, 0) : start + len(wanted) + reach, channel].astype(np.float64)
    before = max(reach - start, 0)
    around = np.pad(around, (before, len(wanted) + 2 * reach - before - len(around)))
    energy = np.concatenate([[0], np.cumsum(np.square(around))])
    energies = np.maximum(energy[len(wanted) :] - energy[: -len(wanted)], QUIET * energy[-1] + SILENT)
    unexplained = 1 - np.square(correlate(around, wanted, "valid", "fft")) / (energies * (wanted @ wanted))
    best = int(unexplained.argmin())
    return best - reach if max(unexplained[best], 1e-9) < unexplained[reach] / 2 else 0


def _distortion(expected: Samples, got: Samples, rate: int) -> dict[str, Score]:
    """The power of the error over that of the signal, which is what SI-SDR is the logarithm of."""
    size, power = max(round(BLOCK_S * rate), 1), _power(expected)
    scale = abs(float(np.multiply(expected, got, dtype=np.float64).mean())) / power if power > SILENT else 1.0
    target = np.float32(scale) * expected
    error, signal = got - target, max(scale**2 * power, SILENT)
    if is_silent(got) and not is_silent(expected):
        return {"distortion": Score(math.inf), "window_distortion": Score(math.inf)}
    errors, signals = (_windows(_powers(x, size), round(WINDOW_S / BLOCK_S)).mean(-1) for x in (error, target))
    windows = errors / np.maximum(signals, QUIET * signal)
    worst = _worst(windows, size / rate, 0)
    return {"distortion": Score(_power(error) / signal), "window_distortion": worst}


def _log_mel(expected: Samples, got: Samples, rate: int) -> dict[str, Score]:
    """Several channels are also mixed, as one speaker plays them."""
    sides = [np.column_stack([side, side.mean(1)]) if side.shape[1] > 1 else side for side in (expected, got)]
    powers = [np.stack([spectra.mel_power(channel, rate) for channel in side.T], 1) for side in sides]
    floor = max(MEL_RANGE * float(powers[0].max()), 1e3 * SILENT * spectra.WINDOW_S * rate)
    distances = np.abs(spectra.decibels(powers[0], floor) - spectra.decibels(powers[1], floor)).mean(-1)
    windows = _windows(distances, round(WINDOW_S / spectra.HOP_S)).mean(-1)
    return {"log_mel": Score(float(distances.mean())), "window_log_mel": _worst(windows, spectra.hop(rate) / rate, 0)}


def _dropout(expected: Samples, got: Samples, rate: int) -> Score:
    size = max(round(BLOCK_S * rate), 1)
    before, after = _powers(expected, size), _powers(got, size)
    lost = (before > max(QUIET * _power(expected), SILENT)) & (after < DROPPED * before)
    longest = Score(0)
    for channel in lost.T:
        edges = np.flatnonzero(np.diff(channel, prepend=False, append=False))
        if len(edges) and (lengths := edges[1::2] - edges[::2]).max() * size / rate > longest.value:
            longest = Score(int(lengths.max()) * size / rate, int(edges[::2][lengths.argmax()]) * size / rate)
    return longest


def _click(expected: Samples, got: Samples, rate: int) -> Score:
    """The second difference leaves little of speech and music, and all of a jump."""
    size = max(round(BLOCK_S * rate), 1)
    padded = (np.pad(side, ((1, 1), (0, 0)), "edge") for side in (expected, got))
    before, after = (_blocks(np.abs(np.diff(side, 2, axis=0)), size).max(1) for side in padded)
    floor = math.sqrt(max(QUIET * _power(expected), 1e3 * SILENT))
    hiss = np.median(_windows(after, round(WINDOW_S / BLOCK_S)), -1)
    usual = np.maximum(np.maximum(_windows(before, 2 * CLICK_NEIGHBOURS + 1).max(-1), hiss), floor)
    worst = _worst(20 * np.log10(np.maximum(after / usual, 1)), size / rate, size / rate / 2)
    return worst if worst.value else Score(0)


def _clipped(samples: Samples) -> NDArray[Any]:
    """Samples past full scale, and those in a flat top or bottom."""
    size = np.abs(samples)
    is_flat = np.diff(samples, axis=0, prepend=np.nan) == 0
    is_extreme = (samples == samples.max(0)) | (samples == samples.min(0))
    found: NDArray[Any] = (size > 1) | (is_flat & is_extreme & (size > size.max() / 2))
    return found


def _clipping(expected: Samples, got: Samples, rate: int) -> Score:
    """Rounding flattens a top too, but takes next to nothing off it."""
    before = _clipped(expected)
    after = _clipped(got) & (before | (np.abs(got) > 1) | (np.abs(expected) > ROUNDED * np.abs(got)))
    if (added := float(after.mean() - before.mean())) <= 0:
        return Score(0)
    size = max(round(WINDOW_S * rate), 1)
    return Score(added, _worst(_blocks(after & ~before, size).sum(1), size / rate, size / rate / 2).at_s)


def level(expected: Samples, got: Samples) -> Score:
    change = 10 * math.log10(max(_power(got), SILENT) / max(_power(expected), SILENT))
    return Score(abs(change), remark="it is louder" if change > 0 else "it is quieter")


def distortion(expected: Samples, got: Samples) -> float:
    """Of samples that were taken here and there."""
    return _distortion(expected, got, 1)["distortion"].value if expected.size else 0


def _lag_score(reference: Sound, candidate: Sound, lag_s: float) -> dict[str, Score]:
    """Frames that are shown at another rate part from their sound as they go."""
    if not reference.picture or not candidate.picture:
        return {"lag": Score(abs(lag_s), remark="it comes late" if lag_s > 0 else "it comes early")}
    at_the_end = lag_s
    if reference.picture.frames == candidate.picture.frames:
        at_the_end -= candidate.picture.seconds - reference.picture.seconds
    worst = max(lag_s, at_the_end, key=abs)
    return {"sync": Score(abs(worst), remark=f"the sound comes {'late' if worst > 0 else 'early'}")}


def aligned(reference: Sound, candidate: Sound) -> tuple[int, Samples]:
    """The candidate's lag, and its samples without that."""
    late = lag(reference.samples, candidate.samples, reference.rate)
    return late, np.pad(candidate.samples[max(late, 0) :], ((max(-late, 0), 0), (0, 0)))


def scores(reference: Sound, candidate: Sound) -> dict[str, Score]:
    """By series. The lag is taken out first, and the shorter side is filled up with silence."""
    rate, (late, shifted) = reference.rate, aligned(reference, candidate)
    longer = len(shifted) - len(reference.samples)
    length = max(len(shifted), len(reference.samples), 1)
    expected, got = (np.pad(side, ((0, length - len(side)), (0, 0))) for side in (reference.samples, shifted))
    end_s = min(len(shifted), len(reference.samples)) / rate
    return {
        **_lag_score(reference, candidate, late / rate),
        "length": Score(abs(longer) / rate, end_s if longer else None, "it goes on" if longer > 0 else "it ends early"),
        "dropout": _dropout(expected, got, rate),
        "click": _click(expected, got, rate),
        "clipping": _clipping(expected, got, rate),
        "level": level(expected, got),
        **_distortion(expected, got, rate),
        **_log_mel(expected, got, rate),
    }
