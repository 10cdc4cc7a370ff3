"""The thresholds that a result is judged by."""

from typing import Annotated, Literal

from pydantic import Field

from harness.records.base import Record

Kind = Literal["exact", "approximate"]
Target = Literal["latency", "throughput", "capacity", "cadence"]
Status = Literal["recommended", "opt-in", "rejected", "deferred"]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class ScoreLimit(Record):
    min: Finite | None = None
    """The lowest value allowed."""
    max: Finite | None = None
    """The highest value allowed."""
    max_drop: Finite | None = None
    """How far a value may fall below the baseline's."""
    max_rise: Finite | None = None
    """How far a value may rise above the baseline's."""


class Goal(Record):
    """What a candidate must reach, in every case that gates, to be Recommended."""

    fps: Positive | None = None
    """Frames per second, at least. Also the frame rate that stalls are counted against."""
    tokens_per_s: Positive | None = None
    """Output tokens per second, at least."""
    requests_per_s: Positive | None = None
    """Requests per second, at least."""
    step_s: Positive | None = None
    """Median step in seconds, at most."""
    p90_step_s: Positive | None = None
    """90th-percentile step in seconds, at most."""
    ttft_s: Positive | None = None
    """Time to first token in seconds, at most."""
    tpot_s: Positive | None = None
    """Time per output token in seconds, at most."""
    gap_p95_s: Positive | None = None
    """95th-percentile gap between outputs in seconds, at most."""
    queue_latency_s: Positive | None = None
    """95th-percentile wait from a frame's making to its display in seconds, at most."""
    stalls: Annotated[int, Field(ge=0)] | None = None
    """Stalls against `fps` in a run, at most."""
    capacity: Positive | None = None
    """The size that must fit, at least."""


class Lowering(Record):
    status: Literal["opt-in", "rejected", "deferred"]
    """The highest status that the candidate may get."""
    reason: str
    """Why, such as "the complexity outweighs it"."""


def default_limits() -> dict[Kind, dict[str, float]]:
    """docs/method.md shows how the sharpness and temporal limits were calibrated."""
    return {
        "exact": {"psnr_db": 40, "sharpness": 0.7, "token_agreement": 0.99},
        "approximate": {
            "psnr_db": 30,
            "mae": 4,
            "ssim": 0.85,
            "sharpness": 0.7,
            "temporal_mae": 4,
            "token_agreement": 0.99,
        },
    }


class Policy(Record):
    min_speedup: Positive = 1.05
    goal: Goal = Goal()
    defaults: dict[Kind, dict[str, float]] = Field(default_factory=default_limits)
    """Limits for whichever outputs a workload has. A limit that a study names must be measured; these need not."""


class Terms(Record):
    """What a study says about how to judge one candidate. It can change without measuring again."""

    kind: Kind = "exact"
    approved: str = ""
    limits: dict[str, float | None] = Field(default_factory=dict)
    """The limits that the study names. None turns a default off."""
    scores: dict[str, ScoreLimit] = Field(default_factory=dict)
    prewarm: str = ""
    lower: Lowering | None = None
