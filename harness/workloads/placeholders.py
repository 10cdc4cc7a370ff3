"""Fills `{name}` in a command with a setting, which stays text whatever it holds."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Callable
from typing import Any

PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}|(?<![{$])\{([A-Za-z_]\w*)\}")
"""Or, doubled, a pair of plain braces."""
SHELL_PARTS = re.compile(
    r"""\\.|(?P<single>'[^']*')|(?P<double>"(?:\\.|[^"\\])*")|\{\{\w+\}\}|(?<![{$])\{\w+\}""", re.DOTALL
)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def fill(template: str, values: dict[str, Any], quoted: Callable[[str], str] = str) -> str:
    """For one word that no shell sees. A name without a value stays as it is."""

    def value(match: re.Match[str]) -> str:
        if match[1]:
            return "{" + match[1] + "}"
        return quoted(_text(values[match[2]])) if match[2] in values else match[0]

    return PLACEHOLDER.sub(value, template)


def fill_words(words: list[str], values: dict[str, Any]) -> list[str]:
    """For a server, a word that is only `{name}` may be given a list: flags that take no value, or none at all."""
    filled: list[str] = []
    for word in words:
        given = values.get(word[1:-1]) if re.fullmatch(r"\{\w+\}", word) else None
        filled += map(str, given) if isinstance(given, list) else [fill(word, values)]
    return filled


def _in_double_quotes(text: str) -> str:
    """Nothing inside them keeps an interactive shell from expanding a `!`."""
    return re.sub(r'[\\"$`]', r"\\\g<0>", text).replace("!", "\"'!'\"")


def fill_for_a_shell(line: str, values: dict[str, Any]) -> str:
    """Each value is quoted to suit the quotes that it stands in."""

    def filled(match: re.Match[str]) -> str:
        if match["single"]:
            return fill(match[0], values, lambda text: text.replace("'", "'\\''"))
        return fill(match[0], values, _in_double_quotes if match["double"] else shlex.quote)

    return SHELL_PARTS.sub(filled, line)
