"""Kinds of value that several sections of a study share."""

from typing import Annotated

from pydantic import BeforeValidator, Field

Text = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
Count = Annotated[int, Field(ge=1, strict=True)]


def listed(value: object) -> object:
    """One value stands for a list of it."""
    return value if isinstance(value, list) else [value]
