"""One candidate set against one other variant: all that a finding can be found in."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.checks import Check
from harness.analysis.deciding import deciding_shift
from harness.analysis.measures import MEASURES
from harness.analysis.pairing import MARGIN, Paired, Shift, Unpaired
from harness.analysis.quality import quality_checks
from harness.analysis.side import Failure, Side, Sides, failure_of
from harness.analysis.stats import Interval
from harness.analysis.verdict import Verdict
from harness.records.manifest import Compared, Imported, Manifest, Variant
from harness.records.policy import Terms


def pair_up(baseline: Side, candidate: Side) -> Paired:
    pairing = Unpaired if isinstance(candidate.result.manifest, Imported) else Paired
    return pairing(baseline.samples, candidate.samples, baseline.cases)


@dataclass(frozen=True)
class Trial:
    candidate: Side
    baseline: Side
    against: Side
    """What it is timed against: the baseline or, in a chain, the last commit kept."""
    measure: str
    sides: Sides
    earlier: Sequence[Verdict] = ()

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

    def since(self, name: str) -> "Trial":
        """The same candidate, against an earlier variant of its chain."""
        return dataclasses.replace(self, against=self.sides(name, self.candidate.name))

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

    def _shifts(self, case: str | None) -> list[Shift]:
        shifts = (self.pairing.shift(name, case) for name in self.candidate.measures)
        return [shift for shift in shifts if shift]

    @cached_property
    def shifts(self) -> list[Shift]:
        """Of every measure, in every case."""
        return [shift for case in self.against.cases for shift in self._shifts(case)]

    @cached_property
    def overall_shifts(self) -> list[Shift]:
        """Of every measure, over all the cases together."""
        return self.shifts if len(self.against.cases) == 1 else self._shifts(None)

    @cached_property
    def moved(self) -> list[Shift]:
        """In each case, and over all of them where no single case shows it. Those that repeat others are left out."""
        moved = [shift for shift in self.shifts if shift.moved]
        for overall in self.overall_shifts:
            in_cases = [shift for shift in moved if shift.measure == overall.measure]
            only_together = overall.proven_worse and not any(shift.proven_worse for shift in in_cases)
            if only_together or (overall.moved and not in_cases):
                moved.append(overall)
        moved = [shift for shift in moved if MEASURES[shift.measure].trade]
        timed_here = any(sample.timed for sample in self.candidate.samples)
        return [shift for shift in moved if not (timed_here and self._restates(shift, moved))]

    def _restates(self, shift: Shift, moved: list[Shift]) -> bool:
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
    def deciding(self) -> Shift | None:
        """What the speedup is a ratio of."""
        return deciding_shift(self.pairing, self.measure, self.manifest.policy)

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
