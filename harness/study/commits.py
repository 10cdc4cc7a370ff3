"""Turns a range of commits into a chain of candidates."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.git.commands import ask_git, git
from harness.records.manifest import BASELINE, class_named
from harness.study.schema import Candidate

MOST_COMMITS = 100
READS_VARIABLE = re.compile(r"""(?:environ(?:\.get)?\s*[\[(]|getenv\s*\()\s*["'](\w+)["']""")
Lines = dict[str, set[str]]


@dataclass(frozen=True)
class Link:
    candidate: Candidate
    classes: list[str]
    contains: list[str]
    """The earlier commits of the chain whose changes are still in this one."""
    restores: list[str]
    """The earlier variants whose files this commit brings back exactly, as a revert does."""


def resolve(folder: Path, revision: str) -> str | None:
    return ask_git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def _changed_lines(folder: Path, before: str, after: str) -> tuple[Lines, Lines]:
    """The lines that were added and those that were removed, by file."""
    added: Lines = {}
    removed: Lines = {}
    for section in git(folder, "diff", "-U0", "--no-renames", "--no-color", "--no-ext-diff", before, after).split(
        "\ndiff --git "
    ):
        head, _, hunks = section.removeprefix("diff --git ").partition("\n@@")
        file = head.partition("\n")[0]
        lines = hunks.splitlines()[1:] or [f"+{head}"]  # a binary file has only its header
        for sign, found in (("+", added), ("-", removed)):
            found[file] = {line[1:].strip() for line in lines if line.startswith(sign)} - {""}
    return added, removed


def _survives(own: tuple[Lines, Lines], since: tuple[Lines, Lines]) -> bool:
    """Whether any line that a commit added is still there or, if it added none, any that it removed is still gone."""
    side = 0 if any(own[0].values()) else 1
    return any(lines - since[1 - side].get(file, set()) for file, lines in own[side].items())


def read_chain(folder: Path, span: str) -> tuple[str, list[Link]]:
    """The baseline's commit, and each later one along first parents."""
    first, dots, last = span.partition("..")
    if not dots or not first or last.startswith("."):
        raise InputError(f"--commits {span}: is not a range; write BASE..TIP, such as main..HEAD")
    base, tip = resolve(folder, first), resolve(folder, last or "HEAD")
    if not base or not tip:
        raise InputError(
            f"--commits {span}: '{last if base else first}' is no commit of the study's repository; fetch it, "
            "or correct it"
        )
    commits = git(folder, "rev-list", "--reverse", "--first-parent", f"{base}..{tip}").split()
    if not 0 < len(commits) <= MOST_COMMITS:
        raise InputError(
            f"--commits {span}: holds {len(commits)} commits; give from 1 to {MOST_COMMITS}, the older end first"
        )
    links: list[Link] = []
    changes = [
        _changed_lines(folder, before, commit) for before, commit in zip([base, *commits], commits, strict=False)
    ]
    trees = git(folder, "rev-parse", *(f"{commit}^{{tree}}" for commit in (base, *commits))).split()
    for commit, parent_tree, tree in zip(commits, trees, trees[1:], strict=False):
        subject, _, body = git(folder, "show", "-s", "--format=%s%n%b", commit).partition("\n")
        trailers: dict[str, list[str]] = {}
        for key, value in re.findall(r"^(\w+):[ \t]*(.+(?:\n[ \t]+.+)*)", body, re.MULTILINE):
            trailers.setdefault(key.lower(), []).append(" ".join(value.split()))
        said = {key: " ".join(values) for key, values in trailers.items()}
        classes = [
            class_named(name)
            for value in trailers.get("class", [])
            for name in re.split(r"[,;+]| and ", value)
            if name.strip()
        ]
        candidate = Candidate(
            name=f"{commit[:7]} {subject[:72]}".strip(),
            revision=commit,
            why=said.get("hypothesis") or said.get("why", ""),
            stage=said.get("stage", ""),
            kind="approximate" if said.get("kind", "").lower() == "approximate" else "exact",
            approved=said.get("approved", ""),
        )
        earlier = zip(links, commits, changes, strict=False)
        contains = [
            link.candidate.name for link, then, own in earlier if _survives(own, _changed_lines(folder, then, commit))
        ]
        names = [BASELINE, *(link.candidate.name for link in links)]
        restores = [name for name, then in zip(names, trees, strict=False) if then == tree != parent_tree]
        links.append(Link(candidate, list(dict.fromkeys(classes)), contains, restores))
    return base, links


def new_variables(folder: Path, before: str, after: str) -> list[str]:
    """Environment variables that the later commit reads, and the earlier does not mention."""
    added = "\n".join(line for lines in _changed_lines(folder, before, after)[0].values() for line in lines)
    return sorted(
        name
        for name in set(READS_VARIABLE.findall(added))
        if ask_git(folder, "grep", "-qw", name, before, "--", ":/") is None
    )
