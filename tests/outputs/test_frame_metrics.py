import itertools

import imageio.v3 as iio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from harness.analysis.quality.checker import Checker
from harness.analysis.quality.limits import Limits
from harness.analysis.quality.metrics import pooled
from harness.quality.frames.clips import score_clips
from harness.quality.frames.media import read_frames
from harness.records.policy import Policy, Terms
from harness.records.quality import Quality


def load(path, count, start=0):
    return np.stack(list(itertools.islice(read_frames(path), start, start + count)))


def their_ssim(a, b):
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255, "channel_axis": 2}
    return structural_similarity(a.astype(float), b.astype(float), **options)


def shifted(clip, by):
    return (clip + np.asarray(by, float)).round().clip(0, 255).astype(np.uint8)


def test_real_clips_match_scikit_image(clips):
    a, b = (load(clips / f"carphone_{name}.mp4", 30) for name in ("pristine", "distorted"))
    big = load(clips / "bigbuckbunny.mp4", 2, 40)
    for reference, candidate in ((a, b), (big[:1], big[1:])):
        [scores] = score_clips(reference, [candidate])
        assert pooled(scores)["psnr_db"] == pytest.approx(peak_signal_noise_ratio(reference, candidate), abs=1e-4)
        assert scores.series["ssim"].values == pytest.approx(list(map(their_ssim, reference, candidate)), abs=1e-5)
        assert not any(scores.faults.values()) or len(reference) == 1


@given(
    st.integers(11, 40),
    st.integers(11, 150),
    st.sampled_from([0, 3, 128, 252]),
    st.sampled_from([0.5, 3, 120]),
    st.booleans(),
)
def test_every_metric_matches_its_definition(height, width, level, spread, floats):
    a, b = np.random.default_rng(height * width).normal(level, spread, (2, 3, height, width, 3)).clip(0, 255)
    a, b = a.astype(np.uint8), b.astype(np.float32 if floats else np.uint8)
    [scores] = score_clips(a, [b])
    r, c = a.astype(float), b.astype(float)
    lumas = [clip @ [0.2126, 0.7152, 0.0722] for clip in (r, c)]
    sharp = [np.mean([ndimage.laplace(frame)[1:-1, 1:-1].var() for frame in luma]) for luma in lumas]
    high = [sum(np.abs(np.diff(luma, axis=axis)).mean() for axis in (1, 2)) for luma in lumas]
    expected = {
        "mae": np.abs(c - r).mean(),
        "rmse": np.sqrt(np.square(c - r).mean()),
        "temporal_mae": np.abs(np.diff(c, axis=0) - np.diff(r, axis=0)).mean(),
        "sharpness": sharp[1] / sharp[0] if sharp[0] >= 3 else 1,
        "high_frequency": high[1] / high[0],
    }
    metrics = pooled(scores)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert metrics["ssim"] == pytest.approx(np.mean(list(map(their_ssim, a, b))), abs=1e-5)


def test_one_identical_frame_does_not_make_the_clip_perfect():
    a = np.full((2, 16, 16, 3), 100, np.uint8)
    [scores] = score_clips(a, [shifted(a, [[[[0]]], [[[10]]]])])
    assert pooled(scores)["psnr_db"] == pytest.approx(10 * np.log10(255**2 / 50))


def column(values):
    return np.asarray(values).reshape(-1, 1, 1, 1)


