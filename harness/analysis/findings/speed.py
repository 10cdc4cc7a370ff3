"""Where the speedup lies against the bar, and what else can settle a status."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

from harness.analysis import stats
from harness.analysis.deciding import mean_behind
from harness.analysis.findings.base import Effect, Finding
from harness.analysis.measures import WHOLE_STEP
from harness.analysis.pairing import MARGIN, Shift
from harness.analysis.stats import Interval
from harness.analysis.stopping import Question, has_looks
from harness.records.base import Settings
from harness.records.policy import Status

if TYPE_CHECKING:
    from harness.analysis.trial import Trial


class Speed(Finding):
    speedup: Interval
    bar: float
    exact: bool = False
    """The ratio compares sizes, so it needs no interval."""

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
        if trial.bounds and min(trial.bounds) >= trial.bar and not trial.may_be_luck:
            before = trial.baseline.settings
            fallback = {name: before[name] for name in trial.variant.changed if name in before}
            yield cls.of(trial, fallback=fallback)


class MayBeLuck(Speed):
    """The interval clears the bar, but among so many close candidates one may do that by chance."""

    effect: Effect = "straddles"
    contenders: int

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if trial.bounds and min(trial.bounds) >= trial.bar and trial.may_be_luck:
            yield cls.of(trial, contenders=trial.contenders)


class UnderBar(Speed):
    """The whole interval is under the bar."""

    effect: Effect = "under-bar"

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        could_fit_more = trial.measure == "capacity" and trial.candidate.search_capped
        if trial.bounds and max(trial.bounds) < trial.bar and not could_fit_more:
            yield cls.of(trial)


class StraddlesBar(Speed):
    """The bar lies inside the interval."""

    effect: Effect = "straddles"
    rounds_to_settle: int | None
    resumable: bool = False
    """Those rounds include the ones so far."""

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if not trial.speedup or not trial.bounds or not min(trial.bounds) < trial.bar <= max(trial.bounds):
            return
        if has_looks(trial.manifest):
            yield cls.of(trial, rounds_to_settle=Question(trial.speedup, trial.bar).look_to_settle(), resumable=True)
        else:
            yield cls.of(trial, rounds_to_settle=stats.rounds_to_settle(trial.speedup, trial.bar))


class NoSpeedup(Finding):
    """No speedup with an interval could be measured."""

    effect: Effect = "unmeasured"
    measure: str = ""
    """The one that the study names, if no run has it."""

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if not trial.bounds and not trial.candidate.first_look:
            yield cls(measure="" if trial.speedup else trial.manifest.policy.measure)


class MeanRises(Finding):
    """The mean step is proven to take longer, whatever the median does."""

    effect: Effect = "slower"
    shift: Shift

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        shift = trial.pairing.first_shift(WHOLE_STEP)
        if shift and shift.proven_worse and trial.measure != "capacity":
            yield cls(shift=shift)


class MeanUnproven(Finding):
    """The median or TPOT clears the bar, but the whole step's mean time is not proven to improve."""

    effect: Effect = "missing"
    shift: Shift

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        mean = mean_behind(trial.pairing, trial.measure)
        if not mean or not trial.bounds or min(trial.bounds) < trial.bar or mean.gain.above(1):
            return
        # Gains of 2, 9 and 50 have an interval that reaches under 1, and leave no doubt.
        if min(trial.pairing.gains(mean.measure).values(), default=0) < max(trial.bar, MARGIN):
            yield cls(shift=mean)


class JudgedOnMean(Finding):
    """The result's measure and the mean behind it tell different stories, so the speedup is the mean's."""

    effect: Effect = "note"
    shift: Shift
    """Of the result's measure."""
    mean: str

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        if trial.deciding and trial.deciding.measure != trial.measure and (shift := trial.pairing.shift(trial.measure)):
            yield cls(shift=shift, mean=trial.deciding.measure)


class StepGainsLess(Finding):
    """The speedup is of a part of a step, such as TPOT, and the whole step gains clearly less."""

    effect: Effect = "note"
    shift: Shift

    @classmethod
    def in_trial(cls, trial: "Trial") -> Iterator[Self]:
        whole = trial.pairing.first_shift(WHOLE_STEP)
        if whole and trial.deciding and trial.gained and whole.gain.estimate * MARGIN < trial.deciding.gain.estimate:
            yield cls(shift=whole)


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
