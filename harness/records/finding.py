"""What all findings share."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny, computed_field

from harness.records.base import Record, Settings

Effect = Literal[
    "blocked",  # nothing can be said of the candidate
    "failed",  # it did not run through, or its requests did not
    "void",  # what ran was not the change
    "damage",  # its output is worse
    "mixed",  # its gain cannot be credited to one change
    "under-bar",
    "slower",  # in a way that the deciding measure hides
    "missing",  # evidence that a verdict needs
    "win",
    "side-gain",  # a secondary gain
    "straddles",
    "unmeasured",  # there is no interval
    "price",  # a cost
    "lowered",  # by the study
    "note",
    "warning",  # it makes figures harder to trust, and changes no status
    "stop",  # advice to end a campaign
    "reason",  # a sentence of a verdict that was stored in format 1
]
"""All that the rule and the gate know of a finding."""
KINDS: dict[str, type["Finding"]] = {}


class Finding(Record):
    """Findings are stored, so their kinds and fields are part of the format.

    The docstring of a kind says what it means. One that bears on a status also has an example, and says what to do.
    """

    effect: Effect
    stored_as: ClassVar[str] = ""
    example: ClassVar[str] = ""
    advice: ClassVar[str] = ""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if cls.__doc__:  # or it is only a base of others
            cls.stored_as = cls.stored_as or re.sub(r"(?<!^)(?=[A-Z])", "-", cls.__name__).lower()
            KINDS[cls.stored_as] = cls

    @computed_field  # type: ignore[prop-decorator]
    @property
    def kind(self) -> str:
        return self.stored_as


class Recorded(Finding):
    """An earlier release gave this verdict, by a check that is now gone. Its words are kept."""

    example = "Version 2 of the rule suspected a backlog, which a confirmation now measures."
    advice = "Measure it again for a verdict under today's rule."
    effect: Effect = "reason"
    text: str
    facts: Settings = Field(default_factory=dict)


def _typed(stored: object) -> object:
    if not isinstance(stored, dict):
        return stored
    facts = dict(stored)
    kind = str(facts.pop("kind", ""))
    if kind not in KINDS:
        raise ValueError(f"'{kind}' is no kind of finding")
    return KINDS[kind].model_validate(facts)


AnyFinding = Annotated[SerializeAsAny[Finding], BeforeValidator(_typed)]


def having(effect: Effect, findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.effect == effect]
