"""What a worker hands in when its workload has ended. The names are those of the stored records."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Step:
    seconds: float = 0
    phase: str = "steady"
    stages_s: dict[str, float] = field(default_factory=dict)
    frames: int = 0
    tokens: int = 0
    requests: int = 1
    token_s: list[float] = field(default_factory=list)
    recompiles: int = 0
    flops: int = 0
    traffic_bytes: int = 0


@dataclass
class Delivery:
    at_s: float
    step: int
    count: int = 1
    frame: int | None = None
    queue_s: float | None = None


@dataclass
class Chunk:
    step: int
    at_s: float
    seconds: float
    clips: int = 1


@dataclass
class GpuUse:
    name: str
    uuid: str = ""
    load_allocated_bytes: int | None = None
    load_reserved_bytes: int | None = None
    allocated_bytes: int | None = None
    reserved_bytes: int | None = None


@dataclass
class Run:
    outcome: str = "ok"
    error: str = ""
    startup_s: float | None = None
    first_output_s: float | None = None
    teardown_s: float | None = None
    steps_done: int = 0
    first_new: int = 0
    input_count: int | None = None
    pause_points: int = 0
    follows: bool = False
    calls: int = 1
    call_s: float | None = None
    same_object: bool = False
    steps: list[Step] = field(default_factory=list)
    produced: list[Delivery] = field(default_factory=list)
    presented: list[Delivery] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    marks: dict[str, list[int]] = field(default_factory=dict)
    load_rss_bytes: int | None = None
    rss_bytes: int | None = None
    rss_is_ours: bool = False
    has_children: bool = False
    scanned_s: float = 0
    gpus: list[GpuUse] = field(default_factory=list)
    background: bool = False
    repeats: list[int] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    resolved: dict[str, Any] = field(default_factory=dict)
    pinned: list[str] = field(default_factory=list)
    foreign_code: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    environment: dict[str, Any] | None = None


@dataclass
class Array:
    blob: str
    shape: list[int]
    dtype: str


@dataclass
class Fingerprint:
    shape: list[int]
    dtype: str
    sample: str
    sample_dtype: str
    finite: bool
    whole: str = ""
    rate: int = 0


@dataclass
class Token:
    step: int
    ids: list[int]
    margins: list[float] = field(default_factory=list)


@dataclass
class Mark:
    frames: int
    tokens: int
    tensors: dict[str, int]
    texts: dict[str, int]
    files: dict[str, int]
    labels: dict[str, int] = field(default_factory=dict)
    sounds: int = 0


@dataclass
class Text:
    text: str
    truth: str | None


@dataclass
class Sound:
    samples: Array
    rate: int
    truth: str | None


@dataclass
class Labels:
    predicted: list[str] = field(default_factory=list)
    truth: list[str | None] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)


@dataclass
class Rounding:
    dtype: str
    step: float


@dataclass
class Fingerprints:
    frames: list[Fingerprint] = field(default_factory=list)
    tensors: dict[str, list[Fingerprint]] = field(default_factory=dict)
    files: dict[str, list[str | None]] = field(default_factory=dict)
    sounds: list[Fingerprint] = field(default_factory=list)


@dataclass
class Outputs:
    frames: list[Array] = field(default_factory=list)
    sounds: list[Sound] = field(default_factory=list)
    tokens: list[Token] = field(default_factory=list)
    pieces: dict[int, str] = field(default_factory=dict)
    tensors: dict[str, list[Array]] = field(default_factory=dict)
    files: dict[str, list[str]] = field(default_factory=dict)
    scores: dict[str, list[float]] = field(default_factory=dict)
    score_sizes: dict[str, list[int]] = field(default_factory=dict)
    texts: dict[str, list[Text]] = field(default_factory=dict)
    labels: dict[str, Labels] = field(default_factory=dict)
    cuts: list[int] = field(default_factory=list)
    steps: dict[str, list[int]] = field(default_factory=dict)
    inputs: list[int] = field(default_factory=list)
    repeated_inputs: int = 0
    overwritten: list[int] = field(default_factory=list)
    logits: Array | None = None
    rounding: Rounding | None = None
    divergences: list[tuple[int, int, int, float, float]] = field(default_factory=list)
    loop_end: Mark = field(default_factory=lambda: Mark(0, 0, {}, {}, {}))
    window: Mark | None = None
    resets: list[Mark] = field(default_factory=list)
    fingerprints: Fingerprints = field(default_factory=Fingerprints)


@dataclass
class Capture:
    """What a profile counted."""

    work: dict[str, tuple[int, int]] = field(default_factory=dict)
    """FLOPs and bytes, by stage. The empty name holds the whole step's."""
    likes: dict[str, str] = field(default_factory=dict)
    peaks: dict[str, Any] | None = None


def _stated(record: object) -> dict[str, Any]:
    """There may be a million steps, so they and their outputs leave out what they need not say."""
    usual = USUAL.get(type(record), {})
    return {name: value for name, value in vars(record).items() if name not in usual or value != usual[name]}


USUAL = {Step: vars(Step(seconds=-1)), Delivery: vars(Delivery(-1, -2)), Token: {"margins": []}}


@dataclass
class Report:
    run: Run
    outputs: Outputs
    span: tuple[float, float] = (0, 0)
    """Of the measured steps, by the machine's clock."""
    failed_at: float = 0
    """By a clock that all ranks share."""
    capture: Capture = field(default_factory=Capture)
    child_killed: bool = False
    """It failed because a process that it ran got SIGKILL, as from the kernel when memory runs out."""
    loaded: list[str] = field(default_factory=list)
    """The project's own Python files that it imported."""

    def to_json(self) -> str:
        """A file's name may hold bytes that are no text. They are spelt out."""
        text = json.dumps(self, default=_stated, separators=(",", ":"), ensure_ascii=False)
        return re.sub("[\ud800-\udfff]", lambda match: f"\\\\x{ord(match[0]) & 0xFF:02x}", text)
