"""Publishes versions of the site to a branch, with mike."""

import contextlib
import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from mike import commands, git_utils

from harness.errors import InputError, JobError, suggest
from harness.git.branch import Branch
from harness.git.commands import ask_git, git
from reportgen.pages.changes import HEADLINES
from reportgen.site import builder

LATEST = "latest"
RESERVED = ("index.html", "versions.json", "cname")


def _versions(branch: Branch, commit: str | None) -> dict[str, list[str]]:
    """Each version with its aliases, newest first."""
    listed = ask_git(branch.root, "show", f"{commit}:versions.json") if commit else None
    return {entry["version"]: entry["aliases"] for entry in json.loads(listed or "[]")}


def _release_order(version: str) -> tuple[list[int], bool, str] | None:
    """None for a name such as `dev`. A candidate such as 2.0rc1 comes before 2.0."""
    found = re.fullmatch(r"v?(\d+(?:\.\d+)*)(.*)", version)
    return ([int(part) for part in found[1].split(".")], not found[2], found[2]) if found else None


def _previous(branch: Branch, commit: str | None, version: str, section: str) -> tuple[str, str] | None:
    own = _release_order(version)
    earlier = [
        (order, name)
        for name in _versions(branch, commit)
        if (order := _release_order(name)) and (not own or order < own)
    ]
    for _, name in sorted(earlier, reverse=True):
        if headlines := ask_git(branch.root, "show", f"{commit}:{'/'.join(filter(None, (name, section, HEADLINES)))}"):
            return name, headlines
    return None


@contextlib.contextmanager
def _mike(branch: Branch) -> Iterator[None]:
    """mike works in the current folder."""
    with contextlib.chdir(branch.root):
        try:
            yield
        except git_utils.GitEmptyCommit:
            pass
        except git_utils.GitError as error:
            raise JobError(f"{branch.name}: {error}") from None
        except ValueError as error:
            raise InputError(f"{branch.name}: {error}; choose another name") from None


def _add(branch: Branch, draft: str, site: Path, version: str, aliases: list[str]) -> None:
    config = {"site_dir": str(site), "use_directory_urls": True}
    with _mike(branch), commands.deploy(config, version, aliases=aliases, update_aliases=True, branch=draft):
        pass


def _publish(branch: Branch, change: Callable[[str], None], push: bool) -> dict[str, int]:
    """Applies a change, and returns each version's size in bytes."""

    def apply(draft: str, unpushed: str | None) -> None:
        fork = ask_git(branch.root, "merge-base", draft, unpushed) if unpushed else None
        for name, aliases in _versions(branch, unpushed).items():  # deployed here earlier, and not pushed yet
            trees = {ask_git(branch.root, "rev-parse", "--verify", f"{tip}:{name}") for tip in (fork, unpushed) if tip}
            if not fork or len(trees) > 1:
                with branch.files(f"{unpushed}:{name}") as site:
                    _add(branch, draft, site, name, aliases)
        change(draft)
        versions = _versions(branch, draft)
        names = [*(alias for aliases in versions.values() for alias in aliases), *versions]
        releases = [name for name in versions if _release_order(name)]
        with _mike(branch):
            commands.set_default(LATEST if LATEST in names else (releases or list(versions))[0], branch=draft)

    tip = branch.update(apply, push=push)
    sizes = Counter[str]()
    for line in git(branch.root, "ls-tree", "-rlz", "--full-tree", tip).split("\0")[:-1]:
        facts, path = line.split("\t", 1)
        sizes[path.partition("/")[0]] += int(facts.split()[3])
    return {version: sizes[version] for version in _versions(branch, tip)}


def deploy(
    request: builder.Request, branch: Branch, version: str, alias: str | None, *, push: bool, artifacts: bool
) -> dict[str, int]:
    """The site is built, strictly, before the branch is touched."""
    for name in filter(None, (version, alias)):
        if not re.fullmatch(r"\w[\w.+-]*", name) or name.lower() in RESERVED:
            raise InputError(
                f"'{name}' cannot name a version; use letters, digits, dots and dashes, such as 1.2 or dev"
            )
    options = request.options
    published = branch.newest(branch.remote_tip(required=push))[0]
    for name, aliases in _versions(branch, published).items():
        if version in aliases:
            raise InputError(f"'{version}' is an alias of version {name}; put the version first, and then the alias")
    request.previous = _previous(branch, published, version, options.section)
    history = Branch(branch.root, options.results_branch, branch.remote)
    with contextlib.ExitStack() as stack:
        measured = [
            stack.enter_context(history.files(tip)) for tip in history.newest(history.remote_tip(required=push)) if tip
        ]
        update = {"results": [*options.results, *measured], "artifacts": options.artifacts if artifacts else []}
        request.options = options.model_copy(update=update)
        site = builder.build(
            request, Path(stack.enter_context(tempfile.TemporaryDirectory())), strict=True, version=version
        )
        return _publish(branch, lambda draft: _add(branch, draft, site, version, [alias] if alias else []), push)


def prune(branch: Branch, names: Sequence[str], keep: int | None, *, push: bool) -> dict[str, int]:
    """Removes the named versions, and all but the newest `keep` releases. `keep` spares any version with an alias."""

    def remove(draft: str) -> None:
        versions = _versions(branch, draft)
        for name in names:
            if name not in versions:
                raise InputError(f"{branch.name}: has no version '{name}'; {suggest(name, versions)}")
        releases = sorted(((order, name) for name in versions if (order := _release_order(name))), reverse=True)
        doomed = {*names, *(name for _, name in releases[keep:] if keep and not versions[name])}
        if doomed == versions.keys():
            raise InputError(f"{branch.name}: would be left with no version; deploy one first")
        with _mike(branch):
            commands.delete(sorted(doomed), branch=draft) if doomed else None

    return _publish(branch, remove, push)
