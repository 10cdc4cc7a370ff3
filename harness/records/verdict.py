"""What was decided, and from which figures: `verdict.json`."""

from typing import Literal

from pydantic import Field

from harness.records.base import Number, Record
from harness.records.policy import Status


class Interval(Record):
    """A ratio with its 95% interval. One round, or a comparison of sizes, has no interval."""

    estimate: Number
    low: Number | None = None
    high: Number | None = None
    rounds: int = 1


class Check(Record):
    metric: str
    case: str
    state: Literal["pass", "fail", "missing", "shown"]
    """`shown` is measured but not held to a limit."""
    part: str = ""
    """Such as "after the window", or a tensor's name."""
    value: Number | None = None
    worst: Number | None = None
    frame: int | None = None
    limit: Number | None = None
    floor: Number | None = None
    """The baseline's own worst value, against its second run or the golden outputs."""
    message: str = ""


class Summary(Record):
    name: str
    measures: dict[str, Number] = Field(default_factory=dict)
    stages_s: dict[str, Number] = Field(default_factory=dict)
    checks: list[Check] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)


class Gate(Record):
    """Whether a change did harm. `noisy` and `no-evidence` both mean that the result cannot tell."""

    outcome: Literal["passed", "slower", "quality", "failed", "noisy", "no-evidence"]
    reason: str


class Verdict(Summary):
    status: Status
    reasons: list[str]
    """The one that gave the status comes first."""
    speedup: Interval | None = None
    cases: dict[str, Interval] = Field(default_factory=dict)
    against: str = "baseline"
    """What the speedup and status are against. In a chain, the last commit kept."""
    cumulative: Interval | None = None
    """In a chain, the speedup against the baseline."""
    scaling: Interval | None = None
    """With another number of ranks than the baseline: the speedup, over the ratio of those numbers."""
    gate: Gate
    notes: list[str] = Field(default_factory=list)
    prices: list[str] = Field(default_factory=list)


class Interaction(Record):
    name: str
    parts: tuple[str, str]
    measured: Interval
    expected: Interval
    """The product of the parts' gains."""
    ratio: Interval
    finding: str = ""


class Decision(Record):
    id: str
    rule_version: int
    runs: int
    """How many runs it was decided from, so that a lost one is noticed."""
    measure: str
    """The measure that speedups are ratios of."""
    baseline: Summary
    baseline_failed: bool = False
    candidates: list[Verdict]
    interactions: list[Interaction] = Field(default_factory=list)
    stop: str = ""
    warnings: list[str] = Field(default_factory=list)
