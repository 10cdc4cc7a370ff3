"""Operators of some microseconds, beside `timeit`. And what five shapes of three kernels cost."""

import importlib
import os
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from statistics import median

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for timeit. On two threads so short an operator has no one time
import numpy as np

import harness

del os.environ["OPENBLAS_NUM_THREADS"]

CHANCE = np.random.default_rng(0)


def timeit_us(functions, given):
    """The mean call of each, twice. That is done before our study and after it, as machines drift."""
    return [[timeit.timeit(partial(each, given), number=10_000) * 100 for each in functions] for _ in range(2)]


def beside_timeit(folder):
    weights = CHANCE.random((128, 128), np.float32)
    halves = weights[:64].copy(), weights[64:].copy()

    def in_halves(x):
        return x[:, :64] @ halves[0] + x[:, 64:] @ halves[1]

    def whole(x):
        return x @ weights

    given = CHANCE.random((44, 128), np.float32)
    functions, ratios = [in_halves, whole], []
    for number in range(7):
        times = timeit_us(functions, given)
        out = folder / f"short{number}"
        report = harness.ab(*functions, inputs=[given], threads=1, rounds=3, out=out, progress=False)
        ours = [1e6 * measures["mean_step_s"] for measures in (report.baseline, report.candidates[0].measures)]
        theirs = [median(own) for own in zip(*times, *timeit_us(functions, given), strict=True)]
        speedup = report.candidates[0].speedup.estimate
        ratios.append((ours[0] / theirs[0], ours[1] / theirs[1], speedup / (theirs[0] / theirs[1])))
        print(f"ours {ours[0]:.1f} and {ours[1]:.1f} µs; timeit {theirs[0]:.1f} and {theirs[1]:.1f} µs")
    print(
        "ours over timeit's, in each time and in the speedup:", *(f"{median(r):.2f}" for r in zip(*ratios, strict=True))
    )


def five_shapes(folder, library):
    weights = library.asarray(CHANCE.random((1024, 1024), np.float32))
    transposed = library.asarray(np.ascontiguousarray(np.asarray(weights).T))

    def matmul(x):
        return x @ weights

    def pretransposed(x):
        return (transposed @ x.T).T

    def blocked(x):
        return library.concatenate([x @ weights[:, at : at + 256] for at in range(0, 1024, 256)], axis=1)

    sizes, began = (1, 16, 128, 512, 2048), time.perf_counter()
    cases = {f"M={m}": [library.asarray(CHANCE.random((m, 1024), np.float32)) for _ in range(3)] for m in sizes}
    out, work = folder / library.__name__, lambda x: {"flops": 2 * len(x) * 1024 * 1024}
    print(harness.ab(matmul, pretransposed, blocked, cases=cases, work=work, out=out, progress="-v" in sys.argv))
    runs = [path.read_text() for path in out.glob("runs/*.json")]
    launches, size = sum('"follows"' not in run for run in runs), sum(path.stat().st_size for path in out.rglob("*"))
    print(f"{library.__name__}: {time.perf_counter() - began:.0f} s, {launches} launches, {size / 1e6:.1f} MB\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        beside_timeit(Path(scratch))
        for library in ("numpy", "torch"):
            five_shapes(Path(scratch), importlib.import_module(library))
