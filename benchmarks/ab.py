"""How long `harness ab` takes to decide on commands of 100 and 200 ms, beside hyperfine's default run."""

import json
import statistics
import subprocess
import sys
import tempfile
import time

COMMANDS = ["sleep 0.2; echo 42", "sleep 0.1; echo 42"]


def timed(*command):
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        done = subprocess.run([*command, *COMMANDS], cwd=folder, check=True, capture_output=True, text=True)
        return time.perf_counter() - began, done.stdout


def main():
    runs = [(timed(sys.executable, "-m", "harness", "ab", "--json"), timed("hyperfine")) for _ in range(3)]
    ours_s, peer_s = (statistics.median(seconds for seconds, _ in side) for side in zip(*runs, strict=True))
    verdicts = [json.loads(printed)["candidates"][0] for (_, printed), _ in runs]
    print(f"harness ab: {ours_s:.1f} s, {ours_s / peer_s:.2f}x hyperfine's {peer_s:.1f} s")
    print(", ".join(f"{verdict['status']} at {verdict['speedup']['estimate']:.2f}x" for verdict in verdicts))


if __name__ == "__main__":
    main()
