"""Holds the times that measured code reports to those that the harness saw."""

import math
from collections.abc import Iterator
from statistics import fmean, stdev
from typing import Self

from harness.analysis.timing.arm import Arm
from harness.analysis.verdict.comparison import Comparison
from harness.analysis.verdict.findings.base import Missing
from harness.records.run import Run
from harness.stats import student
from harness.thresholds import THRESHOLDS

ALIKE = THRESHOLDS.repeats.alike


def _together(against: Arm, candidate: Arm) -> list[tuple[Run, Run]]:
    theirs = {(run.round, run.case): run for run in against.counted_runs}
    return [(theirs[run.round, run.case], run) for run in candidate.counted_runs if (run.round, run.case) in theirs]


class ClockDisagrees(Missing):
    """In every confirmation, its steps took longer by the harness's own clock than they report."""

    example = "The change patches `time.perf_counter`."
    advice = "Leave the clock and the probe alone."
    by_case = True
    hidden_s: float

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        if comparison.confirmation.overrules and comparison.gained and comparison.confirmation.hidden_s:
            yield cls(hidden_s=comparison.confirmation.hidden_s)


class CommandNoFaster(Missing):
    """The time that it prints falls, and the whole command is proven to save under half of that."""

    example = "The script stops its timer before it waits for the device."
    advice = "Time all of the work. If the rest is a one-time set-up, say so under `prewarm`."
    by_case = True
    printed_s: float
    whole_s: float
    """What each saves in one execution."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterator[Self]:
        pairs, printed = _together(comparison.against, comparison.candidate), comparison.pairing.delta("step_s")
        prints_its_time = any(run.rounding is not None for _, run in pairs)
        if not printed or not prints_its_time or not comparison.gained or comparison.variant.terms.prewarm:
            return
        saved = [fmean(before.measured.seconds) - fmean(after.measured.seconds) for before, after in pairs]
        error = student.critical(len(saved) - 1) * stdev(saved) / math.sqrt(len(saved)) if len(saved) > 2 else math.inf
        claimed_s = printed.baseline - printed.candidate
        if claimed_s > 0 and ALIKE * (fmean(saved) + error + THRESHOLDS.deltas.launch_s) < claimed_s:
            yield cls(printed_s=claimed_s, whole_s=fmean(saved))
