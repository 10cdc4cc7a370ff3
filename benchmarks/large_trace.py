"""Time and peak memory to read a made-up trace of 500 MB, beside loading it with the standard library."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEAK_AT_EXIT = """
import atexit, sys
from harness.worker.timing import memory
atexit.register(lambda: print(memory.peak_rss_bytes()))
"""
READERS = {
    "harness profile": "from harness.cli.main import main; sys.argv.insert(1, 'profile'); main()",
    "json.load alone": "import json; json.load(open(sys.argv[1]))",
}


def write(path, size_bytes):
    kinds = [("cpu_op", "aten::linear"), ("cuda_runtime", "cudaLaunchKernel"), ("kernel", "gemm_128x64_tn")]
    with path.open("w") as file:
        file.write('{"traceEvents": [\n{}')
        count = 0
        while count % 3000 or file.tell() < size_bytes:
            category, name = kinds[count % 3]
            event = {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": count % 3, "ts": 1.7e12 + count * 4}
            file.write(",\n" + json.dumps({**event, "dur": 9.5, "args": {"External id": count, "correlation": count}}))
            count += 1
        file.write("]}")
    return count


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        print(f"{write(path, 500e6):,} events")
        for name, code in READERS.items():
            began = time.perf_counter()
            peak = int(subprocess.check_output([sys.executable, "-c", PEAK_AT_EXIT + code, path]).split()[-1])
            print(f"{name}: {time.perf_counter() - began:.0f} s, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
