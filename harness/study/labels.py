"""Names for variants and cases that the study did not name."""

from collections.abc import Mapping

from harness.present import wording
from harness.privacy import HIDDEN, is_secret
from harness.records.base import digest

LONGEST = 80


def label(settings: Mapping[str, object]) -> str:
    """The same for the same settings in any order. A shortened one ends in a hash, and so stays distinct."""
    parts = (f"{key}={HIDDEN if is_secret(key) else wording.setting(value)}" for key, value in sorted(settings.items()))
    text = ", ".join(parts)
    short = " ".join(text.split())
    return text if text == short and len(text) <= LONGEST else f"{short[: LONGEST - 7]}…{digest(text)[:6]}"
