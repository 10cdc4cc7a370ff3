"""Whether the change ran at all, and whether it was timed well enough to judge."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from pydantic import JsonValue

from harness.analysis.finding import Effect, Finding
from harness.analysis.timing.arm import Failure
from harness.analysis.timing.conditions import same_condition
from harness.analysis.timing.samples import Sample, by_case, mean_count
from harness.analysis.timing.stopwatch import stopwatch_of
from harness.analysis.verdict.stopping import LEAST_ROUNDS, has_looks
from harness.records.manifest import Compared, Imported, Measured
from harness.records.settings import effective, same_setting

if TYPE_CHECKING:
    from harness.analysis.verdict.comparison import Comparison


class Hypothesis(Finding):
    """The candidate is only an idea so far."""

    effect: Effect = "blocked"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if comparison.variant.hypothesis:
            yield cls()


class NotRun(Finding):
    """This machine could not run it."""

    effect: Effect = "blocked"
    cause: str
    command: str
    variant: str
    study: str

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        variant, manifest = comparison.variant, comparison.manifest
        if variant.not_run:
            command = manifest.command_for(variant)
            yield cls(cause=variant.not_run, command=command, variant=variant.name, study=manifest.name)


class BaselineFailed(Finding):
    """The baseline failed, other than by running out of memory."""

    effect: Effect = "blocked"
    failure: Failure

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if failure := comparison.baseline.breakdown:
            yield cls(failure=failure)


class Failed(Finding):
    """A run of the candidate did not get through."""

    effect: Effect = "failed"
    failure: Failure

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if comparison.failure:
            yield cls(failure=comparison.failure)


def _failed_share(samples: Sequence[Sample]) -> float:
    """Of the requests that were sent. Where only failures are counted, their number in a run."""
    failed, completed = mean_count("failed", samples) or 0, mean_count("completed", samples)
    return failed / (failed + completed) if completed else failed


class MoreFailures(Finding):
    """In some case, more of its requests fail than of the baseline's."""

    effect: Effect = "failed"
    case: str
    baseline: float | None
    candidate: float
    """In a run, on average."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        baseline_cases = by_case(comparison.baseline.samples)
        for case, after in by_case(comparison.candidate.samples).items():
            before = baseline_cases.get(case, [])
            if _failed_share(after) > _failed_share(before):
                yield cls(case=case, baseline=mean_count("failed", before), candidate=mean_count("failed", after) or 0)
                return


class ForeignCode(Finding):
    """Code was loaded from outside the revision under test."""

    effect: Effect = "void"
    modules: list[str]

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        runs = comparison.candidate.all_runs + comparison.baseline.all_runs
        if modules := {name for run in runs for name in run.foreign_code}:
            yield cls(modules=sorted(modules))


class NoEffect(Finding):
    """In every case, a changed setting resolved to what the baseline used."""

    effect: Effect = "void"
    setting: str
    requested: JsonValue
    resolved: JsonValue

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        baseline = {run.case: effective(comparison.baseline.variant, run) for run in comparison.baseline.counted_runs}
        runs = [run for run in comparison.candidate.counted_runs if run.case in baseline]
        for name, requested in comparison.variant.changed.items():
            known = runs and all(name in run.resolved and name in baseline[run.case] for run in runs)
            if known and all(same_setting(run.resolved[name], baseline[run.case][name]) for run in runs):
                yield cls(setting=name, requested=requested, resolved=runs[0].resolved[name])


class NotTimed(Finding):
    """Only quality was compared."""

    effect: Effect = "missing"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if not comparison.timed:
            yield cls()


class OnlySmoke(Finding):
    """No case gates."""

    effect: Effect = "missing"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if not comparison.manifest.gating_cases:
            yield cls()


class Unfinished(Finding):
    """The result has runs still to come."""

    effect: Effect = "missing"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if not comparison.manifest.complete:
            yield cls()


class TooFewRounds(Finding):
    """There are too few independent runs for an interval that can be trusted."""

    effect: Effect = "missing"
    rounds: int
    needed: int = LEAST_ROUNDS
    quick: bool = False
    """The command asked for no more."""
    files: bool = False
    """Each is an imported file."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        manifest = comparison.manifest
        if isinstance(manifest, Compared) or not manifest.complete or not manifest.gating_cases:
            return
        rounds = len(comparison.pairing.rounds) or len({sample.round for sample in comparison.candidate.samples})
        if rounds < LEAST_ROUNDS and not comparison.candidate.first_look:
            quick = isinstance(manifest, Measured) and manifest.quick
            yield cls(rounds=rounds, quick=quick, files=isinstance(manifest, Imported))


class NoRounds(Finding):
    """It has had no rounds, though nothing in the check pass rules it out."""

    effect: Effect = "missing"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        failed = comparison.damaged or any(NoEffect.in_comparison(comparison))
        if comparison.candidate.first_look and comparison.manifest.gating_cases and not failed:
            yield cls()


class NoStopwatch(Finding):
    """The budget ended before runs with no waits had borne its turns out."""

    effect: Effect = "missing"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        group = comparison.manifest.group_of(comparison.variant.name)
        if not has_looks(comparison.manifest) or not group or group.mode != "turns":
            return
        if not comparison.damaged and not stopwatch_of(comparison.candidate.result, comparison.variant.name).agrees():
            yield cls()


class UnequalWork(Finding):
    """The two sides did different amounts of work."""

    effect: Effect = "missing"
    quantity: str
    baseline: JsonValue
    candidate: JsonValue

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        for pair in comparison.pairing.pairs:
            for name, baseline in pair.baseline.work.items():
                candidate = pair.candidate.work.get(name)
                if not same_condition(name, baseline, candidate):
                    yield cls(quantity=name, baseline=baseline, candidate=candidate)
                    return


class OtherBenchmarks(Finding):
    """The two sides' result files do not hold the same benchmarks."""

    effect: Effect = "missing"
    unmatched: list[str]

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        sides = (comparison.against, comparison.candidate)
        unmatched = set(comparison.against.cases) ^ set(comparison.candidate.cases)
        if unmatched and all(side.counted_runs and not side.failures for side in sides):
            yield cls(unmatched=sorted(unmatched))


class SearchCapped(Finding):
    """A capacity search ended at its maximum, so the true capacity is not known."""

    effect: Effect = "missing"
    size: int
    variants: list[str]

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if capped := [side for side in (comparison.against, comparison.candidate) if side.search_capped]:
            yield cls(size=capped[0].capacity or 0, variants=[side.name for side in capped])


class NoSteadySteps(Finding):
    """No measured step came after the cache was full."""

    effect: Effect = "missing"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        none_alone = any(sample.timed and not sample.steps for sample in comparison.candidate.samples)
        none_shared = any(pair.candidate.timed and not pair.steps for pair in comparison.pairing.pairs)
        if none_alone or none_shared:
            yield cls()


class BaselineTooBig(Finding):
    """The baseline does not fit, so nothing vouches for the candidate's output."""

    effect: Effect = "missing"

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        unchecked = {
            check.case for check in comparison.checks if check.metric == "outputs" and check.state == "missing"
        }
        if unchecked & comparison.cases_only_it_fits:
            yield cls()
