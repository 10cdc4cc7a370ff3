"""A metric, an importer and a page each take one new module and one line, as docs/architecture.md says."""

import shutil

from conftest import ROOT

ADDITIONS = [
    (
        "harness/quality/peak.py",
        "def score(reference, candidate):\n    return float(abs(reference.astype(int) - candidate).max())\n",
        "harness/analysis/metrics.py",
        "METRICS = {\n",
        '    "peak": _scored("peak", "Peak error", higher_is_better=False),\n',
    ),
    (
        "harness/importers/stopwatch.py",
        "from harness.importers.base import Benchmark\nFORMAT = TITLE = 'stopwatch'\ndef read(source):\n"
        "    if found := source.having('lap'):\n        return [Benchmark(metrics={'step_s': found[0]['lap']})]\n",
        "harness/importers/reading.py",
        "IMPORTERS = [\n",
        '    "stopwatch",\n',
    ),
    (
        "reportgen/pages/cost.py",
        "def pages(site):\n    for model in site.catalogue.judged:\n"
        "        yield site.page(f'{model.address}cost/', 'page.md', 'Cost', model=model)\n",
        "reportgen/site/section.py",
        "PAGES = [\n",
        '    "cost",\n',
    ),
]
WORKLOAD = """
import numpy as np
def generate(probe, *, spot=0):
    for step in probe.steps():
        frame = np.full((1, 16, 16, 3), 100, "uint8")
        frame[0, 0, 0] += spot
        probe.frames(frame)
"""


def test_one_module_and_one_line(project, tmp_path):
    copy = tmp_path / "source"
    for name in ("harness", "reportgen"):
        shutil.copytree(ROOT / name, copy / name)
    for module, code, registry, after, line in ADDITIONS:
        (copy / module).write_text(code)
        (copy / registry).write_text((copy / registry).read_text("utf-8").replace(after, after + line, 1), "utf-8")
    project.env["PYTHONPATH"] = str(copy)
    project.study(WORKLOAD, model="m", limits={"peak": 5}, previews=[], candidates=[{"set": {"spot": 9}}])
    assert "Peak error is 9.00 at frame 0" in project.run("--quick")["spot=9"]["reasons"][0]
    imported = project.json("harness", "import", project.write("laps.json", '{"lap": 2}'))
    assert (imported["format"], imported["runs"][0]["metrics"]) == ("stopwatch", {"step_s": 2})
    project.call("reportgen", "build", "--strict")
    assert 'href="../cost/"' in (page := (project.folder / "site/models/m/summary/index.html").read_text())
    assert "Peak error" in page
