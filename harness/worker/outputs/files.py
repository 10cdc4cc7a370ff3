"""The files that a timed run hands over."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from .storage import SMALL_BYTES, Storage


def _version(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass
class KeptFile:
    path: Path
    version: tuple[int, int, int] | None

    def stored(self, storage: Storage) -> str | None:
        """None if the workload has written over it since."""
        return storage.file(self.path) if self.version and self.version == _version(self.path) else None


class FileKeeper:
    """Keeps files until the last step is over, at a cost that does not grow with them: a large one is only linked."""

    def __init__(self, folder: str, storage: Storage) -> None:
        self._folder, self._storage = Path(folder), storage
        self._count = 0
        self._linked: dict[int, KeptFile] = {}

    def keep(self, path: Path) -> KeptFile:
        self._count += 1
        target = self._folder / f"kept-{os.getpid()}-{self._count}{path.suffix}"
        status = path.stat()
        if status.st_size <= SMALL_BYTES:
            content = path.read_bytes()
            self._storage.write(target, lambda file: file.write(content))
            return KeptFile(target, _version(target))
        try:
            os.link(path, target)
        except OSError:  # it is on another file system
            target = path.absolute()
        if earlier := self._linked.get(status.st_ino):  # its time stamp may be too coarse to show the change
            earlier.version = None
        kept = self._linked[status.st_ino] = KeptFile(target, _version(target))
        return kept
