"""The lines of a sweep: what ran under several loads, whether we measured it or another tool did."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness.analysis.timing.conditions import CONDITIONS, LENGTHS, same_condition
from harness.analysis.timing.loads import Point, load_name
from harness.analysis.timing.samples import sample_of_benchmark
from harness.present import wording
from harness.records.manifest import Imported
from harness.records.run import Reported
from reportgen.catalogue.entry import Entry

Labels = dict[str, str]
ALWAYS_APART = ("label", "hardware", "tool", *LENGTHS)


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


def _labels(entry: Entry, benchmark: Reported, lengths: dict[str, list[int]]) -> Labels:
    """A length goes by the first one seen that is like it, since measured ones vary along a sweep."""
    manifest = entry.manifest
    assert isinstance(manifest, Imported)
    labels = {"label": manifest.label, "folder": "" if manifest.label else manifest.folder}
    labels |= {"tool": manifest.workload, "version": benchmark.producer, "hardware": wording.hardware(manifest.machine)}
    for name, value in benchmark.settings.items():
        if name in LENGTHS and isinstance(value, int):
            like = next((seen for seen in lengths[name] if same_condition(name, seen, value, 0.25)), value)
            lengths[name].append(like)
            labels[name] = f"about {like:,} {name.replace('_', ' ')}"
        elif name not in CONDITIONS:
            labels[f"setting {name}"] = wording.settings({name: value})
    return labels


def labelled(entries: Sequence[Entry]) -> list[tuple[Labels, Reported]]:
    lengths: dict[str, list[int]] = defaultdict(list)
    in_order = sorted(entries, key=lambda entry: (entry.manifest.created, entry.manifest.id))
    return [(_labels(entry, each, lengths), each) for entry in in_order for each in entry.result.imported]


def telling(runs: Sequence[tuple[Labels, Reported]], place: Callable[[Labels, Reported], object]) -> list[str]:
    """The labels that tell engines apart. One that never spans two places, such as a tag of each run, does not."""
    names = []
    for name in dict.fromkeys(name for labels, _ in runs for name in labels):
        places = defaultdict(set)
        for labels, benchmark in runs:
            places[labels.get(name, "")].add(place(labels, benchmark))
        if len(places) > 1 and (name in ALWAYS_APART or any(len(spanned) > 1 for spanned in places.values())):
            names.append(name)
    return [name for name in names if name != "version" or "tool" not in names]


def imported_lines(entries: Sequence[Entry]) -> list[Line]:
    """Of results that only list figures. Files of one line at one load are its repeats."""
    runs = [(labels, benchmark) for labels, benchmark in labelled(entries) if load_name(benchmark.settings)]
    if len({load_name(benchmark.settings) for _, benchmark in runs}) < 2:
        return []
    names = telling(runs, lambda _, benchmark: load_name(benchmark.settings))
    lines, sizes = defaultdict[str, dict[str, list[Reported]]](dict), {}
    for labels, benchmark in runs:
        name = ", ".join(filter(None, map(labels.get, names))) or labels["label"] or labels["version"]
        lines[name].setdefault(load_name(benchmark.settings), []).append(benchmark)
        sizes[name] = wording.listing([labels[length] for length in LENGTHS if length in labels])
    found = []
    for index, (name, loads) in enumerate(sorted(lines.items()), 1):
        points = [Point(load, list(map(sample_of_benchmark, repeats))) for load, repeats in loads.items()]
        found.append(Line(name, sorted(points, key=lambda point: point.weight), index, sizes[name]))
    return found
