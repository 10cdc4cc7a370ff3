"""Gains that a user would not see: work that is done outside the measured steps, or that a cache of results spares.

Rounds repeat their inputs, and a run is short. Real use is neither, so these look for gains that rest on that.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean, median, stdev
from typing import TYPE_CHECKING, Self

from harness.analysis.finding import Effect, Finding
from harness.analysis.timing.arm import Arm
from harness.analysis.timing.fading import Lead, was_compiled
from harness.analysis.timing.stopwatch import RunPair, loop_s, warmup_s
from harness.analysis.verdict.findings.warnings import BUSY_CORES
from harness.analysis.verdict.stopping import LEAST_ROUNDS
from harness.records.manifest import Measured
from harness.records.run import Run

if TYPE_CHECKING:
    from harness.analysis.verdict.comparison import Comparison

NEARLY_FREE = 10
"""A step that gains this much may have done no work at all."""
BURST = 1 / 1.5
LOOKUP_GAIN, LOOKUP_S = 20, 1e-3
"""What a hit in a cache in memory looks like."""
NOISE_S = 1e-3


def _mean_s(run: Run, steps: Sequence[int]) -> float:
    return fmean(run.steps.only(steps).seconds)


def _saved_s(pair: RunPair, steps: Sequence[int]) -> float:
    """On one of these steps, on average."""
    baseline, candidate = pair
    return _mean_s(baseline, steps) - _mean_s(candidate, steps)


def _usual_s(runs: Sequence[Run]) -> list[float]:
    """Each step's median over the rounds."""
    return [median(times) for times in zip(*(run.steps.seconds for run in runs), strict=True)]


def _gaining_cases(comparison: "Comparison") -> Iterator[list[RunPair]]:
    """For each case in which a winning candidate is faster, both sides' runs in every round."""
    if not comparison.bounds or max(comparison.bounds) < comparison.bar or comparison.measure == "capacity":
        return
    for pairs in comparison.pairing.runs_by_case():
        if _gain(pairs) >= comparison.bar:
            yield pairs


def _gain(pairs: Sequence[RunPair]) -> float:
    return median(loop_s(baseline) / loop_s(candidate) for baseline, candidate in pairs)


def _is_uneven(pairs: Sequence[RunPair], *, compiles: bool) -> bool:
    """Compiling also makes a start slow. But it leaves all the later steps alike, and seldom makes them nearly free."""
    baseline_s, candidate_s = (_usual_s(runs) for runs in zip(*pairs, strict=True))
    gains = [
        baseline_s[step] / max(candidate_s[step], 1e-9) for step in pairs[0][0].measured.indexes if baseline_s[step]
    ]
    return bool(gains) and ((max(gains) >= NEARLY_FREE and not compiles) or min(gains) < BURST)


def _extra_s(pairs: Sequence[RunPair], seconds: Callable[[Run], float | None]) -> float:
    """What the candidate spent beyond the baseline in every round."""
    return max(min((seconds(candidate) or 0) - (seconds(baseline) or 0) for baseline, candidate in pairs), 0)


def _work_outside(pairs: Sequence[RunPair], step_s: float, check: Run | None) -> tuple[float, float]:
    """Before and after the measured steps. Any pipeline takes a step to drain."""
    after_s = max(_extra_s(pairs, lambda run: run.wind_down_s) - step_s, 0)
    if not _is_uneven(pairs, compiles=bool(check and was_compiled(check))):
        return 0, after_s
    longer_warmup_s = median(warmup_s(candidate) - warmup_s(baseline) for baseline, candidate in pairs)
    startup_s = median((candidate.startup_s or 0) - (baseline.startup_s or 0) for baseline, candidate in pairs)
    if not _extra_s(pairs, lambda run: run.startup_s):
        startup_s = 0
    return max(longer_warmup_s, 0) + startup_s, after_s


