"""Where the speedup lies against the bar, and what else can settle a status."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from harness.analysis import stats
from harness.analysis.findings.base import Effect, Finding
from harness.analysis.pairing import Shift
from harness.analysis.stats import Interval
from harness.records.base import Settings
from harness.records.policy import Status

if TYPE_CHECKING:
    from harness.analysis.trial import Trial


class Speed(Finding):
    speedup: Interval
    bar: float
    exact: bool = False
    """The ratio compares sizes, so it needs no interval."""

    @property
    def low(self) -> float:
        return self.speedup.estimate if self.speedup.low is None else self.speedup.low

    @property
    def high(self) -> float:
        return self.speedup.estimate if self.speedup.high is None else self.speedup.high

    @classmethod
    def of(cls, trial: "Trial", **facts: Any) -> Self:
        assert trial.speedup
        return cls(speedup=trial.speedup, bar=trial.bar, exact=trial.measure == "capacity", **facts)


class ClearsBar(Speed):
    """The whole interval is at or over the bar."""

    effect: Effect = "win"
    fallback: Settings
    """The baseline's values of the settings that changed."""

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if trial.bounds and min(trial.bounds) >= trial.bar:
            before = trial.baseline.settings
            fallback = {name: before[name] for name in trial.variant.changed if name in before}
            yield cls.of(trial, fallback=fallback)


class UnderBar(Speed):
    """The whole interval is under the bar."""

    effect: Effect = "under-bar"

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if trial.bounds and max(trial.bounds) < trial.bar:
            yield cls.of(trial)


class StraddlesBar(Speed):
    """The bar lies inside the interval."""

    effect: Effect = "straddles"
    rounds_to_settle: int | None

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if trial.speedup and trial.bounds and min(trial.bounds) < trial.bar <= max(trial.bounds):
            yield cls.of(trial, rounds_to_settle=stats.rounds_to_settle(trial.speedup, trial.bar))


class NoSpeedup(Finding):
    """No speedup with an interval could be measured."""

    effect: Effect = "unmeasured"

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if not trial.bounds:
            yield cls()


class MeanRises(Finding):
    """The mean step is proven to take longer, whatever the median does."""

    effect: Effect = "slower"
    shift: Shift

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        shift = trial.pairing.shift("mean_step_s")
        if shift and shift.proven_worse and trial.measure != "capacity":
            yield cls(shift=shift)


class MixedClasses(Finding):
    """It is more than one class of change."""

    effect: Effect = "mixed"
    classes: list[str]

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if len(trial.variant.classes) > 1:
            yield cls(classes=trial.variant.classes)


class Lowered(Finding):
    """The study caps its status."""

    effect: Effect = "lowered"
    status: Status
    reason: str

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if lower := trial.variant.terms.lower:
            yield cls(status=lower.status, reason=lower.reason)
