"""Building and serving 100 and 1,000 made-up results, beside plain MkDocs with the same pages on disk."""

import gzip
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

sys.path[0] = str(Path(__file__).parents[1] / "tests")

from made_up import result, side, stored

from harness.actions.keep import folder_bytes
from reportgen.site.builder import STARTER


def timed(folder, *command):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-m", *command], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - began


def made_up(number, **keys):
    chance, costs = random.Random(number), {"a": 0.5, "b": 1}
    sides = {name: side(lambda *_, cost=cost: cost * chance.uniform(0.95, 1.05)) for name, cost in costs.items()}
    return result(sides, number=number, steps=8, **{"model": f"org/model-{number % 10}", **keys})


def wait_for(url, words):
    """The server holds a request back while it builds."""
    opener, began = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.perf_counter()
    while time.perf_counter() - began < 300:
        try:
            with opener.open(url) as answer:
                if words in answer.read().decode():
                    return time.perf_counter() - began
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError(f"{url} never said {words!r}")


def live(root, count, *, new_results):
    """From saving a file until its page is served: the median of five."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, url = [sys.executable, "-m", "mkdocs", "serve", "-a", f"127.0.0.1:{port}"], f"http://127.0.0.1:{port}/"
    times = {"an edit": []}
    with subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(url, "Home")
            for number in range(count, count + 5):
                time.sleep(2)
                (root / "docs/index.md").write_text(f"# Home, edit {number}")
                times["an edit"].append(wait_for(url, f"edit {number}"))
                if new_results:
                    fresh = stored(root / "drafts", made_up(number, name=f"fresh-{number}")).folder
                    time.sleep(2)
                    fresh.rename(root / "artifacts" / fresh.name)
                    times.setdefault("a new result", []).append(wait_for(f"{url}performance/", f"fresh-{number}"))
        finally:
            server.kill()
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def print_weights(ours):
    card = next(ours.glob("site/performance/models/*/index.html"))
    assets = re.findall(r'<(?:script src|link rel="(?:stylesheet|icon)" href)="([^"]+)"', card.read_text())
    page = [card, *(card.parent / asset for asset in assets)]
    search = [*ours.glob("site/search/*.json"), *ours.glob("site/assets/javascripts/workers/*.js")]
    for name, paths in (("a model card with its styles and scripts", page), ("search", search)):
        parts = [path.read_bytes() for path in paths]
        sent, raw = sum(len(gzip.compress(part)) for part in parts), sum(map(len, parts))
        print(f"  {name}: {sent / 1e3:.0f} kB with gzip, {raw / 1e3:.0f} kB without")


def measure(count, folder):
    ours, plain = folder / "ours", folder / "plain"
    for number in range(count):
        stored(ours / "docs/results", made_up(number))
    config = (STARTER / "mkdocs.yml").read_text()
    for root, text in (
        (ours, config),
        (plain, config.replace("- perfledger", "- literate-nav").replace("performance/index.md", "performance/")),
    ):
        for name in ("docs", "artifacts"):
            (root / name).mkdir(parents=True, exist_ok=True)
        (root / "docs/index.md").write_text("# Home")
        (root / "mkdocs.yml").write_text(text)
    timed(ours, "reportgen", "export", plain / "docs/performance")
    builds = [[timed(root, "mkdocs", "build") for root in (ours, plain)] for _ in range(2)]
    ours_s, plain_s = map(min, zip(*builds, strict=True))
    size = folder_bytes(ours / "site")
    print(f"{count} results: a build takes {ours_s:.1f} s, {ours_s / plain_s:.2f}x plain MkDocs; {size / 1e6:.0f} MB")
    print_weights(ours)
    peer_s = live(plain, count, new_results=False)["an edit"]
    for name, seconds in live(ours, count, new_results=True).items():
        print(f"  served, {name} shows in {seconds:.1f} s: {seconds / peer_s:.2f}x plain MkDocs's {peer_s:.1f} s")


def main():
    with tempfile.TemporaryDirectory() as folder:
        for count in (100, 1000):
            measure(count, Path(folder, str(count)))


if __name__ == "__main__":
    main()
