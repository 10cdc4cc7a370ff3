"""What a result of commits, or of one edit, knows beyond other results."""

from pydantic import Field

from harness.records.base import Record


class Judge(Record):
    """Where the study came from."""

    from_base: bool = True
    """Otherwise the base has none, and it is the checkout's."""
    unused: list[str] = Field(default_factory=list)
    """Keys in which the checkout's differs, to no effect."""


class Try(Record):
    """By `harness try`: its one candidate is a snapshot of the working tree."""

    files: list[str]
    added: int
    removed: int
    """Lines."""
    edit: str
    """A digest of the snapshot's files, its base and its terms. An edit is judged once."""
    base: str
    """A digest of all that the base's accuracy run depends on."""
    repeatable: bool = False
    """That run is an earlier try's, which showed that the base repeats its outputs."""
