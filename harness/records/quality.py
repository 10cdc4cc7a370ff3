"""How one variant's outputs differ from their reference: `quality/*.json`. No limit is applied here."""

from typing import Literal

from pydantic import Field

from harness.records.base import InnerPath, Number, Record, Settings, Stored, slug
from harness.records.outputs import Rounding

Reference = Literal["baseline", "golden", "repeat", "control"]
"""`repeat` is the baseline against its own second run: the noise floor. `control` is a harmless variation of it."""


Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""

ALONE, UNDER_LOAD = "alone", "under load"
"""The names of a server's two sets of replies."""


class Item(Record):
    """One place at which an output differs from the reference's."""

    unit: str
    """Such as input, step, prompt or document."""
    number: int
    """From 0. An input's is its place in the list that `probe.each` got."""
    at: list[int] = Field(default_factory=list)
    """Within what that one gave."""
    line: int | None = None
    """From 1, in a text of several."""
    expected: str = ""
    got: str = ""
    truth: str | None = None


class Moment(Record):
    """A place in sound."""

    clip: int
    item: Item | None = None
    """Which gave that clip, where there are several."""
    at_s: float | None = None
    """None for the clip as a whole."""


class Fault(Record):
    kind: str
    """Such as dropped, repeated, swapped, cut, blank, nan, size or differs."""
    detail: str
    frame: int | None = None
    moment: Moment | None = None


class Series(Record):
    """One quantity, with a value for each frame, sequence or call."""

    values: list[Number]
    reference: list[Number] = Field(default_factory=list)
    """What each value is set against: the reference's own value, or the total of which it is a part."""

    baseline: list[Number] = Field(default_factory=list)
    """Where both sides are scored against a truth, the reference's own parts of those totals."""
    worst: list[Number] = Field(default_factory=list)
    """Where each value is a mean, the worst that went into it."""
    sizes: list[int] = Field(default_factory=list)
    """Of scores: how many values each call gave."""
    boxes: list[Box] = Field(default_factory=list)
    """Where in its frame each value was found."""
    moment: Moment | None = None
    """In sound, where the worst was found."""
    distinct: float = 1
    """The share of it that does not repeat an input. All counts for the mean, and so much for the interval."""

    def part(self, span: slice) -> "Series":
        return Series(values=self.values[span], reference=self.reference[span], boxes=self.boxes[span])


class Clip(Record):
    count: int
    reference_count: int
    height: int = 0
    width: int = 0
    resets: list[int] = Field(default_factory=list)
    """The first frame after each reset."""
    blank_reference: bool = False
    """All of the reference's frames are flat, and of one shade."""


class Sounds(Record):
    """The reference's clips."""

    count: int = 0
    seconds: float = 0
    rate: int = 0
    channels: int = 0
    lossy: bool = False
    """They went through a codec that keeps how they sound, and not their waveform."""


class Divergence(Record):
    step: int
    sequence: int
    position: int
    expected: int | None
    got: int | None
    margin: Number | None = None
    """How far the candidate's logit of its own token lay above that of the reference's."""


class Miss(Record):
    """A token at which the candidate, when fed the reference's, chose another."""

    step: int
    position: int
    after: str
    expected: str
    got: str
    gap: Number
    """How far the reference's logit of the candidate's token lay under its highest."""


class Excerpt(Record):
    """The pieces of the first sequence of tokens that differs, or else of the first one."""

    count: int
    """The candidate's tokens, in all sequences."""
    step: int = 0
    """Or the number of a server's prompt."""
    prompt: str = ""
    """Where the study tells it. A long one is cut in the middle."""
    first_difference: Divergence | None = None
    reference_text: list[str] = Field(default_factory=list)
    text: list[str] = Field(default_factory=list)
    text_start: int = 0
    misses: list[Miss] = Field(default_factory=list)
    """With logits: those with the widest gaps."""
    miss_count: int = 0
    near_ties: int = 0
    """Only in earlier formats: the misses whose gap is at most 0.25."""


class Passage(Record):
    """One text beside the reference's, in stretches that are alike or differ."""

    index: int
    stretches: list[tuple[str, str]]
    """The reference's words, and the candidate's."""
    truth: str | None = None


