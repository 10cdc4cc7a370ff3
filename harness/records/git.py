"""Asks git about a folder."""

import subprocess
from pathlib import Path

from harness.records.errors import JobError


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
