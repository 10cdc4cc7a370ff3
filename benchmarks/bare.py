"""The peer of `gpu.py` and `loops.py`: a workload's loop by the wall clock, with no probe. And our study of it."""

import contextlib
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent


class NoProbe:
    """A user would look at each array, and at the tokens when their step is over."""

    def __init__(self, warmup, steps):
        self.warmup, self.count = warmup, warmup + steps
        self.last_token = 0

    def steps(self):
        for step in range(self.count):
            if step == self.warmup:
                began = time.perf_counter()
            yield step
            int(self.last_token)
        self.seconds = time.perf_counter() - began

    def stage(self, name):
        return contextlib.nullcontext()

    def token(self, token, logits=None):
        self.last_token = token
        return token

    def tensor(self, name, array):
        array.__array__()


def loop_s(workload, settings, warmup, steps):
    """In a fresh process, as our runs are."""
    command = [sys.executable, __file__, json.dumps([workload, settings, warmup, steps])]
    return float(subprocess.run(command, capture_output=True, check=True).stdout)


def bare_speedup(workload, settings, change, warmup, steps, rounds):
    sides = (settings, settings | change)
    times = [[loop_s(workload, side, warmup, steps) for side in sides] for _ in range(rounds)]
    return statistics.geometric_mean(baseline_s / candidate_s for baseline_s, candidate_s in times)


def study(workload, settings, changes, *flags, **keys):
    """What `harness run --json` prints. `workload` is a built-in, or `module:function` in `workloads/`."""
    candidates = [{"name": name, "set": change} for name, change in changes.items()]
    if ":" in workload:
        workload = str(HERE / "workloads" / workload.replace(":", ".py:"))
    keys = {"workload": workload, "settings": settings, "candidates": candidates} | keys
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(json.dumps(keys))
        command = [sys.executable, "-m", "harness", "run", "study.yaml", "--out", "result", "--json", *flags]
        return json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)


def compare(workload, settings, changes, warmup, steps, rounds=5):
    """Prints each candidate's speedup beside a bare loop's. Returns how far apart the two were, at most.

    `warmup` and `steps` are the bare loop's. The study calibrates its own.
    """
    result = study(workload, settings, changes, rounds=rounds)
    gaps = []
    for verdict in result["candidates"]:
        ours = verdict["speedup"]["estimate"]
        bare = bare_speedup(workload, settings, changes[verdict["name"]], warmup, steps, rounds)
        gaps.append(ours / bare - 1)
        print(
            f"{verdict['name']}: {verdict['status']}, {ours:.2f}x; a bare loop {bare:.2f}x ({gaps[-1]:+.1%})",
            flush=True,
        )
    return max(map(abs, gaps))


if __name__ == "__main__":
    name, keywords, *counts = json.loads(sys.argv[1])
    module, function = name.split(":")
    sys.path.insert(0, str(HERE / "workloads"))
    probe = NoProbe(*counts)
    getattr(importlib.import_module(module), function)(probe, **keywords)
    print(probe.seconds)
