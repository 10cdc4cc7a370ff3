"""What to set, and what to run, to have a variant."""

import re
import shlex
from dataclasses import dataclass

from harness.analysis.timing.arm import Arm
from harness.present import wording
from harness.present.snippets import snippet
from harness.privacy import HIDDEN
from harness.records.manifest import Variant
from harness.records.settings import requested


@dataclass(frozen=True)
class Change:
    """One thing in which a variant differs from the baseline."""

    subject: str
    name: str
    value: str
    before: str = ""

    def __str__(self) -> str:
        instead = f", in place of {self.before}" if self.before else ""
        return f"{self.subject} {self.name} to {self.value}{instead}." if self.name else f"{self.subject} {self.value}."


@dataclass(frozen=True)
class Usage:
    """The shell's part comes first. Both are empty where nothing is known to run the model."""

    shell: str = ""
    python: str = ""


def changes(arm: Arm, baseline: Arm) -> list[Change]:
    variant, base, found = arm.variant, baseline.variant, []
    if variant.revision != base.revision:
        found.append(Change("Use the commit", "", variant.revision[:12]))
    if variant.server != base.server:
        found.append(Change("Use the server", "", variant.server))
    if variant.command:
        found.append(Change("Use the command", "", variant.command))
    for name, value in variant.changed.items():
        before = wording.setting(baseline.settings[name]) if name in baseline.settings else ""
        found.append(Change("Set", name, wording.setting(value), before))
    for name, text in variant.env.items():
        if text != base.env.get(name):
            found.append(Change("Set the variable", name, text, base.env.get(name, "")))
    if variant.python != base.python:
        found.append(Change("Use the interpreter", "", variant.python))
    if variant.ranks != base.ranks:
        found.append(Change("Run on", "", wording.count(variant.ranks, "rank")))
    return found


def in_brief(variant: Variant, baseline: Variant) -> str:
    """The settings and variables that it changes."""
    variables = {name: value for name, value in variant.env.items() if value != baseline.env.get(name)}
    return wording.settings({**variant.changed, **variables})


def _variables(variant: Variant) -> dict[str, str]:
    """A secret is the reader's own to set."""
    return {name: value for name, value in variant.env.items() if HIDDEN not in value and name.isidentifier()}


def _with_variables(command: str, variables: dict[str, str]) -> str:
    if not variables:
        return command
    words = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    is_several = re.search(r"[;|&(]|(?<!\\)\n(?!#)", command)
    return f"export {words}\n{command}" if is_several else f"{words} {command}"


def usage(arm: Arm) -> Usage:
    manifest, variant = arm.result.manifest, arm.variant
    switch = [f"git switch --detach {shlex.quote(variant.revision[:12])}"] if variant.revision else []
    if variant.usage:
        command = _with_variables(variant.usage, _variables(variant))
        return Usage("\n".join([*switch, wording.in_folder(manifest, command) if variant.usage_in_folder else command]))
    case = next((case for case in manifest.cases if not case.smoke), None)
    given = requested(variant, next((run for run in arm.all_runs if run.ok), None), case)
    python = snippet(manifest.workload, given, _variables(variant)) if variant.ranks == 1 else ""
    return Usage("\n".join(switch), python) if python else Usage()
