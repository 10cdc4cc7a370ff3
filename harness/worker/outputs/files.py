"""The workload's files: those that a timed run hands over, and those that its steps read."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..job import Job
from .storage import SMALL_BYTES, Storage

CODE = (".py", ".pyc", ".so")
SYSTEM = ("/proc", "/sys", "/etc", "/usr/lib", "/usr/share")
MOST_FILES = 1000
CLOCK_TICK_S = 0.02
"""A file's time stamp may lag by this much."""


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


class FileWatch:
    """Notes the files that measured steps read, and that were there before the run. A cache of results is such."""

    def __init__(self, job: Job, measuring: Callable[[], bool]) -> None:
        self._measuring = measuring
        ours = Path(job.scratch).parent  # pins and compiler caches
        self._ignored = [*map(Path, (*SYSTEM, f"{sys.prefix}/lib", f"{sys.base_prefix}/lib")), ours]
        self._launched_at = time.time() - CLOCK_TICK_S
        self._read: dict[str, None] = {}
        sys.addaudithook(self._hear)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._measuring() and len(self._read) < MOST_FILES:
            path = arguments[0]
            if not isinstance(path, int) and not os.fsdecode(path).endswith(CODE):
                self._read[os.fsdecode(path)] = None

    def files_read(self) -> list[str]:
        """A file that has changed since the launch is the run's own."""
        files = []
        for name in self._read:
            path = Path(name).absolute()
            if any(map(path.is_relative_to, self._ignored)):
                continue
            if path.is_file() and path.stat().st_mtime < self._launched_at:
                files.append(os.path.relpath(path) if path.is_relative_to(Path.cwd()) else path.name)
        return files
