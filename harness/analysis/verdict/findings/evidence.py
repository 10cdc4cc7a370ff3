"""Whether the change ran at all, and whether it was timed well enough to judge."""

from collections.abc import Iterator
from typing import Self

from pydantic import JsonValue

from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.findings.base import Found, Missing
from harness.records.finding import Effect
from harness.records.manifest import Compared, Imported, Measured
from harness.records.run import Failure
from harness.records.settings import effective, same_setting
from harness.thresholds import THRESHOLDS


class Hypothesis(Found):
    """The candidate is only an idea so far."""

    example = "It has a name and `why`, and no `set`."
    advice = "Give it settings to measure."
    effect: Effect = "blocked"

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if comparison.variant.hypothesis:
            yield cls()


class NotRun(Found):
    """This machine could not run it."""

    example = "It has `requires: {gpus: 8}`, and the machine has none."
    advice = "Run the command in the reason on a machine that can."
    effect: Effect = "blocked"
    cause: str
    command: str
    variant: str
    study: str

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        variant, manifest = comparison.variant, comparison.manifest
        if variant.not_run:
            command = manifest.command_for(variant)
            yield cls(cause=variant.not_run, command=command, variant=variant.name, study=manifest.name)


class BaselineFailed(Found):
    """The baseline failed, other than by running out of memory."""

    example = "The model's name is mistyped."
    advice = "Read its log, or try `harness run STUDY --debug baseline`."
    effect: Effect = "blocked"
    failure: Failure

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if failure := comparison.baseline.breakdown:
            yield cls(failure=failure)


class Failed(Found):
    """A run of the candidate did not get through, though it had the machine to itself."""

    example = "It crashed, hung, timed out or ran out of memory."
    advice = "Read its log, or try `harness run STUDY --debug NAME`."
    effect: Effect = "failed"
    failure: Failure

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if comparison.failure:
            yield cls(failure=comparison.failure)


class TestsFailed(Found):
    """The study's `tests` fail with this edit, so it was not measured."""

    __test__ = False  # whatever pytest makes of its name
    example = "It has `tests: pytest -q`, and one of them fails."
    advice = "Read `logs/tests.log` in the result."
    effect: Effect = "failed"
    ending: str

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if comparison.variant.failed_tests:
            yield cls(ending=comparison.variant.failed_tests)


class JudgeChanged(Found):
    """The commit changes the study, a scorer or a sealed file. It is Rejected as a speedup, but passes the gate."""

    example = "It loosens a limit, rewrites a scorer, or edits a sealed file."
    advice = "Make that a commit of its own, which a person reviews."
    effect: Effect = "mixed"
    changes: list[str]

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if comparison.variant.judge_changes:
            yield cls(changes=comparison.variant.judge_changes)


class IgnoredCode(Found):
    """It ran Python files that git ignores, and that the baseline did not run."""

    example = "The fast path is in a new file that `.gitignore` names."
    advice = "Have git track the file, and measure again."
    effect: Effect = "void"
    files: list[str]

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        before, after = (
            {name for run in arm.check_runs for name in run.ignored_code}
            for arm in (comparison.baseline, comparison.candidate)
        )
        if comparison.baseline.variant.revision and (files := sorted(after - before)):
            yield cls(files=files)


class ForeignCode(Found):
    """Code was loaded from outside the revision under test."""

    example = "The project is installed with `pip install -e`, so each commit imports the checkout."
    advice = "Put the revision's own code first, as with `env: {PYTHONPATH: src}`."
    effect: Effect = "void"
    modules: list[str]

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        runs = comparison.candidate.all_runs + comparison.baseline.all_runs
        if modules := {name for run in runs for name in run.foreign_code}:
            yield cls(modules=sorted(modules))


class NoEffect(Found):
    """In every case, a changed setting resolved to what the baseline used."""

    example = "It asks for flash attention, and the model falls back to the baseline's kernel."
    advice = "Install what the setting needs, or drop the candidate."
    effect: Effect = "void"
    setting: str
    requested: JsonValue
    resolved: JsonValue

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        baseline = {run.case: effective(comparison.baseline.variant, run) for run in comparison.baseline.counted_runs}
        runs = [run for run in comparison.candidate.counted_runs if run.case in baseline]
        changed, own = comparison.variant.changed, comparison.baseline.counted_runs[0].defaults if baseline else {}
        real = {name: value for name, value in changed.items() if name not in own or own[name] != value}
        for name, requested in (real or changed).items():  # to name a default beside a real change is no fault
            known = runs and all(name in run.resolved and name in baseline[run.case] for run in runs)
            if known and all(same_setting(run.resolved[name], baseline[run.case][name]) for run in runs):
                yield cls(setting=name, requested=requested, resolved=runs[0].resolved[name])