FAULTS = {
    "black frame": (lambda clip: clip * column(np.arange(24) != 9).astype(np.uint8), "blank", 9),
    "dropped frame": (lambda clip: np.delete(clip, 9, axis=0), "dropped", 9),
    "repeated frame": (lambda clip: clip[[*range(10), 9, *range(11, 24)]], "repeated", 9),
    "inserted frame": (lambda clip: clip[[*range(10), *range(9, 24)]], "repeated", 9),
    "swapped frames": (lambda clip: clip[[*range(9), 10, 9, *range(11, 24)]], "swapped", 9),
    "cut tail": (lambda clip: clip[:20], "cut", 20),
    "NaN": (lambda clip: clip * column([1] * 9 + [np.nan] + [1] * 14).astype(np.float32), "nan", 9),
}
BOTH = {"before", "after"}
DAMAGE = {
    "flicker": (lambda clip: shifted(clip, column([3, -3] * 12)), BOTH),
    "blur": (lambda clip: ndimage.gaussian_filter(clip.astype(np.float32), (0, 1, 1, 0)), BOTH),
    "colour shift": (lambda clip: shifted(clip, [15, 0, 0]), BOTH),
    "drift after the window": (lambda clip: shifted(clip, column([0] * 12 + list(range(12)))), {"after"}),
}


@pytest.fixture(scope="module", params=["carphone_pristine.mp4", "bikes.mp4"])
def clip(request, clips):
    return load(clips / request.param, 24)


def failures(reference, candidate, kind):
    [scores] = score_clips(reference, [candidate])
    quality = Quality(variant="v", case="c", group="g", outputs=[scores.model_copy(update={"window": 12})])
    checks = Checker("c", Limits(Terms(kind=kind), Policy())).checks(quality)
    return [check.finding for check in checks if check.state == "fail"]


@pytest.mark.parametrize("kind", ["exact", "approximate"])
@pytest.mark.parametrize(("plant", "fault", "frame"), FAULTS.values(), ids=FAULTS)
def test_a_planted_fault_is_found_at_its_frame(clip, plant, fault, frame, kind):
    faults = [fault for found in failures(clip, plant(clip), kind) if found.kind == "faulty" for fault in found.faults]
    assert (fault, frame) in [(fault.kind, fault.frame) for fault in faults]


@pytest.mark.parametrize("kind", ["exact", "approximate"])
@pytest.mark.parametrize(("plant", "spans"), DAMAGE.values(), ids=DAMAGE)
def test_planted_damage_misses_a_limit_at_a_frame(clip, plant, spans, kind):
    missed = [found for found in failures(clip, plant(clip), kind) if found.kind == "limit-missed"]
    assert {found.span for found in missed if found.frame is not None} == spans


@pytest.mark.parametrize("kind", ["exact", "approximate"])
def test_noise_of_one_level_passes(clip, kind):
    noise = np.random.default_rng(0).choice([-1, 1], clip.shape)
    still = clip[[0] * 24]
    assert failures(clip, shifted(clip, noise), kind) == failures(still, shifted(still, noise), kind) == []


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (lambda clip: clip[:-1, ..., ::-1], "channels look swapped"),
        (lambda clip: clip[1:], "offset of one frame"),
        (lambda clip: clip[:-1].astype(np.float32) / 255, "range error"),
        (lambda clip: shifted(clip[:-1] * (219 / 255), 16), "range error"),
    ],
)
def test_slips_are_recognised(clips, slip, words):
    clip = load(clips / "carphone_pristine.mp4", 12)
    assert words in score_clips(clip[:-1], [slip(clip)])[0].hints[0]


@pytest.mark.parametrize("frames", [[9], range(24)], ids=["one frame", "all frames"])
@pytest.mark.parametrize(
    ("rows", "columns", "metric"),
    [
        (slice(50, 58), slice(70, 78), "patch_error"),
        (slice(None), slice(96, 97), "seam_error"),
        (slice(64, 68), slice(None), "seam_error"),
        (slice(64, 73, 8), slice(None), "seam_error"),
        (slice(70, 71), slice(0, 64), "seam_error"),
        (slice(64, 128), slice(20, 21), "seam_error"),
    ],
)
def test_local_damage_fails_at_its_place(clip, frames, rows, columns, metric):
    damaged = shifted(clip, np.random.default_rng(0).normal(0, 1, clip.shape))
    damaged[frames, rows, columns] ^= 128 if metric == "patch_error" else 16
    miss = next(found for found in failures(clip, damaged, "approximate") if found.metric == metric)
    left, top, width, height = miss.box
    where = np.zeros(clip.shape[1:3], bool)
    where[rows, columns] = True
    assert miss.frame in frames and where[top : top + height, left : left + width].mean() > 0.5


