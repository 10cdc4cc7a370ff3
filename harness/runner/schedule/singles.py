"""The runs that are no part of a round."""

import math
from collections.abc import Iterator, Sequence

from harness.analysis.quality.checks import Check
from harness.records.manifest import BASELINE
from harness.records.run import Run, RunKey
from harness.runner.schedule.actions import Single
from harness.runner.schedule.state import State

ITS_OWN_FAULTS = ("integrity", "inputs", "fingerprint", "presentation", "ranks", "reset")
"""A second run of the baseline has no bearing on these."""


def checks(state: State) -> Iterator[Single]:
    """The baseline goes first, so that its pins exist when they are asked for."""
    for case in state.manifest.cases:
        runs = {}
        for name in (BASELINE, *state.candidates):
            runs[name] = [run for run in state.result.every_run(name, "check") if run.case == case.name]
            if runs[name] or (name != BASELINE and state.is_out(name, state.check_name, case.name, 0)):
                continue
            if not case.smoke or all(run.ok for run in runs[BASELINE]):
                yield Single(RunKey(variant=name, case=case.name, group=state.check_name, purpose="check"))


def follow_ups(state: State) -> Iterator[Single]:
    """More runs of the baseline, once the outputs are scored, and only where they could change a status."""
    for case in state.cases if state.manifest.checked else ():
        first = [run for run in state.result.every_run(BASELINE, "check") if run.case == case]
        checks = [check for verdict in state.verdicts.values() for check in verdict.checks if check.case == case]
        if not first or not first[0].ok:
            continue
        if _needs_control(state, first[0], checks):
            yield Single(RunKey(variant=BASELINE, case=case, group=state.check_name, purpose="control"))
        elif len(first) == 1 and _needs_noise_floor(state, first[0], checks):
            yield Single(RunKey(variant=BASELINE, case=case, group=state.check_name, purpose="check", round=1))


def _needs_control(state: State, baseline: Run, checks: list[Check]) -> bool:
    """In a wider type it takes up to twice the memory."""
    control = state.manifest.control
    made = any(q.control == control and q.case == baseline.case for q in state.result.quality_of(BASELINE))
    on_gpus = sum(gpu.allocated_bytes or 0 for gpu in baseline.gpus)
    of_gpus = sum(gpu.memory_bytes for gpu in state.manifest.machine.gpus[: len(baseline.gpus)]) or math.inf
    fits = state.limits.insist_on_control or (
        2 * baseline.peak_rss_bytes < state.limits.free_bytes and 2 * on_gpus < of_gpus
    )
    return bool(control) and not made and fits and any(check.wants_a_control for check in checks)


def _needs_noise_floor(state: State, baseline: Run, checks: list[Check]) -> bool:
    """A candidate may fail only because the baseline does not repeat. One with its very outputs shows that it does."""
    manifest = state.manifest
    if manifest.rounds < 2 or manifest.servers == "running" or (manifest.tried and manifest.tried.repeatable):
        return False
    if manifest.servers:  # its floor is of batching, and can settle a check too
        return any(check.state in ("fail", "missing") and check.bounds for check in checks if check.metric != "score")
    runs = [run for name in state.candidates for run in state.checks_of(name) if run.ok and run.case == baseline.case]
    failed = any(check.state == "fail" and check.metric not in ITS_OWN_FAULTS for check in checks)
    return failed and baseline.outputs_digest not in {run.outputs_digest for run in runs}


def next_size(search: Sequence[Run], cases: int, start: int, most: int) -> int | None:
    """Doubles until something does not fit, then bisects. None when the search is over."""
    if any(run.outcome not in ("ok", "out-of-memory") for run in search):
        return None
    sizes = [run.size or 0 for run in search if run.ok]
    too_big = min((run.size or 0 for run in search if not run.ok), default=None)
    fits = max((size for size in sizes if sizes.count(size) == cases), default=0)
    if too_big is None:
        return None if fits >= most else min(fits * 2 or max(start, 1), most)
    return (fits + too_big) // 2 if too_big - fits > 1 else None


def searches(state: State) -> Iterator[Single]:
    if not state.limits.search or not state.cases:
        return
    setting, most = state.limits.search
    for group in state.manifest.groups:
        for name in (BASELINE, *group.candidates):
            start = state.manifest.variant(name).settings[setting]
            search = [run for run in state.result.every_run(name, "capacity") if run.group == group.name]
            size = next_size(search, len(state.cases), start if isinstance(start, int) else 1, most)
            if size and not state.ruled_out(name):
                tried = {run.case for run in search if run.size == size}
                case = next(case for case in state.cases if case not in tried)
                yield Single(RunKey(variant=name, case=case, group=group.name, purpose="capacity", size=size))


def kernel_runs(state: State) -> Iterator[Single]:
    """Where it matters: on a GPU, and for a change of attention. It takes a profiler, and so a run of its own."""
    names = [name for name in state.candidates if not state.ruled_out(name)]
    attention = [name for name in names if state.manifest.variant(name).changes == "attention"]
    for name in (BASELINE, *names):
        run = next((run for run in state.checks_of(name) if run.ok), None)
        if not run or not run.environment or not run.environment.runtime:  # that is torch's
            continue
        wanted = run.gpus or name in attention or (name == BASELINE and attention)
        if wanted and not state.result.every_run(name, "kernels"):
            yield Single(RunKey(variant=name, case=run.case, group=state.check_name, purpose="kernels"))


def peak_runs(state: State) -> Iterator[Single]:
    """Where a step says how much work it does: once for the CPU, and once for the GPU."""
    made = sorted(state.result.runs, key=lambda run: (run.variant != BASELINE, run.stem))
    first: dict[bool, RunKey] = {}
    for run in made:
        if run.purpose == "check" and (run.steps.total("flops") or run.steps.total("traffic_bytes")):
            first.setdefault(
                bool(run.gpus), RunKey(variant=run.variant, case=run.case, group=run.group, purpose="peaks")
            )
    for key in first.values():
        if not any(run.stem == key.stem for run in made):
            yield Single(key)