class OutputComparison(Record):
    """One output against the reference's. Every kind of output comes down to series and faults."""

    kind: str
    name: str = ""
    series: dict[str, Series] = Field(default_factory=dict)
    faults: dict[str, list[Fault]] = Field(default_factory=dict)
    """By metric, for checks that take no limit. An empty list is a check that passed."""
    unmeasured: dict[str, str] = Field(default_factory=dict)
    """By metric: why it has no series."""
    remarks: dict[str, str] = Field(default_factory=dict)
    """By metric: what a reader should know about its series, such as which weights it was scored with."""
    tolerances: dict[str, float] = Field(default_factory=dict)
    """By metric: an exact change's default limit, where that depends on the output."""
    dtype: str = ""
    """Of arrays: the type that the reference's were computed in."""
    window: int | None = None
    """Values before this index and from it on are held to the limits apart."""
    hints: list[str] = Field(default_factory=list)
    clip: Clip | None = None
    sounds: Sounds | None = None
    excerpt: Excerpt | None = None
    passages: list[Passage] = Field(default_factory=list)
    """The texts that differ most, or else the first."""
    needs_limit: bool = False
    """Of a score: it is all that vouches for a file whose bytes differ."""
    of: str = ""
    """Of a scorer's score: the output that it judges, by its name or else its kind."""
    pooled: bool = False
    """Of a score: only its mean has a meaning, as for answers that are right or wrong."""
    first: Item | None = None
    lost: list[Item] = Field(default_factory=list)
    gained: list[Item] = Field(default_factory=list)
    """With `lost`, the first items that only one side has right."""
    rounding: Rounding | None = None
    gaps: list[tuple[int, Number]] = Field(default_factory=list)
    """For each token that differs, where there are logits: its sequence, and the gap as in a `Miss`."""
    vacuous: Literal["", "nan", "empty", "wrong"] = ""
    """Matching the reference proves nothing, since it is all NaN, always empty or never right."""
    differs: bool = True
    """False where the comparator found both sides equal."""

    @property
    def title(self) -> str:
        return self.name or self.kind


class Replay(Record):
    """Outputs after a reset, against the same run's first ones."""

    compared: int
    psnr_db: Number = float("inf")
    frame: int | None = None
    mismatch: str = ""


class Layout(Record):
    """Where the pictures lie in a preview, in its pixels: side by side, under a bar with their labels."""

    bar: int
    width: int
    height: int
    gap: int


PreviewKind = Literal["video", "side-by-side", "difference", "contact-sheet", "worst-frames", "sound"]


class Heard(Record):
    """The part of a clip that a preview holds."""

    output: str = ""
    clip: int
    item: Item | None = None
    start_s: float
    seconds: float

    def holds(self, moment: Moment) -> bool:
        return moment.clip == self.clip and (moment.at_s is None or 0 <= moment.at_s - self.start_s <= self.seconds)


class Preview(Record):
    kind: PreviewKind | Literal["still", "detail", "spectrogram", "sample"]
    """A still is one frame of both sides, lossless and at full size, with the reference's on the left. A `detail` is
    the same of its `box` alone. A `sound` is the reference's and then the candidate's, in 16 bits. A `sample` is a
    variant's own, and lossy."""
    path: InnerPath
    size_bytes: int
    layout: Layout | None = None
    frame: int | None = None
    box: Box | None = None
    heard: Heard | None = None
    fps: float | None = None
    """Of a video. Where it is not given, it is the result's."""


class Quality(Stored):
    variant: str
    case: str
    group: str = ""
    reference: Reference = "baseline"
    refused: str = ""
    """Why the outputs could not be compared with the reference."""
    outputs: list[OutputComparison] = Field(default_factory=list)
    lacks: list[str] = Field(default_factory=list)
    """Outputs that the reference has and this variant has not."""
    faults: dict[str, list[Fault]] = Field(default_factory=dict)
    """By metric, for checks of the run as a whole: the order of presentation, and agreement between ranks."""
    replay: Replay | None = None
    repeatable: bool = True
    """Whether every run gave the same outputs."""
    previews: list[Preview] = Field(default_factory=list)
    of_second_run: bool = False
    """For the noise floor: whether the baseline ran again, or a candidate's equal outputs stood in for that."""
    control: Settings = Field(default_factory=dict)
    """For a control: the settings in which it differs from the baseline."""
    overwritten: list[int] = Field(default_factory=list)
    """The inputs that it changed, where the baseline changed none."""

    @property
    def stem(self) -> str:
        names = [slug(name) for name in (self.variant, self.case, self.group) if name]
        return ".".join([*names, self.reference])

    @property
    def path(self) -> str:
        return f"quality/{self.stem}.json"

    def output(self, kind: str, name: str = "") -> OutputComparison | None:
        return next((output for output in self.outputs if (output.kind, output.name) == (kind, name)), None)
