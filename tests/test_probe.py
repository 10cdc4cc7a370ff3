import numpy as np
import pytest

from harness.worker.job import Job
from harness.worker.probe import Probe


class Time:
    now = 100.0

    def __call__(self):
        return self.now


class SlowToStore:
    def __init__(self, time):
        self.time = time

    def __array__(self, dtype=None, copy=None):
        self.time.now += 50
        return np.zeros((2, 4, 4, 3), np.uint8)


def test_storing_outputs_is_outside_every_clock(tmp_path):
    time = Time()
    probe = Probe(Job(warmup=1, steps=2, blobs=str(tmp_path)), time)
    time.now += 7
    for _ in probe.steps():
        with probe.stage("outer"):
            time.now += 1
            for _ in range(2):
                with probe.stage("inner"):
                    time.now += 0.5
                    probe.frames(SlowToStore(time))
        probe.tensor("x", SlowToStore(time))
    run = probe.measurements()
    assert (run["startup_s"], run["first_output_s"]) == (7, 8.5)
    assert [(s["phase"], s["seconds"], s["stages_s"], s["frames"]) for s in run["steps"]] == [
        (phase, 2, {"outer": 2, "outer/inner": 1}, 4) for phase in ("warmup", "steady", "steady")
    ]
    assert len(list(tmp_path.iterdir())) == 1  # equal arrays are stored once


def test_the_cache_fills_before_each_window_mark():
    probe = Probe(Job(warmup=1, steps=7))
    for step in probe.steps():
        if step == 4:
            probe.mark("reset")
        if step in (2, 3, 6, 7):
            probe.mark("window")
    phases = [step["phase"] for step in probe.measurements()["steps"]]
    assert phases == ["warmup", "fill", "steady", "steady", "fill", "fill", "steady", "steady"]


def test_layouts_and_ranges_give_the_same_frames(tmp_path):
    import torch

    video = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 3), dtype=np.uint8)
    probe = Probe(Job(blobs=str(tmp_path)))
    probe.frames(torch.from_numpy(video).permute(3, 0, 1, 2)[None] / 127.5 - 1, range=(-1, 1), layout="BCTHW")
    assert np.load(next(tmp_path.iterdir())) == pytest.approx(video, abs=1e-4)
    with pytest.raises(ValueError, match="pass range="):
        probe.frames(video / 255)
    with pytest.raises(ValueError, match="pass layout="):
        probe.frames(video.transpose(0, 3, 1, 2))


def test_a_forced_token_has_the_type_of_the_one_given():
    import torch

    probe = Probe(Job(forced=[[[1], [1, 2], [1, 2], [1]]]))
    for _ in probe.steps():
        assert probe.token(0, logits=np.array([3.0, 1.0])) == 1
        assert probe.token([[0], [0]]) == [[1], [2]]
        assert probe.token(torch.zeros(2, 1, dtype=torch.long)).tolist() == [[1], [2]]
        assert type(probe.token(np.int32(0))) is np.int32
        assert probe.token(9) == 9  # past the reference's end
    assert probe.recorder.outputs()["tokens"][0] == {"step": 0, "ids": [0], "margins": [2.0]}
