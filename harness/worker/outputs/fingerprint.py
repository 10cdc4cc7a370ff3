"""The little that a timed run keeps of an array: whether it is finite, and a fixed sample of its values."""

from __future__ import annotations

import base64
import functools
import math
import sys
import threading
from dataclasses import dataclass
from typing import Any

from ..report import Fingerprint
from ..timing.clock import Clock
from . import arrays

TENSOR_VALUES = 256
LAST_VALUES = 2**14
FRAME_VALUES = 64
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2
"""Its multiples spread evenly, and fall in step with no row or tile."""
SCANNED_TYPES = ("float16", "bfloat16", "float32", "float64")


def flat_places(size: int, most: int = TENSOR_VALUES) -> Any:
    import numpy as np

    flat = np.arange(min(size, most))
    if size > most:
        flat = (flat * GOLDEN_RATIO % 1 * size).astype(np.int64)
        flat[-1] = size - 1
    return flat


@functools.lru_cache(maxsize=256)
def _places(shape: tuple[int, ...], most: int, device: Any) -> tuple[Any, ...]:
    """An index for each axis."""
    import numpy as np

    flat = flat_places(size := math.prod(shape), most)
    places = np.unravel_index(flat, shape) if size else tuple(flat for _ in shape)
    if device is None:
        return tuple(places)
    return tuple(sys.modules["torch"].tensor(axis, device=device) for axis in places)


@dataclass
class Sampled:
    """On a GPU its parts are still tensors there. They are fetched after the last step."""

    shape: list[int]
    dtype: str
    values: Any
    extremes: Any
    """Values that are finite if the whole array is. None if it was not searched."""
    scale: arrays.Range | None = None
    more: Any = None

    def fingerprint(self) -> Fingerprint:
        import numpy as np

        values = arrays.scaled(arrays.on_host(self.values), self.scale)
        finite = values.dtype.kind not in "fc" or bool(np.isfinite(values).all())
        if self.extremes is not None:
            finite = finite and all(math.isfinite(extreme) for extreme in self.extremes)
        more = "" if self.more is None else base64.b64encode(arrays.on_host(self.more).tobytes()).decode()
        sample = base64.b64encode(values.tobytes()).decode()
        return Fingerprint(self.shape, self.dtype, sample, values.dtype.str, finite, more)


@dataclass
class Scanner:
    """Looks for NaN in whole arrays. For a large one it stops the clock."""

    on_the_clock: float
    """The most values."""
    clock: Clock
    has_waits: bool
    stopped_s: float = 0

    def __call__(self, array: Any, share: float = 1) -> Any:
        """Values that are finite if all of it is. None where stopping the clock would be free time for other work."""
        size = math.prod(array.shape)
        if not size or arrays.dtype_of(array) not in SCANNED_TYPES:
            return None
        if size <= self.on_the_clock * share or (arrays.is_torch(array) and array.device.type != "cpu"):
            return _extremes(array)
        if self.clock.devices.kind or not (self.has_waits or threading.active_count() == 1):
            return None
        before = self.clock.stopped_s
        with self.clock.stopped():
            found = _extremes(array)
        self.stopped_s += self.clock.stopped_s - before
        return found


def _extremes(array: Any) -> Any:
    """`aminmax` would copy a permuted tensor whole."""
    return (array.amin(), array.amax()) if arrays.is_torch(array) else (array.min(), array.max())


def _taken(array: Any, leading_axes: int, most: int) -> Any:
    device = array.device if arrays.is_torch(array) else None
    values = array[(..., *_places(tuple(array.shape[leading_axes:]), most, device))]
    if device is not None and device.type not in ("cuda", "xpu"):  # it has no events, so its time is taken by waiting
        return values.cpu()
    return values


def sample_tensor(array: Any, scan: Scanner, *, is_last: bool = False) -> Sampled:
    if arrays.is_long_list(array):
        [places] = _places((len(array),), TENSOR_VALUES, None)
        values = arrays.made_real([array[place] for place in places.tolist()])
        return Sampled([len(array)], arrays.dtype_of(values), values, None)
    values = _taken(array if array.ndim else array[None], 0, TENSOR_VALUES)
    more = _taken(array, 0, LAST_VALUES) if is_last and math.prod(array.shape) > TENSOR_VALUES else None
    return Sampled(list(array.shape), arrays.dtype_of(array), values, scan(array), more=more)


def sample_frames(clip: Any, scale: arrays.Range | None, extremes: Any) -> Sampled:
    """Each frame of a `[B, T, H, W, C]` array is sampled, so that it does not matter how frames are grouped."""
    batch, frames, *picture = clip.shape
    values = _taken(clip, 2, FRAME_VALUES)
    return Sampled([batch * frames, *picture], arrays.dtype_of(clip), values, extremes, scale)
