"""Stores arrays and files under names made from their content, so that equal ones are stored once."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from ..messages import Channel, StorageFailed
from ..report import Array

SMALL_BYTES = 2**20
HELD_BYTES = 32 * 2**20


class Storage:
    def __init__(self, blobs: str, channel: Channel) -> None:
        self._blobs, self._channel = Path(blobs), channel
        self._held: dict[str, Any] = {}
        """Small arrays are written at the end, so that the steps run with next to no pause."""
        self._held_bytes = 0

    def write(self, path: Path, fill: Callable[[BinaryIO], object]) -> None:
        """A failure ends the process, since the workload might catch an exception, or be blamed for it."""
        draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                fill(file)
            draft.replace(path)
        except OSError as error:
            draft.unlink(missing_ok=True)
            self._channel.send(StorageFailed(str(error)))
            os._exit(1)

    def _write_blob(self, name: str, fill: Callable[[BinaryIO], object]) -> None:
        if not (self._blobs / name).exists():
            self.write(self._blobs / name, fill)

    def _write_array(self, name: str, array: Any) -> None:
        import numpy as np

        self._write_blob(name, lambda file: np.save(file, array, allow_pickle=False))

    def array(self, array: Any, dtype: str) -> Array:
        import hashlib

        import numpy as np

        array = np.asarray(array, order="C")
        content = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
        content.update(array.reshape(-1).view(np.uint8).data)
        name = f"{content.hexdigest()[:32]}.npy"
        if array.nbytes > SMALL_BYTES or self._held_bytes > HELD_BYTES:
            self._write_array(name, array)
        elif name not in self._held:
            self._held[name] = array.copy()
            self._held_bytes += array.nbytes
        return Array(name, list(array.shape), dtype)

    def file(self, path: Path) -> str:
        import hashlib
        import shutil

        content = hashlib.sha256()
        suffix = path.suffix.lower() if path.suffix[1:].isascii() and path.suffix[1:].isalnum() else ""
        with path.open("rb") as source:
            while block := source.read(2**20):
                content.update(block)
            source.seek(0)
            name = content.hexdigest()[:32] + suffix
            self._write_blob(name, lambda file: shutil.copyfileobj(source, file))
        return name

    def finish(self) -> None:
        for name, array in self._held.items():
            self._write_array(name, array)
        self._held.clear()
