"""Sound, from the probe and from files to the verdict."""

import av
import numpy as np
import pytest
from conftest import ruled
from hypothesis import given
from hypothesis import strategies as st
from sounds import RATE, loud_at, speech, write
from test_outputs import APPROXIMATE, check, reason

from harness.actions.compare import Clips, compare
from harness.analysis.quality.metrics import si_sdr_db
from harness.errors import InputError
from harness.quality.sound import scores, spectra
from harness.quality.sound.media import Sound, read_sound


def changed(samples, how):
    """With the time of a local fault."""
    at = loud_at(samples, 1.5)
    here, noise = np.arange(len(samples)) - at, np.random.default_rng(0).normal(size=len(samples)) * samples.std()
    ways = {
        "": lambda: samples,
        "float16": lambda: samples.astype("f2"),
        "int16": lambda: np.round(samples * 2**15).astype("i2"),
        "hiss": lambda: samples + noise / 80,
        "dropout": lambda: np.where((here >= 0) & (here < RATE // 50), 0, samples),
        "click": lambda: np.where(here == 0, samples + 0.5, samples),
        "cut": lambda: samples[: -RATE // 5],
        "late": lambda: np.concatenate([np.zeros(RATE // 10), samples]),
        "early": lambda: samples[RATE // 10 :],
        "clipped": lambda: samples.clip(-0.2, 0.2),
        "quieter": lambda: samples * 0.7,
        "muted": lambda: samples * 0,
        "nan": lambda: np.where(here == 0, np.nan, samples),
        "stereo": lambda: np.stack([samples, samples]),
    }
    return ways[how](), at / RATE


def speaking(world):
    def workload(probe, how="", rate=RATE, chunks=1, fast=False, only=None, lazy_from=None):
        for step in probe.steps():
            is_lazy = lazy_from is not None and step >= lazy_from
            samples = changed(speech(step), "muted" if is_lazy else how if only in (None, step) else "")[0]
            for chunk in np.array_split(samples, chunks, -1):
                world.work((0.5 if fast else 1) / chunks)
                probe.audio(chunk, rate)

    return workload


def faster(**settings):
    return {"c": {"fast": True, **settings}}


@pytest.mark.parametrize("settings", [{}, {"how": "float16"}, {"how": "int16"}, {"chunks": 7}])
def test_rounding_and_other_chunks_are_the_same_sound(world, settings):
    verdict = world.study(speaking(world), faster(**settings), steps=2)["c"]
    assert verdict.status == "recommended", reason(world, verdict)
    assert check(verdict, "si_sdr_db").worst > 60


@pytest.mark.parametrize("entry", [None, APPROXIMATE])
@pytest.mark.parametrize(
    ("how", "metric", "value"),
    [
        ("dropout", "dropout_s", 0.02),
        ("click", "click_db", None),
        ("cut", "length_s", 0.2),
        ("late", "lag_s", 0.1),
        ("early", "lag_s", 0.1),
    ],
)
def test_a_fault_in_one_clip_fails_at_its_place(world, entry, how, metric, value):
    verdict = world.study(speaking(world), faster(how=how, only=1), entry, steps=2)["c"]
    failed, at_s = check(verdict, metric), changed(speech(1), how)[1]
    assert (verdict.status, verdict.findings[0].metric, failed.moment.clip) == ("rejected", metric, 1)
    assert value is None or failed.worst == pytest.approx(value, abs=0.006)  # it counts whole blocks of 5 ms
    if metric != "lag_s":
        at_s = len(speech(1)) / RATE - 0.2 if how == "cut" else at_s
        assert failed.moment.at_s == pytest.approx(at_s, abs=0.01)
        assert f"{failed.moment.at_s:.2f} s" in reason(world, verdict)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"how": "clipped"}, "Clipping"),
        ({"how": "quieter"}, "quieter"),
        ({"how": "muted"}, "is silent"),
        ({"how": "nan"}, "NaN"),
        ({"how": "stereo"}, "2 channels"),
        ({"rate": 24000}, "24,000 Hz"),
        ({"lazy_from": 3}, "In a longer run"),
    ],
)
def test_other_damage_is_named(world, settings, words):
    verdict = world.study(speaking(world), faster(**settings), APPROXIMATE, steps=2)["c"]
    assert verdict.status == "rejected" and words in reason(world, verdict)


def test_a_click_that_comes_only_in_a_long_run_is_rejected(world):
    def workload(probe, fast=False):
        for step in probe.steps():
            world.work(0.5 if fast else 1)
            probe.audio(changed(speech(step), "click" if fast and step > 3 else "")[0], RATE)

    assert "In a longer run" in reason(world, world.study(workload, faster(), steps=2)["c"])


def test_a_rounded_tone_is_not_clipped_and_an_inverted_one_is_no_exact_copy(tmp_path):
    tone = 0.3 * np.sin(np.arange(48000) * 220 * 2 * np.pi / 48000)
    reference = write(tmp_path / "a.wav", tone, 48000)
    assert not failures(reference, write(tmp_path / "b.wav", np.round(tone * 128) / 128, 48000), "approximate")
    assert "si_sdr_db" in failures(reference, write(tmp_path / "c.wav", -tone, 48000))
    both = write(tmp_path / "d.wav", np.stack([tone, tone], 1), 48000)
    assert failures(both, write(tmp_path / "e.wav", np.stack([tone, -tone], 1), 48000), "approximate")


def test_the_order_in_which_frames_are_coded_is_no_lag(tmp_path):
    videos = [write(tmp_path / f"{count}.mp4", speech()[: 3 * RATE], frames=30, bf=count) for count in "03"]
    assert "sync_s" not in failures(*videos)


def test_a_faint_hiss_is_approximate_and_not_exact(world):
    assert world.study(speaking(world), faster(how="hiss"), steps=2)["c"].findings[0].metric.endswith("si_sdr_db")
    assert world.study(speaking(world), faster(how="hiss"), APPROXIMATE, steps=2)["c"].status == "recommended"


def test_silence_proves_nothing_and_lost_sound_is_rejected(world):
    assert world.study(speaking(world), faster(), settings={"how": "muted"}, steps=2)["c"].status == "deferred"

    def workload(probe, fast=False):
        for step in probe.steps():
            world.work(0.5 if fast else 1)
            probe.token(step)
            if not fast:
                probe.audio(speech(step), RATE)

    assert world.study(workload, faster(), steps=2)["c"].status == "rejected"


def test_a_batch_is_a_clip_for_each_and_torch_is_as_good_as_numpy(world):
    import torch

    def workload(probe, fast=False):
        for step in probe.steps():
            world.work(0.5 if fast else 1)
            clips = [speech(step + offset)[:RATE] for offset in (0, 5)]
            probe.audio(torch.tensor(np.array(clips))[:, None] if fast else clips, RATE)

    verdict = world.study(workload, faster(), steps=2)["c"]
    assert verdict.status == "recommended" and verdict.measures["rtf"] == pytest.approx(0.25)


def test_the_real_time_factor_the_first_sound_and_underruns(world):
    def workload(probe, costs=(0.4, 0.4, 0.4, 0.4)):
        for step in probe.steps():
            for cost, chunk in zip(costs, np.split(speech(step)[: 2 * RATE], 4), strict=True):
                world.work(cost)
                probe.audio(chunk, RATE)

    candidates = {"smooth": {"costs": [0.1, 0.2, 0.2, 0.3]}, "stalls": {"costs": [0.05, 0.65, 0.05, 0.05]}}
    smooth, stalls = world.study(workload, candidates, steps=2).values()
    for verdict, expected in ((smooth, [0.4, 0.1, 0]), (stalls, [0.4, 0.05, 2])):
        assert [verdict.measures[name] for name in ("rtf", "first_sound_s", "underruns")] == pytest.approx(expected)
    assert (smooth.status, stalls.status) == ("recommended", "opt-in") and "nderruns" in reason(world, stalls)


def test_si_sdr_and_the_mel_spectrogram_agree_with_libraries():
    import torch
    from torchmetrics.functional.audio import scale_invariant_signal_distortion_ratio
    from transformers import audio_utils

    expected = speech()
    for how in ("hiss", "dropout", "clipped", "float16"):
        got = 0.8 * changed(expected, how)[0].astype("f4")
        theirs = scale_invariant_signal_distortion_ratio(torch.tensor(got).double(), torch.tensor(expected).double())
        ours = scores.scores(Sound(expected[:, None], RATE), Sound(got[:, None], RATE))["distortion"].value
        assert si_sdr_db(ours) == pytest.approx(float(theirs), abs=0.01)
    filters = audio_utils.mel_filter_bank(257, 64, 0, RATE / 2, RATE)
    options = {"power": 2, "pad_mode": "constant", "mel_filters": filters, "mel_floor": 0}
    theirs = audio_utils.spectrogram(expected, audio_utils.window_function(512), 512, 160, **options).T
    assert spectra.mel_power(expected, RATE) == pytest.approx(theirs, rel=1e-3, abs=1e-7)


@given(st.integers(-RATE, RATE), st.integers(0, 20))
def test_a_lag_is_found_to_the_sample(late, index):
    expected = speech(index)[:, None]
    got = np.pad(expected[max(-late, 0) :], ((max(late, 0), 0), (0, 0)))
    assert scores.lag(expected, got, RATE) == late


def test_a_steady_tone_has_no_lag():
    tone = np.sin(np.arange(RATE) * 2 * np.pi / 40, dtype="f4")[:, None] / 2
    assert scores.lag(tone, tone.astype("f2").astype("f4"), RATE) == 0


def failures(reference, candidate, kind="exact"):
    scored = compare(Clips(reference, candidate, approximate=kind == "approximate"))
    return [check.metric for check in scored.checks if check.state == "fail"]


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".m4a", ".opus"])
def test_files_of_each_kind(tmp_path, suffix):
    reference, rounded, dropped = (
        write(tmp_path / f"{how}é{suffix}", changed(speech(), how)[0]) for how in ("", "float16", "dropout")
    )
    assert not failures(reference, rounded) and failures(reference, dropped)
    assert not failures(write(tmp_path / "a.wav", speech()), reference, "approximate")


def test_a_fault_in_one_channel_fails(tmp_path):
    left, right = speech()[: 3 * RATE], speech(5)[: 3 * RATE]
    reference = write(tmp_path / "a.wav", np.stack([left, right], 1))
    assert failures(reference, write(tmp_path / "swapped.wav", np.stack([right, left], 1)), "approximate")
    dropped = write(tmp_path / "b.wav", np.stack([left, changed(right, "dropout")[0]], 1))
    assert failures(reference, dropped, "approximate")[0] == "dropout_s"


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_the_track_of_a_video(tmp_path, suffix):
    samples = speech()[: 3 * RATE]

    def video(name, samples, **options):
        return write(tmp_path / f"{name}{suffix}", samples, frames=30, **options)

    reference = video("reference", samples)
    assert not failures(reference, video("rounded", samples.astype("f2")))
    assert failures(reference, video("lost", None)) == failures(reference, video("muted", samples * 0)) == ["integrity"]
    assert failures(reference, video("late", samples, late_s=0.1))[0] == "sync_s"
    assert "sync_s" in failures(reference, video("slow", samples, fps=9))
    assert not failures(video("mute", None), reference)


@pytest.mark.parametrize("content", [b"", b"RIFF", b"#EXTM3U\n#EXTINF:1,\na.wav\n"])
def test_a_file_that_is_no_sound_is_named(tmp_path, content):
    (tmp_path / "b.wav").write_bytes(content)
    with pytest.raises(InputError, match=r"b\.wav: cannot be read as WAV"):
        failures(write(tmp_path / "a.wav", speech()), tmp_path / "b.wav")


FILMING = """
import shutil
def generate(probe, *, take="good", cost=1.0):
    for step in probe.steps():
        spend(probe, cost)
        probe.file("film", shutil.copy(f"{take}.mkv", "/".join([__import__("tempfile").mkdtemp(), "film.mkv"])))
"""


def test_a_video_is_judged_by_its_sound_and_previews_keep_it_within_a_budget(project):
    samples = speech()[: 3 * RATE]
    for take, track in (("good", samples), ("lost", None), ("click", changed(samples, "click")[0])):
        write(project.folder / f"{take}.mkv", track, frames=30)
    candidates = [{"name": take, "set": {"take": take, "cost": 0.5}} for take in ("lost", "click")]
    project.study(FILMING, steps=1, candidates=candidates)
    verdicts = project.run()
    assert ruled(verdicts["lost"], "rejected", "faulty") and ruled(verdicts["click"], "rejected", "limit-missed")
    [video] = project.result.glob("media/click*video.mp4")
    with av.open(video) as container:
        assert container.duration / 1e6 == pytest.approx(6, abs=0.2)
    assert read_sound(video).samples.std() == pytest.approx(samples.std(), rel=0.4)
    project.call("harness", "keep", project.result, "--budget-mb", "0.25")
    kept = list(project.folder.glob("docs/results/*/media/*"))
    assert sum(file.stat().st_size for file in kept) <= 250_000 and {".flac", ".jpg"} <= {f.suffix for f in kept}


SPEAKING = """
import numpy as np
def generate(probe, *, pitch=200, words=2, cost=1.0):
    for step in probe.steps():
        spend(probe, cost)
        tone = np.sin(np.arange(8000 * words + step) * pitch * 2 * np.pi / 16000) / 2
        probe.audio(tone, 16000, truth=" ".join([f"la{step}"] * 2))
def hear(samples, rate):
    return " ".join([f"la{len(samples) % 8000}"] * (2 * len(samples) // rate))
"""


def test_speech_that_says_the_same_is_judged_by_its_transcript(project):
    candidates = [
        {"name": "other-voice", "set": {"pitch": 300, "cost": 0.5}},
        {"name": "swallows", "set": {"words": 1, "cost": 0.5}},
    ]
    terms = {**APPROXIMATE, "limits": {"wer": 0.3}, "judged_by": ["wer"]}
    scorers = {"heard": {"function": "work.py:hear", "takes": "sound"}}
    project.study(SPEAKING, scorers=scorers, check_steps=30, candidates=[each | terms for each in candidates])
    verdicts = project.run()
    assert verdicts["other-voice"]["status"] == "recommended"
    assert ruled(verdicts["swallows"], "rejected", "limit-missed", metric="wer")


def test_golden_sound(project):
    project.study(SPEAKING)
    project.call("harness", "golden", "study.yaml")
    candidates = [{"name": str(pitch), "set": {"cost": 0.5, "pitch": pitch}} for pitch in (200, 210)]
    project.study(SPEAKING, golden="golden.json", candidates=candidates)
    assert [verdict["status"] for verdict in project.run().values()] == ["recommended", "rejected"]
