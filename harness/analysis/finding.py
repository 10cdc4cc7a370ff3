"""What all findings share."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, SerializeAsAny, computed_field

from harness.records.base import Record
from harness.records.result import Result

if TYPE_CHECKING:
    from harness.analysis.timing.arm import Arm
    from harness.analysis.verdict.comparison import Comparison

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
    "side-gain",
    "straddles",
    "unmeasured",  # there is no interval
    "price",
    "lowered",  # by the study
    "note",
    "warning",  # it makes figures harder to trust, and changes no status
    "stop",  # advice to end a campaign
    "reason",  # a sentence of a verdict that was stored in format 1
]
"""All that the rule and the gate know of a finding."""
KINDS: dict[str, type["Finding"]] = {}


def kind_of(finding: type["Finding"]) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "-", finding.__name__).lower()


class Finding(Record):
    """Findings are stored. Renaming a kind or changing its fields changes the format."""

    effect: Effect

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.model_fields["effect"].is_required():  # or it is only a base of others
            KINDS[kind_of(cls)] = cls

    @computed_field  # type: ignore[prop-decorator]
    @property
    def kind(self) -> str:
        return kind_of(type(self))

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterable[Self]:
        """Finds it in a candidate that is set against the baseline."""
        return ()

    @classmethod
    def in_arm(cls, arm: "Arm") -> Iterable[Self]:
        """Finds it in one variant alone, which may be the baseline."""
        return ()

    @classmethod
    def in_result(cls, result: Result) -> Iterable[Self]:
        """Finds it in a result as a whole."""
        return ()


class Recorded(Finding):
    """A sentence from a verdict that was stored in format 1."""

    effect: Effect = "reason"
    text: str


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
