"""Runs the code that `harness tune` printed for a text model in a bare loop, and sets its gain beside the result's."""

import argparse
import contextlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness.analysis.timing.arm import Arms
from harness.analysis.verdict.decide import decision_of
from harness.present import wording
from harness.present.search import best_of
from harness.present.usage import usage
from harness.records.store import Store
from harness.workloads.items import built_in_items, read_items

ONCE = ("free =", "shapes =", "torch.onnx", "quantize_dynamic", "session =", "model.", "quantization.", "print")
LOOP = """
import json, time
texts = json.load(open("texts.json"))
for _ in range(2):
    began = time.perf_counter()
    for text in texts:
{}
print((time.perf_counter() - began) / len(texts))
"""


def step_s(code):
    """The code as it stands, and then its part that is for each input, on one text at a time."""
    each = [line for line in code[code.index("inputs =") :].splitlines() if not line.startswith(ONCE)]
    each[0] = re.sub(r"\[.*\]", "[text]", each[0])
    script = code + LOOP.format("\n".join(f"        {line}" for line in each))
    return float(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.split()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path)
    store = Store(parser.parse_args().result)
    result = store.load()
    file = result.manifest.baseline.settings.get("inputs")
    items = read_items(Path(file), "text") if file else built_in_items("text")
    bests, plain = best_of(result, decision_of(store, result)), usage(Arms(result)("baseline")).python
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("texts.json").write_text(json.dumps([item.input for item in items[:: max(len(items) // 96, 1)]]))
        times = [[step_s(code) for code in (plain, *(best.usage.python for best in bests))] for _ in range(2)]
    for index, best in enumerate(bests, 1):
        gain = statistics.geometric_mean(each[0] / each[index] for each in times)
        print(f"{best.verdict.name}: {wording.speedup(best.verdict.speedup)} in the result, {gain:.2f}× in a bare loop")


if __name__ == "__main__":
    main()
