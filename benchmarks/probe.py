"""What the probe adds to the times that it reports, beside a bare pair of clock readings."""

import statistics
import time

import numpy as np
import torch  # noqa: F401 - with torch loaded, the probe also looks for devices to wait for

from harness.worker.job import Job
from harness.worker.probe import Probe


def reported_us(body, steps):
    probe = Probe(Job(steps=steps))
    for step in probe.steps():
        body(probe, step)
    measured = probe.report().run.steps
    return statistics.median(step.seconds for step in measured) * 1e6


def stages(probe, _):
    for _ in range(100):
        with probe.stage("stage"):
            pass


def tokens(probe, _):
    for token in range(100):
        probe.token(token)


def main():
    readings = []
    for _ in range(100_000):
        began = time.perf_counter()
        readings.append(time.perf_counter() - began)
    print(f"two clock readings: {statistics.median(readings) * 1e6:.2f} us")
    empty = reported_us(lambda probe, step: None, 20_000)
    print(f"an empty step: {empty:.2f} us")
    print(f"each stage: {(reported_us(stages, 2_000) - empty) / 100:.2f} us")
    print(f"each token: {(reported_us(tokens, 2_000) - empty) / 100:.2f} us")
    frame = np.random.default_rng(0).integers(0, 256, (1, 720, 1280, 3), dtype=np.uint8)
    print(f"a 720p frame in a timed run: {reported_us(lambda probe, _: probe.frames(frame), 2_000):.1f} us")


if __name__ == "__main__":
    main()
