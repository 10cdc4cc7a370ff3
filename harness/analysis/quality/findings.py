"""Why a quality check failed, or could not be made. The checker finds these."""

from typing import Literal

from harness.analysis.finding import AnyFinding, Effect, Finding
from harness.analysis.quality.scores import Rule
from harness.records.base import Number
from harness.records.quality import Box, Fault

Span = Literal["before", "after"]
"""A side of a cache's window."""
Provision = Literal["pin", "window", "reset", "replay", "golden", "presented"]


class CheckFinding(Finding):
    case: str
    metric: str
    output: str = ""


class LimitMissed(CheckFinding):
    """A metric is past its limit."""

    effect: Effect = "damage"
    value: Number
    worst: Number
    limit: Number
    span: Span | None = None
    frame: int | None = None
    box: Box | None = None
    counts: tuple[int, int] | None = None
    """For a share: the part and the whole."""
    bounds: tuple[Number, Number] | None = None
    before: Number | None = None
    """Against a truth, the baseline's own figure. The value is then the rise."""
    remark: str = ""


class TooFewSamples(CheckFinding):
    """The limit lies inside a metric's interval."""

    effect: Effect = "missing"
    value: Number
    bounds: tuple[Number, Number]
    limit: Number
    rule: Rule | None = None
    before: Number | None = None
    more_steps: int | None = None
    """So many would settle it, if the figure held. None where a thousand times as many would not."""
    checked_steps: int = 0
    """Warm-up included."""
    remark: str = ""


class Drifts(CheckFinding):
    """In a smoke case, a metric passes its limit."""

    effect: Effect = "note"
    frame: int


class ScoreMissed(CheckFinding):
    """One of the user's own scores is past its limit."""

    effect: Effect = "damage"
    rule: Rule
    worst: Number
    limit: Number
    index: int | None
    """None where the mean is held to the limit."""
    bounds: tuple[Number, Number] | None = None
    before: Number | None = None
    after: Number | None = None


class Faulty(CheckFinding):
    """A check that takes no limit found faults."""

    effect: Effect = "damage"
    output_kind: str = ""
    faults: list[Fault]


class StateLeak(CheckFinding):
    """What follows a reset differs from a fresh start."""

    effect: Effect = "damage"
    mismatch: str = ""
    """How an output other than frames differs."""
    psnr_db: Number | None = None
    frame: int | None = None
    fresh_frame: int | None = None


class TimedRunDiffers(CheckFinding):
    """A timed run did not give the outputs that were checked."""

    effect: Effect = "damage"
    round: int
    cause: AnyFinding
    broken: bool = False
    """It gave a NaN, which no noise explains."""


class BelowBaseline(CheckFinding):
    """It agrees with the golden outputs less than the baseline does."""

    effect: Effect = "damage"
    baseline: Number
    candidate: Number


class BaselineFailsCheck(CheckFinding):
    """The baseline fails the same check, so it says nothing of the candidate."""

    effect: Effect = "missing"
    golden: bool
    cause: AnyFinding


class Refused(CheckFinding):
    """The outputs could not be compared with the reference."""

    effect: Effect = "missing"
    cause: str


class NotCompared(CheckFinding):
    """The outputs have not been compared with a reference."""

    effect: Effect = "missing"
    imported: bool


class Unmeasured(CheckFinding):
    """A metric has a limit, and no value."""

    effect: Effect = "missing"
    cause: str = ""


class ScoreCount(CheckFinding):
    """A score's values cannot be set against the baseline's one by one."""

    effect: Effect = "missing"
    baseline: int
    candidate: int


class LacksOutputs(CheckFinding):
    """The reference has outputs that the candidate has not."""

    effect: Effect = "missing"
    outputs: list[str]


class NoOutputs(CheckFinding):
    """The workload handed over nothing to compare."""

    effect: Effect = "missing"
    of_command: bool = False


class BlankReference(CheckFinding):
    """Every frame of the reference is one flat colour, so matching it proves nothing."""

    effect: Effect = "missing"


class NoLimit(CheckFinding):
    """No output is held to a limit."""

    effect: Effect = "missing"


class PinUnused(CheckFinding):
    """The candidate names a pin that the workload never reached."""

    effect: Effect = "missing"
    pin: str


class NotProvided(CheckFinding):
    """The workload lacks what this kind of change has to show."""

    effect: Effect = "missing"
    needs: Provision