class WorkOutsideSteps(Finding):
    """It works before or after the measured steps, for so long that little of its gain may be left."""

    effect: Effect = "missing"
    """A warning, where enough of the gain is left."""
    before_s: float
    after_s: float
    saved_s: float
    """By the measured steps."""
    steps: int
    """So many measured steps would outweigh it."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        found = []
        for pairs in _gaining_cases(comparison):
            baseline_s, candidate_s = (median(map(loop_s, runs)) for runs in zip(*pairs, strict=True))
            steps, saved_s = len(pairs[0][0].measured), baseline_s - candidate_s
            before_s, after_s = _work_outside(pairs, baseline_s / steps, _check_of(comparison, pairs[0][1]))
            outside_s = before_s + after_s
            if comparison.backlog_share:  # the speedup counts it
                outside_s, after_s = before_s, 0
            if saved_s > 0 and (
                outside_s > saved_s / 4 or (after_s and baseline_s / (candidate_s + after_s) < comparison.bar)
            ):
                # What is found outside is the least that may be there, so the gain has to outlast half as much again.
                survives = baseline_s / (candidate_s + 1.5 * outside_s) >= comparison.bar
                effect: Effect = "warning" if survives else "missing"
                needed = math.ceil(5 * steps * outside_s / saved_s)
                found.append(cls(effect=effect, before_s=before_s, after_s=after_s, saved_s=saved_s, steps=needed))
        yield from sorted(found, key=lambda finding: finding.effect != "missing")[:1]


def _check_of(comparison: "Comparison", run: Run) -> Run | None:
    arm = comparison.candidate if run.variant == comparison.candidate.name else comparison.against
    return next((check for check in arm.check_runs if check.ok and check.case == run.case), None)


def _long_run(arm: Arm, partner: str, case: str, steps: int) -> Run | None:
    runs = arm.result.runs_of(arm.name, partner=partner, purpose="long")
    return next((run for run in runs if run.case == case and (run.size or 0) >= steps), None)


class NoLongRun(Finding):
    """Work done before the measured steps could account for its gain, and no run has been long enough to tell."""

    effect: Effect = "missing"
    variant: str
    """Whose run is lacking."""
    case: str
    steps: int

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        yield from (finding for finding in _fading(comparison) if isinstance(finding, cls))


class GainFades(Finding):
    """In a longer run, later steps lost much of the gain, as when a queue that was filled beforehand runs dry."""

    effect: Effect = "missing"
    case: str
    saved_s: float
    lost_s: float
    """In a step."""
    steps: int

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        yield from (finding for finding in _fading(comparison) if isinstance(finding, cls))


def _fading(comparison: "Comparison") -> Iterator[NoLongRun | GainFades]:
    """A long run that fails says nothing: the workload may have only so many inputs."""
    if not comparison.bounds or min(comparison.bounds) < comparison.bar or comparison.failure or comparison.damaged:
        return
    name = comparison.candidate.name
    for pairs in _gaining_cases(comparison):
        check = _check_of(comparison, pairs[0][1])
        if not check or len(pairs) < LEAST_ROUNDS or not (steps := (lead := Lead(pairs, check)).steps_to_tell):
            continue
        if not (candidate := _long_run(comparison.candidate, name, check.case, 0)):
            yield NoLongRun(variant=name, case=check.case, steps=steps)
        elif candidate.ok and lead.lost_s(candidate, None):
            steps = len(candidate.measured)
            if not (baseline := _long_run(comparison.against, name, check.case, steps)):
                yield NoLongRun(variant=comparison.against.name, case=check.case, steps=steps)
            elif lost_s := lead.lost_s(candidate, baseline.cut_to(len(candidate.steps)) if baseline.ok else None):
                yield GainFades(case=check.case, saved_s=lead.saved_s, lost_s=lost_s, steps=steps)


def _first_sightings(check: Run) -> list[int]:
    """The measured steps whose outputs were new."""
    repeats = set(check.repeats)
    return [step for step in check.measured.indexes if step not in repeats]


def _slower_at_first_s(check: Run, timed: Sequence[Run], steps: Sequence[int]) -> float:
    """How much longer each step took in the check pass. One stall, or a burst, does not move both mean and median."""
    usual_s, check_s = _usual_s(timed), check.steps.seconds
    extra_s = [check_s[step] - usual_s[step] for step in steps]
    return min(fmean(extra_s), median(extra_s))


class GainNotInCheck(Finding):
    """The gain came only once the inputs had been seen before, as with a cache on disk or in a server."""

    effect: Effect = "missing"
    check_s: float
    timed_s: float
    """A step's time, in the check pass and in the rounds."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if not comparison.variant.terms.prewarm:
            yield from [finding for pairs in _gaining_cases(comparison) for finding in cls._in_case(comparison, pairs)][
                :1
            ]

    @classmethod
    def _in_case(cls, comparison: "Comparison", pairs: list[RunPair]) -> Iterator[Self]:
        baseline_runs, runs = zip(*pairs, strict=True)
        baseline_check, check = _check_of(comparison, baseline_runs[0]), _check_of(comparison, runs[0])
        if not baseline_check or not check:
            return
        steps = _first_sightings(check) or [0]
        saved_s = median(_saved_s(pair, steps) for pair in pairs)
        lost_s = _slower_at_first_s(check, runs, steps) - max(
            _slower_at_first_s(baseline_check, baseline_runs, steps), 0
        )
        times_s = [_mean_s(run, steps) for run in runs]
        # The check pass is one run, so it has to stand well clear of how runs vary.
        noise_s = max(NOISE_S, 5 * stdev(times_s) if len(times_s) > 1 else times_s[0])
        if (check.busy_cores or 0) > BUSY_CORES:  # what other programs cost it is known only for its own threads
            delay_s = median(times_s) if check.has_children else check.crowded_s / len(check.measured)
            noise_s = max(noise_s, 2 * delay_s)
        # A first step is also slow for what a compiler or the page cache keeps, which would not match the saving.
        like_a_miss = steps[0] in check.measured.indexes or (_gain(pairs) >= 2 and lost_s < 2 * saved_s)
        if like_a_miss and saved_s > 0 and lost_s > max(saved_s / 2, noise_s):
            yield cls(check_s=_mean_s(check, steps), timed_s=median(times_s))


