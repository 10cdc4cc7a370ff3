"""What the repository says of results: the order of their commits, and whether their code has changed since."""

import contextlib
from collections.abc import Collection, Sequence
from functools import cache, cached_property
from pathlib import Path

from harness.errors import JobError
from harness.git.commands import ask_git, fingerprint, git
from reportgen.catalogue.entry import Entry


class Checkout:
    """As it is during one build."""

    def __init__(self, root: Path, commits: Collection[str]) -> None:
        self._root, self._commits = root, commits
        self._fingerprint = cache(self._fingerprint_now)

    @cached_property
    def _top(self) -> Path | None:
        top = ask_git(self._root, "rev-parse", "--show-toplevel")
        return Path(top).resolve() if top else None

    @cached_property
    def _places(self) -> dict[str, int]:
        """Parents come before their children, and other commits by their dates."""
        if not self._top or len(self._commits) < 2:
            return {}
        wanted = "".join(f"{commit}\n" for commit in sorted(self._commits) if commit.isalnum())
        flags = ("--ignore-missing", "--date-order", "--reverse", "--stdin")
        with contextlib.suppress(JobError):
            history = git(self._top, "rev-list", *flags, stdin=wanted).split()
            return {commit: place for place, commit in enumerate(history) if commit in self._commits}
        return {}

    def order(self, commits: Sequence[str]) -> list[int]:
        """The indexes of commits that are given by the time of measuring. One that git lacks keeps its place."""
        known = [index for index, commit in enumerate(commits) if commit in self._places]
        by_git = iter(sorted(known, key=lambda index: self._places[commits[index]]))
        return [next(by_git) if commit in self._places else index for index, commit in enumerate(commits)]

    def _fingerprint_now(self, folder: str, path: str) -> str | None:
        """None for a path that is not this repository's."""
        if not self._top or not (place := (self._top / folder).resolve()).is_relative_to(self._top):
            return None
        with contextlib.suppress(JobError):
            return fingerprint(place, path) if place.is_dir() else "gone"
        return None

    def stale_paths(self, entry: Entry) -> list[str]:
        """After a chain, the advice is to go back to the last commit kept, and that is measured code too."""
        source = entry.manifest.source
        kept = [variant for variant, verdict in entry.rows if verdict.kept]
        last_kept, stale = kept[-1] if kept else entry.manifest.baseline, []
        for path, measured in source.paths.items():
            if self._fingerprint(source.folder, path) not in (None, measured, last_kept.paths.get(path)):
                stale.append(path)
        return stale
