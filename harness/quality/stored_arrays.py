"""A run's tensors on disk: those from `probe.tensor`, and those in its `.npy` and `.npz` files."""

import hashlib
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.quality.produced import Produced
from harness.records.outputs import Array
from harness.records.store import write_atomically

SUFFIXES = (".npy", ".npz")


@dataclass(frozen=True)
class StoredArray:
    path: Path
    shape: tuple[int, ...]
    dtype: str
    member: str = ""

    @property
    def content(self) -> tuple[str, str]:
        """Equal for equal arrays, since blobs are named for their content."""
        return self.path.name, self.member

    def load(self) -> NDArray[Any]:
        if not self.member:
            return np.asarray(np.load(self.path))
        with np.load(self.path) as archive:
            return np.asarray(archive[self.member])


def _in_file(name: str, path: Path) -> dict[str, StoredArray]:
    if path.suffix == ".npy":
        array = np.lib.format.open_memmap(path, mode="r")
        return {name: StoredArray(path, array.shape, array.dtype.name)}
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        members = ((key, np.asarray(archive[key])) for key in archive)
        return {f"{name}:{key}": StoredArray(path, array.shape, array.dtype.name, key) for key, array in members}


def tensors_of(produced: Produced) -> dict[str, list[StoredArray]]:
    """By name, one for each call."""
    found = {}
    for name, arrays in produced.outputs.tensors.items():
        found[name] = [StoredArray(produced.blobs / array.blob, tuple(array.shape), array.dtype) for array in arrays]
    for file, paths in produced.files(SUFFIXES).items():
        for path in paths:
            for name, array in _in_file(file, path).items():
                found.setdefault(name, []).append(array)
    return found


def store_array(array: NDArray[Any], blobs: Path) -> Array:
    content = io.BytesIO()
    np.save(content, array)
    blob = f"{hashlib.sha256(content.getbuffer()).hexdigest()[:32]}.npy"
    write_atomically(blobs / blob, content.getvalue())
    return Array(blob=blob, shape=list(array.shape), dtype=array.dtype.name)
