"""Why variants cannot take turns."""

from dataclasses import dataclass
from typing import Literal

Cause = Literal[
    "target",
    "ranks",
    "server",
    "gpu",
    "presents",
    "background",
    "backlog",
    "no-room",
    "out-of-memory",
    "stopwatch",
    "failed-alone",
    "none-left",
]


@dataclass(frozen=True)
class SoloReason:
    cause: Cause
    names: list[str]
    """With the baseline among them, all go solo."""
    gains: tuple[float, float] = (1, 1)
    """For the stopwatch: in turns, and with no waits."""
