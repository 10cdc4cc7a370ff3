"""Verdicts under a competing load that comes and goes, beside sequential rounds and pyperf. It takes 20 minutes."""

import argparse
import contextlib
import math
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time

import bare
from workloads.busy import work

STEP_S, STEPS = 0.06, 10


def compete(seed):
    """On and off, for 0.2 to 3 seconds at a time."""
    chance = random.Random(seed)
    while True:
        until = time.monotonic() + chance.uniform(0.2, 3)
        while time.monotonic() < until:
            work(10_000)
        time.sleep(chance.uniform(0.2, 3))


@contextlib.contextmanager
def competing_load():
    processes = [
        multiprocessing.Process(target=compete, args=(seed,), daemon=True) for seed in range(os.cpu_count() + 1)
    ]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()


def calibrate():
    times = []
    for _ in range(20):
        began = time.perf_counter()
        work(200_000)
        times.append(time.perf_counter() - began)
    return round(200_000 * STEP_S / min(times))


def study(iterations, *, gain=1.0, rounds=5, mode="turns"):
    changes = {"candidate": {"iterations": round(iterations / gain)}}
    return bare.study("busy:generate", {"iterations": iterations}, changes, mode=mode, rounds=rounds, steps=STEPS)


def pyperf_change(iterations):
    """The change that pyperf reports between two measurements of the same code, with the same processes and steps."""
    with tempfile.TemporaryDirectory() as folder:
        pyperf, files = [sys.executable, "-m", "pyperf"], [f"{folder}/{name}.json" for name in "ab"]
        for file in files:
            options = ["-q", "-p", "5", "-n", str(STEPS), "-w", "1", "-l", "1", "-o", file]
            setup = f"import sys; sys.path.insert(0, {str(bare.HERE)!r}); from workloads.busy import work"
            subprocess.run(
                [*pyperf, "timeit", *options, "-s", setup, f"work({iterations})"], capture_output=True, check=True
            )
        report = subprocess.run([*pyperf, "compare_to", *files], capture_output=True, text=True, check=True).stdout
    return None if "not significant" in report else float(report.split(": ")[-1].partition("x")[0])


def describe(name, results):
    verdicts = [result["candidates"][0] for result in results]
    speedups = [verdict["speedup"] for verdict in verdicts]
    width = statistics.median(math.log(speedup["high"] / speedup["low"]) for speedup in speedups)
    statuses = [verdict["status"] for verdict in verdicts]
    print(
        f"{name}: { ({status: statuses.count(status) for status in sorted(set(statuses))}) } of {len(results)}; "
        f"{sum(not s['low'] <= 1 <= s['high'] for s in speedups)} intervals exclude 1; "
        f"median half-width {width / 2:.1%}; "
        f"median estimate {statistics.median(s['estimate'] for s in speedups):.3f}",
        flush=True,
    )
    return width


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=10, help="of each kind; four times as many of identical code")
    count = parser.parse_args().studies
    iterations = calibrate()
    quiet = [
        [study(iterations, mode=mode, rounds=2)["baseline"]["measures"]["mean_step_s"] for mode in ("turns", "solo")]
        for _ in range(15)
    ]
    low, middle, high = statistics.quantiles(turns / solo - 1 for turns, solo in quiet)
    print(
        f"no added load: interleaving shifts the mean step by {middle:+.1%} (quartiles {low:+.1%}, {high:+.1%})",
        flush=True,
    )
    if not count:
        return
    same, faster, solo, peer = [], [], [], []
    with competing_load():
        for _ in range(count):
            same += [study(iterations) for _ in range(4)]
            faster.append(study(iterations, gain=1.15, rounds=7))
            solo.append(study(iterations, mode="solo"))
            peer.append(pyperf_change(iterations))
    narrow = describe("identical code, interleaved", same)
    describe("15% gain, interleaved, 7 rounds", faster)
    wide = describe("identical code, sequential", solo)
    print(f"intervals are {wide / narrow:.1f}x narrower when interleaved")
    turns_s, solo_s = (
        statistics.median(r["baseline"]["measures"]["mean_step_s"] for r in side) for side in (same, solo)
    )
    print(f"under load: interleaving shifts the mean step by {turns_s / solo_s - 1:+.1%}")
    changes = [change for change in peer if change]
    print(
        f"identical code, pyperf: a significant change in {len(changes)} of {count}, up to {max(changes, default=1)}x"
    )


if __name__ == "__main__":
    main()
