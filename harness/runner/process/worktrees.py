"""Temporary copies of git revisions. They are clones that borrow objects, so the user's repository is untouched."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import JobError
from harness.git.commands import ask_git, git
from harness.git.ignored import bring_ignored


def _copy(checkout: Path, commit: str, target: Path) -> None:
    """With the submodules that the checkout has, each at the commit that this one names."""
    git(checkout, "clone", "--quiet", "--shared", "--no-checkout", str(checkout), str(target))
    # A shallow clone shares nothing, and a shallow submodule lacks even its earlier commits.
    for source in (str(checkout), ask_git(checkout, "remote", "get-url", "origin")):
        if source and ask_git(target, "cat-file", "-e", commit) is None:
            ask_git(target, "fetch", "--quiet", "--update-shallow", "--", source, commit)
    if ask_git(target, "cat-file", "-e", commit) is None:
        raise JobError(f"{os.path.relpath(checkout)}: lacks the commit {commit[:12]}; run `git fetch` there")
    git(target, "checkout", "--quiet", "--detach", commit)
    for entry in git(target, "ls-files", "-z", "--stage").split("\0"):
        if entry.startswith("160000"):  # the mode of a submodule
            facts, path = entry.split("\t", 1)
            if (checkout / path / ".git").exists():
                _copy(checkout / path, facts.split()[1], target / path)


def _seal(base: "Worktree", top: Path, path: Path) -> None:
    if not path.is_relative_to(base.checkout):
        return
    source, target = (each / path.relative_to(base.checkout) for each in (base.top, top))
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    target.unlink(missing_ok=True)
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    elif os.path.lexists(source):
        shutil.copy2(source, target, follow_symlinks=False)


@dataclass(frozen=True)
class Worktree:
    checkout: Path
    """The top of the user's own."""
    top: Path

    @classmethod
    def of(cls, folder: Path, commit: str, parent: Path, base: str = "", sealed: Sequence[str] = ()) -> "Worktree":
        """`sealed` are paths from the folder, which it gets as the `base` has them."""
        tree = cls(Path(git(folder, "rev-parse", "--show-toplevel")), parent / commit[:12])
        if not tree.top.exists():
            draft = parent / f"{commit[:12]}.draft"
            shutil.rmtree(draft, ignore_errors=True)
            _copy(tree.checkout, commit, draft.absolute())
            for path in sealed if commit != base else ():
                _seal(cls.of(folder, base, parent), draft, (folder / path).resolve())
            bring_ignored(tree.checkout, commit, draft.absolute())
            draft.rename(tree.top)
        return tree

    def place(self, path: Path) -> Path:
        """Where a path of the checkout lies here. A workload that is newer than this revision is copied in."""
        if not path.is_relative_to(self.checkout):
            return path
        moved = self.top / path.relative_to(self.checkout)
        folder = moved if path.is_dir() else moved.parent
        folder.mkdir(parents=True, exist_ok=True)
        if not moved.exists():
            shutil.copyfile(path, moved)
        return moved
