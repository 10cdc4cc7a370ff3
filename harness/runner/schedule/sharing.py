"""Which cases share a launch in rounds and confirmations. Accuracy runs never do, so they show a fresh one."""

from statistics import median

from harness.records.manifest import BASELINE, Measured
from harness.records.result import Result
from harness.records.run import Run
from harness.thresholds import THRESHOLDS

DELTAS, REPEATS = THRESHOLDS.deltas, THRESHOLDS.repeats


def _is_light(run: Run) -> bool:
    leaves_work = run.has_children or run.background or run.presented
    return not leaves_work and (run.startup_s or 0) < THRESHOLDS.calibration.shared_startup_s


def _starts_like(runs: dict[str, Run], lead: dict[str, Run]) -> bool:
    """Only the first case of a launch has its start-up timed, so no other may cost a candidate more."""

    def extra_s(of: dict[str, Run], name: str) -> float:
        return (of[name].first_output_s or 0) - (of[BASELINE].first_output_s or 0)

    return all(extra_s(runs, name) < max(extra_s(lead, name), 0) + DELTAS.startup_s for name in runs)


def shared_cases(result: Result) -> list[str]:
    """From the one that needs the least memory, so that what a case leaves behind is no part of the next one's peak."""
    manifest = result.manifest
    assert isinstance(manifest, Measured)
    is_plain = not (manifest.of_commands or manifest.servers or manifest.chain or manifest.capacity_setting)
    if not is_plain or manifest.cases_apart or any(variant.ranks > 1 for variant in manifest.variants):
        return []
    checks = [run for run in result.runs if run.purpose == "check" and not run.round]
    failed = {run.variant for run in checks if not run.ok} - {BASELINE}
    light = {}
    for case in manifest.gating_cases:
        runs = {run.variant: run for run in checks if run.case == case and run.variant not in failed}
        if BASELINE in runs and all(run.ok and _is_light(run) for run in runs.values()):
            light[case] = runs
    cases = sorted(light, key=lambda case: max(run.peak_rss_bytes for run in light[case].values()) // 2**24)
    lead = light[cases[0]] if cases else {}
    cases = [case for case in cases if light[case].keys() == lead.keys() and _starts_like(light[case], lead)]
    return cases if len(cases) > 1 else []


def launches_of(result: Result) -> list[list[str]]:
    """The cases of each launch in a round."""
    shared = shared_cases(result)
    alone = [[case] for case in result.manifest.gating_cases if case not in shared]
    return [shared, *alone] if shared else alone


def unlike_fresh(run: Run, check: Run, *, drifts: bool) -> str:
    """How a run in a shared launch differs from its accuracy run, if it does."""
    if not run.ok:
        return "failed"
    if (run.teardown_s or 0) > (check.teardown_s or 0) + REPEATS.moved_s or run.background or run.has_children:
        return "left work behind"
    if not run.follows:
        return ""
    if drifts:
        return "gave other outputs"
    if (run.rss_bytes or 0) > DELTAS.margin * check.peak_rss_bytes + DELTAS.memory_bytes / 2:
        return "needed more memory"
    own, fresh = run.measured.seconds, check.measured.seconds  # of which there are few, and all may be cold
    is_slower = min(own) > REPEATS.alike * max(fresh) + DELTAS.time_s
    is_faster = min(fresh) > REPEATS.lookup * median(own) + DELTAS.time_s
    return "took another time" if is_slower or is_faster else ""
