"""A hundred edits that change nothing, tried one after another on the tests' scripted clock, and then a true gain."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("tests", "tests/measuring")]

from conftest import Project
from scripted import World
from test_try import Loop

NOISE = 0.05
"""Between processes."""
NOISY = f"own = world.chance.lognormvariate(0, {NOISE})\nplain = slow\nslow = lambda seed, s=1: plain(seed, s * own)\n"


def main():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        loop = Loop(Project(Path(folder)), World(Path(folder), patch), patch)
        base = f"{NOISY}infer = slow\n"
        loop.project.write("model.py", (loop.project.folder / "model.py").read_text() + base)
        loop.project.commit("Add noise")
        print(dict(Counter(loop.tries(f"{base}# {number}\n") for number in range(100))))
        print("then a gain of 1.25×:", loop.tries(f"{base}infer = lambda seed: slow(seed, 0.8)\n"))


if __name__ == "__main__":
    main()