class NotTimed(Missing):
    """Only quality was compared."""

    example = "The result comes from `harness compare`."
    advice = "Measure speed with `harness run` or `harness ab`."

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if isinstance(comparison.manifest, Compared):
            yield cls()


class OnlySmoke(Missing):
    """Every case is a smoke case, and those are not timed."""

    example = "The study's only case has `smoke: true`."
    advice = "Add a short case without it."

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if not comparison.manifest.gating_cases:
            yield cls()


class Unfinished(Missing):
    """The result has runs still to come."""

    example = "The study was stopped with Ctrl-C."
    advice = "Add `--resume`."

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if not comparison.manifest.complete:
            yield cls()


class TooFewRounds(Missing):
    """There are too few independent runs for an interval that can be trusted."""

    example = "It was run with `--quick`, or its budget ran out."
    advice = "Run it without `--quick`, add `--resume`, or import more files."
    rounds: int
    needed: int = THRESHOLDS.rounds.least
    quick: bool = False
    """The command asked for no more."""
    files: bool = False
    """Each is an imported file."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        manifest = comparison.manifest
        if isinstance(manifest, Compared) or not manifest.complete or not manifest.gating_cases:
            return
        rounds = len(comparison.pairing.rounds) or len({sample.round for sample in comparison.candidate.samples})
        if comparison.candidate.basis == "accuracy":
            if not comparison.damaged and not any(NoEffect.in_comparison(comparison)):  # or it is due none
                yield cls(rounds=0)
        elif rounds < THRESHOLDS.rounds.least:
            quick = isinstance(manifest, Measured) and manifest.quick
            yield cls(rounds=rounds, quick=quick, files=isinstance(manifest, Imported))


class UnequalWork(Missing):
    """The two sides did different amounts of work, so no ratio is given."""

    example = "The candidate serves 2 requests a step, and the baseline 8."
    advice = "Give both the same frames, tokens and requests."
    quantity: str
    baseline: JsonValue
    candidate: JsonValue

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if unequal := comparison.pairing.unequal:
            yield cls(quantity=unequal[0], baseline=unequal[1], candidate=unequal[2])


class OtherBenchmarks(Missing):
    """The two sides' result files do not hold the same benchmarks."""

    example = "Only the baseline's file has a prefill benchmark."
    advice = "Have both run the same benchmarks."
    unmatched: list[str]

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        sides = (comparison.against, comparison.candidate)
        unmatched = set(comparison.against.cases) ^ set(comparison.candidate.cases)
        if unmatched and all(side.counted_runs and not side.failures for side in sides):
            yield cls(unmatched=sorted(unmatched))


class SearchCapped(Missing):
    """A capacity search ended at its maximum, so the true capacity is not known."""

    example = "Both sides still fit at `max: 8`."
    advice = "Raise `capacity.max`."
    size: int
    variants: list[str]

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if capped := [side for side in (comparison.against, comparison.candidate) if side.search_capped]:
            yield cls(size=capped[0].capacity or 0, variants=[side.name for side in capped])


class NoSteadySteps(Missing):
    """No measured step came after the cache was full."""

    example = "The workload calls `probe.mark('window')` only after its loop."
    advice = "Call it in the step in which the cache is full."

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        none_alone = any(sample.timed and not sample.steps for sample in comparison.candidate.samples)
        none_shared = any(pair.candidate.timed and not pair.steps for pair in comparison.pairing.pairs)
        if none_alone or none_shared:
            yield cls()


class BaselineTooBig(Missing):
    """The baseline does not fit, so nothing vouches for the candidate's output."""

    example = "Only the quantized model fits on the GPU."
    advice = "Add a smaller case, or `golden` outputs from a larger machine."

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        unchecked = {
            check.case for check in comparison.checks if check.metric == "outputs" and check.state == "missing"
        }
        if unchecked & comparison.cases_only_it_fits:
            yield cls()