class CompilesInSteps(Finding):
    """Its measured steps compiled in the check pass. Rounds repeat those inputs, and so were spared that."""

    effect: Effect = "missing"
    compiling_s: float
    saved_s: float
    """By all the measured steps of a round."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if not isinstance(comparison.manifest, Measured) or comparison.manifest.compiler_cache != "once":
            return
        for pairs in _gaining_cases(comparison):
            baseline_runs, runs = zip(*pairs, strict=True)
            compiling_s = _compiling_s(comparison, runs) - _compiling_s(comparison, baseline_runs)
            saved_s = median(loop_s(baseline) - loop_s(candidate) for baseline, candidate in pairs)
            if compiling_s > saved_s / 4:
                yield cls(compiling_s=compiling_s, saved_s=saved_s)
                return


def _compiling_s(comparison: "Comparison", runs: Sequence[Run]) -> float:
    check = _check_of(comparison, runs[0])
    return max(loop_s(check) - median(map(loop_s, runs)), 0) if check and check.compiled_in_steps else 0


class GainOnlyOnRepeats(Finding):
    """The gain is in steps that repeat an earlier step's outputs, as with a cache in memory."""

    effect: Effect = "missing"
    """A warning, where no measured step was new and nothing tells for or against."""
    repeats: int
    steps: int

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        found = [finding for pairs in _gaining_cases(comparison) for finding in cls._in_case(comparison, pairs)]
        yield from sorted(found, key=lambda finding: finding.effect != "missing")[:1]

    @classmethod
    def _in_case(cls, comparison: "Comparison", pairs: list[RunPair]) -> Iterator[Self]:
        check = _check_of(comparison, pairs[0][1])
        if not check:
            return
        measured = check.measured.indexes
        if not (repeats := [step for step in check.repeats if step in measured]):
            return
        new = _first_sightings(check)
        saved_s = median(_saved_s(pair, repeats) for pair in pairs)
        if saved_s <= 0:
            return
        shares = [_saved_s(pair, new or [0]) / saved_s for pair in pairs]
        cached = max(shares) < 0.5 and median(shares) < 0.25
        if not new:  # only the very first step can tell, and compiling may be what makes that slow
            step_s = median(loop_s(run) for _, run in pairs) / len(check.measured)
            like_a_lookup = _gain(pairs) >= LOOKUP_GAIN and (cached or step_s < LOOKUP_S)
            cached = like_a_lookup or (cached and min(shares) > -0.5)
        if cached and not comparison.variant.terms.prewarm:
            yield cls(repeats=len(repeats), steps=len(check.measured))
        elif not new and not (
            isinstance(comparison.manifest, Measured) and comparison.manifest.of_commands
        ):  # no memory lasts
            yield cls(effect="warning", repeats=len(repeats), steps=len(check.measured))


class ReadsPreparedFiles(Finding):
    """Its measured steps read more files, made before the run, than the baseline's. They may hold earlier results."""

    effect: Effect = "price"
    files: list[str]

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        for pairs in _gaining_cases(comparison):
            baseline, candidate = (_check_of(comparison, run) for run in pairs[0])
            if baseline and candidate and len(candidate.files_read) > len(baseline.files_read):
                yield cls(files=[name for name in candidate.files_read if name not in baseline.files_read])
                return


class Backlog(Finding):
    """It leaves work for after the last step, and the speedup counts that."""

    effect: Effect = "note"
    share: float
    """Of the measured steps' time."""

    @classmethod
    def in_comparison(cls, comparison: "Comparison") -> Iterator[Self]:
        if comparison.backlog_share:
            yield cls(share=comparison.backlog_share)
