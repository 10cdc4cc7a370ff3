"""Whether a gain would last in real use, which is longer than a run, and brings new inputs."""

import math
from collections.abc import Iterator
from statistics import median
from typing import Self

from harness.analysis.timing.growth import growths
from harness.analysis.timing.measures import stage_in
from harness.analysis.timing.pairing import Pair, pair_up
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.findings.base import Cost, Missing
from harness.records.manifest import Measured
from harness.records.run import Run
from harness.records.steps import Steps
from harness.thresholds import THRESHOLDS

REPEATS = THRESHOLDS.repeats
CALL = "call"
"""The stage of `harness.ab`'s accuracy runs that leaves out the probe."""


class Unconfirmed(Missing):
    """A gain counts once it has held on new steps, and the runs that would show it have not been made."""

    example = "`budget_s` ran out after a confirmation that disagreed, or an earlier release measured the result."
    advice = "Add `--resume`. Measure a result of an earlier release again."
    by_case = True
    resumable: bool

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        manifest, pending = comparison.manifest, comparison.confirmation.pending and not comparison.damaged
        if pending and isinstance(manifest, Measured) and comparison.variant.name not in manifest.vouched:
            yield cls(resumable=manifest.measured_in_format > 2)


class NotConfirmed(Missing):
    """It won in the rounds, but on new steps its gain is in doubt, or keeps falling."""

    example = "4.2× in the rounds, and 1.3× by step 200, since its history grows with each step."
    advice = "Look for state that grows, or for a queue or a cache that was full during the rounds."
    by_case = True
    last: float
    steps: int
    falling: bool

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        made, bounds = comparison.confirmation, comparison.bounds
        in_doubt = made.doubts_a_win and bounds and max(bounds) >= comparison.bar
        if in_doubt and not made.hidden_s and (made.falling or not comparison.clears_bar):
            steps = max(len(run.steps) for run in comparison.candidate.runs)
            yield cls(last=made.gains[-1], steps=steps, falling=made.falling)


class MemoryGrows(Cost):
    """Its memory grows with the length of a run, and the baseline's does not."""

    example = "It keeps each step's activations, 6 MiB a step."
    advice = "Look for a leak, or bound the cache that grows."
    by_case = True
    measure: str
    extra_bytes: float
    steps: int

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        for growth in [growth for growth in growths(comparison.confirmation) if growth.proven][:1]:
            yield cls(measure=growth.measure, extra_bytes=growth.extra_bytes[-1], steps=growth.extra_steps)


def _gaining_cases(comparison: Comparison) -> Iterator[tuple[Pair, float]]:
    """For each case in which a winner gains: the accuracy runs, and that gain. A cache may be the point of a change."""
    if comparison.gained and not comparison.variant.terms.prewarm and comparison.candidate.check_runs:
        for pair in pair_up(comparison.against.on("accuracy"), comparison.candidate.on("accuracy")).pairs:
            of_the_step = pair.candidate.timed and not stage_in(comparison.measure)
            delta = comparison.pairing.delta("mean_step_s" if of_the_step else comparison.measure, pair.case)
            if delta and delta.gain.estimate >= comparison.bar:
                yield pair, delta.gain.estimate


def _input_count(comparison: Comparison, run: Run) -> int | None:
    """None if every step of its longest run was new."""
    longer = [other for other in comparison.confirmation.arms[1].counted_runs if other.case == run.case]
    last = max([run, *longer], key=lambda other: len(other.steps))
    ran_out = comparison.manifest.ran_out if isinstance(comparison.manifest, Measured) else {}
    return run.input_count or (len(last.steps) - len(last.repeats) if last.repeats else ran_out.get(run.case))


