"""One candidate set against one other variant: all that a finding can be found in."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.quality.candidate import quality_checks
from harness.analysis.quality.checks import Check
from harness.analysis.timing.arm import Arm, Arms, Failure, failure_of
from harness.analysis.timing.deciding import backlog_share, deciding_shift
from harness.analysis.timing.measures import COLD, MEASURES, WHOLE_STEP
from harness.analysis.timing.pairing import MARGIN, Delta, FirstLook, Paired, Unpaired
from harness.analysis.verdict.decision import Verdict
from harness.analysis.verdict.stopping import risk_in
from harness.records.manifest import Compared, Imported, Manifest, Measured, Variant
from harness.records.policy import Terms
from harness.stats import intervals
from harness.stats.intervals import Interval


def pair_up(baseline: Arm, candidate: Arm) -> Paired:
    manifest, pairing = candidate.result.manifest, Paired
    if isinstance(manifest, Imported):
        pairing = Unpaired
    elif candidate.first_look:
        pairing = FirstLook
    lighter = set(baseline.cases) - set(baseline.main_cases)
    return pairing(baseline.samples, candidate.samples, baseline.cases, lighter).at(risk_in(manifest))


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    candidate: Arm
    baseline: Arm
    against: Arm
    """What it is timed against: the baseline or, in a chain, the last commit kept."""
    measure: str
    arms: Arms
    earlier: Sequence[Verdict] = ()
    rivals: Sequence["Comparison"] = ()
    """All that are set against the same baseline, itself among them."""

    @property
    def manifest(self) -> Manifest:
        return self.candidate.result.manifest

    @property
    def variant(self) -> Variant:
        return self.candidate.variant

    @property
    def timed(self) -> bool:
        return not isinstance(self.manifest, Compared)

    @cached_property
    def contained(self) -> list[Verdict]:
        """Those of the earlier commits whose changes are still in this one."""
        return [verdict for verdict in self.earlier if verdict.name in self.variant.contains]

    def since(self, name: str) -> "Comparison":
        """The same candidate, against an earlier variant of its chain."""
        return dataclasses.replace(self, against=self.arms(name, self.candidate.name))

    @cached_property
    def failure(self) -> Failure | None:
        return failure_of(self.candidate, self.baseline)

    @cached_property
    def cases_only_it_fits(self) -> set[str]:
        if not self.candidate.samples:
            return set()
        too_big = {failure.case for failure in self.baseline.failures if failure.outcome == "out-of-memory"}
        return too_big & set(self.manifest.gating_cases)

    @cached_property
    def pairing(self) -> Paired:
        return pair_up(self.against, self.candidate)

    def _shifts(self, case: str | None) -> list[Delta]:
        shifts = (self.pairing.shift(name, case) for name in self.candidate.measures)
        return [shift for shift in shifts if shift]

    @cached_property
    def shifts(self) -> list[Delta]:
        """Of every measure, in every case."""
        return [shift for case in self.against.cases for shift in self._shifts(case)]

    @cached_property
    def cold_shifts(self) -> list[Delta]:
        """Each side has one cold run, or starts warm anyway. How far one run may be off is known from the rounds."""
        run, shifts = self.candidate.cold_run, []
        for name, warm_name in COLD.items():
            warm = self.pairing.at(intervals.one_look).shift(warm_name, run.case) if run else None
            if warm and warm.gain.low and (candidate := self.candidate.measures.get(name)):
                baseline, rounds = self.against.measures.get(name, warm.baseline), warm.gain.rounds
                half_width = math.log(warm.gain.estimate / warm.gain.low) * math.sqrt(rounds + 1)
                gain = intervals.around(math.log(baseline / candidate), half_width, 1)
                update = {"measure": name, "baseline": baseline, "candidate": candidate, "gain": gain}
                shifts.append(warm.model_copy(update=update))
        return shifts

    @cached_property
    def overall_shifts(self) -> list[Delta]:
        """Of every measure, over all the cases together."""
        return self.shifts if len(self.against.cases) == 1 else self._shifts(None)

    @cached_property
    def moved(self) -> list[Delta]:
        """In each case, and over all of them where no single case shows it. Those that repeat others are left out."""
        served = any(run.served for run in self.candidate.runs)  # one launch has one start-up and one peak
        moved = [shift for shift in self.shifts if shift.moved and not (served and MEASURES[shift.measure].resource)]
        for overall in self.overall_shifts:
            if served and MEASURES[overall.measure].resource:
                overall = overall.model_copy(update={"case": None})
            in_cases = [shift for shift in moved if shift.measure == overall.measure]
            only_together = overall.proven_worse and not any(shift.proven_worse for shift in in_cases)
            if only_together or (overall.moved and not in_cases):
                moved.append(overall)
        moved = [shift for shift in moved if MEASURES[shift.measure].trade]
        # The baseline is checked first, with the disk's cache cold too. So a cold start can be a price, but no gain.
        for shift in self.cold_shifts:
            compiling_s = shift.candidate - self.candidate.measures[COLD[shift.measure]]
            if shift.proven_worse and compiling_s > shift.noise_floor:
                moved.append(shift)
        timed_here = served or any(sample.timed for sample in self.candidate.samples)
        return [shift for shift in moved if not (timed_here and self._restates(shift, moved))]

    def _restates(self, shift: Delta, moved: list[Delta]) -> bool:
        if not MEASURES[shift.measure].restates or shift.measure == self.measure:
            return False
        for other in moved:
            measure = MEASURES[other.measure]
            if other.case == shift.case and not measure.restates and not measure.resource:
                if shift.proven_worse and not other.proven_worse:
                    continue
                if 1 / MARGIN < other.gain.estimate / shift.gain.estimate < MARGIN:
                    return True
        return False

    @cached_property
    def deciding(self) -> Delta | None:
        """What the speedup is a ratio of."""
        if self.backlog_share and (mean := self.pairing.first_shift(WHOLE_STEP)):
            return mean.model_copy(update={"gain": mean.gain.times(1 / (1 + self.backlog_share))})
        return deciding_shift(self.pairing, self.measure, self.manifest.policy)

    @cached_property
    def backlog_share(self) -> float:
        """Where a gain is left with the backlog counted. Otherwise that may be a fixed cost, and cannot be judged."""
        mean = self.pairing.first_shift(WHOLE_STEP)
        if not mean or mean.gain.low is None or self.manifest.policy.measure or self.measure == "capacity":
            return 0
        share = backlog_share(self.pairing)
        return share if mean.gain.estimate / (1 + share) >= self.bar else 0

    @cached_property
    def speedup(self) -> Interval | None:
        if self.candidate.capacity and self.against.capacity:
            return Interval(estimate=self.candidate.capacity / self.against.capacity)
        return self.deciding.gain if self.deciding else None

    @cached_property
    def bounds(self) -> tuple[float, float] | None:
        """Of the speedup, if it is known well enough to hold against the bar. A ratio of sizes needs no interval."""
        speedup = self.speedup
        if speedup and self.measure == "capacity":
            return speedup.estimate, speedup.estimate
        if speedup and speedup.low is not None and speedup.high is not None:
            return speedup.low, speedup.high
        return None

    @property
    def bar(self) -> float:
        return self.manifest.policy.min_speedup

    @cached_property
    def doubt(self) -> float | None:
        """Of its side of the bar. None if it could not be Recommended in any case."""
        if not self.speedup or self.speedup.low is None or self.variant.twin or self.failure or self.damaged:
            return None
        return intervals.doubt(self.speedup, self.bar, risk_in(self.manifest))

    @cached_property
    def contenders(self) -> int:
        """Itself, and those that are less clear than it. They share the risk of a false win, as in Hochberg (1988)."""
        if self.doubt is None or not self.rivals:
            return 1
        elsewhere = self.manifest.rivals if isinstance(self.manifest, Measured) else 0
        return 1 + elsewhere + sum((rival.doubt or 0) > self.doubt for rival in self.rivals)

    @property
    def may_be_luck(self) -> bool:
        return self.contenders > 1 and (self.doubt or 0) > 1 / self.contenders

    @property
    def gained(self) -> bool:
        return bool(self.speedup and self.speedup.above(1))

    @cached_property
    def scaling(self) -> Interval | None:
        """1 means that twice the ranks gave twice the speed."""
        baseline_ranks = self.baseline.variant.ranks
        if not self.speedup or self.variant.ranks == baseline_ranks:
            return None
        return self.speedup.times(baseline_ranks / self.variant.ranks)

    @cached_property
    def terms(self) -> Terms:
        """Quality is against the baseline, so after an approximate commit is kept, exact ones carry its error."""
        kept = [self.manifest.variant(verdict.name) for verdict in self.contained if verdict.kept]
        if any(variant.terms.kind == "approximate" for variant in kept):
            return self.variant.terms.model_copy(update={"kind": "approximate"})
        return self.variant.terms

    @cached_property
    def checks(self) -> list[Check]:
        if self.timed and (self.failure or not self.candidate.samples):
            return []
        checks = quality_checks(self.candidate, self.baseline, self.terms)
        # Cases that the baseline cannot run are vouched for by those that it can.
        too_big = self.cases_only_it_fits
        if any(check.state == "pass" and check.case not in too_big for check in checks):
            return [check for check in checks if check.state != "missing" or check.case not in too_big]
        return checks

    @property
    def damaged(self) -> bool:
        return any(check.state == "fail" for check in self.checks)
