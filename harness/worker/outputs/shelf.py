"""Holds the small arrays that a timed run keeps, all in one block of memory.

Each would otherwise be carved from a large block that the workload has just freed. The allocator can then never use
that block whole again, and a run seems to leak megabytes in each step.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import arrays


@dataclass
class Shelved:
    block: bytearray
    place: slice
    dtype: Any
    shape: tuple[int, ...]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy as np

        return np.asarray(np.frombuffer(self.block[self.place], self.dtype), dtype).reshape(self.shape)


class Shelf:
    def __init__(self) -> None:
        self._block = bytearray()

    def hold(self, array: Any) -> Any:
        """What is on a device stays there, since fetching it would be a wait."""
        if not (array.device.type == "cpu" if arrays.is_torch(array) else hasattr(array, "__array_interface__")):
            return array
        array, start = arrays.on_host(array), len(self._block)
        self._block += array.tobytes()
        return Shelved(self._block, slice(start, len(self._block)), array.dtype, array.shape)
