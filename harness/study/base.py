"""With commits, the judge comes from the base: its study, and the files that the study judges by."""

import ast
import os
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.git.commands import ask_git, committed
from harness.records.commits import Judge
from harness.study.document import Document
from harness.study.schema import Scorer, Study

NO_PART_OF_THE_JUDGE = {
    "name", "task", "description", "usage", "paths", "report", "references", "previews", "fps",
    "candidates", "matrix", "search",
}  # fmt: skip
FROM_THE_CHECKOUT = NO_PART_OF_THE_JUDGE | {
    "model",
    "python",
    "env",
    "requires",
    "slurm",
    "rounds",
    "budget_s",
    "timeout_s",
    "mode",
}
"""These say how it is run on this machine. Both sides get them alike, but a commit that changes one earns nothing."""


def _study_at(path: Path, commit: str) -> Document | None:
    content = committed(path.parent, path.name, commit)
    return None if content is None else Document(path, content, f" at {commit[:7]}")


def _differing(before: dict[str, Any], after: dict[str, Any], but: set[str]) -> list[str]:
    return sorted(key for key in (before.keys() | after.keys()) - but if before.get(key) != after.get(key))


def judged_by_base(document: Document, base: str) -> tuple[Document, Judge]:
    if not document.has_file or not (theirs := _study_at(document.path, base)):
        return document, Judge(from_base=False)
    if not (unused := _differing(theirs.keys, document.keys, FROM_THE_CHECKOUT)):
        return document, Judge()
    ours = {key: value for key, value in document.keys.items() if key in FROM_THE_CHECKOUT}
    keys = {key: value for key, value in theirs.keys.items() if key not in FROM_THE_CHECKOUT}
    return theirs.with_keys(keys | ours), Judge(unused=unused)


def sealed_paths(study: Study) -> list[str]:
    """Those that every revision gets from the base, from the study's folder."""
    given = [*study.sealed, study.load.prompts, study.golden, study.lpips if isinstance(study.lpips, str) else ""]
    return list(dict.fromkeys(os.path.normpath(path) for path in given if path))


def _needed_by(function: str, source: bytes | None) -> list[str] | bytes | None:
    """The function, and the statements of its file that it uses. The file may hold the model too."""
    try:
        statements = ast.parse(source or b"").body
    except (SyntaxError, ValueError):
        return source

    def names(statement: ast.stmt, context: type) -> set[str]:
        found = {
            node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, context)
        }
        if context is ast.Load:
            return found
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return {statement.name}
        aliases = (node for node in ast.walk(statement) if isinstance(node, ast.alias))
        return found | {alias.asname or alias.name.partition(".")[0] for alias in aliases}

    wanted, used = {function}, list[ast.stmt]()
    while more := [each for each in statements if each not in used and names(each, ast.Store) & wanted]:
        used += more
        wanted = wanted.union(*(names(each, ast.Load) for each in more))
    return list(map(ast.dump, used))


def judge_changes(document: Document, study: Study, before: str, after: str) -> list[str]:
    """What of the judge differs between two commits: keys of the study, scorers and sealed files."""
    folder, changes = document.path.parent, []
    try:
        old, new = (_study_at(document.path, commit) for commit in (before, after))
        keys = _differing(old.keys if old else {}, new.keys if new else {}, NO_PART_OF_THE_JUDGE)
        changes += [f"`{key}` in {document.path.name}" for key in keys]
    except InputError:
        changes.append(document.path.name)
    for entry in study.scorers.values():
        source, _, function = (entry.function if isinstance(entry, Scorer) else entry).rpartition(":")
        file = source if source.endswith(".py") else f"{source.replace('.', '/')}.py"
        if _needed_by(function, committed(folder, file, before)) != _needed_by(
            function, committed(folder, file, after)
        ):
            changes.append(f"the scorer {function}")
    beside_golden = [f"{Path(study.golden).with_suffix('')}"] if study.golden else []
    for path in (*sealed_paths(study), *beside_golden):
        listed = ask_git(folder, "diff", "--name-only", "--relative", "-z", before, after, "--", f":(literal){path}")
        is_above = path.startswith("..") and ask_git(folder, "diff", "--name-only", before, after, "--", path)
        changes += filter(None, (listed or "").split("\0")) if not is_above else [path]
    return list(dict.fromkeys(changes))
