"""How one variant's outputs differ from their reference: `quality/*.json`. No limit is applied here."""

from typing import Literal

from pydantic import Field

from harness.records.base import InnerPath, Number, Record, Stored, slug

Reference = Literal["baseline", "golden", "repeat"]
"""`repeat` is the baseline against its own second run: the noise floor."""


Box = tuple[int, int, int, int]
"""Left, top, width and height, in pixels."""

ALONE, UNDER_LOAD = "alone", "under load"
"""The names of a server's two sets of replies."""


class Fault(Record):
    kind: str
    """Such as dropped, repeated, swapped, cut, blank, nan, size or differs."""
    detail: str
    frame: int | None = None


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

    @property
    def is_near_tie(self) -> bool:
        """The reference found both tokens about as likely. Half-precision logits come in steps of this size."""
        return self.gap <= 0.25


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
    """Misses whose gap is at most 0.25."""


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
    """Of arrays: the coarser of the two sides' types."""
    window: int | None = None
    """Values before this index and from it on are held to the limits apart."""
    hints: list[str] = Field(default_factory=list)
    clip: Clip | None = None
    excerpt: Excerpt | None = None
    passages: list[Passage] = Field(default_factory=list)
    """The texts that differ most, or else the first."""
    needs_limit: bool = False
    """Of a score: it is all that vouches for a file whose bytes differ."""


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


PreviewKind = Literal["video", "side-by-side", "difference", "contact-sheet", "worst-frames"]


class Preview(Record):
    kind: PreviewKind | Literal["still"]
    """A still is one frame of both sides, lossless and at full size, with the reference's on the left."""
    path: InnerPath
    size_bytes: int
    layout: Layout | None = None
    frame: int | None = None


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

    @property
    def stem(self) -> str:
        names = [slug(name) for name in (self.variant, self.case, self.group) if name]
        return ".".join([*names, self.reference])

    @property
    def path(self) -> str:
        return f"quality/{self.stem}.json"

    def output(self, kind: str, name: str = "") -> OutputComparison | None:
        return next((output for output in self.outputs if (output.kind, output.name) == (kind, name)), None)
