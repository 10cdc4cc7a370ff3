"""Asks git about a folder."""

import re
import subprocess
from pathlib import Path

from harness.errors import JobError
from harness.records.base import digest

_GENERATED = re.compile(r"(^|/)(artifacts|docs/results|__pycache__)/")


def git(folder: Path, *arguments: str, stdin: str | None = None, env: dict[str, str] | None = None) -> str:
    """What the command printed. A failure is a JobError with git's own words."""
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            input=stdin,
            env=env,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except FileNotFoundError:
        raise JobError("git is not on the PATH; install it") from None
    if done.returncode:
        raise JobError(f"git {arguments[0]}: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout.rstrip("\n")


def ask_git(folder: Path, *arguments: str) -> str | None:
    """What the command printed, or None if git says no."""
    try:
        return git(folder, *arguments)
    except JobError:
        return None


def committed(folder: Path, path: str, commit: str) -> bytes | None:
    """A file's content at a commit. None if it has no such file."""
    command = ["git", "cat-file", "blob", f"{commit}:./{path}"]
    done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return None if done.returncode else done.stdout


def fingerprint(folder: Path, path: str, commit: str = "") -> str:
    """Of the content under a path, now or at a commit. It needs no history, so it works in a shallow clone."""
    blobs = _committed_blobs(folder, path, commit) if commit else _working_blobs(folder, path)
    sources = [(name, blob) for name, blob in blobs.items() if not _GENERATED.search(name)]
    return digest(repr(sorted(sources)))


def _committed_blobs(folder: Path, path: str, commit: str) -> dict[str, str]:
    blobs = {}
    for entry in git(folder, "ls-tree", "-rz", commit, "--", path).split("\0"):
        if entry.startswith("100"):  # the mode of a regular file
            facts, name = entry.split("\t", 1)
            blobs[name] = facts.split()[2]
    return blobs


def _working_blobs(folder: Path, path: str) -> dict[str, str]:
    listed = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", path).split("\0")
    names = [name for name in listed if (folder / name).is_file() and not (folder / name).is_symlink()]
    paths = "".join(f"{folder.resolve() / name}\n" for name in names)
    hashes = git(folder, "hash-object", "--stdin-paths", stdin=paths).split()
    return dict(zip(names, hashes, strict=True))
