"""Asks git about a folder."""

import re
import subprocess
from pathlib import Path

from harness.errors import JobError
from harness.records.base import digest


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


def fingerprint(folder: Path, path: str, commit: str = "") -> str:
    """Of the content under a path, now or at a commit. It needs no history, so it works in a shallow clone."""
    if commit:
        entries = [
            entry.split("\t", 1) for entry in git(folder, "ls-tree", "-rz", commit, "--", path).split("\0") if entry
        ]
        blobs = {name: facts.split()[2] for facts, name in entries if facts.startswith("100")}
    else:
        listed = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", path).split("\0")
        names = [name for name in listed if (folder / name).is_file() and not (folder / name).is_symlink()]
        hashes = git(
            folder, "hash-object", "--stdin-paths", stdin="".join(f"{folder.resolve() / name}\n" for name in names)
        )
        blobs = dict(zip(names, hashes.split(), strict=True))
    ours = re.compile(r"(^|/)(artifacts|docs/results|__pycache__)/")
    return digest(repr(sorted(item for item in blobs.items() if not ours.search(item[0]))))
