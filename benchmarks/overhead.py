"""What the harness itself costs: processor time beside bare interpreters, and memory for each step of each run."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

STEPS = 100_000
MEASURED = """
import resource, sys
from harness.cli.main import main
try:
    main()
finally:
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024, file=sys.stderr)
"""


def empty(probe, *, tag):
    for _ in probe.steps():
        pass


def one_token(probe, *, tag):
    for step in probe.steps():
        with probe.stage("decode"):
            probe.token(step % 50_000)


def cpu_s(command, folder=None):
    """Of the whole process tree. Also returns what it wrote to standard error."""
    before = os.times()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4]), done.stderr


def study(function, steps):
    """An accuracy run and four rounds of two variants. Returns processor seconds, the harness's peak, and its runs."""
    source = Path(__file__).read_text()
    keys = {"workload": f"work.py:{function}", "settings": {"tag": 0}, "candidates": [{"set": {"tag": 1}}]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "work.py").write_text(source[source.index("def empty") : source.index("def cpu_s")])
        Path(folder, "study.yaml").write_text(json.dumps({**keys, "rounds": 4, "steps": steps}))
        seconds, said = cpu_s([sys.executable, "-c", MEASURED, "run", "study.yaml", "--out", "result"], folder)
        return seconds, int(said.split()[-1]), len(list(Path(folder, "result/runs").iterdir()))


def main():
    ours, bare = [], []
    for _ in range(7):
        seconds, _, runs = study("empty", 8)
        ours.append(seconds / runs)  # a study may add a confirmation
        bare.append(sum(cpu_s([sys.executable, "-c", "pass"])[0] for _ in range(runs)) / runs)
    ours_s, bare_s = statistics.median(ours), statistics.median(bare)
    print(f"each run of an empty workload: {ours_s:.3f} s, {ours_s / bare_s:.1f}x a bare interpreter's {bare_s:.3f} s")
    for function in ("empty", "one_token"):
        (_, few_bytes, _), (seconds, many_bytes, runs) = study(function, 8), study(function, STEPS)
        each = (many_bytes - few_bytes) / STEPS / runs
        print(f"{function}, {runs} runs of {STEPS:,} steps: {each:.0f} bytes for each step, in {seconds:.0f} s")


if __name__ == "__main__":
    main()
