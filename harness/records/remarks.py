"""Findings that change no status. Warnings make figures harder to trust; notes are worth knowing about a change."""

from typing import Literal

from pydantic import JsonValue

from harness.records.base import Number
from harness.records.finding import Effect, Finding
from harness.records.interval import Interval
from harness.records.manifest import Machine


class Caveat(Finding):
    effect: Effect = "warning"


class Note(Finding):
    effect: Effect = "note"


class RanOut(Caveat):
    """The baseline stopped in a run that was longer than the study asks for, so it was taken to have no more inputs."""

    steps: int


class Recompiled(Caveat):
    """Code compiled again in measured steps."""

    steps: list[int]


class SettingDiffers(Caveat):
    """The workload reported another value than the study asked for."""

    setting: str
    requested: JsonValue
    resolved: JsonValue


class SharedGpu(Caveat):
    """Other processes used the GPU."""

    processes: int


class Throttled(Caveat):
    """The GPU's clocks were held down."""

    causes: list[str]


class FailedRequests(Caveat):
    """Some requests failed, and latencies leave them out."""

    count: int


class RunWarning(Caveat):
    """What the workload, the probe or an importer said of a run."""

    text: str


class UnfusedAttention(Caveat):
    """Attention ran on PyTorch's math fallback."""


class SameOnBothSides(Caveat):
    """Settings or variables that the candidate names have that value in the baseline too."""

    names: list[str]


class SameKernels(Caveat):
    """It changes attention, yet called the baseline's kernels."""

    kernels: list[str]


class TightLimit(Caveat):
    """A limit is tighter than the baseline's own difference from its reference."""

    metric: str
    limit: Number
    floor: Number


class InputsLeftOut(Caveat):
    """The accuracy run took only some of the inputs of `probe.each`."""

    checked: int
    inputs: int


class ControlFailed(Caveat):
    """The control did not run through, so the defaults hold."""

    error: str


class OutputHint(Caveat):
    """What a comparator noticed, and its scores do not say."""

    text: str


class BusyMachine(Caveat):
    """Other programs were using the processor."""

    busy_cores: float
    cores: int
    busy_rounds: int
    rounds: int


class UnlikeMachines(Caveat):
    """The parts of one result ran on different hardware."""

    machines: list[Machine]


class ResultUnfinished(Caveat):
    """The result has runs still to come."""


class Reverts(Note):
    """It brings back the code of the variant that it was timed against."""

    to: str


class ContainsRejected(Note):
    """Earlier commits that were rejected are still in it."""

    commits: list[str]


class AgainstItsParent(Note):
    """The commit before it was not kept, so its speedup is against an earlier one. This is what it changed itself."""

    parent: str
    speedup: Interval
    slower: bool


class BaseHasNoStudy(Caveat):
    """The base commit lacks the study, so the change was judged by its own."""


class StudyFromBase(Caveat):
    """The checkout's study differs from the base's, which was used."""

    keys: list[str]


class CoarseTime(Caveat):
    """A command prints its time with so few digits that rounding widens the interval."""

    share: float


class Preliminary(Note):
    """It had no rounds, so its figures are those of its accuracy run."""

    stored_as = "first-look"


class OwnBaseline(Note):
    """In the runs that were made beside it, the baseline was not at the figure in the baseline's row."""

    measure: str
    own: float
    shown: float


class Unsettled(Note):
    """With `rounds: auto`, more rounds could still change what is said of it."""

    rounds: int
    cause: Literal["open", "hopeless", "last-look", "no-more-looks", "functions"]


class ColdStart(Note):
    """Its first run compiled, and so took longer to its first output than the rounds did."""

    cold_s: float
    warm_s: float


class UnknownClass(Note):
    """A commit's trailer names no class of change."""

    name: str


class UnknownStage(Note):
    """The stage that it should shrink does not exist."""

    stage: str
    stages: list[str]


class WrongStage(Note):
    """Under half of the gain came from the stage that it should shrink."""

    stage: str
    share: float
    source: str | None
    """The stage that gave most of the gain, if one did."""


class BreakEven(Note):
    """It takes longer to start, and its gain pays that back after some steps."""

    cost_s: float
    steps: int


class Scaling(Note):
    """How well it uses another number of ranks than the baseline's."""

    ranks: int
    efficiency: Interval


class DiminishingReturns(Finding):
    """The last two changes of a chain each gained less than the bar."""

    effect: Effect = "stop"
    bar: float


class Overruled(Note):
    """Its confirmations disagree with its rounds, and give its figures."""

    in_rounds: Interval


class SameInput(Caveat):
    """Every step gave the same output, so a small gain could be a cache's."""


class ShortSteps(Caveat):
    """Counting a step and handing over its outputs take some microseconds, on both sides."""

    step_s: float
