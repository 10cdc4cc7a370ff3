"""Kills `run`, `keep` and `verdict --save` at seeded random moments. Then all must resume, build, and be whole."""

import argparse
import collections
import contextlib
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from harness.analysis.verdict.decide import stored_decision
from harness.records.store import Store, find_results

WORKLOAD = """
import time
def generate(probe, *, seconds):
    for step in probe.steps():
        time.sleep(seconds)
        probe.token(step)
"""
STUDY = {"workload": "work.py:generate", "rounds": 3, "steps": 2, "settings": {"seconds": 0.04}}
COMMANDS = {
    "run": "harness run study.yaml --out artifacts/r --resume",
    "keep": "harness keep artifacts/r",
    "save": "harness verdict artifacts/r --study study.yaml --save",
}
LATE = {"run": 0, "keep": 0.85, "save": 0.85}
"""The share of a command's time that goes to imports, in which a kill would show nothing."""


def start(command):
    return subprocess.Popen([sys.executable, "-m", *command.split()], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def finish(command):
    """Returns its seconds."""
    began, process = time.perf_counter(), start(command)
    said = process.communicate()[1]
    assert not process.returncode, said.decode()
    return time.perf_counter() - began


def write_study(bar):
    study = {**STUDY, "min_speedup": bar, "candidates": [{"name": "fast", "set": {"seconds": 0.005}}]}
    Path("study.yaml").write_text(json.dumps(study))


def survivors():
    here = str(Path.cwd())
    inside = [p for p in psutil.Process(1).children(True) if p.pid != psutil.Process().pid]
    alive = []
    for process in inside:
        with contextlib.suppress(psutil.Error):
            alive += [process] if process.cwd().startswith(here) else []
    return psutil.wait_procs(alive, timeout=5)[1]


def finished_runs():
    return {path.name for path in Path("artifacts/r/runs").glob("[!.]*.json")}


def check_results():
    """Each opens, and no verdict stands beside limits that are not its own."""
    for store in map(Store, [*find_results(Path("artifacts")), *find_results(Path("docs/results"))]):
        bar, decision = store.load().manifest.policy.min_speedup, stored_decision(store)
        assert not decision or (decision.candidates[0].status == "recommended") == (bar < 2), store.folder


def kill(name, after_s):
    """Returns whether it was still running."""
    process = start(COMMANDS[name])
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(after_s)
    process.kill()
    return process.wait() < 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--moments", type=int, default=200)
    chance, kills, moments = random.Random(0), collections.Counter(), parser.parse_args().moments
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("work.py").write_text(WORKLOAD)
        write_study(1.05)
        whole_s = {name: finish(command) for name, command in COMMANDS.items()}
        while kills.total() < moments:
            name = min(COMMANDS, key=kills.__getitem__)
            if name == "run":
                shutil.rmtree("artifacts")
                shutil.rmtree("docs")
            write_study(chance.choice([1.05, 100]) if name == "save" else 1.05)
            kills[name] += kill(name, whole_s[name] * chance.uniform(LATE[name], 1))
            assert not survivors()
            check_results()
            before = finished_runs()
            whole_s[name] = finish(COMMANDS[name]) if name != "run" else whole_s[name]
            if name == "run":
                finish(COMMANDS["run"])
                finish(COMMANDS["keep"])
            assert before <= finished_runs() and len(list(Path("docs/results").iterdir())) == 1
            assert not (drafts := list(Path().glob("**/.*.tmp"))), (name, drafts)
            check_results()
            finish("reportgen build --strict")
    print(f"{dict(kills)}: every result opened, resumed and built. Nothing was lost, left over or left running.")


if __name__ == "__main__":
    main()
