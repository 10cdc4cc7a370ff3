"""Names for variants and cases that the study did not name."""

from collections.abc import Mapping

from harness.present import wording
from harness.privacy import HIDDEN, is_secret
from harness.records.base import digest

LONGEST = 80


def label(settings: Mapping[str, object]) -> str:
    """The same for the same settings in any order. A shortened one ends in a hash, and so stays distinct."""
    parts = []
    for key, value in sorted(settings.items()):
        shown = HIDDEN if is_secret(key) else wording.setting(value)
        parts.append(f"{key}={shown}")
    text = ", ".join(parts)
    one_line = " ".join(text.split())
    if text == one_line and len(text) <= LONGEST:
        return text
    return f"{one_line[: LONGEST - 7]}…{digest(text)[:6]}"
