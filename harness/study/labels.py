"""Names for variants and cases that the study did not name."""

from collections.abc import Mapping

from harness.present import wording
from harness.records.base import digest

LONGEST = 80


def label(settings: Mapping[str, object]) -> str:
    """The same for the same settings in any order. A shortened one ends in a hash, and so stays distinct."""
    text = wording.settings(dict(sorted(settings.items())))
    one_line = " ".join(text.split())
    if text == one_line and len(text) <= LONGEST:
        return text
    return f"{one_line[: LONGEST - 7]}…{digest(text)[:6]}"
