"""One candidate set against one other variant: all that a finding can be found in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.quality.candidate import quality_checks
from harness.analysis.quality.checks import Check
from harness.analysis.timing.arm import Arm, Arms, failure_of
from harness.analysis.timing.confirmation import Confirmation
from harness.analysis.timing.measures import COLD, MEASURES
from harness.analysis.timing.pairing import Delta, Paired, pair_up
from harness.analysis.verdict.decision import Verdict
from harness.records.interval import Interval
from harness.records.manifest import BASELINE, Compared, Manifest, Measured, Variant
from harness.records.policy import Terms
from harness.records.run import Failure
from harness.stats import intervals, multiplicity
from harness.thresholds import THRESHOLDS


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    arms: Arms
    variant: Variant
    against_name: str
    """What it is timed against: the baseline or, in a chain, the last commit kept."""
    measure: str
    earlier: Sequence[Verdict] = ()
    family: Sequence["Comparison"] = ()
    """All that are set against the same baseline, itself among them."""
    case: str = ""
    overall: "Comparison | None" = None
    """If it is of one case: the comparison in all of them."""

    @property
    def manifest(self) -> Manifest:
        return self.arms.result.manifest

    @property
    def bar(self) -> float:
        return self.manifest.policy.min_speedup

    @cached_property
    def confirmation(self) -> Confirmation:
        name = self.variant.name
        arms = self.arms(self.against_name, name), self.arms(name)
        against, candidate = (arm.in_case(self.case) if self.case else arm for arm in arms)
        return Confirmation(against, candidate, self.measure, self.overall.confirmation if self.overall else None)

    @property
    def candidate(self) -> Arm:
        return self.confirmation.arms[1] if self.confirmation.overrules else self.confirmation.candidate

    @property
    def against(self) -> Arm:
        return self.confirmation.arms[0] if self.confirmation.overrules else self.confirmation.against

    @property
    def baseline(self) -> Arm:
        return self.against if self.against_name == BASELINE else self.arms(BASELINE, self.variant.name)

    @cached_property
    def contained(self) -> list[Verdict]:
        """Those of the earlier commits whose changes are still in this one."""
        return [verdict for verdict in self.earlier if verdict.name in self.variant.contains]

    def since(self, name: str) -> "Comparison":
        """The same candidate, against an earlier variant of its chain."""
        return Comparison(self.arms, self.variant, name, self.measure)

    def in_case(self, case: str, family: Sequence["Comparison"]) -> "Comparison":
        return Comparison(self.arms, self.variant, self.against_name, self.measure, (), family, case, self)

    @cached_property
    def failure(self) -> Failure | None:
        return failure_of(self.candidate, self.baseline)

    @cached_property
    def cases_only_it_fits(self) -> set[str]:
        too_big = {failure.case for failure in self.baseline.failures if failure.outcome == "out-of-memory"}
        return (
            too_big & set([self.case] if self.case else self.manifest.gating_cases) if self.candidate.samples else set()
        )

    @cached_property
    def pairing(self) -> Paired:
        return pair_up(self.against, self.candidate) if self.confirmation.overrules else self.confirmation.rounds

    def _deltas(self, case: str | None) -> list[Delta]:
        return list(filter(None, (self.pairing.delta(name, case) for name in self.candidate.measures)))

    @cached_property
    def deltas(self) -> list[Delta]:
        """Of every measure, in every case."""
        return [delta for case in self.against.cases for delta in self._deltas(case)]

    @cached_property
    def cold_deltas(self) -> list[Delta]:
        """From repeated cold starts if there are any. Otherwise the rounds tell how far one run may be off."""
        run, deltas = self.candidate.cold_run, []
        for name, warm_name in COLD.items():
            warm = self.pairing.delta(warm_name, run.case) or self.pairing.delta(warm_name) if run else None
            if run and warm and warm.gain.low and (candidate := self.candidate.measures.get(name)):
                baseline = self.against.measures.get(name, warm.baseline)
                times = [arm.cold_times(name, run.case) for arm in (self.against, self.candidate)]
                if min(map(len, times)) > 1:
                    gain = intervals.unpaired(*times)
                else:
                    spread = intervals.spread(warm.gain, self.pairing.alpha)
                    half_width = intervals.prediction_width(spread, warm.gain.rounds)
                    gain = intervals.around(math.log(baseline / candidate), half_width, 1)
                update = {"measure": name, "baseline": baseline, "candidate": candidate, "gain": gain}
                deltas.append(warm.model_copy(update=update))
        return deltas

    @property
    def compiling_deltas(self) -> list[Delta]:
        """The cold starts that took longer than its warm ones. Otherwise they say nothing that the rounds do not."""
        warm = self.candidate.measures
        return [delta for delta in self.cold_deltas if delta.candidate - warm[COLD[delta.measure]] > delta.noise_floor]

    @cached_property
    def moved(self) -> list[Delta]:
        """In each case, and over all of them where no single case shows it. Those that repeat others are left out."""
        served = any(run.served for run in self.candidate.runs)  # one launch has one start-up and one peak
        moved = [delta for delta in self.deltas if delta.moved and not (served and MEASURES[delta.measure].resource)]
        for overall in self.deltas if len(self.against.cases) == 1 else self._deltas(None):
            if served and MEASURES[overall.measure].resource:
                overall = overall.model_copy(update={"case": None})
            in_cases = [delta for delta in moved if delta.measure == overall.measure]
            only_together = overall.proven_worse and not any(delta.proven_worse for delta in in_cases)
            if only_together or (overall.moved and not in_cases):
                moved.append(overall)
        moved = [delta for delta in moved if MEASURES[delta.measure].trade]
        # The baseline runs first, with the disk's cache cold too. So a cold start can be a cost, but no gain.
        moved += [delta for delta in self.compiling_deltas if delta.proven_worse]
        timed_here = served or any(sample.timed for sample in self.candidate.samples)
        return [delta for delta in moved if not (timed_here and self._restates(delta, moved))]

    def _restates(self, delta: Delta, moved: list[Delta]) -> bool:
        if not MEASURES[delta.measure].restates or delta.measure == self.measure:
            return False
        margin = THRESHOLDS.deltas.margin
        for other in moved:
            measure = MEASURES[other.measure]
            telling = other.case == delta.case and not measure.restates and not measure.resource
            alike = 1 / margin < other.gain.estimate / delta.gain.estimate < margin
            if telling and alike and (other.proven_worse or not delta.proven_worse):
                return True
        return False

    @cached_property
    def speedup(self) -> Interval | None:
        if self.candidate.capacity and self.against.capacity:
            return Interval(estimate=self.candidate.capacity / self.against.capacity)
        delta = self.pairing.delta(self.measure)
        return delta.gain if delta else None

    @cached_property
    def bounds(self) -> tuple[float, float] | None:
        """Of the speedup, if it is known well enough to hold against the bar. A ratio of sizes needs no interval."""
        known = self.speedup and (self.speedup.low is not None or self.measure == "capacity")
        return (self.speedup.least, self.speedup.most) if self.speedup and known else None

    @property
    def clears_bar(self) -> bool:
        return bool(self.bounds and min(self.bounds) >= self.bar)

    @cached_property
    def p_over_alpha(self) -> float | None:
        """For its side of the bar. None if it could not be Recommended in any case."""
        if not self.speedup or self.speedup.low is None or self.failure or self.damaged:
            return None
        if self.variant.twin or self.variant.reference:
            return None
        return intervals.p_over_alpha(self.speedup, self.bar, self.pairing.alpha)

    @cached_property
    def luck_among(self) -> int | None:
        """How many close candidates share alpha with it, if its win does not hold among so many."""
        if not self.clears_bar or self.p_over_alpha is None:
            return None
        family = [other.p_over_alpha for other in self.family or [self] if other.p_over_alpha is not None]
        elsewhere = self.manifest.rivals if isinstance(self.manifest, Measured) else 0
        return multiplicity.family_size(self.p_over_alpha, family, elsewhere)

    @property
    def gained(self) -> bool:
        return bool(self.speedup and self.speedup.above(1))

    @cached_property
    def scaling(self) -> Interval | None:
        """1 means that twice the ranks gave twice the speed."""
        share = self.baseline.variant.ranks / self.variant.ranks
        return self.speedup.times(share) if self.speedup and share != 1 else None

    @cached_property
    def terms(self) -> Terms:
        """Quality is against the baseline, so after an approximate commit is kept, exact ones carry its error."""
        kept = [self.manifest.variant(verdict.name) for verdict in self.contained if verdict.kept]
        if any(variant.terms.kind == "approximate" for variant in kept):
            return self.variant.terms.model_copy(update={"kind": "approximate"})
        return self.variant.terms

    @cached_property
    def checks(self) -> list[Check]:
        if self.overall:
            return self.overall.checks
        if not isinstance(self.manifest, Compared) and (self.failure or not self.candidate.samples):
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
