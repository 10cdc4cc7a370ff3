"""Temporary copies of git revisions. They are clones that borrow objects, so the user's repository is untouched."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from harness.git.commands import git


@dataclass(frozen=True)
class Worktree:
    checkout: Path
    """The top of the user's own."""
    top: Path

    @classmethod
    def of(cls, folder: Path, commit: str, parent: Path) -> "Worktree":
        tree = cls(Path(git(folder, "rev-parse", "--show-toplevel")), parent / commit[:12])
        if not tree.top.exists():
            draft = parent / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            git(folder, "clone", "--quiet", "--shared", "--no-checkout", str(tree.checkout), str(draft))
            is_shallow = git(folder, "rev-parse", "--is-shallow-repository") == "true"
            if is_shallow:  # such a clone copies branches, and shares nothing
                git(draft, "fetch", "--quiet", "--update-shallow", "origin", commit)
            git(draft, "checkout", "--quiet", "--detach", commit)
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
