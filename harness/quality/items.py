"""Where each item of an output came from, and how many of them repeat an input."""

import bisect
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from harness.records.outputs import Outputs
from harness.records.quality import Item
from harness.thresholds import THRESHOLDS

SHOWN_CHARACTERS = 48


class Places:
    """Of one output's items."""

    def __init__(self, outputs: Outputs, *names: str) -> None:
        """`names` are those that it may have among the outputs' `steps`."""
        self._inputs = outputs.inputs
        self.steps = next((outputs.steps[name] for name in names if name in outputs.steps), [])

    def of_step(self, step: int) -> Item:
        if 0 <= step < len(self._inputs):
            return Item(unit="input", number=self._inputs[step])
        return Item(unit="step", number=step)

    def __getitem__(self, index: int) -> Item:
        if index >= len(self.steps) or self.steps[index] < 0:
            return Item(unit="call", number=index)
        step = self.steps[index]
        start, end = bisect.bisect_left(self.steps, step), bisect.bisect_right(self.steps, step)
        return self.of_step(step).model_copy(update={"at": [index - start] if end - start > 1 else []})

    def in_order(self, indexes: Iterable[int]) -> list[int]:
        """As the user has their inputs, and not as they were run."""

        def place(index: int) -> int:
            step = self.steps[index] if index < len(self.steps) else -1
            return self._inputs[step] if 0 <= step < len(self._inputs) else len(self._inputs)

        return sorted(indexes, key=place)


def around_the_difference(expected: str, got: str) -> dict[str, str]:
    """The `expected` and `got` of an item."""
    same = next(
        (i for i, (a, b) in enumerate(zip(expected, got, strict=False)) if a != b), min(len(expected), len(got))
    )
    start = max(same - SHOWN_CHARACTERS // 2, 0)

    def cut(text: str) -> str:
        end = start + SHOWN_CHARACTERS
        return ("…" if start else "") + text[start:end] + ("…" if len(text) > end else "")

    return {"expected": cut(expected), "got": cut(got)}


def distinct_share(reference: Outputs, units: Sequence[Sequence[Hashable]]) -> float:
    """Of an output's items. A unit is a batch, a text or a sequence, as its values on both sides."""
    if reference.inputs:
        return 1 - reference.repeated_inputs / len(reference.inputs)
    return unlike_share(units)


def unlike_share(units: Sequence[Sequence[Hashable]]) -> float:
    """Where inputs are not known, two equal units had the same one only if chance would hardly make any two equal."""
    values = Counter(value for unit in units for value in unit)
    if not (total := values.total()):
        return 1
    one_alike = sum((count / total) ** 2 for count in values.values())
    pairs, repeated = len(units) * (len(units) - 1) / 2, 0
    for unit, count in Counter(map(tuple, units)).items():
        if pairs * one_alike ** len(unit) < THRESHOLDS.outputs.by_chance:
            repeated += (count - 1) * len(unit)
    return 1 - repeated / total
