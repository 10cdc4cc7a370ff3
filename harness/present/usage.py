"""What to set, and what to run, to have a variant."""

import posixpath
import re
import shlex
from dataclasses import dataclass

from harness.analysis.timing.arm import Arm
from harness.present import wording
from harness.present.snippets import snippet
from harness.privacy import HIDDEN
from harness.records.manifest import BASELINE, Measured, Variant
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
    """The shell's part comes first."""

    shell: str = ""
    python: str = ""
    in_the_harness: bool = False
    """Nothing else is known to run the model."""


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
    """What it changes, apart from the commit."""
    variables = {name: value for name, value in variant.env.items() if value != baseline.env.get(name)}
    own = {name: getattr(variant, name) for name in ("python", "ranks", "server")}
    process = {name: value for name, value in own.items() if value != getattr(baseline, name)}
    return ", ".join(filter(None, [wording.settings({**variant.changed, **variables, **process}), variant.command]))


def _variables(variant: Variant) -> dict[str, str]:
    """A secret is the reader's own to set."""
    return {name: value for name, value in variant.env.items() if HIDDEN not in value and name.isidentifier()}


def _with_variables(command: str, variables: dict[str, str]) -> str:
    if not variables:
        return command
    words = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    is_several = re.search(r"[;|&(]|(?<!\\)\n(?!#)", command)
    return f"export {words}\n{command}" if is_several else f"{words} {command}"


def _with_interpreter(command: str, python: str) -> str:
    """Where the command names none, the interpreter's environment is found first."""
    named = re.sub(r"(?m)(^|[;&|] *)python[\d.]*(?=\s)", lambda match: match[1] + shlex.quote(python), command)
    if named != command:
        return named
    folder = posixpath.dirname(python)
    if not folder:
        return f"{command}\n# Run it with {' '.join(python.split())}"
    return f'export PATH="$(cd {shlex.quote(folder)} && pwd):$PATH"\n{command}'


def usage(arm: Arm, *, at_its_commit: bool = True) -> Usage:
    manifest, variant = arm.result.manifest, arm.variant
    switch = [f"git switch --detach {shlex.quote(variant.revision[:12])}"] if variant.revision and at_its_commit else []
    python = variant.python if variant.python != manifest.baseline.python else ""
    if variant.usage:
        command = _with_variables(
            _with_interpreter(variant.usage, python) if python else variant.usage, _variables(variant)
        )
        in_folder = variant.usage_in_folder or (python and not python.startswith(("/", "~")))
        return Usage("\n".join([*switch, wording.in_folder(manifest, command) if in_folder else command]))
    case = next((case for case in manifest.cases if not case.smoke), None)
    given = requested(variant, next((run for run in arm.all_runs if run.ok), None), case)
    if variant.ranks == 1 and (code := snippet(manifest.workload, given, _variables(variant))):
        return Usage("\n".join(switch), f"# Run it with {' '.join(python.split())}\n{code}" if python else code)
    if not isinstance(manifest, Measured) or not manifest.source.study or (manifest.search and variant.changed):
        return Usage("\n".join(switch))
    command = shlex.join(
        ["harness", "run", manifest.source.study, f"--debug={BASELINE if manifest.chain else variant.name}"]
    )
    return Usage("\n".join([*switch, wording.in_folder(manifest, command)]), in_the_harness=True)
