"""Finds our comments in hand-written Markdown."""

import re
from collections.abc import Iterator

_FENCED = re.compile(r"^[ \t]*(`{3,}|~{3,}).*?^[ \t]*\1[ \t]*\r?$|`[^`\n]+`", re.MULTILINE | re.DOTALL)


def outside_code(pattern: re.Pattern[str], markdown: str) -> Iterator[re.Match[str]]:
    """A marker in a code block is an example, and is left alone."""
    code_spans = [match.span() for match in _FENCED.finditer(markdown)]
    for match in pattern.finditer(markdown):
        if not any(start <= match.start() < end for start, end in code_spans):
            yield match


def line_of(match: re.Match[str]) -> int:
    return match.string.count("\n", 0, match.start()) + 1
