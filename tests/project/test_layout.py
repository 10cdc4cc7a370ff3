"""The source stays easy to find one's way in."""

import collections
import graphlib
import re

import grimp
from conftest import ROOT

PACKAGES = ("harness", "reportgen")


def test_no_files_import_one_another_in_a_circle():
    """Imports inside functions and for type checking count too."""
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) - {module} for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports) > 300


def test_no_folder_holds_much_over_15_modules():
    files = [file for top in (*PACKAGES, "tests", "benchmarks") for file in (ROOT / top).rglob("[!_]*.py")]
    assert {folder: n for folder, n in collections.Counter(file.parent for file in files).items() if n > 17} == {}


def test_each_workload_that_a_benchmark_names_is_there():
    """The benchmarks take too long to run in the tests."""
    source = "".join(file.read_text() for file in (ROOT / "benchmarks").glob("*.py"))
    named = set(re.findall(r'"([a-z_]+):([a-z_]+)"', source))
    assert len(named) > 5
    for module, function in named:
        assert f"def {function}(" in (ROOT / f"benchmarks/workloads/{module}.py").read_text()
