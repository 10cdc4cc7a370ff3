"""Lines two sides' arrays up by their rows, however each side grouped those into calls."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Shape = Sequence[int]


class Stretch(NamedTuple):
    """The fewest calls of each side that hold the same rows."""

    expected: range
    got: range
    shape: tuple[int, ...]
    """Of either side's calls, when they are put together."""


def _row_shapes(shape: Shape) -> set[tuple[int, ...]]:
    """An array is one row, or a batch of them."""
    return {tuple(shape), tuple(shape[1:])}


def _sizes(shapes: Sequence[Shape]) -> list[int]:
    return [math.prod(shape) for shape in shapes]


def _together(shapes: Sequence[Shape], size: int) -> tuple[int, ...] | None:
    if len(shapes) == 2 and list(shapes[0]) == list(shapes[1]):
        return tuple(shapes[0])
    if not (common := set.intersection(*map(_row_shapes, shapes))):
        return None
    row = max(common, key=len)
    return (size // math.prod(row), *row)


def lined_up(reference: Sequence[Shape], candidate: Sequence[Shape]) -> list[Stretch] | None:
    """None where they do not hold the same rows."""
    if list(map(list, reference)) == list(map(list, candidate)):
        return [Stretch(range(i, i + 1), range(i, i + 1), tuple(shape)) for i, shape in enumerate(reference)]
    sizes = [_sizes(reference), _sizes(candidate)]
    if sum(sizes[0]) != sum(sizes[1]):
        return None
    stretches, starts, ends, taken, left = [], [0, 0], [0, 0], [0, 0], sum(sizes[0])
    while left:
        behind = int(taken[1] < taken[0])
        taken[behind] += sizes[behind][ends[behind]]
        ends[behind] += 1
        if taken[0] == taken[1] > 0:
            shapes = [*reference[starts[0] : ends[0]], *candidate[starts[1] : ends[1]]]
            if (shape := _together([shape for shape in shapes if math.prod(shape)], taken[0])) is None:
                return None
            stretches.append(Stretch(range(starts[0], ends[0]), range(starts[1], ends[1]), shape))
            starts, taken, left = list(ends), [0, 0], left - taken[0]
    return stretches


def mismatch(reference: Sequence[Shape], candidate: Sequence[Shape]) -> tuple[str, str]:
    """Of two sides that do not line up: the kind of fault, and its words."""
    for expected, got in zip(reference, candidate, strict=False):
        if not _row_shapes(expected) & _row_shapes(got) or (len(reference) == len(candidate) and expected != got):
            kind = "shape" if len(reference) == len(candidate) and 0 not in got else "size"
            return kind, f"has shape {list(got)}, and the reference's {list(expected)}"
    values = sum(_sizes(reference)), sum(_sizes(candidate))
    return "size", (
        f"has {values[1]:,} values in {len(candidate):,} calls, and the reference's {values[0]:,} in {len(reference):,}"
    )
