"""Notices code that is edited while it is measured. A revision runs from a copy, which cannot be."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from harness.errors import JobError
from harness.git.commands import ask_git
from harness.records.manifest import Source
from harness.runner import provenance
from harness.runner.process.reports import Ending
from harness.study.plan import Plan


class Edits:
    def __init__(self, plan: Plan, source: Source) -> None:
        self._plan, self._source, self._since = plan, source, time.time() - 1

    def with_ignored_code(self, ending: Ending) -> Ending:
        """A revision's copy gets the files that git ignores, so code among them would run, and never be committed."""
        revision, worktree = self._plan.variant(ending.run.variant).revision, ending.launch.job.worktree
        if not worktree or ending.run.purpose != "check":
            return ending
        files = (Path(name) for name in ending.report.loaded if name.endswith(".py"))
        names = {file.relative_to(worktree[0]).as_posix() for file in files if file.is_relative_to(worktree[0])}
        held = ask_git(self._plan.folder, "ls-tree", "-rz", "--full-tree", revision) or ""
        entries = [line.split("\t", 1) for line in held.split("\0") if line]
        submodules = tuple(f"{name}/" for facts, name in entries if " commit " in facts)
        lacking = names - {name for _, name in entries}
        return ending.revised(ignored_code=sorted(name for name in lacking if not name.startswith(submodules)))

    def refuse(self, endings: Sequence[Ending]) -> None:
        """Only a file that these runs loaded is looked at, so other work in the repository can go on."""
        plan, in_checkout = self._plan, [e for e in endings if not self._plan.variant(e.run.variant).revision]
        files = {Path(name) for ending in in_checkout for name in ending.report.loaded}
        if in_checkout and (plan.workload.command or plan.endpoints):  # what those load cannot be seen
            files.update(provenance.code_files(plan.folder))
        touched = sorted(file for file in files if not file.exists() or file.stat().st_mtime > self._since)
        if touched := [file for file in touched if file != plan.path.resolve()]:
            self._since = time.time()
            if provenance.describe_source(plan).code_digest != self._source.code_digest:
                raise JobError(
                    f"{os.path.relpath(touched[0])}: was edited while it was measured; undo that and add --resume"
                )
