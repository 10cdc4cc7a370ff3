"""Each addition is made in a copy of the source, in the one place that docs/architecture.md names."""

import ast
import inspect
import shutil

import pytest
from conftest import ROOT, found, ruled

from harness.analysis.verdict.findings import KINDS
from harness.present import findings
from harness.present.quality import outputs


class Source:
    def __init__(self, folder):
        self.folder = folder

    def write(self, name, code):
        (self.folder / name).write_text(code)

    def insert(self, name, after, line):
        path = self.folder / name
        path.write_text(path.read_text("utf-8").replace(after, after + line, 1), "utf-8")

    def append(self, name, code):
        with (self.folder / name).open("a") as file:
            file.write(code)


@pytest.fixture
def source(project, tmp_path):
    for name in ("harness", "reportgen"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name)
    project.env["PYTHONPATH"] = str(tmp_path / "source")
    return Source(tmp_path / "source")


def page(project, name):
    project.call("reportgen", "build", "--strict")
    return (project.folder / f"site/models/m/{name}/index.html").read_text()


STEPS = """
def generate(probe, *, cost=1.0, worst=1.0):
    for step in probe.steps():
        spend(probe, worst if step == 9 else cost)
        probe.token(step)
"""


def test_a_measure_is_one_row(project, source):
    row = '    "worst_step_s": _time("Worst step", lambda t: max(t.seconds), goal=True, headline=True),\n'
    source.insert("harness/analysis/timing/measures.py", "MEASURES = Measures({\n", row)
    candidate = {"name": "c", "set": {"cost": 0.5, "worst": 3}}
    project.study(STEPS, model="m", steps=20, goal={"worst_step_s": 2}, candidates=[candidate])
    verdict = project.run()["c"]
    assert verdict["status"] == "opt-in" and verdict["measures"]["worst_step_s"] == pytest.approx(3, rel=0.1)
    assert found(verdict, "price", shift={"measure": "worst_step_s"}) and found(verdict, "missed-goal", goal=2)
    assert "worst step rises" in page(project, "acceptance") and "Worst step" in page(project, ".")


WORDS = """
from harness.quality.comparator import Comparator
from harness.records.quality import OutputComparison, Series


class Words(Comparator):
    kind = "words"
    suffixes = (".txt",)

    def compare(self, name, reference, candidate):
        pairs = zip(reference.files(self.suffixes)[name], candidate.files(self.suffixes)[name], strict=True)
        wrong = [len(set(a.read_text().split()) ^ set(b.read_text().split())) for a, b in pairs]
        return OutputComparison(kind=self.kind, name=name, series={"score": Series(values=wrong)})
"""
TRANSCRIPT = """
import pathlib, tempfile
def generate(probe, *, cost=1.0, text="a b c"):
    for step in probe.steps():
        spend(probe, cost)
        with tempfile.TemporaryDirectory() as folder:
            pathlib.Path(folder, "said.txt").write_text(text)
            probe.file("said.txt", pathlib.Path(folder, "said.txt"))
"""


def test_a_kind_of_output_is_one_module(project, source):
    source.write("harness/quality/kinds/words.py", WORDS)
    candidates = [{"set": {"cost": 0.5, "text": text}} for text in ("c  b a", "a b x")]
    project.study(TRANSCRIPT, model="m", limits={"scores": {"said.txt": {"max": 0}}}, candidates=candidates)
    reordered, wrong = project.run().values()
    assert reordered["status"] == "recommended"
    assert ruled(wrong, "rejected", "score-missed", output="said.txt", worst=2)
    assert "said.txt" in page(project, "acceptance")


FINDING = '''

class TooGoodToBeTrue(Missing):
    """The speedup is past belief."""

    example = "It gains 50×."
    advice = "Check that it does the work."
    times: int

    @classmethod
    def in_comparison(cls, comparison):
        if comparison.speedup and comparison.speedup.above(10):
            yield cls(times=round(comparison.speedup.estimate, -1))
'''


def test_a_kind_of_finding_is_one_class(project, source):
    source.append("harness/analysis/verdict/findings/evidence.py", FINDING)
    project.study(STEPS, model="m", settings={"cost": 100}, candidates=[{"set": {"cost": 50}}, {"set": {"cost": 5}}])
    modest, huge = project.run().values()
    assert modest["status"] == "recommended" and ruled(huge, "deferred", "too-good-to-be-true", times=20)
    assert huge["gate"]["outcome"] == "no-evidence"
    assert "Too good to be true (times=20)" in page(project, "acceptance")
    assert "Check that it does the work." in (project.folder / "site/reasons/index.html").read_text()


def test_each_kind_of_finding_has_words_of_its_own():
    source = inspect.getsource(findings) + inspect.getsource(outputs)
    cases = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.MatchClass)]
    explained = {ast.unparse(case.cls).rpartition(".")[2] for case in cases}
    assert {kind.__name__ for kind in KINDS.values()} == explained


PIXELS = """
import numpy as np
def generate(probe, *, spot=0):
    for step in probe.steps():
        frame = np.full((1, 16, 16, 3), 100, "uint8")
        frame[0, 0, 0] += spot
        probe.frames(frame)
"""
METRIC = """
def score(reference, candidate):
    return float(abs(reference.astype(int) - candidate).max())
"""
IMPORTER = """
from harness.importers.base import Benchmark
FORMAT = TITLE = "stopwatch"
def read(source):
    if found := source.having("lap"):
        return [Benchmark(metrics={"step_s": found[0]["lap"]})]
"""
PAGE = """
def pages(site, model):
    yield site.page(f"{model.address}cost/", "page.md", "Cost", model=model)
"""


def test_a_frame_metric_an_importer_and_a_page_are_one_module_and_one_line(project, source):
    source.write("harness/quality/frames/peak.py", METRIC)
    row = '    "peak": _scored("peak", "Peak error", higher_is_better=False),\n'
    source.insert("harness/analysis/quality/metrics.py", "METRICS = {\n", row)
    source.write("harness/importers/tools/stopwatch.py", IMPORTER)
    source.insert("harness/importers/reading.py", "IMPORTERS = [\n", '    "stopwatch",\n')
    source.write("reportgen/pages/cost.py", PAGE)
    source.insert("reportgen/site/section.py", "PAGES = [\n", '    "cost",\n')

    project.study(PIXELS, model="m", limits={"peak": 5}, previews=[], candidates=[{"set": {"spot": 9}}])
    assert ruled(project.run("--quick")["spot=9"], "rejected", "limit-missed", metric="peak", worst=9, frame=0)
    imported = project.json("harness", "import", project.write("laps.json", '{"lap": 2}'))
    assert (imported["format"], imported["runs"][0]["metrics"]) == ("stopwatch", {"step_s": 2})
    acceptance = page(project, "acceptance")
    assert 'href="../cost/"' in acceptance and "Peak error" in acceptance
