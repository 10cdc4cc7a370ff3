"""Build time and size for 100 and 1,000 made-up results, beside plain MkDocs building the same pages from disk."""

import gzip
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1] / "tests")

from made_up import result, side, stored

from harness.actions.keep import folder_bytes
from reportgen.site.builder import STARTER


def timed(folder, *command):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", *command], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def measure(count, folder):
    chance, ours, plain = random.Random(0), folder / "ours", folder / "plain"
    for number in range(count):
        candidates = {
            name: side(lambda *_, cost=cost: cost * chance.uniform(0.95, 1.05)) for name, cost in (("a", 0.5), ("b", 1))
        }
        stored(ours / "docs/results", result(candidates, number=number, model=f"org/model-{number % 10}", steps=8))
    config = (STARTER / "mkdocs.yml").read_text().replace("watch: [artifacts]\n", "")
    for root, text in ((ours, config), (plain, re.sub(r"  - gen-files:\n.*\n", "", config))):
        (root / "docs").mkdir(parents=True, exist_ok=True)
        (root / "docs/index.md").write_text("# Home")
        (root / "mkdocs.yml").write_text(text)
    (ours / "docs/.gen_pages.py").write_text((STARTER / "gen_pages.py").read_text())
    timed(ours, "reportgen", "export", plain / "docs/performance")
    ours_s, plain_s = (
        min(times)
        for times in zip(*([timed(root, "mkdocs", "build") for root in (ours, plain)] for _ in range(2)), strict=True)
    )
    size = folder_bytes(ours / "site")
    card = next(ours.glob("site/performance/models/*/index.html"))
    assets = re.findall(r'<(?:script src|link rel="(?:stylesheet|icon)" href)="([^"]+)"', card.read_text())
    files = [path.read_bytes() for path in (card, *(card.parent / asset for asset in assets))]
    search = [
        path.read_bytes()
        for path in [*ours.glob("site/search/*.json"), *ours.glob("site/assets/javascripts/workers/*.js")]
    ]
    print(f"{count} results: {ours_s:.1f} s, {ours_s / plain_s:.2f}x plain MkDocs; {size / 1e6:.0f} MB")
    for name, parts in (("a model card with its styles and scripts", files), ("search", search)):
        sent, raw = sum(len(gzip.compress(part)) for part in parts), sum(map(len, parts))
        print(f"  {name}: {sent / 1e3:.0f} kB with gzip, {raw / 1e3:.0f} kB without")
    return ours_s, size


def main():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure(count, Path(folder, str(count))) for count in (100, 1000))
    print(f"ten times the results: {large[0] / small[0]:.1f}x the time, {large[1] / small[1]:.1f}x the size")


if __name__ == "__main__":
    main()
