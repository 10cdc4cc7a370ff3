"""How one variant's outputs differ from their reference: `quality/*.json`. No limit is applied here."""

from typing import Literal

from pydantic import Field

from harness.records.base import InnerPath, Number, Record, slug

Reference = Literal["baseline", "golden", "repeat"]
"""`repeat` is the baseline against its own second run: the noise floor."""


class Fault(Record):
    kind: Literal["dropped", "repeated", "swapped", "cut", "blank", "nan", "size"]
    frame: int
    detail: str


class FrameScores(Record):
    """One value per compared frame, on a 0-255 scale. A metric that was not measured is empty."""

    count: int
    reference_count: int
    height: int = 0
    width: int = 0
    mse: list[Number] = Field(default_factory=list)
    mae: list[Number] = Field(default_factory=list)
    scored: dict[str, list[Number]] = Field(default_factory=dict)
    """Metrics that need only one pair of frames, such as `ssim`."""
    temporal_mae: list[Number] = Field(default_factory=list)
    """Starts at the second frame."""
    sharpness: list[tuple[Number, Number]] = Field(default_factory=list)
    """The reference's, then the candidate's."""
    high_frequency: list[tuple[Number, Number]] = Field(default_factory=list)
    lpips: list[Number] = Field(default_factory=list)
    lpips_note: str = ""
    """Which weights were used, or why LPIPS was not run."""
    window: int | None = None
    resets: list[int] = Field(default_factory=list)
    faults: list[Fault] = Field(default_factory=list)
    hints: list[str] = Field(default_factory=list)


class Divergence(Record):
    step: int
    sequence: int
    position: int
    expected: int | None
    got: int | None
    margin: Number | None = None


class TokenScores(Record):
    count: int
    reference_count: int
    agreeing: int
    forced_agreeing: int | None = None
    first_difference: Divergence | None = None
    reference_text: list[str] = Field(default_factory=list)
    """The pieces of the first sequence that differs, or else of the first one."""
    text: list[str] = Field(default_factory=list)
    text_start: int = 0
    note: str = ""


class TensorScore(Record):
    name: str
    dtype: str
    """The coarser of the two sides' types."""
    errors: list[Number] = Field(default_factory=list)
    """For each call, the largest |candidate - reference| / (|reference| + mean |reference|)."""
    max_difference: Number = 0
    mismatch: str = ""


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
    kind: PreviewKind
    path: InnerPath
    size_bytes: int
    layout: Layout | None = None


class Quality(Record):
    variant: str
    case: str
    group: str
    reference: Reference = "baseline"
    refused: str = ""
    """Why the outputs could not be compared with the reference."""
    frames: FrameScores | None = None
    tokens: TokenScores | None = None
    tensors: list[TensorScore] = Field(default_factory=list)
    files: dict[str, bool] = Field(default_factory=dict)
    """For each output file that holds neither frames nor an array, whether its bytes were equal."""
    scores: dict[str, tuple[list[Number], list[Number]]] = Field(default_factory=dict)
    """The user's own scores: the reference's, then this variant's."""
    replay: Replay | None = None
    presentation: list[Fault] | None = None
    disagreements: list[str] | None = None
    """Between ranks, in any round."""
    lacks: list[str] = Field(default_factory=list)
    """Outputs that the reference has and this variant has not."""
    repeatable: bool = True
    """Whether every round gave the same outputs. If not, the scores are those of the worst round."""
    previews: list[Preview] = Field(default_factory=list)

    @property
    def stem(self) -> str:
        return f"{slug(self.variant)}.{slug(self.case)}.{slug(self.group)}.{self.reference}"
