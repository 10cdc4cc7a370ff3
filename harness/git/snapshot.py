"""The working tree as a commit, made without touching the user's index, branch or files."""

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.errors import InputError
from harness.git.commands import ask_git, git

TRIES = "refs/perfledger/tries"
"""Each snapshot has a ref here, so that no edit is ever lost."""
MOST_BYTES = 50 * 2**20
NOBODY = {f"GIT_{role}_{part}": "perfledger" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}


@contextlib.contextmanager
def _own_index(top: Path, tree: str) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        env = {**os.environ, "GIT_INDEX_FILE": f"{folder}/index"}
        git(top, "read-tree", tree, env=env)
        yield env


def _names(top: Path, *arguments: str, env: dict[str, str] | None = None) -> list[str]:
    return list(filter(None, git(top, *arguments[:1], "-z", *arguments[1:], env=env).split("\0")))


def working_tree(top: Path, head: str, paths: Sequence[str]) -> str:
    """The tree that `git add --all` would make of these paths."""
    if edited := [
        line for line in git(top, "status", "--porcelain=2").splitlines() if " S" in line[:7] and line[7] == "M"
    ]:
        name = edited[0].split(" ", 8)[-1]
        raise InputError(f"{name}: this submodule has edits that no snapshot can hold; commit them there first")
    with _own_index(top, head) as env:
        new = _names(top, "ls-files", "--others", "--exclude-standard", *paths, env=env)
        for name in (name for name in new if (top / name).is_file() and (top / name).stat().st_size > MOST_BYTES):
            raise InputError(
                f"{name}: is new, and over {MOST_BYTES >> 20} MiB; add it to .gitignore, or commit it first"
            )
        git(top, "add", "--update", *paths, env=env)
        git(top, "update-index", "--add", "-z", "--stdin", stdin="\0".join(n.rstrip("/") for n in new), env=env)
        return git(top, "write-tree", env=env)


def snapshot(top: Path, head: str, tree: str, message: str) -> str:
    commit = git(top, "commit-tree", "--no-gpg-sign", tree, "-p", head, stdin=message, env={**os.environ, **NOBODY})
    git(top, "update-ref", f"{TRIES}/{commit[:12]}", commit)
    return commit


def commit_snapshot(top: Path, commit: str, message: str) -> str | None:
    """Its files, on the present branch, with the user's hooks. None if HEAD has moved. Later edits stay uncommitted."""
    head = git(top, "rev-parse", f"{commit}^")
    if ask_git(top, "rev-parse", "HEAD") != head:
        return None
    staged = set(_names(top, "diff", "--cached", "--name-only", "--no-renames", head))
    with _own_index(top, commit) as env:
        git(top, "commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=message, env=env)
    if stale := [
        name for name in _names(top, "diff", "--name-only", "--no-renames", head, "HEAD") if name not in staged
    ]:
        git(
            top,
            "--literal-pathspecs",
            "reset",
            "-q",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
            stdin="\0".join(stale),
        )
    return git(top, "rev-parse", "HEAD")


def diff_summary(top: Path, before: str, after: str) -> tuple[list[str], int, int]:
    """The files, and the lines added and removed."""
    rows = [row.split("\t", 2) for row in _names(top, "diff", "--numstat", "--no-renames", before, after)]
    added, removed = (sum(int(row[column]) for row in rows if row[column].isdigit()) for column in (0, 1))
    return [row[2] for row in rows], added, removed
