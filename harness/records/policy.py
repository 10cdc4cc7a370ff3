"""The thresholds that a result is judged by."""

from typing import Annotated, Literal

from pydantic import Field

from harness.records.base import Record

Kind = Literal["exact", "approximate"]
Takes = Literal["pair", "sets", "truth", "sound"]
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
    pool: Literal["mean"] | None = None
    """Hold the mean to the limit, with its interval, and not each value."""


class Lowering(Record):
    status: Literal["opt-in", "rejected", "deferred"]
    """The highest status that the candidate may get."""
    reason: str
    """Why, such as "the complexity outweighs it"."""


def default_limits() -> dict[Kind, dict[str, float]]:
    """docs/reference/metrics.md shows how the limits on sharpness, flicker and local damage were calibrated."""
    return {
        "exact": {"psnr_db": 40, "sharpness": 0.7, "patch_error": 32, "seam_error": 8, "token_agreement": 0.99},
        "approximate": {
            "psnr_db": 30,
            "mae": 4,
            "ssim": 0.85,
            "sharpness": 0.7,
            "temporal_mae": 4,
            "patch_error": 32,
            "seam_error": 8,
            "token_agreement": 0.99,
        },
    }


class Policy(Record):
    min_speedup: Positive = 1.05
    measure: str = ""
    """What the speedup is a ratio of, if not the target's own."""
    goal: dict[str, Finite] = Field(default_factory=dict)
    """By measure: what a candidate must reach, in every case that gates."""
    defaults: dict[Kind, dict[str, float]] = Field(default_factory=default_limits)
    """Limits for whichever outputs a workload has. A limit that a study names must be measured; these need not."""


class Terms(Record):
    """What a study says about how to judge one candidate. It can change without measuring again."""

    kind: Kind = "exact"
    approved: str = ""
    limits: dict[str, float | None] = Field(default_factory=dict)
    """The limits that the study names. None turns a default off."""
    scores: dict[str, ScoreLimit] = Field(default_factory=dict)
    judged_by: list[str] = Field(default_factory=list)
    """The scores that decide, in place of the default limits."""
    prewarm: str = ""
    lower: Lowering | None = None
