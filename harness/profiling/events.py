"""The events of a trace, held as columns: a large trace has millions."""

from array import array
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Spans:
    """Sorted by start, the longer first. Times are microseconds, as in the trace."""

    start: Floats
    length: Floats
    name: NDArray[np.int64]
    thread: NDArray[np.int64]

    @property
    def end(self) -> Floats:
        return self.start + self.length

    def __len__(self) -> int:
        return len(self.start)

    def where(self, chosen: NDArray[np.bool_] | NDArray[np.int64]) -> "Spans":
        return Spans(self.start[chosen], self.length[chosen], self.name[chosen], self.thread[chosen])

    def union(self) -> tuple[Floats, Floats]:
        """The starts and ends of the stretches that at least one span covers."""
        if not len(self):
            return self.start, self.start
        reach = np.maximum.accumulate(self.end)
        opens = np.append(True, self.start[1:] > reach[:-1])
        return self.start[opens], reach[np.append(opens[1:], True)]

    def covered(self) -> float:
        starts, ends = self.union()
        return float((ends - starts).sum())


@dataclass
class Events:
    _names: dict[str, int] = field(default_factory=dict)
    _threads: dict[object, int] = field(default_factory=dict)
    _columns: dict[str, "array[float]"] = field(default_factory=lambda: defaultdict(lambda: array("d")))

    def add(self, kind: str, name: str, start_us: float, length_us: float, thread: object = 0) -> None:
        name_id = self._names.setdefault(name[:300], len(self._names))
        thread_id = self._threads.setdefault(thread, len(self._threads))
        self._columns[kind].extend((start_us, length_us, name_id, thread_id))

    @property
    def names(self) -> list[str]:
        return list(self._names)

    def of(self, *kinds: str) -> Spans:
        table = np.concatenate([np.frombuffer(self._columns[kind]) for kind in kinds]).reshape(-1, 4)
        order = np.lexsort((-table[:, 1], table[:, 0]))
        return Spans(
            table[order, 0], table[order, 1], table[order, 2].astype(np.int64), table[order, 3].astype(np.int64)
        )