class GainOnlyOnRepeats(Missing):
    """The workload ran out of new inputs, and its gain was missing when the accuracy run first saw each of them."""

    example = "Every step has the same prompt, and the candidate keeps its answer in memory or on disk."
    advice = "Give each step its own input. If users can fill such a cache beforehand, say how under `prewarm`."
    by_case = True
    first_sight: float
    speedup: float

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        margin = min(REPEATS.margin * math.exp(3 * comparison.confirmation.noise), REPEATS.lookup)
        for pair, gain in _gaining_cases(comparison):
            first, telling = pair.gain(comparison.measure) if pair.has(comparison.measure) else gain, False
            stage, is_tiny = stage_in(comparison.measure), _is_lost_in_the_probe(pair)
            if check := pair.candidate.timed and pair.candidate.timed.run:
                if not _input_count(comparison, check):
                    continue
                first, telling = _at_first_sight(pair, check, gain, CALL if is_tiny else stage)
                # A cache in memory starts empty in each round too, and those are far less noisy than one run.
                rounds = [each for each in comparison.confirmation.rounds.pairs if each.case == pair.case]
                in_rounds = (
                    max(_at_first_sight(each, check, gain, stage)[0] for each in rounds) if check.repeats else gain
                )
                if telling and gain / in_rounds > max(math.sqrt(gain), THRESHOLDS.deltas.margin):
                    first, margin = in_rounds, THRESHOLDS.deltas.margin
            like_a_miss = gain >= REPEATS.lookup and 1 / REPEATS.alike < first < REPEATS.alike
            if check and is_tiny and not check.same_object:  # a first call is slow on any side
                like_a_miss = like_a_miss and first < REPEATS.margin and (check.input_count or 0) > 2
                telling = False
            if gain / first > max(math.sqrt(gain), margin) if telling else like_a_miss:
                yield cls(first_sight=first, speedup=gain)


def _is_lost_in_the_probe(pair: Pair) -> bool:
    """A step of one call that takes some microseconds is mostly the probe's time."""
    call_s = pair.baseline.timed.run.call_s if pair.baseline.timed else None
    return bool(call_s and call_s < REPEATS.jitter_s)


def _at_first_sight(pair: Pair, check: Run, gain: float, stage: str) -> tuple[float, bool]:
    """The best reading of the gain on new inputs, and whether it tells much. A first step, being warm-up, does not."""
    runs = [sample.timed.run.steps if sample.timed else Steps() for sample in (pair.baseline, pair.candidate)]
    before, after = (steps.in_stage(stage) if stage else steps.seconds for steps in runs)
    new = sorted(set(range(min(len(check.steps), len(after)))) - set(check.repeats))
    later = [step for step in new if step and step in check.measured.indexes]
    first = median(before[step] / max(after[step], 1e-9) for step in later or new)
    for steps in filter(None, (later, [step for step in later if step in pair.steps.indexes])):
        first = max(first, sum(before[step] for step in steps) / max(sum(after[step] for step in steps), 1e-9))
    return first, bool(later) and median(before[step] for step in later) * (1 / first - 1 / gain) > REPEATS.jitter_s


def has_one_input(comparison: Comparison) -> bool:
    """In a case in which it gains."""
    runs = [pair.candidate.timed.run for pair, _ in _gaining_cases(comparison) if pair.candidate.timed]
    return any(_input_count(comparison, run) == 1 for run in runs)


class WorkMoved(Missing):
    """The inputs are few, and outside its steps it spends about what it saves on all of them."""

    example = "It encodes all ten inputs before the loop, and only decodes in it."
    advice = "Do that work in the steps. If it is a real one-time set-up, give the workload more inputs."
    by_case = True
    extra_s: float
    saved_s: float
    inputs: int

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if not isinstance(comparison.manifest, Measured) or comparison.manifest.of_functions:
            return
        for first, gain in _gaining_cases(comparison):
            inputs = first.candidate.timed and _input_count(comparison, first.candidate.timed.run)
            delta = comparison.pairing.delta("mean_step_s", first.case)
            if not inputs or not delta or (inputs == 1 and gain < REPEATS.lookup):
                continue
            # Only a confirmation that is longer than a round can tell a backlog from a fixed teardown.
            pairs, teardown = comparison.pairing.pairs, first.case in comparison.manifest.ran_out
            extra = [pair.extra_start_s + teardown * pair.extra_teardown_s for pair in pairs if pair.case == first.case]
            saved_s = (delta.baseline - delta.candidate) * inputs
            if min(extra) > max(REPEATS.moved_s, saved_s / REPEATS.alike) and median(extra) < saved_s * REPEATS.alike:
                yield cls(extra_s=median(extra), saved_s=saved_s, inputs=inputs)


class EarlierCache(Missing):
    """In an earlier study this candidate filled a cache of results, and its gain may come from that."""

    example = "The new script keeps its answer in a file, and the same comparison is typed again."
    advice = "Delete the whole cache. If it no longer keeps one, delete the note that the reason names."
    by_case = True
    files: list[str]
    note: str

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        variant = comparison.variant
        if variant.cache_note and comparison.gained and not variant.terms.prewarm:
            yield cls(files=variant.leftovers, note=variant.cache_note)
