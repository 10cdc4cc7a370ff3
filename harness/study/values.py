"""Kinds of value that several sections of a study share."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Count = Annotated[int, Field(ge=1, strict=True)]


def listed(value: object) -> object:
    """One value stands for a list of it."""
    return value if isinstance(value, list) else [value]


REFUSAL = re.compile(
    r"^\W*(no|nope|not|none|nobody|never|false|null|nil|off|n/?a|0|maybe|later|soon|unknown|ask|needs?|needed|required)\b"
    r"|\b(pending|tb[acd]|todo|wip|awaiting|waiting|requested|unapproved|disapproved|rejected|denied|declined|refused)\b"
    r"|\b(not (yet|approved|agreed)|to be \w+ed|(in|under|needs) review)\b|^\W*$|\?\s*$",
    re.IGNORECASE,
)


def approval(text: str) -> str:
    """Empty where the text says that there is none."""
    return "" if REFUSAL.search(text) else text
