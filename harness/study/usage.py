"""The command that runs a variant outside the harness: the study's `usage`, or its server's or workload's own."""

import re
import shlex

from harness.present import wording
from harness.records.base import Settings
from harness.records.manifest import Variant
from harness.study.plan import Plan
from harness.workloads.placeholders import fill, fill_for_a_shell, fill_words

SWITCH = re.compile(r"([ \t]+--?[A-Za-z][\w-]*)[ \t]+\{(\w+)\}(?!\S)")


def fill_usage(usage: str, settings: Settings) -> str:
    """`--flag {name}` is a switch, for a value that is true, false or null."""

    def switched(match: re.Match[str]) -> str:
        value = settings.get(match[2], "")
        if value is None or isinstance(value, bool):
            return match[1] if value else ""
        return match[0]

    return fill_for_a_shell(SWITCH.sub(switched, usage.strip()), settings)


def usage_of(plan: Plan, name: str, settings: Settings, changed: Settings) -> str:
    """Empty for a Python workload without `usage`. What the built-in ones run follows from their settings."""
    variant = next(variant for variant in plan.variants if variant.name == name)
    if (usage := plan.study.usage) and not variant.command and variant.server == plan.variants[0].server:
        text = fill_usage(usage, settings)
        if absent := {name: value for name, value in changed.items() if f"{{{name}}}" not in usage}:
            text += f"\n# Also set {' '.join(wording.settings(absent).split())}"
        return text
    if endpoint := plan.endpoints.get(name):
        return shlex.join(fill_words(endpoint.words, {**settings, "port": 8000}))
    if command := plan.command_of(name):
        values: Settings = {"out": ".", "step": 0, **settings}
        if command.shell:
            return fill_for_a_shell(command.command[0], values)
        return shlex.join(fill(word, values) for word in command.command)
    return ""


def needs_folder(plan: Plan, variant: Variant, usage: str) -> bool:
    """A workload's own command ran in the study's folder. Any other starts there if it names a file of that folder."""
    if usage and (variant.command or not plan.study.usage) and not plan.endpoints:
        return True
    words = {word for word in re.findall(r"""[^\s'"=;|&<>]+""", usage) if len(word) < 200 and word[0] not in "/~"}
    names = {name for word in words for name in (word, f"{word}.py")}
    return any((plan.folder / name).exists() for name in names if name.strip("."))
