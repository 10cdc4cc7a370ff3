"""What `harness tune` tried before the study of its finalists."""

from typing import Literal

from pydantic import Field

from harness.records.base import Record, Settings
from harness.records.policy import Kind


class Screened(Record):
    """One setting, from one short run. It gives no verdict."""

    name: str
    changed: Settings
    kind: Kind = "exact"
    speedup: float | None = None
    outcome: Literal["finalist", "slower", "dropped", "out-of-time"]
    reason: str = ""
    """Why it was dropped."""


class Search(Record):
    settings: int
    """How many there were to choose from."""
    screened: list[Screened] = Field(default_factory=list)
    left_out: dict[str, str] = Field(default_factory=dict)
    """For each value that cannot work on this machine, why."""
    out_of_time: bool = False
    """Whether the budget ended it."""
