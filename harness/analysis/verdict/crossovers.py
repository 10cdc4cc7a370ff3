"""Where the winner changes along a numeric input."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from harness.analysis.verdict.decision import Crossover
from harness.records.manifest import Manifest

NUMBER = re.compile(r"\d+(?:,\d{3}\b)*(?:\.\d+)?")
Beats = Callable[[str, str, str], bool]
"""Whether one variant is proven to be faster than another in a case."""


class Place(NamedTuple):
    numbers: tuple[float, ...]
    rest: str
    case: str


def _place(manifest: Manifest, case: str) -> Place:
    """From its inputs or, where those hold no number, from its name, such as `M=64` or `concurrency=4`."""
    inputs = next((each.inputs for each in manifest.cases if each.name == case), {})
    text = repr(sorted(inputs.items()))
    text = text if any(NUMBER.search(str(value)) for value in inputs.values()) else case
    numbers = [float(number.replace(",", "")) for number in NUMBER.findall(text)]
    return Place(tuple(numbers), NUMBER.sub("#", text), case)


def _series(places: Sequence[Place]) -> Iterator[list[str]]:
    """Cases that grow together, as square matrices do. Otherwise those that differ in one number alone."""
    ordered = sorted(places)
    if all(a <= b for before, after in pairwise(ordered) for a, b in zip(before.numbers, after.numbers, strict=True)):
        yield [place.case for place in ordered]
        return
    along: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for axis in range(len(ordered[0].numbers)):
        for place in ordered:
            along[axis, place.numbers[:axis], place.numbers[axis + 1 :]].append(place.case)
    yield from along.values()


def _along(series: list[str], leaders: Mapping[str, str], beats: Beats) -> Iterator[Crossover]:
    first = 0
    for index, case in enumerate(series):
        for earlier in reversed(series[first:index]):
            before, after = leaders[earlier], leaders[case]
            if before != after and beats(before, after, earlier) and beats(after, before, case):
                yield Crossover(before=before, up_to=earlier, after=after, since=case)
                first = index
                break


def crossovers(manifest: Manifest, leaders: Mapping[str, str], beats: Beats) -> list[Crossover]:
    """`leaders` are by case. Cases that settle nothing may lie between the two ends of one."""
    alike = defaultdict(list)
    for place in (_place(manifest, case) for case in leaders):
        alike[place.rest].append(place)
    every = [series for places in alike.values() for series in _series(places)]
    return [crossover for series in every for crossover in _along(series, leaders, beats)]
