"""Adds to a git branch that others may be adding to at the same moment, without checking it out or forcing a push."""

import contextlib
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, JobError
from harness.git.commands import ask_git, git
from harness.signals import is_running

ATTEMPTS = 20
DRAFT = "perfledger-draft-"


@dataclass(frozen=True)
class Branch:
    root: Path
    name: str
    remote: str = "origin"

    def __post_init__(self) -> None:
        if ask_git(self.root, "rev-parse", "--verify", "HEAD") is None:
            raise InputError(
                f"{self.root.resolve()}: has no git commit; make one, after `git init` if it is not a repository"
            )
        if self.remote.startswith("-") or ask_git(self.root, "check-ref-format", "--branch", self.name) is None:
            raise InputError(f"'{self.name}' on '{self.remote}' cannot be a branch; choose another name")

    def local_tip(self) -> str | None:
        return ask_git(self.root, "rev-parse", "--verify", f"refs/heads/{self.name}")

    def remote_tip(self, *, required: bool) -> str | None:
        """Fetches it. Unless `required`, a remote that is absent or out of reach counts as having no such branch."""
        ref = f"refs/heads/{self.name}"
        try:
            listed = git(self.root, "ls-remote", self.remote, ref)
            if listed:
                git(self.root, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--refmap=", self.remote, ref)
        except JobError as error:
            if required:
                raise JobError(f"{error}; check the remote '{self.remote}', then repeat the command") from None
            return None
        return listed.split()[0] if listed else None

    def contains(self, tip: str, commit: str) -> bool:
        return ask_git(self.root, "merge-base", "--is-ancestor", commit, tip) is not None

    def newest(self, remote: str | None) -> tuple[str | None, str | None]:
        """The commit to build on, and the local tip if it holds work that this commit lacks."""
        local = self.local_tip()
        if not local or not remote or self.contains(local, remote):
            return local or remote, None
        if self.contains(remote, local):
            return remote, None
        return remote, local

    def update(self, apply: Callable[[str, str | None], None], *, push: bool) -> str:
        """`apply` commits to the draft branch that it is given, and carries over any unpushed local tip.

        When someone else pushes first, their work is fetched and `apply` runs again on top of it. The local branch
        moves only on success, so a failed command can simply be repeated.
        """
        self._ensure_identity()
        remote = self.remote_tip(required=push)
        for attempt in range(ATTEMPTS):
            tip = self._commit_draft(apply, remote)
            try:
                if push:
                    git(self.root, "push", "--quiet", self.remote, f"{tip}:refs/heads/{self.name}")
            except JobError as error:
                time.sleep(random.uniform(0.1, 0.3 + attempt / 4))
                before = remote
                remote = self.remote_tip(required=True)
                if remote == before:  # nobody got there first, so trying again would not help
                    raise JobError(f"{error}; nothing was published, so fix that and repeat the command") from None
                continue
            self._move(tip, pushed=push)
            return tip
        raise JobError(f"{self.name}: others pushed first {ATTEMPTS} times in a row; repeat the command")

    def _move(self, tip: str, *, pushed: bool) -> None:
        """Where the branch is checked out, its files have to follow. Once pushed, they may as well lag behind."""
        folder = git(self.root, "for-each-ref", "--format=%(worktreepath)", f"refs/heads/{self.name}")
        if not folder:
            git(self.root, "branch", "--force", self.name, tip)
        elif ask_git(self.root, "-C", folder, "merge", "--quiet", "--ff-only", tip) is None and not pushed:
            raise JobError(f"{self.name}: is checked out in {folder}, and cannot follow; clean that, or add --push")

    def _ensure_identity(self) -> None:
        if not ask_git(self.root, "config", "user.email"):
            for role in ("AUTHOR", "COMMITTER"):
                os.environ.setdefault(f"GIT_{role}_NAME", "perfledger")
                os.environ.setdefault(f"GIT_{role}_EMAIL", "perfledger@localhost")

    def _commit_draft(self, apply: Callable[[str, str | None], None], remote: str | None) -> str:
        """The tip that `apply` leaves on a temporary branch."""
        base, unpushed = self.newest(remote)
        for left in git(self.root, "for-each-ref", "--format=%(refname)", f"refs/heads/{DRAFT}*").split():
            if not is_running(left.partition(DRAFT)[2]):  # it was killed
                ask_git(self.root, "update-ref", "-d", left)
        draft = f"{DRAFT}{os.getpid()}"
        try:
            if base:
                git(self.root, "update-ref", f"refs/heads/{draft}", base)
            apply(draft, unpushed)
            return git(self.root, "rev-parse", "--verify", f"refs/heads/{draft}")
        finally:
            ask_git(self.root, "update-ref", "-d", f"refs/heads/{draft}")

    @contextlib.contextmanager
    def _scratch(self) -> Iterator[tuple[Path, dict[str, str]]]:
        """A folder, and the environment in which git takes it as its work tree, with an index of its own."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "tree").resolve()
            folder.mkdir()
            env = {
                **os.environ,
                "GIT_DIR": git(self.root, "rev-parse", "--absolute-git-dir"),
                "GIT_INDEX_FILE": f"{scratch}/index",
                "GIT_WORK_TREE": str(folder),
            }
            yield folder, env

    @contextlib.contextmanager
    def files(self, tree: str) -> Iterator[Path]:
        """A temporary copy of a commit, or of `COMMIT:FOLDER`."""
        with self._scratch() as (folder, env):
            git(folder, "read-tree", "--reset", "-u", tree, env=env)
            yield folder

    def add_folder(self, draft: str, name: str, fill: Callable[[Path], object], unpushed: str | None) -> None:
        """Commits the folder that `fill` writes into an empty tree, and any that only the unpushed tip has."""
        parent = ask_git(self.root, "rev-parse", "--verify", f"refs/heads/{draft}")
        with self._scratch() as (folder, env):
            fill(folder)
            git(folder, "add", "--force", "--all", env=env)
            added = git(folder, "write-tree", env=env)
        tree = self._overlay([tree for tree in (unpushed, parent, added) if tree])
        if parent and tree == git(self.root, "rev-parse", f"{parent}^{{tree}}"):
            return
        parent_option = ["-p", parent] if parent else []
        commit = git(self.root, "commit-tree", tree, *parent_option, "-m", f"Keep {name}")
        git(self.root, "update-ref", f"refs/heads/{draft}", commit)

    def _overlay(self, trees: list[str]) -> str:
        """A tree with the top-level entries of all these. Of entries with one name, the last wins."""
        entries = {}
        for tree in trees:
            for line in git(self.root, "ls-tree", "--full-tree", tree).splitlines():
                name = line.split("\t")[1]
                entries[name] = line
        return git(self.root, "mktree", stdin="".join(f"{line}\n" for line in entries.values()))
