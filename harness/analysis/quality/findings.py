"""Why a quality check failed, or could not be made. The checker finds these."""

from typing import Literal

from harness.analysis.quality.scores import Rule, Tally
from harness.records.base import Number
from harness.records.finding import AnyFinding, Effect, Finding
from harness.records.quality import Box, Fault, Item, Moment

Span = Literal["before", "after"]
"""A side of a cache's window."""
Provision = Literal["pin", "window", "reset", "replay", "golden", "presented"]


class CheckFinding(Finding):
    case: str
    metric: str
    output: str = ""


class Damage(CheckFinding):
    effect: Effect = "damage"


class Unchecked(CheckFinding):
    effect: Effect = "missing"


class LimitMissed(Damage):
    """A quality metric is past its limit."""

    example = "PSNR is 31 dB in the worst frame, and an exact change needs 40."
    advice = "Mend the change. If its output is meant to differ, mark it `kind: approximate`, and name its `limits`."
    value: Number
    worst: Number
    limit: Number
    span: Span | None = None
    frame: int | None = None
    box: Box | None = None
    moment: Moment | None = None
    counts: tuple[int, int] | None = None
    """For a share: the part and the whole."""
    bounds: tuple[Number, Number] | None = None
    before: Number | None = None
    """Against a truth, the baseline's own figure. The value is then the rise."""
    remark: str = ""
    first: Item | None = None
    control: Number | None = None
    """The control's own value, where that set the limit."""
    by_default: bool = False
    """A control would set the limit, and there is none."""
    dtype: str = ""


class TooFewSamples(Unchecked):
    """A limit lies inside the interval of its metric, so the sample cannot tell."""

    example = "All 64 tokens agree, which does not yet prove 99%."
    advice = "Check more inputs, as many as the reason says. If there are no more, agree on the limit that it names."
    value: Number
    bounds: tuple[Number, Number]
    limit: Number
    rule: Rule | None = None
    before: Number | None = None
    more_steps: int | None = None
    """So many would settle it, if the figure held. None where a thousand times as many would not."""
    checked_steps: int = 0
    """Warm-up included."""
    inputs: int | None = None
    """How many the workload has, if they are finite."""
    repeated: float = 0
    """The share of the sample that only repeats an input."""
    tally: Tally | None = None
    remark: str = ""


class Drifts(CheckFinding):
    """In a smoke case, a metric passes its limit."""

    effect: Effect = "note"
    frame: int


class ScoreMissed(Damage):
    """One of the user's own scores is past its limit."""

    example = "Accuracy drops by 0.03, and `max_drop` is 0.01."
    advice = "Mend the change, or agree on another limit under `limits.scores`."
    rule: Rule
    worst: Number
    limit: Number
    index: int | None
    """None where the mean is held to the limit."""
    bounds: tuple[Number, Number] | None = None
    before: Number | None = None
    after: Number | None = None
    tally: Tally | None = None
    first: Item | None = None
    """That only the baseline has right."""


class Faulty(Damage):
    """An output has a fault that no limit allows."""

    example = "A frame is dropped, or a tensor has a NaN."
    advice = "Look at the place that the reason names."
    output_kind: str = ""
    faults: list[Fault]
    first: Item | None = None


class Overwrites(Damage):
    """A function of `harness.ab` changes its argument, and the baseline does not."""

    example = "It saves a copy with `x *= 2`, which its caller would see."
    advice = "Work on a copy."
    inputs: list[int]


class StateLeak(Damage):
    """What follows a reset differs from a fresh start."""

    example = "The candidate keeps its cache of features across `probe.mark('reset')`."
    advice = "Clear all of its state at a reset."
    mismatch: str = ""
    """How an output other than frames differs."""
    psnr_db: Number | None = None
    frame: int | None = None
    fresh_frame: int | None = None


class TimedRunDiffers(Damage):
    """A round did not give the outputs of the accuracy run, or a confirmation those of the baseline."""

    example = "A race gives a NaN in one process of three."
    advice = "Look for a race, an unseeded choice, or state that goes wrong in a long run."
    round: int
    in_confirmation: bool = False
    cause: AnyFinding
    broken: bool = False
    """It gave a NaN, which no noise explains."""


class BelowBaseline(Damage):
    """It agrees with the golden outputs less than the baseline does."""

    example = "The baseline matches all golden tokens, and the candidate 99.5%."
    advice = "Look at the first token that differs."
    baseline: Number
    candidate: Number


class BaselineFailsCheck(Unchecked):
    """The baseline fails the same check, so it says nothing of the candidate."""

    example = "The workload draws unseeded noise, so the baseline differs from its own second run."
    advice = "Seed the workload, or mend the baseline."
    golden: bool
    cause: AnyFinding


class Refused(Unchecked):
    """The outputs could not be compared with the reference."""

    example = "The golden file was recorded with another prompt."
    advice = "Make the two match, or record again with `harness golden`."
    cause: str


class NotCompared(Unchecked):
    """The outputs have not been compared with a reference."""

    example = "Only timings were imported."
    advice = "Attach a result of `harness compare` with `--quality`."
    imported: bool


class Unmeasured(Unchecked):
    """A metric has a limit, and no value."""

    example = "The study limits `lpips`, and the workload gives no frames."
    advice = "Hand over such outputs, or remove the limit."
    cause: str = ""


class ScoreCount(Unchecked):
    """A score's values cannot be set against the baseline's one by one."""

    example = "The baseline gave 100 values, and the candidate 96."
    advice = "Score the same items on both sides."
    baseline: int
    candidate: int


class LacksOutputs(Unchecked):
    """The reference has outputs that the candidate has not."""

    example = "The candidate never calls `probe.frames`."
    advice = "Hand over all that the baseline does."
    outputs: list[str]


class NoOutputs(Unchecked):
    """The workload handed over nothing to compare."""

    example = "It only loops over `probe.steps()`."
    advice = "Call `probe.frames`, `probe.token`, `probe.tensor` or `probe.text`."
    of_command: bool = False


class BlankReference(Unchecked):
    """Every frame of the reference is one flat colour, so matching it proves nothing."""

    example = "Both sides overflow in float16, and give black pictures."
    advice = "Check the baseline for NaN, and the range of its frames."


class ProvesNothing(Unchecked):
    """An output of the reference is all NaN, always empty or never right, so matching it proves nothing."""

    example = "Both sides overflow in float16. Or the labels are names, and their truths numbers."
    advice = "Mend the baseline, or what the workload hands over."
    cause: Literal["nan", "empty", "wrong"]


class ControlTooFar(Unchecked):
    """The control differs so much from the baseline that a bug would hide within it."""

    example = "The model's logits lie near 800, where bfloat16 has steps of 4."
    advice = "Compare the two in a wider type, choose a milder `control`, or name the limit yourself."
    worst: Number
    control: Number


class NoLimit(Unchecked):
    """An output differs from the reference's, and no limit covers it."""

    example = "An approximate change gives a tensor, and tensors have no default limit."
    advice = "Name one under `limits`, such as `cosine`. Or name the scores that decide, in `judged_by`."
    output_kind: str = ""


class PinUnused(Unchecked):
    """The candidate names a pin that the workload never reached."""

    example = "It has `pins: [latents]`, and the workload has no `probe.pin`."
    advice = "Add `x = probe.pin('latents', x)` to the workload."
    pin: str


class NotProvided(Unchecked):
    """The workload lacks what this kind of change has to show."""

    example = "It has `changes: cache`, and never calls `probe.mark('reset')`."
    advice = "Add the call that the reason names."
    needs: Provision
