"""Where the speedup lies against the bar, and what else can settle a status."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field

from harness.analysis.timing.measures import WHOLE_STEP, stage_in
from harness.analysis.timing.pairing import Delta
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.findings.base import Found
from harness.records.base import Settings
from harness.records.finding import Effect
from harness.records.interval import Interval
from harness.records.manifest import Measured
from harness.records.policy import Status
from harness.stats.sequential import Question


class Speed(Found):
    by_case = True
    speedup: Interval
    bar: float
    exact: bool = False
    """The ratio compares sizes, so it needs no interval."""

    @classmethod
    def of(cls, comparison: Comparison, **facts: Any) -> Self:
        assert comparison.speedup
        return cls(speedup=comparison.speedup, bar=comparison.bar, exact=comparison.measure == "capacity", **facts)


class ClearsBar(Speed):
    """The speedup's whole interval is at or over the bar, which is `min_speedup`."""

    example = "1.31× (1.25 to 1.37), against a bar of 1.05×."
    advice = "Make it the default or, if it has a cost, offer it as an option."
    effect: Effect = "win"
    fallback: Settings
    """The baseline's values of the settings that changed."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if comparison.clears_bar and not comparison.luck_among:
            before = comparison.baseline.settings
            fallback = {name: before[name] for name in comparison.variant.changed if name in before}
            yield cls.of(comparison, fallback=fallback)


class MayBeLuck(Speed):
    """The interval clears the bar, but among so many close candidates one may do that by chance."""

    example = "Of 32 settings that each gain about 5%, one measures 1.07×."
    advice = "Measure it again alone, with `--only`."
    effect: Effect = "straddles"
    contenders: int
    """The size of the family that shares alpha."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if comparison.luck_among:
            yield cls.of(comparison, contenders=comparison.luck_among)


class UnderBar(Speed):
    """The speedup's whole interval is under the bar."""

    example = "1.01× (0.99 to 1.03), against a bar of 1.05×."
    advice = "Drop the change, or lower `min_speedup` if smaller gains matter to you."
    effect: Effect = "under-bar"

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        could_fit_more = comparison.measure == "capacity" and comparison.candidate.search_capped
        if comparison.bounds and max(comparison.bounds) < comparison.bar and not could_fit_more:
            yield cls.of(comparison)


class StraddlesBar(Speed):
    """The bar lies inside the speedup's interval."""

    example = "1.07× (1.01 to 1.13), against a bar of 1.05×."
    advice = "Add `--resume` or, with a fixed number, more rounds. A quieter machine helps too."
    effect: Effect = "straddles"
    rounds_to_settle: int | None
    resumable: bool = False
    """Those rounds include the ones so far."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        speedup, bounds, manifest = comparison.speedup, comparison.bounds, comparison.manifest
        unconfirmed = comparison.confirmation.doubts_a_win  # no more rounds would help
        if speedup and bounds and min(bounds) < comparison.bar <= max(bounds) and not unconfirmed:
            rounds = Question(speedup, comparison.bar, comparison.pairing.alpha).size_to_settle()
            resumable = isinstance(manifest, Measured) and manifest.stops_early
            yield cls.of(comparison, rounds_to_settle=rounds, resumable=resumable)


class NoSpeedup(Found):
    """No speedup with an interval could be measured."""

    example = "The study has `measure: ttft_s`, and the workload gives no tokens."
    advice = "Name a measure that both sides have."
    by_case = True
    effect: Effect = "unmeasured"
    measure: str = ""
    """The one that the study names, if no run has it."""
    stages: list[str] = Field(default_factory=list)

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if not comparison.bounds and comparison.candidate.basis != "accuracy":
            measure = "" if comparison.speedup else comparison.manifest.policy.measure
            yield cls(measure=measure, stages=list(comparison.against.stages_s) if stage_in(measure) else [])


class MeanRises(Found):
    """The mean step is proven to take longer, whatever the deciding measure does."""

    example = "With `measure: step_s`, most steps are faster, and every twentieth stalls."
    advice = "Look at the slow steps in the result's chart."
    by_case = True
    effect: Effect = "slower"
    shift: Delta

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        delta = comparison.pairing.first_delta(WHOLE_STEP)
        slower = delta and delta.gain.below(1 / comparison.bar) and delta.past_noise
        if delta and slower and comparison.measure not in ("capacity", *WHOLE_STEP):
            yield cls(shift=delta)


class MixedClasses(Found):
    """It is more than one class of change."""

    example = "One commit both fuses operators and quantizes."
    advice = "Split it, and measure each part."
    effect: Effect = "mixed"
    classes: list[str]

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if len(comparison.variant.classes) > 1:
            yield cls(classes=comparison.variant.classes)


class Lowered(Found):
    """The study caps its status."""

    example = "It has `lower`, because its complexity outweighs its gain."
    advice = "Remove `lower` once that reason is gone."
    effect: Effect = "lowered"
    status: Status
    reason: str

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if lower := comparison.variant.terms.lower:
            yield cls(status=lower.status, reason=lower.reason)
