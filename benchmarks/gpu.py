"""Our clock beside torch.utils.benchmark on one device, and what taking turns does to intervals and times there."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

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


def study(settings, mode):
    with tempfile.TemporaryDirectory() as folder:
        keys = {"workload": f"{Path(__file__).resolve()}:generate", "settings": settings, "mode": mode}
        Path(folder, "study.yaml").write_text(json.dumps({**keys, "warmup": 5, "steps": 30, "candidates": []}))
        command = [sys.executable, "-m", "harness", "run", "study.yaml", "--twin", "--out", "result", "--json"]
        return json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--studies", type=int, default=3, help="in each mode")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("not run here: this needs a CUDA device")
    settings = {"device": arguments.device, "side": 4096 if arguments.device == "cuda" else 1024}
    timer = benchmark.Timer("step()", globals={"step": make_step(**settings)}, num_threads=torch.get_num_threads())
    results, peer = {"solo": [], "turns": []}, []
    for _ in range(arguments.studies):
        for mode, found in results.items():
            found.append(study(settings, mode))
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


if __name__ == "__main__":
    main()
