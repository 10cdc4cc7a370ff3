"""Publishes versions of the site to a branch, with mike."""

import contextlib
import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from mike import commands, git_utils

from harness.errors import InputError, JobError, suggest
from harness.git.branch import Branch
from harness.git.commands import ask_git, git
from reportgen.pages.changes import HEADLINES
from reportgen.site import builder

LATEST = "latest"
RESERVED = ("index.html", "versions.json", "cname")
ReleaseOrder = tuple[list[int], bool, str]


def _versions(branch: Branch, commit: str | None) -> dict[str, list[str]]:
    """Each version with its aliases, newest first."""
    listed = ask_git(branch.root, "show", f"{commit}:versions.json") if commit else None
    return {entry["version"]: entry["aliases"] for entry in json.loads(listed or "[]")}


def _release_order(version: str) -> ReleaseOrder | None:
    """None for a name such as `dev`. A candidate such as 2.0rc1 comes before 2.0."""
    match = re.fullmatch(r"v?(\d+(?:\.\d+)*)(.*)", version)
    if not match:
        return None
    numbers, suffix = match.groups()
    return [int(part) for part in numbers.split(".")], not suffix, suffix


def _releases(versions: Iterable[str]) -> list[tuple[ReleaseOrder, str]]:
    """Newest first."""
    releases = [(order, name) for name in versions if (order := _release_order(name))]
    return sorted(releases, reverse=True)


def _previous(branch: Branch, commit: str | None, version: str, section: str) -> tuple[str, str] | None:
    version_order = _release_order(version)
    for order, name in _releases(_versions(branch, commit)):
        if version_order and order >= version_order:
            continue
        path = "/".join(part for part in (name, section, HEADLINES) if part)
        if headlines := ask_git(branch.root, "show", f"{commit}:{path}"):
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


def _carry_over(branch: Branch, draft: str, unpushed: str) -> None:
    """Adds the versions that were deployed here earlier, and not pushed yet."""
    fork = ask_git(branch.root, "merge-base", draft, unpushed)

    def tree(tip: str, version: str) -> str | None:
        return ask_git(branch.root, "rev-parse", "--verify", f"{tip}:{version}")

    for version, aliases in _versions(branch, unpushed).items():
        if not fork or tree(fork, version) != tree(unpushed, version):
            with branch.files(f"{unpushed}:{version}") as site:
                _add(branch, draft, site, version, aliases)


def _default_version(versions: dict[str, list[str]]) -> str:
    if LATEST in versions or any(LATEST in aliases for aliases in versions.values()):
        return LATEST
    releases = [name for name in versions if _release_order(name)]
    return (releases or list(versions))[0]


def _sizes(branch: Branch, tip: str) -> dict[str, int]:
    sizes = Counter[str]()
    for line in git(branch.root, "ls-tree", "-rlz", "--full-tree", tip).split("\0")[:-1]:
        facts, path = line.split("\t", 1)
        folder = path.partition("/")[0]
        sizes[folder] += int(facts.split()[3])
    return {version: sizes[version] for version in _versions(branch, tip)}


def _publish(branch: Branch, change: Callable[[str], None], push: bool) -> dict[str, int]:
    """Applies a change, and returns each version's size in bytes."""

    def apply(draft: str, unpushed: str | None) -> None:
        if unpushed:
            _carry_over(branch, draft, unpushed)
        change(draft)
        versions = _versions(branch, draft)
        with _mike(branch):
            commands.set_default(_default_version(versions), branch=draft)

    tip = branch.update(apply, push=push)
    return _sizes(branch, tip)


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.+-]*", name) or name.lower() in RESERVED:
        raise InputError(f"'{name}' cannot name a version; use letters, digits, dots and dashes, such as 1.2 or dev")


def deploy(
    request: builder.Request, branch: Branch, version: str, alias: str | None, *, push: bool, artifacts: bool
) -> dict[str, int]:
    """The site is built, strictly, before the branch is touched."""
    for name in filter(None, (version, alias)):
        _check_name(name)
    options = request.options
    published, _ = branch.newest(branch.remote_tip(required=push))
    for name, aliases in _versions(branch, published).items():
        if version in aliases:
            raise InputError(f"'{version}' is an alias of version {name}; put the version first, and then the alias")
    request.previous = _previous(branch, published, version, options.section)
    history = Branch(branch.root, options.results_branch, branch.remote)
    history_tips = history.newest(history.remote_tip(required=push))
    with contextlib.ExitStack() as stack:
        measured = [stack.enter_context(history.files(tip)) for tip in history_tips if tip]
        update = {"results": [*options.results, *measured], "artifacts": options.artifacts if artifacts else []}
        request.options = options.model_copy(update=update)
        site_dir = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = builder.build(request, site_dir, strict=True, version=version)
        new_aliases = [alias] if alias else []
        return _publish(branch, lambda draft: _add(branch, draft, site, version, new_aliases), push)


def prune(branch: Branch, names: Sequence[str], keep: int | None, *, push: bool) -> dict[str, int]:
    """Removes the named versions, and all but the newest `keep` releases. `keep` spares any version with an alias."""

    def remove(draft: str) -> None:
        versions = _versions(branch, draft)
        for name in names:
            if name not in versions:
                raise InputError(f"{branch.name}: has no version '{name}'; {suggest(name, versions)}")
        doomed = set(names)
        if keep:
            older = _releases(versions)[keep:]
            doomed |= {name for _, name in older if not versions[name]}
        if doomed == versions.keys():
            raise InputError(f"{branch.name}: would be left with no version; deploy one first")
        if doomed:
            with _mike(branch):
                commands.delete(sorted(doomed), branch=draft)

    return _publish(branch, remove, push)
