"""Holds the default limits on sound to harmless changes and planted faults, in recordings of real speech.

python benchmarks/outputs/sound.py [FOLDER]    # by default, that of Debian's pocketsphinx-testdata
"""

import sys
import tempfile
from pathlib import Path

import av
import numpy as np
from scipy import signal

from harness.analysis.quality.checker import Checker
from harness.analysis.quality.limits import Limits
from harness.analysis.quality.metrics import METRICS
from harness.present import wording
from harness.quality.sound.compare import compare_sounds
from harness.quality.sound.media import Sound, read_sound
from harness.records.policy import Policy, Terms
from harness.records.quality import Quality

SPEECH = Path("/usr/share/pocketsphinx/test/data")
SHOWN = ["si_sdr_db", "window_si_sdr_db", "log_mel_db", "window_log_mel_db"]


def encoded(samples, rate, codec, suffix, bit_rate):
    with tempfile.TemporaryDirectory() as folder:
        with av.open(path := Path(folder, f"clip{suffix}"), "w") as container:
            stream = container.add_stream(codec, rate, layout="mono")
            stream.bit_rate = bit_rate
            frame = av.AudioFrame.from_ndarray(samples.astype("f4")[None], format="flt", layout="mono")
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*stream.encode(frame), *stream.encode()])
        return read_sound(path).samples[:, 0]


def noisy(samples, below_db, random):
    return samples + random.normal(size=len(samples)) * samples.std() * 10 ** (-below_db / 20)


def changes(x, rate, random):
    """A local fault goes to a random place in which there is speech."""
    size = rate // 50
    loudness = np.convolve(x**2, np.ones(size) / size, "valid")[2 * size : -4 * size]
    at = 2 * size + int(random.choice(np.flatnonzero(loudness > 0.3 * np.mean(x**2))))
    here = np.arange(len(x)) - at
    peak = np.abs(x).max()
    return {
        "Rounding to float16": x.astype("f2"),
        "Rounding to bfloat16": ((x.view("u4") + 0x8000) & 0xFFFF0000).view("f4"),
        "Noise 45 dB down": noisy(x, 45, random),
        "Noise 35 dB down": noisy(x, 35, random),
        "MP3 at 64 kbit/s": encoded(x, rate, "libmp3lame", ".mp3", 64_000),
        "AAC at 64 kbit/s": encoded(x, rate, "aac", ".m4a", 64_000),
        "Noise 20 dB down": noisy(x, 20, random),
        "A low-pass at 3 kHz": signal.sosfiltfilt(signal.butter(8, 3000, fs=rate, output="sos"), x),
        "3 dB quieter": x * 10 ** (-3 / 20),
        "Clipping at half the peak": x.clip(-peak / 2, peak / 2),
        "A dropout of 20 ms": np.where((here >= 0) & (here < size), 0, x),
        "A click as high as the peak": np.where(here == 0, x + peak, x),
        "80 ms played twice, over what follows": np.where((here >= 0) & (here < 4 * size), np.roll(x, 4 * size), x),
        "The last 100 ms cut": x[: -rate // 10],
        "A lag of 100 ms": np.concatenate([np.zeros(rate // 10), x]),
    }


def checks(reference, candidate, kind):
    quality = Quality(variant="changed", case="", outputs=[compare_sounds("", [(reference, candidate)])])
    return Checker("", Limits(Terms(kind=kind), Policy())).checks(quality)


def main():
    folder, random = Path(sys.argv[1]) if sys.argv[1:] else SPEECH, np.random.default_rng(0)
    clips = [read_sound(path) for path in sorted(folder.rglob("*.wav"))]
    if not clips:
        sys.exit(f"{folder}: has no .wav file; install pocketsphinx-testdata, or name a folder of speech")
    found = {}
    for clip in clips:
        x = clip.samples[:, 0] * np.float32(0.5 / np.abs(clip.samples).max())
        for name, changed in changes(x, clip.rate, random).items():
            pair = Sound(x[:, None], clip.rate), Sound(changed.astype("f4")[:, None], clip.rate)
            found.setdefault(name, []).append([checks(*pair, kind) for kind in ("exact", "approximate")])
    print(f"{len(clips)} clips, {sum(clip.seconds for clip in clips):.0f} s\n")
    print(f"| Change | Pass as exact | As approximate | {' | '.join(METRICS[name].label for name in SHOWN)} |")
    print("| --- " + "| --: " * (2 + len(SHOWN)) + "|")
    for name, each in found.items():
        passed = [sum(all(check.state != "fail" for check in both[kind]) for both in each) for kind in (0, 1)]
        values = {m: [check.worst for both in each for check in both[0] if check.metric == m] for m in SHOWN}
        spans = [" to ".join(dict.fromkeys(wording.digits(end(values[m]), 2) for end in (min, max))) for m in SHOWN]
        print(f"| {name} | {passed[0]} | {passed[1]} | {' | '.join(spans)} |")


if __name__ == "__main__":
    main()
