from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from harness.errors import InputError
from harness.quality.frames.clips import score_clips
from harness.quality.frames.compare import compare_files
from harness.quality.frames.media import read_frames
from harness.quality.frames.previews import PreviewWriter

CLIP = np.random.default_rng(0).integers(0, 256, (12, 15, 17, 3), dtype=np.uint8)


def read(path, span=None):
    return np.stack(list(read_frames(path, span)))


def encode(path, frames, codec, pixels, given="rgb24", times=None, rotation=0, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options)
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], pixels
        if rotation:
            stream.set_display_rotation(rotation)
        for index, array in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), format=given)
            frame.pts, frame.time_base = times[index] if times else index, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_lossless_files_of_every_kind_give_the_same_frames(tmp_path):
    (tmp_path / "frames").mkdir()
    (tmp_path / "frames" / ".DS_Store").touch()
    for index, frame in enumerate(CLIP):
        Image.fromarray(frame).convert("RGBA" if index % 2 else "RGB").save(tmp_path / "frames" / f"Frame{index}.PNG")
    np.save(tmp_path / "first.npy", CLIP.transpose(0, 3, 1, 2))
    np.save(tmp_path / "deep.npy", CLIP.astype(np.uint16) * 257)
    paths = [
        *(tmp_path / name for name in ("frames", "first.npy", "deep.npy")),
        encode(tmp_path / "a.mkv", CLIP, "ffv1", "bgr0"),
        encode(tmp_path / "a.webm", CLIP, "libvpx-vp9", "gbrp", lossless="1"),
        encode(tmp_path / "uneven.mp4", CLIP, "libx264rgb", "rgb24", times=[i * i for i in range(12)], crf="0"),
        encode(tmp_path / "turned.mp4", np.rot90(CLIP, -1, (1, 2)), "libx264rgb", "rgb24", rotation=90, crf="0"),
    ]
    for path in paths:
        assert read(path) == pytest.approx(CLIP, abs=1e-3), path.name


def test_tiff_and_webp(tmp_path):
    first, *rest = map(Image.fromarray, CLIP)
    first.save(tmp_path / "a.tiff", save_all=True, append_images=rest, compression="tiff_lzw")
    first.save(tmp_path / "a.webp", save_all=True, append_images=rest, lossless=True)
    (tmp_path / "frames").mkdir()
    for index, frame in enumerate(CLIP):
        Image.fromarray(frame).save(tmp_path / "frames" / f"{index}.{'tif' if index % 2 else 'webp'}", lossless=True)
    for name in ("a.tiff", "a.webp", "frames"):
        assert (read(tmp_path / name) == CLIP).all(), name
    Image.fromarray(CLIP[0, ..., 0] / np.float32(255)).save(tmp_path / "float.tif")
    assert read(tmp_path / "float.tif", (0, 1))[0, ..., 1] == pytest.approx(CLIP[0, ..., 0], abs=1e-3)
    deep = CLIP[:1].astype(np.uint16) * 250
    assert read(encode(tmp_path / "b.tiff", deep, "tiff", "rgb48le", "rgb48le")) == pytest.approx(deep / 257, abs=1e-3)


def test_unlike_or_missing_colour_tags_get_a_warning(tmp_path):
    def video(name, **tags):
        return encode(tmp_path / f"{name}.mkv", CLIP, "ffv1", "yuv444p", **tags)

    hd, sd, untagged = video("hd", colorspace="bt709"), video("sd", colorspace="smpte170m"), video("untagged")
    assert compare_files(hd, hd).hints == []
    assert "reference has BT.709 in limited range" in compare_files(hd, sd).hints[-1]
    assert "The candidate's video has no colour tags" in compare_files(sd, untagged).hints[-1]


def test_equal_clips_get_one_video(tmp_path):
    [scores] = score_clips(CLIP, [CLIP])
    writer = PreviewWriter(tmp_path, ["video", "side-by-side", "contact-sheet"], 8)
    assert [preview.kind for preview in writer.compared("a", ("a", "b"), CLIP, CLIP, scores, [])] == ["video"]


def test_deep_files_keep_their_low_bits(tmp_path):
    deep = CLIP.astype(np.uint16) * 250
    Image.fromarray(deep[0, ..., 0]).save(tmp_path / "grey.png")
    assert read(tmp_path / "grey.png")[0, ..., 2] == pytest.approx(deep[0, ..., 0] / 257, abs=1e-3)
    assert read(encode(tmp_path / "a.png", deep[:1], "png", "rgb48be", "rgb48le")) == pytest.approx(
        deep[:1] / 257, abs=1e-3
    )
    assert read(encode(tmp_path / "a.mkv", deep, "ffv1", "gbrp10le", "rgb48le")) == pytest.approx(deep / 257, abs=0.4)


