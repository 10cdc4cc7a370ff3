"""The command that runs a variant outside the harness: the study's `usage`, or its server's or workload's own."""

import re
import shlex

from harness.present import wording
from harness.records.base import Settings
from harness.study.plan import Plan
from harness.workloads.command import fill, fill_words

PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
PARTS = re.compile(
    r"""\\.|(?P<single>'[^']*')|(?P<double>"(?:\\.|[^"\\])*")"""
    r"|(?P<flag>(?:^|[ \t]+)--?[A-Za-z][\w-]*)[ \t]+\{(?P<argument>\w+)\}(?!\S)|(?<!\$)\{(?P<bare>\w+)\}",
    re.DOTALL | re.MULTILINE,
)


def _in_quotes(text: str, settings: Settings, special: str, escaped: str) -> str:
    def value(match: re.Match[str]) -> str:
        return re.sub(special, escaped, wording.setting(settings[match[1]])) if match[1] in settings else match[0]

    return PLACEHOLDER.sub(value, text)


def fill_usage(usage: str, settings: Settings) -> str:
    """The shell reads each value as text, wherever it stands. `--flag {name}` is a switch, for a value that is one."""

    def filled(match: re.Match[str]) -> str:
        if match["single"]:
            return _in_quotes(match[0], settings, "'", r"'\\''")
        if match["double"]:  # nothing inside double quotes keeps an interactive shell from expanding a `!`
            return _in_quotes(match[0], settings, r'[\\"$`]', r"\\\g<0>").replace("!", "\"'!'\"")
        name, flag = match["argument"] or match["bare"], match["flag"]
        if name not in settings:
            return match[0]
        value = settings[name]
        if flag and (value is None or isinstance(value, bool)):
            return flag if value else ""
        word = shlex.quote(wording.setting(value))
        return f"{flag} {word}" if flag else word

    return PARTS.sub(filled, usage.strip())


def usage_of(plan: Plan, name: str, settings: Settings, changed: Settings) -> str:
    """Empty for a Python workload without `usage`. What the built-in ones run follows from their settings."""
    if usage := plan.study.usage:
        text = fill_usage(usage, settings)
        if absent := {name: value for name, value in changed.items() if f"{{{name}}}" not in usage}:
            text += f"\n# Also set {' '.join(wording.settings(absent).split())}"
        return text
    if endpoint := plan.endpoints.get(name):
        return shlex.join(fill_words(endpoint.words, {**settings, "port": 8000}))
    if plan.workload.command:
        return shlex.join(fill(word, {"out": ".", "step": 0, **settings}) for word in plan.workload.command.command)
    return ""


def needs_folder(plan: Plan, usage: str) -> bool:
    """A workload's own command ran in the study's folder. Any other starts there if it names a file of that folder."""
    if usage and not plan.study.usage and not plan.endpoints:
        return True
    words = {word for word in re.findall(r"""[^\s'"=;|&<>]+""", usage) if len(word) < 200 and word[0] not in "/~"}
    names = {name for word in words for name in (word, f"{word}.py")}
    return any((plan.folder / name).exists() for name in names if name.strip("."))
