"""The lines of a sweep: what ran under several loads, whether we measured it or another tool did."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.identity import Listed, series_of
from harness.analysis.timing.conditions import LENGTHS
from harness.analysis.timing.loads import Point, load_name
from harness.analysis.timing.samples import sample_of_benchmark
from harness.present import wording
from reportgen.catalogue.entry import Entry


@dataclass(frozen=True)
class Line:
    name: str
    points: list[Point]
    """From the lightest load."""
    colour: int
    lengths: str = ""
    """Of an imported line's prompts and replies."""


def measured_lines(entry: Entry) -> list[Line]:
    """One for each variant, and for each of its cases that differ in more than their load."""
    lines = []
    for index, arm in enumerate(entry.arms if entry.decision.load else ()):
        by_rest = defaultdict(list)
        for point in arm.sweep:
            by_rest[point.case.replace(point.load, "").strip(":, ")].append(point)
        for rest, points in by_rest.items():
            lines.append(Line(f"{arm.name}, {rest}" if len(by_rest) > 1 else arm.name, points, index))
    return lines


def imported_lines(runs: Sequence[Listed]) -> list[Line]:
    """Nothing where they would be a single run."""
    lines = []
    series = series_of(run for run in runs if load_name(run.benchmark.settings))
    for index, (name, own) in enumerate(series.items(), 1):
        loads = defaultdict(list)
        for run in own:
            loads[run.place].append(sample_of_benchmark(run.benchmark))
        points = sorted((Point(*load) for load in loads.items()), key=lambda point: point.weight)
        lines.append(Line(name, points, index, wording.listing(list(filter(None, map(own[0].labels.get, LENGTHS))))))
    return lines if sum(map(len, series.values())) > 1 else []
