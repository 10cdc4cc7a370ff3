"""Turns a range of commits into a chain of candidates."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.git.commands import ask_git, git
from harness.records.manifest import ALWAYS_APPROXIMATE, BASELINE, class_named
from harness.study.schema import Candidate
from harness.study.values import approval

MOST_COMMITS = 100
AGAINST = " : "
"""Between two commits, for a chain that leaves out all between them."""
READS_VARIABLE = re.compile(r"""(?:environ(?:\.get)?\s*[\[(]|getenv\s*\()\s*["'](\w+)["']""")
Lines = dict[str, set[str]]
"""By file."""


@dataclass(frozen=True)
class Diff:
    added: Lines
    removed: Lines


@dataclass(frozen=True)
class Link:
    candidate: Candidate
    classes: list[str]
    contains: list[str]
    """The earlier commits of the chain whose changes are still in this one."""
    restores: list[str]
    """The earlier variants whose files this commit brings back exactly, as a revert does."""
    history_cut: bool
    """A shallow clone hides some of the commits that it stands for."""


def resolve(folder: Path, revision: str) -> str | None:
    return ask_git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def _diff(folder: Path, before: str, after: str) -> Diff:
    patch = git(folder, "diff", "-U0", "--no-renames", "--no-color", "--no-ext-diff", before, after)
    added: Lines = {}
    removed: Lines = {}
    for section in patch.split("\ndiff --git "):
        head, _, hunks = section.removeprefix("diff --git ").partition("\n@@")
        file = head.partition("\n")[0]
        lines = hunks.splitlines()[1:] or [f"+{head}"]  # a binary file has only its header
        added[file] = _lines_marked("+", lines)
        removed[file] = _lines_marked("-", lines)
    return Diff(added, removed)


def _lines_marked(sign: str, lines: list[str]) -> set[str]:
    return {line[1:].strip() for line in lines if line.startswith(sign)} - {""}


def _words(lines: Lines) -> set[str]:
    return set(re.findall(r"[\w.]+", " ".join(line for in_file in lines.values() for line in in_file)))


def _survives(change: Diff, since: Diff) -> bool:
    """Whether any line that a commit added is still there or, if it added none, any that it removed is still gone.

    A later commit may edit or move those lines, and leave a word that this one brought in.
    """
    if not any(change.added.values()):
        return any(lines - since.added.get(file, set()) for file, lines in change.removed.items())
    if any(lines - since.removed.get(file, set()) for file, lines in change.added.items()):
        return True
    return bool((_words(change.added) - _words(change.removed)) & _words(since.added))


def _read_range(folder: Path, span: str) -> tuple[str, list[str]]:
    first, dots, last = span.partition(AGAINST if AGAINST in span else "..")
    flag = f"--against {first}" if dots == AGAINST else f"--commits {span}"
    if not dots or not first or last.startswith("."):
        raise InputError(f"--commits {span}: is not a range; write BASE..TIP, such as main..HEAD")
    base = resolve(folder, first)
    tip = resolve(folder, last or "HEAD")
    if not base or not tip:
        unknown = last if base else first
        raise InputError(f"{flag}: '{unknown}' is no commit of the study's repository; fetch it, or correct it")
    fork = ask_git(folder, "merge-base", base, tip) or base  # what the base has gained since is no part of the change
    if dots == AGAINST:
        return fork if fork != tip else base, [tip]
    base = fork
    commits = git(folder, "rev-list", "--reverse", "--first-parent", f"{base}..{tip}").split()
    if not 0 < len(commits) <= MOST_COMMITS:
        raise InputError(
            f"--commits {span}: holds {len(commits)} commits; give from 1 to {MOST_COMMITS}, the older end first"
        )
    return base, commits


def _read_message(folder: Path, commit: str) -> tuple[str, dict[str, list[str]]]:
    """The subject, and the trailers by their keys in lower case."""
    subject, _, body = git(folder, "show", "-s", "--format=%s%n%b", commit).partition("\n")
    trailers: dict[str, list[str]] = {}
    for key, value in re.findall(r"^(\w+):[ \t]*(.+(?:\n[ \t]+.+)*)", body, re.MULTILINE):
        trailers.setdefault(key.lower(), []).append(" ".join(value.split()))
    return subject, trailers


def _candidate(commit: str, subject: str, trailers: dict[str, list[str]]) -> Candidate:
    def trailer(key: str) -> str:
        return " ".join(trailers.get(key, []))

    return Candidate(
        name=f"{commit[:7]} {subject[:72]}".strip(),
        revision=commit,
        why=trailer("hypothesis") or trailer("why"),
        stage=trailer("stage"),
        kind="approximate" if "approx" in trailer("kind").lower() else "exact",
        approved=" ".join(said) if all(map(approval, said := trailers.get("approved", []))) else "",
    )


def _is_still_in(folder: Path, commit: str, tip: str) -> bool:
    """One whose own change is not known, or is empty, is taken to be."""
    change = _diff(folder, f"{commit}^", commit) if resolve(folder, f"{commit}^") else None
    if not change or not any([*change.added.values(), *change.removed.values()]):
        return True
    return _survives(change, since=_diff(folder, commit, tip))


def _with_those_inside(folder: Path, candidate: Candidate, parent: str) -> tuple[Candidate, bool]:
    """A merge or a branch's tip stands for many commits, and is approximate if one that is still in it is.

    Also says whether a shallow clone hides some. An exact commit's `Approved` holds for those before it.
    """
    inside = git(folder, "rev-list", "--reverse", "--topo-order", f"{parent}..{candidate.revision}").split()
    shallow = folder / git(folder, "rev-parse", "--git-path", "shallow")
    is_cut = shallow.is_file() and bool(set(shallow.read_text().split()) & set(inside))
    if len(inside) < 2:
        return candidate, is_cut
    approvals: list[str] = []
    for commit in inside:
        subject, trailers = _read_message(folder, commit)
        own = _candidate(commit, subject, trailers)
        if own.kind == "exact" and not set(_classes(trailers)) & set(ALWAYS_APPROXIMATE):
            approvals = [given or own.approved for given in approvals]
        elif _is_still_in(folder, commit, candidate.revision):
            approvals.append(own.approved)
    if not approvals:
        return candidate, is_cut
    approved = " ".join(dict.fromkeys(approvals)) if all(approvals) else ""
    return candidate.model_copy(update={"kind": "approximate", "approved": approved}), is_cut


def _classes(trailers: dict[str, list[str]]) -> list[str]:
    classes = []
    for value in trailers.get("class", []):
        for name in re.split(r"[,;+]| and ", value):
            if name.strip():
                classes.append(class_named(name))
    return list(dict.fromkeys(classes))


def read_chain(folder: Path, span: str) -> tuple[str, list[Link]]:
    """The baseline's commit, and each later one along first parents."""
    base, commits = _read_range(folder, span)
    changes = [_diff(folder, parent, commit) for parent, commit in zip([base, *commits], commits, strict=False)]
    trees = git(folder, "rev-parse", *(f"{commit}^{{tree}}" for commit in (base, *commits))).split()
    links: list[Link] = []
    for parent, commit, parent_tree, tree in zip([base, *commits], commits, trees, trees[1:], strict=False):
        subject, trailers = _read_message(folder, commit)
        candidate, is_cut = _with_those_inside(folder, _candidate(commit, subject, trailers), parent)
        contains = []
        for earlier, change in zip(links, changes, strict=False):
            if _survives(change, since=_diff(folder, earlier.candidate.revision, commit)):
                contains.append(earlier.candidate.name)
        restores = []
        if tree != parent_tree:
            names = [BASELINE, *(link.candidate.name for link in links)]
            restores = [name for name, earlier_tree in zip(names, trees, strict=False) if earlier_tree == tree]
        links.append(Link(candidate, _classes(trailers), contains, restores, is_cut))
    return base, links


def new_variables(folder: Path, before: str, after: str) -> list[str]:
    """Environment variables that the later commit reads, and the earlier does not mention."""
    added = "\n".join(line for lines in _diff(folder, before, after).added.values() for line in lines)
    names = sorted(set(READS_VARIABLE.findall(added)))
    return [name for name in names if ask_git(folder, "grep", "-qw", name, before, "--", ":/") is None]