@pytest.mark.parametrize("quality", [75, 90])
def test_ordinary_loss_is_no_local_damage(clip, quality):
    lossy = np.stack([iio.imread(iio.imwrite("<bytes>", frame, extension=".jpg", quality=quality)) for frame in clip])
    assert failures(clip, lossy, "approximate") == []


def test_a_faint_patch_is_pointed_out(clip):
    noisy = shifted(clip, np.random.default_rng(0).choice([-1, 0, 0, 0, 0, 0, 0, 0, 0, 1], clip.shape))
    damaged, side = noisy.copy(), int((clip[0, ..., 0].size / 30) ** 0.5)
    damaged[[9, 17], :side, :side] ^= 16
    clean, patched = score_clips(clip, [noisy, damaged])
    assert clean.hints == [] and "Frames 9 and 17 are far worse" in patched.hints[0]


def test_a_blank_reference_proves_nothing():
    def states(clip):
        [scores] = score_clips(clip, [clip])
        checks = Checker("c", Limits(Terms(), Policy())).checks(Quality(variant="v", case="c", outputs=[scores]))
        return [check.finding.kind for check in checks if check.finding], scores.hints

    black = np.zeros((3, 16, 16, 3), np.uint8)
    assert states(black) == states(black + 128) == (["blank-reference"], [])
    findings, [hint] = states(shifted(black, column([0, 50, 100])))
    assert not findings and "proves little" in hint


def test_rounding_in_a_ramp_is_no_sharpness_to_lose():
    ramp = np.broadcast_to(np.linspace(0, 255, 200)[:, None], (2, 64, 200, 3))
    coarse = shifted((ramp * 219 / 255).round() * 255 / 219, 0)
    assert failures(coarse, ramp.astype(np.float32), "exact") == []


def test_frames_outside_their_range_get_a_warning(clip):
    frames = clip[:2].astype(np.float32)
    assert score_clips(frames + 5, [frames + 5])[0].hints == []
    assert "outside the stated range" in score_clips(frames * 1.4, [frames * 1.4])[0].hints[0]


def test_lpips_matches_its_package(shared, clips):
    import lpips
    import safetensors.torch
    import torch

    from harness.quality.frames.perceptual import Lpips

    weights = shared / "lpips" / "alexnet-features.safetensors"
    ours = Lpips(weights)
    reference, *patches = (next(read_frames(shared / "lpips" / f"ex_{name}.png")) for name in ("ref", "p0", "p1"))
    assert ours(reference, [*patches, reference]) == pytest.approx([0.7219, 0.1376, 0], abs=1e-4)
    theirs, trunk = lpips.LPIPS(pnet_rand=True, verbose=False), safetensors.torch.load_file(weights)
    for name, parameter in theirs.net.named_parameters():
        parameter.data.copy_(trunk[f"features.{name.partition('.')[2]}"])
    a, b = (load(clips / f"carphone_{name}.mp4", 4) for name in ("pristine", "distorted"))
    expected = theirs(*(torch.from_numpy(clip).permute(0, 3, 1, 2) / 127.5 - 1 for clip in (a, b)))
    assert score_clips(a, [b], ours)[0].series["lpips"].values == pytest.approx(expected.flatten().tolist(), abs=1e-4)


def test_lpips_without_weights_is_not_run(monkeypatch):
    from harness.quality.frames import perceptual

    def offline():
        raise OSError

    monkeypatch.setattr(perceptual, "_official", offline)
    clip = np.zeros((1, 32, 32, 3), np.uint8)
    [scores] = score_clips(clip, [clip + 1], perceptual.Lpips())
    assert "lpips" not in scores.series and scores.unmeasured["lpips"].startswith("not run here")
