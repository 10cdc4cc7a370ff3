"""What the probe adds to the times that it reports, beside a bare pair of clock readings."""

import statistics
import tempfile
import time

import numpy as np
import torch  # noqa: F401 - with torch loaded, the probe also looks for devices to wait for

from harness.worker.job import Job
from harness.worker.probe import Probe


def reported_us(body, steps, **job):
    probe = Probe(Job(steps=steps, **job))
    for step in probe.steps():
        body(probe, step)
    measured = probe.measurements()["steps"]
    stage = statistics.median(sum(step["stages_s"].values()) for step in measured)
    return statistics.median(step["seconds"] for step in measured) * 1e6, stage * 1e6


def stages(probe, _):
    for _ in range(100):
        with probe.stage("stage"):
            pass


def main():
    readings = []
    for _ in range(100_000):
        began = time.perf_counter()
        readings.append(time.perf_counter() - began)
    print(f"two clock readings: {statistics.median(readings) * 1e6:.2f} us")
    empty, _ = reported_us(lambda probe, step: None, 20_000)
    print(f"an empty step: {empty:.2f} us")
    print(f"each stage: {(reported_us(stages, 2_000)[0] - empty) / 100:.2f} us")
    frames = np.random.default_rng(0).integers(0, 256, (200, 1, 720, 1280, 3), dtype=np.uint8)

    def store(probe, step):
        chunk = frames[step]
        with probe.stage("stage"):
            probe.frames(chunk)

    with tempfile.TemporaryDirectory() as folder:
        for name, blobs in (("only hashes", ""), ("stores", folder)):
            began = time.perf_counter()
            step, stage = reported_us(store, len(frames), blobs=blobs)
            real_us = (time.perf_counter() - began) / len(frames) * 1e6
            print(f"a step that {name} a 720p frame: {step:.2f} us, its stage {stage:.2f} us, of {real_us:.0f} us")


if __name__ == "__main__":
    main()
