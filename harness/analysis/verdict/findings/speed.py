"""Where the speedup lies against the bar, and what else can settle a status."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from harness.analysis.finding import Effect, Finding
from harness.analysis.timing.deciding import mean_behind
from harness.analysis.timing.measures import WHOLE_STEP
from harness.analysis.timing.pairing import MARGIN, Delta
from harness.analysis.verdict.stopping import Question, has_looks
from harness.records.base import Settings
from harness.records.policy import Status
from harness.stats import intervals
from harness.stats.intervals import Interval

if TYPE_CHECKING:
    from harness.analysis.verdict.comparison import Comparison


class Speed(Finding):
    speedup: Interval
    bar: float
    exact: bool = False
    """The ratio compares sizes, so it needs no interval."""

    @classmethod
    def of(cls, comparison: "Comparison", **facts: Any) -> Self:
        assert comparison.speedup
        return cls(speedup=comparison.speedup, bar=comparison.bar, exact=comparison.measure == "capacity", **facts)


class ClearsBar(Speed):
    """The whole interval is at or over the bar."""

    effect: Effect = "win"
    fallback: Settings
    """The baseline's values of the settings that changed."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if comparison.bounds and min(comparison.bounds) >= comparison.bar and not comparison.may_be_luck:
            before = comparison.baseline.settings
            fallback = {name: before[name] for name in comparison.variant.changed if name in before}
            yield cls.of(comparison, fallback=fallback)


class MayBeLuck(Speed):
    """The interval clears the bar, but among so many close candidates one may do that by chance."""

    effect: Effect = "straddles"
    contenders: int

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if comparison.bounds and min(comparison.bounds) >= comparison.bar and comparison.may_be_luck:
            yield cls.of(comparison, contenders=comparison.contenders)


class UnderBar(Speed):
    """The whole interval is under the bar."""

    effect: Effect = "under-bar"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        could_fit_more = comparison.measure == "capacity" and comparison.candidate.search_capped
        if comparison.bounds and max(comparison.bounds) < comparison.bar and not could_fit_more:
            yield cls.of(comparison)


class StraddlesBar(Speed):
    """The bar lies inside the interval."""

    effect: Effect = "straddles"
    rounds_to_settle: int | None
    resumable: bool = False
    """Those rounds include the ones so far."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if (
            not comparison.speedup
            or not comparison.bounds
            or not min(comparison.bounds) < comparison.bar <= max(comparison.bounds)
        ):
            return
        if has_looks(comparison.manifest):
            yield cls.of(
                comparison,
                rounds_to_settle=Question(comparison.speedup, comparison.bar).look_to_settle(),
                resumable=True,
            )
        else:
            yield cls.of(comparison, rounds_to_settle=intervals.rounds_to_settle(comparison.speedup, comparison.bar))


class NoSpeedup(Finding):
    """No speedup with an interval could be measured."""

    effect: Effect = "unmeasured"
    measure: str = ""
    """The one that the study names, if no run has it."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if not comparison.bounds and not comparison.candidate.first_look:
            yield cls(measure="" if comparison.speedup else comparison.manifest.policy.measure)


class MeanRises(Finding):
    """The mean step is proven to take longer, whatever the median does."""

    effect: Effect = "slower"
    shift: Delta

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        shift = comparison.pairing.first_shift(WHOLE_STEP)
        if shift and shift.proven_worse and comparison.measure != "capacity":
            yield cls(shift=shift)


class MeanUnproven(Finding):
    """The median or TPOT clears the bar, but the whole step's mean time is not proven to improve."""

    effect: Effect = "missing"
    shift: Delta

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        mean = mean_behind(comparison.pairing, comparison.measure)
        if not mean or not comparison.bounds or min(comparison.bounds) < comparison.bar or mean.gain.above(1):
            return
        # Gains of 2, 9 and 50 have an interval that reaches under 1, and leave no doubt.
        if min(comparison.pairing.gains(mean.measure).values(), default=0) < max(comparison.bar, MARGIN):
            yield cls(shift=mean)


class JudgedOnMean(Finding):
    """The result's measure and the mean behind it tell different stories, so the speedup is the mean's."""

    effect: Effect = "note"
    shift: Delta
    """Of the result's measure."""
    mean: str

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if (
            comparison.deciding
            and comparison.deciding.measure != comparison.measure
            and (shift := comparison.pairing.shift(comparison.measure))
        ):
            yield cls(shift=shift, mean=comparison.deciding.measure)


class StepGainsLess(Finding):
    """The speedup is of a part of a step, such as TPOT, and the whole step gains clearly less."""

    effect: Effect = "note"
    shift: Delta

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        whole = comparison.pairing.first_shift(WHOLE_STEP)
        if (
            whole
            and comparison.deciding
            and comparison.gained
            and whole.gain.estimate * MARGIN < comparison.deciding.gain.estimate
        ):
            yield cls(shift=whole)


class MixedClasses(Finding):
    """It is more than one class of change."""

    effect: Effect = "mixed"
    classes: list[str]

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if len(comparison.variant.classes) > 1:
            yield cls(classes=comparison.variant.classes)


class Lowered(Finding):
    """The study caps its status."""

    effect: Effect = "lowered"
    status: Status
    reason: str

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if lower := comparison.variant.terms.lower:
            yield cls(status=lower.status, reason=lower.reason)
