"""The files of a checkout that git ignores, such as weights and data."""

import itertools
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness.git.commands import git
from harness.records.base import digest

GENERATED = re.compile(r"(^|/)(artifacts|__pycache__|\.\w+_cache)(/|$)|\.pyc$")
COMPILED = ("*.c", "*.cc", "*.cpp", "*.cxx", "*.cu", "*.cuh", "*.h", "*.hpp", "*.pyx", "*.rs", "*.go", "*.zig")
BINARY = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"!<ar")
MOST_FILES, COPIED_BYTES = 1000, 2**20


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        if "result.json" in files:
            folders.clear()
            continue
        yield from (Path(parent, name) for name in (*files, *(n for n in folders if Path(parent, n).is_symlink())))


def ignored(top: Path) -> Iterator[Path]:
    """Each file, but a folder of very many as a whole. Results and bytecode are left out."""
    listed = git(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").split("\0")
    for name in (name for name in listed if name and not GENERATED.search(name)):
        path = top / name
        files = list(itertools.islice(_files_under(path), MOST_FILES)) if name.endswith("/") else [path]
        if len(files) == MOST_FILES or (path / "pyvenv.cfg").exists():
            yield path
        else:
            yield from (file for file in files if not GENERATED.search(file.relative_to(top).as_posix()))


def stamp_of_ignored(top: Path) -> str:
    stats = ((path, path.stat()) for path in ignored(top) if path.exists())
    return digest(repr(sorted((str(path), stat.st_size, stat.st_mtime_ns) for path, stat in stats)))


def _is_built(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in BINARY


def bring_ignored(top: Path, commit: str, target: Path) -> None:
    """Small ones are copied, so that a revision may write to them. Binaries suit only the sources of their build."""
    other_sources = git(top, "diff", "--name-only", commit, "--", *COMPILED)
    for path in ignored(top):
        copy = target / path.relative_to(top)
        if os.path.lexists(copy) or not os.access(path, os.R_OK) or target.is_relative_to(path):
            continue
        if path.is_file() and _is_built(path):
            if other_sources:
                continue
        elif path.is_dir() or not path.is_file() or path.stat().st_size > COPIED_BYTES:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(path)
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
