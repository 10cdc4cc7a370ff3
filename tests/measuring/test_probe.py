import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness.worker.job import Job
from harness.worker.outputs.storage import Storage
from harness.worker.probe import Probe


class Lazy:
    def __init__(self, world):
        self.world = world

    def __array__(self, dtype=None, copy=None):
        self.world.work(0.5)
        return np.zeros((2, 4, 4, 3), np.uint8)


@pytest.mark.parametrize("check", [False, True])
def test_lazy_work_is_on_the_clock_and_only_the_accuracy_run_stores(world, monkeypatch, tmp_path, check):
    store = Storage.array
    monkeypatch.setattr(Storage, "array", lambda *arguments: world.work(50) or store(*arguments))
    probe = Probe(Job(warmup=1, steps=2, check=check, blobs=str(tmp_path)))
    world.work(7)
    began = world.now
    for _ in probe.steps():
        with probe.stage("outer"):
            world.work(1)
            for _ in range(2):
                with probe.stage("inner"):
                    probe.frames(Lazy(world))
        probe.tensor("x", Lazy(world))
    assert world.now - began == 7.5 + 450 * check
    world.work(4)
    run = probe.report().run
    assert (run.startup_s, run.first_output_s, run.teardown_s) == (7, 8.5, 4)
    assert [(step.phase, step.seconds, step.stages_s, step.frames) for step in run.steps] == [
        (phase, 2.5, {"outer": 2, "outer/inner": 1}, 4) for phase in ("warmup", "steady", "steady")
    ]
    assert len(list(tmp_path.iterdir())) == check  # equal arrays are stored once


def test_stages_of_threads_and_tasks_do_not_nest_in_one_another():
    probe = Probe(Job())

    async def task(name):
        with probe.stage(name):
            await asyncio.sleep(0)

    async def both():
        await asyncio.gather(task("a"), task("b"))

    for _ in probe.steps():
        with ThreadPoolExecutor() as pool:  # the browser's driver may have a loop in this thread
            pool.submit(asyncio.run, both()).result()
        with probe.stage("c"):
            thread = threading.Thread(target=lambda: asyncio.run(task("d")))
            thread.start()
            thread.join()
    assert sorted(probe.report().run.steps[0].stages_s) == ["a", "b", "c", "d"]


def test_the_cache_fills_before_each_window_mark():
    probe = Probe(Job(warmup=1, steps=7))
    for step in probe.steps():
        if step == 4:
            probe.mark("reset")
        if step in (2, 3, 6, 7):
            probe.mark("window")
    phases = [step.phase for step in probe.report().run.steps]
    assert phases == ["warmup", "fill", "steady", "steady", "fill", "fill", "steady", "steady"]


def test_layouts_and_ranges_give_the_same_frames(tmp_path):
    import torch
    from PIL import Image

    video = np.random.default_rng(0).integers(0, 256, (2, 5, 6, 3), dtype=np.uint8)
    tensor = torch.from_numpy(video).permute(3, 0, 1, 2)[None]
    for arguments in (
        (tensor / 127.5 - 1, (-1, 1), "BCTHW"),
        (tensor.bfloat16(), (0, 255), "BCTHW"),
        ([Image.fromarray(frame) for frame in video],),
        (list(video.transpose(0, 3, 1, 2)), None, "TCHW"),
        (video.tolist(), (0, 255)),
    ):
        probe = Probe(Job(check=True, blobs=str(tmp_path)))
        probe.frames(*arguments)
        stored = [np.load(tmp_path / array.blob) for array in probe.report().outputs.frames]
        assert np.concatenate(stored) == pytest.approx(video, abs=1e-4)
    with pytest.raises(ValueError, match="pass range="):
        probe.frames(video / 255)
    with pytest.raises(ValueError, match="pass layout="):
        probe.frames(video.transpose(0, 3, 1, 2))


def test_a_forced_token_has_the_type_of_the_one_given():
    import torch

    probe = Probe(Job(check=True, forced=[[[1], [1, 2], [1, 2], [1]]]))
    for _ in probe.steps():
        assert probe.token(0, logits=np.array([3.0, 1.0])) == 1
        assert probe.token([[0], [0]]) == [[1], [2]]
        assert probe.token(torch.zeros(2, 1, dtype=torch.long)).tolist() == [[1], [2]]
        assert type(probe.token(np.int32(0))) is np.int32
        assert probe.token(9) == 9  # past the reference's end
    assert vars(probe.report().outputs.tokens[0]) == {"step": 0, "ids": [0], "margins": [2.0]}
