"""Publishes versions of the site to a branch, with mike."""

import contextlib
import json
import math
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mike import commands, git_utils

from harness.actions.keep import keep as kept_copy
from harness.errors import InputError, JobError, suggest
from harness.git.branch import Branch
from harness.git.commands import ask_git, git
from harness.privacy import redact
from harness.records.store import readable_results
from reportgen.pages.changes import HEADLINES
from reportgen.site import builder
from reportgen.site.plugin import Request

LATEST = "latest"
COMMIT = "commit.txt"
"""In each version: the commit that it was built from."""
RESERVED = ("index.html", "versions.json", "cname")
ReleaseOrder = tuple[list[int], bool, str]


@dataclass(frozen=True)
class Published:
    sizes: dict[str, int]
    """Of each version, in bytes."""
    warnings: list[str]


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
    parts = [int(part) for part in numbers.split(".")]
    is_final = not suffix or bool(re.match(r"\+|\W?post", suffix))
    return parts + [0] * (4 - len(parts)), is_final, re.sub(r"\d+", lambda number: number[0].zfill(9), suffix)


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


def _why_not_latest(version: str, versions: Iterable[str]) -> str:
    order, finals = _release_order(version), [(order, name) for order, name in _releases(versions) if order[1]]
    if finals and (not order or finals[0][0] > order):
        return f"{finals[0][1]} is a higher release"
    return "it is a pre-release" if order and not order[1] else ""


def _published_commit(branch: Branch, tip: str | None, version: str) -> str:
    commit = ask_git(branch.root, "show", f"{tip}:{version}/{COMMIT}") if tip else None
    return commit if commit and re.fullmatch(r"[0-9a-f]{40,64}", commit) else ""


def published_commit(branch: Branch, version: str) -> str:
    """Empty if that version was never deployed, or does not say."""
    return _published_commit(branch, branch.newest(branch.remote_tip(required=False))[0], version)


def _is_newer(branch: Branch, commit: str, head: str) -> bool:
    """It may have been pushed after this clone was made."""
    if not commit or commit == head:
        return False
    if ask_git(branch.root, "cat-file", "-e", commit) is None:
        ask_git(branch.root, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", branch.remote, commit)
    return branch.contains(commit, head)


def _has_a_home_page(branch: Branch, tip: str) -> bool:
    return ask_git(branch.root, "cat-file", "-e", f"{tip}:index.html") is not None


def _redact(site: Path, section: str) -> list[str]:
    """Our own pages and downloads, and the search index that quotes them."""
    ours = site / section
    files = [*ours.glob("results/**/*.*"), *ours.glob("models/**/*.*"), *ours.glob("changes/*.*"), *ours.glob("*.*")]
    changed = redact(files, [site / "search/search_index.json"])
    results = {file.relative_to(ours).parts[1] for file in changed if file.is_relative_to(ours / "results")}
    return [
        f"{name} holds a secret, which was hidden in the site; keep it again, and change the secret"
        for name in sorted(results)
    ]


def deploy(
    request: Request,
    branch: Branch,
    version: str,
    alias: str | None,
    *,
    push: bool,
    artifacts: bool,
    force: bool,
) -> Published:
    """The site is built, strictly, before the branch is touched."""
    for name in filter(None, (version, alias)):
        _check_name(name)
    options, head, warnings = request.options, git(branch.root, "rev-parse", "HEAD"), list[str]()
    published, _ = branch.newest(branch.remote_tip(required=push))
    for name, aliases in _versions(branch, published).items():
        if version in aliases:
            raise InputError(f"'{version}' is an alias of version {name}; put the version first, and then the alias")
    if published and not force and not _versions(branch, published) and _has_a_home_page(branch, published):
        raise InputError(
            f"{branch.name}: holds a site without versions, whose home page would become a redirect and whose other "
            "pages would go stale; name another --branch, or add --force"
        )
    request.previous = _previous(branch, published, version, options.section)

    def add(draft: str) -> None:
        """It runs again if someone else pushes first, so it goes by what the draft holds."""
        warnings.clear()
        if not force and _is_newer(branch, newer := _published_commit(branch, draft, version), head):
            return warnings.append(
                f"{version} already shows the later commit {newer[:8]}, and stays; --force replaces it"
            )
        why_not = "" if force or alias != LATEST else _why_not_latest(version, _versions(branch, draft))
        if why_not:
            warnings.append(f"{LATEST} does not go to {version}, as {why_not}; --force moves it")
        _add(branch, draft, site, version, [alias] if alias and not why_not else [])

    history = Branch(branch.root, options.results_branch, branch.remote)
    history_tips = history.newest(history.remote_tip(required=push))
    with contextlib.ExitStack() as stack:
        measured = [stack.enter_context(history.files(tip)) for tip in history_tips if tip]
        fresh = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for store, manifest in readable_results(options.artifacts if artifacts else []):
            if manifest.complete and store.decided:  # so that no more is published than `harness keep` would
                kept_copy(store, fresh, math.inf)
        update = {"results": [*options.results, *measured], "artifacts": [fresh]}
        request.options = options.model_copy(update=update)
        site_dir = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site = builder.build(request, site_dir, strict=True, version=version)
        (site / COMMIT).write_text(f"{head}\n")
        leaks = _redact(site, options.section)
        return Published(_publish(branch, add, push), leaks + warnings)


def prune(branch: Branch, names: Sequence[str], keep: int | None, *, push: bool) -> Published:
    """Removes the named versions, and all but the newest `keep` releases. `keep` spares any version with an alias."""
    remote, warnings = branch.remote_tip(required=push), list[str]()
    if not (tip := branch.newest(remote)[0]):
        raise InputError(f"{branch.name}: has no version; deploy one first")
    if not (names or keep or push):
        return Published(_sizes(branch, tip), [])

    def remove(draft: str) -> None:
        versions = _versions(branch, draft)
        for name in set(names) - versions.keys() - _versions(branch, remote).keys():  # which lacks unpushed prunings
            owners = [version for version, aliases in versions.items() if name in aliases]
            advice = f"it is an alias, so name {owners[0]}" if owners else suggest(name, versions)
            raise InputError(f"{branch.name}: has no version '{name}'; {advice}")
        doomed = set(names) & versions.keys()
        if keep:
            doomed |= {name for _, name in _releases(versions)[keep:] if not versions[name]}
        if doomed == versions.keys():
            raise InputError(f"{branch.name}: would be left with no version; deploy one first")
        if doomed:
            with _mike(branch):
                commands.delete(sorted(doomed), branch=draft)
        if any(LATEST in versions[name] for name in doomed):
            left = _versions(branch, draft)
            heir = next((name for order, name in _releases(left) if order[1]), next(iter(left)))
            with _mike(branch):
                commands.alias({"use_directory_urls": True}, heir, [LATEST], branch=draft)
            warnings[:] = [f"{LATEST} named a version that was pruned, and now names {heir}"]

    return Published(_publish(branch, remove, push), warnings)