def test_grey_palette_alpha_and_orientation(tmp_path):
    grey = [Image.fromarray(frame[..., 0]) for frame in CLIP]
    grey[0].save(tmp_path / "a.gif", save_all=True, append_images=grey[1:])
    assert (read(tmp_path / "a.gif") == CLIP[..., :1]).all()
    for mode in ("L", "P", "LA"):
        grey[0].convert(mode).save(tmp_path / "a.png")
        assert (read(tmp_path / "a.png") == CLIP[:1, ..., :1]).all(), mode
    Image.new("RGBA", (4, 4), (255, 0, 0, 0)).save(tmp_path / "clear.png")
    assert (read(tmp_path / "clear.png") == 128).all()
    exif = Image.Exif()
    exif[0x0112] = 6
    grey[0].save(tmp_path / "a.jpg", exif=exif)
    assert read(tmp_path / "a.jpg").shape == (1, 17, 15, 3)


@pytest.mark.parametrize(
    ("candidate", "span", "words"),
    [
        (CLIP[:, :14], None, "frames are 17×14"),
        (np.delete(CLIP, 4, axis=0), None, "has 11 frames.*frame 4 is dropped"),
        (CLIP[:0], None, "holds no frames"),
        (CLIP / 255, None, "unstated range"),
        (CLIP * 1.0, (0, 1), "far outside the range"),
        (CLIP * np.nan, (0, 255), "frame 0 has NaN"),
        (CLIP[..., :2], None, "cannot tell frames from channels"),
    ],
)
def test_clips_that_do_not_fit_are_refused(tmp_path, candidate, span, words):
    np.save(tmp_path / "a.npy", CLIP)
    np.save(tmp_path / "b.npy", candidate)
    with pytest.raises(InputError, match=rf"b\.npy: .*{words}"):
        compare_files(tmp_path / "a.npy", tmp_path / "b.npy", span)


@pytest.mark.parametrize("suffix", ["mp4", "png", "gif", "npy"])
@pytest.mark.parametrize("content", [b"", b"ffconcat version 1.0\nfile real.mkv\n"])
def test_a_damaged_file_is_named(tmp_path, suffix, content):
    encode(tmp_path / "real.mkv", CLIP, "ffv1", "bgr0")
    (tmp_path / f"a.{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"a.{suffix}: cannot be read"):
        read(tmp_path / f"a.{suffix}")


def test_previews_keep_their_colours_at_odd_sizes(tmp_path):
    clip = np.broadcast_to(np.uint8([30, 200, 90]), (3, 333, 401, 3))
    [preview] = PreviewWriter(tmp_path, ["video"], 8).alone("a", "<b>é%s", clip)
    frames = read(tmp_path / preview.path)
    assert len(frames) == 3 and frames[1, 150, 200].tolist() == pytest.approx([30, 200, 90], abs=2)
    content = (tmp_path / preview.path).read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_the_command_prints_strict_json_and_stores_a_result(project):
    np.save(project.folder / "a.npy", CLIP)
    np.save(project.folder / "b.npy", CLIP / 127.5 - 1)
    np.save(project.folder / "c.npy", CLIP ^ 8)
    same = project.json("harness", "compare", "a.npy", "a.npy")
    assert (same["frames"], same["metrics"]["psnr_db"], same["metrics"]["ssim"]) == (12, "inf", 1)
    assert project.json("harness", "compare", "a.npy", "b.npy", "--range", "-1", "1")["metrics"]["mae"] < 1e-4
    assert (
        "30.1 dB"
        in project.call("harness", "compare", "a.npy", "c.npy", "--gate", "--out", "artifacts/c", code=1).stdout
    )
    assert len(list(project.folder.glob("artifacts/c/media/*"))) == 6
    assert project.json("reportgen", "build", "--strict")["results"] == 1


def test_the_contact_sheet_has_the_worst_frame(tmp_path):
    reference = np.zeros((30, 16, 16, 3), np.uint8)
    damaged = reference.copy()
    damaged[9, ..., 1] = 255
    [scores] = score_clips(reference, [damaged])
    [sheet] = PreviewWriter(tmp_path, ["contact-sheet"], 8).compared("a", ("a", "b"), reference, damaged, scores, [])
    pixels = np.asarray(Image.open(tmp_path / sheet.path), int)
    assert (pixels[..., 1] - pixels[..., 0] > 200).mean() > 0.03
