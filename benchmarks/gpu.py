"""On one device, with random weights: our speedups beside a bare loop's, and our clock beside torch.utils.benchmark."""

import argparse
import math
import statistics
import sys

import bare
import torch
from torch.utils import benchmark


def make_step(device, side):
    matrix = torch.randn(side, side, device=device, generator=torch.Generator(device).manual_seed(0)) / side**0.5
    return lambda: torch.linalg.matrix_power(matrix, 16)


def generate(probe, *, device, side):
    step = make_step(device, side)
    for _ in probe.steps():
        with probe.stage("work"):
            product = step()
        probe.tensor("corner", product[:4, :4])


def compare_speedups(device):
    """Returns the widest gap. A CPU has no graphs, and nothing to overlap."""
    settings = {"device": device, "width": 1024 if device == "cuda" else 128, "graph": False}
    gaps = []
    if device == "cuda":
        gaps.append(bare.compare("random_model:generate", settings, {"CUDA graphs": {"graph": True}}, 3, 30))
    settings |= {"graph": device == "cuda", "host_work": 5000, "overlap": False}
    gaps.append(bare.compare("random_model:generate", settings, {"overlap": {"overlap": True}}, 3, 30))
    return max(gaps)


def compare_clocks(device, studies):
    settings = {"device": device, "side": 4096 if device == "cuda" else 1024}
    timer = benchmark.Timer("step()", globals={"step": make_step(**settings)}, num_threads=torch.get_num_threads())
    results, peer = {"solo": [], "turns": []}, []
    for _ in range(studies):
        for mode, found in results.items():
            found.append(bare.study("gpu:generate", settings, {}, "--twin", mode=mode, warmup=5, steps=30, rounds=5))
            peer.append(timer.blocked_autorange(min_run_time=2).median)
    for mode, found in results.items():
        step_s = statistics.median(result["baseline"]["measures"]["step_s"] for result in found)
        stage = statistics.median(
            r["baseline"]["stages_s"]["work"] / r["baseline"]["measures"]["mean_step_s"] for r in found
        )
        twins = [result["candidates"][0]["speedup"] for result in found]
        width = statistics.median(math.log(twin["high"] / twin["low"]) / 2 for twin in twins)
        print(f"{mode}: median step {step_s / statistics.median(peer) - 1:+.1%} from torch.utils.benchmark's")
        print(f"  the stage is {stage:.1%} of the step; the twin's interval has a half-width of {width:.2%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--studies", type=int, default=3, help="of the clock, in each mode")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("not run here: this needs a CUDA device")
    gap = compare_speedups(arguments.device)
    compare_clocks(arguments.device, arguments.studies)
    if gap > 0.03:
        sys.exit(f"a speedup was {gap:.1%} from the bare loop's, and the aim is 3%")


if __name__ == "__main__":
    main()
