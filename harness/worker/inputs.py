"""Which input each step gets from `probe.each`, and which steps repeat an earlier one."""

from __future__ import annotations

import hashlib
import itertools
import random
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from .outputs import arrays
from .outputs.fingerprint import GOLDEN_RATIO

MOST_INPUTS = 1_000_000


class Inputs:
    """All runs begin in one order, so their outputs can be compared. Any start of it is spread over the whole set."""

    def __init__(self, inputs: Iterable[Any], random_from: int = 0, seed: str = "") -> None:
        self._inputs = list(itertools.islice(inputs, MOST_INPUTS + 1))
        if not 0 < len(self._inputs) <= MOST_INPUTS:
            got = f"over {MOST_INPUTS:,}" if self._inputs else "no"
            raise ValueError(f"probe.each got {got} inputs; give it a finite set, or use probe.steps()")
        self._order = sorted(range(len(self._inputs)), key=lambda index: index * GOLDEN_RATIO % 1)
        if random_from:
            others = self._order[random_from:]
            random.Random(seed).shuffle(others)
            self._order[random_from:] = others

    def __len__(self) -> int:
        return len(self._inputs)

    def index_at(self, step: int) -> int:
        return self._order[step % len(self._order)]

    def at(self, step: int) -> Any:
        return self._inputs[self.index_at(step)]


def _content(value: Any) -> Hashable:
    """Equal for equal inputs."""
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, (list, tuple)):
        return tuple(map(_content, value))
    if arrays.is_torch(value):
        value = arrays.on_host(value)
    if hasattr(value, "tobytes"):
        return hashlib.sha256(value.tobytes()).digest()
    return value if isinstance(value, (str, bytes, int, float)) else id(value)


def repeats(outputs: Mapping[int, list[object]], steps: int, inputs: Inputs | None) -> list[int]:
    """Equal outputs stand in for equal inputs, unless the inputs are known."""
    alike: dict[tuple[object, ...], list[int]] = {}
    for step in range(steps):
        if step in outputs or inputs:
            alike.setdefault(tuple(outputs.get(step, ())), []).append(step)
    found = []
    for group in alike.values():
        firsts: dict[Hashable, int] = {}
        for step in group if len(group) > 1 else ():
            if firsts.setdefault(_content(inputs.at(step)) if inputs else None, step) != step:
                found.append(step)
    return sorted(found)
