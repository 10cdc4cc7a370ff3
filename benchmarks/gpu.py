"""Every check that needs a GPU, in one table: the tests, and our speedups beside a bare loop's. No downloads."""

import argparse
import math
import statistics
import subprocess
import sys
import time

import bare
import torch
from torch.utils import benchmark
from workloads.powers import make_step

from harness.cli.display import print_table

CHANGES = {
    "compile": {"compile": True},
    "CUDA graphs": {"graph": True},
    "overlap": {"overlap": True},
    "SDPA in bfloat16": {"sdpa": True},
    "int8": {"int8": True},
}
AIM = 0.05
WORKLOAD = "random_model:generate"


def row(check, status, ours="", loop="", apart="", note=""):
    return {"Check": check, "Status": status, "Ours": ours, "Bare loop": loop, "Apart": apart, "Note": note}


def run_tests():
    command = [sys.executable, "-m", "pytest", "--quiet", "-m", "gpu", "tests/measuring/test_gpu_studies.py"]
    done = subprocess.run(command, cwd=bare.HERE.parent, capture_output=True, text=True, check=False)
    if done.returncode:
        print(done.stdout[-4000:])
    summary = done.stdout.strip().rpartition("\n")[2]
    status = "failed" if done.returncode else "passed" if "passed" in summary else "not run here"
    return row("pytest -m gpu", status, note=summary), not done.returncode


def compare_speedups(device):
    """One study, so that all the changes share the baseline's runs. A CPU has no graphs."""
    settings = {"device": device, "width": 1024 if device == "cuda" else 128}
    changes = {name: change for name, change in CHANGES.items() if device == "cuda" or "graph" not in change}
    candidates = [{"name": name, "set": change} for name, change in changes.items()]
    candidates[-1] |= {"class": "quantization", "approved": "Any change within the default limits."}
    keys = {"rounds": 3, "compiler_cache": "once", "control": {"dtype": "float32"}, "candidates": candidates}
    result = bare.study(WORKLOAD, settings, {}, **keys)
    baseline_s = bare.loop_s(WORKLOAD, settings, 3, 40)
    for verdict in result["candidates"]:
        name, harmed = verdict["name"], verdict["gate"]["outcome"] in ("failed", "quality", "no-evidence")
        if harmed or not verdict["speedup"]:
            yield row(name, verdict["status"], note=verdict["reasons"][0]), False
            continue
        ours, loop = verdict["speedup"]["estimate"], baseline_s / bare.loop_s(WORKLOAD, settings | changes[name], 3, 40)
        figures = f"{ours:.2f}×", f"{loop:.2f}×", f"{ours / loop - 1:+.1%}"
        yield row(name, verdict["status"], *figures, verdict["reasons"][0]), abs(ours / loop - 1) <= AIM


def compare_clocks(device, studies):
    settings = {"device": device, "side": 4096 if device == "cuda" else 1024}
    timer = benchmark.Timer("step()", globals={"step": make_step(**settings)}, num_threads=torch.get_num_threads())
    results, peer = {"solo": [], "turns": []}, []
    for _ in range(studies):
        for mode, found in results.items():
            found.append(bare.study("powers:generate", settings, {}, "--twin", mode=mode, warmup=5, steps=30, rounds=5))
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
    parser.add_argument("--clocks", action="store_true", help="in their place, our clock beside torch.utils.benchmark")
    arguments, began = parser.parse_args(), time.monotonic()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        sys.exit("not run here: this needs a CUDA device")
    if arguments.clocks:
        return compare_clocks(arguments.device, 3)
    rows, passed = zip(run_tests(), *compare_speedups(arguments.device), strict=True)
    device = torch.cuda.get_device_name() if arguments.device == "cuda" else arguments.device
    print_table(rows, f"{device}, torch {torch.__version__}, in {time.monotonic() - began:.0f} s")
    if not all(passed):
        sys.exit(f"a check failed, or a speedup was over {AIM:.0%} from the bare loop's")


if __name__ == "__main__":
    main()
