"""Joins the chunks of sound that a step hands over into clips."""

from __future__ import annotations

import base64
import math
from dataclasses import dataclass, field
from typing import Any

from ..report import Fingerprint
from . import arrays
from .shelf import Shelf

STRIDE = 251
"""A timed run keeps every so many samples of a clip, counted from its start, so that the chunks do not matter."""
MOST_CHANNELS = 8
FULL_SCALE = {"int16": 2**15, "int32": 2**31}


def _chunk(value: Any) -> Any:
    """As `[samples, channels]`."""
    if not (dtype := arrays.dtype_of(value)).startswith(("float", "bfloat", *FULL_SCALE)):
        raise TypeError(f"probe.audio got {dtype} values; pass floats from -1 to 1, or int16 or int32")
    if value.ndim == 1:
        return value[:, None]
    if value.ndim != 2 or min(value.shape) > MOST_CHANNELS:
        shapes = "[samples], [channels, samples] or [batch, channels, samples]"
        raise ValueError(f"probe.audio got shape {tuple(value.shape)}; pass {shapes}")
    return value.T if 0 < value.shape[0] < value.shape[1] or not value.shape[1] else value


def chunks(value: Any) -> list[Any]:
    """What was given to `probe.audio`, with one chunk for each clip of a batch."""
    if isinstance(value, (list, tuple)) and value and hasattr(value[0], "shape"):
        return [_chunk(arrays.made_real(part)) for part in value]
    array = arrays.made_real(value)
    return list(map(_chunk, array)) if array.ndim == 3 else [_chunk(array)]


def _copy(array: Any) -> Any:
    return array.clone() if arrays.is_torch(array) else array.copy()


def _joined(parts: list[Any]) -> Any:
    import numpy as np

    scaled = (arrays.on_host(part).astype("float32") / FULL_SCALE.get(arrays.dtype_of(part), 1) for part in parts)
    return np.concatenate(list(scaled))


@dataclass
class Clip:
    """On a GPU its parts are still tensors there."""

    step: int
    rate: int
    channels: int
    dtype: str
    length: int = 0
    truths: list[str] = field(default_factory=list)
    _sampled: list[Any] = field(default_factory=list)
    _extremes: list[Any] = field(default_factory=list)
    _whole: list[Any] = field(default_factory=list)

    def add(self, chunk: Any, extremes: Any, shelf: Shelf, *, whole: bool) -> None:
        self._sampled.append(shelf.hold(_copy(chunk[-self.length % STRIDE :: STRIDE])))
        self._extremes += extremes or ()
        self.length += len(chunk)
        if whole:
            self._whole.append(_copy(chunk))

    def take(self) -> Any:
        """All of it, once, as float32 from -1 to 1."""
        parts, self._whole = self._whole, []
        return _joined(parts)

    def fingerprint(self) -> Fingerprint:
        values = _joined(self._sampled)
        finite = all(map(math.isfinite, [*self._extremes, values.sum()]))
        whole = base64.b64encode(_joined(self._whole).tobytes()).decode() if self._whole else ""
        sample = base64.b64encode(values.tobytes()).decode()
        return Fingerprint([self.length, self.channels], self.dtype, sample, values.dtype.str, finite, whole, self.rate)
