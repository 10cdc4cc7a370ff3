"""One candidate's quality checks: its limits, the baseline's own noise, and what its kind of change needs."""

from collections.abc import Iterator

from harness.analysis.quality import coverage
from harness.analysis.quality import findings as found
from harness.analysis.quality.checker import Checker
from harness.analysis.quality.checks import Check
from harness.analysis.quality.fingerprints import fingerprint_check
from harness.analysis.quality.limits import Limits
from harness.analysis.timing.arm import Arm
from harness.records.manifest import Imported, Measured, Variant
from harness.records.policy import Terms
from harness.records.quality import UNDER_LOAD, Quality
from harness.records.run import Run


def quality_checks(candidate: Arm, baseline: Arm, terms: Terms) -> list[Check]:
    manifest = candidate.result.manifest
    records = {quality.case: quality for quality in candidate.quality}
    first_runs = {run.case: run for run in reversed(candidate.all_runs) if run.ok}
    control = manifest.control if isinstance(manifest, Measured) else {}
    checks = []
    for case in manifest.all_cases:
        own = [
            q for q in baseline.quality if q.case == case.name and (q.reference != "control" or q.control == control)
        ]
        gating, run = case.name in manifest.gating_cases, first_runs.get(case.name)
        checker = Checker(case.name, Limits(terms, manifest.policy, own), gating=gating, run=run)
        if quality := records.get(case.name):
            checks += (checked := _case_checks(checker, candidate, quality, run))
            if checker.gating and candidate.check_runs and candidate.rounds and quality.outputs:
                checks.append(_fingerprint_check(checker, checked, candidate, baseline))
        elif checker.gating:
            checks.append(checker.missing(found.NotCompared, "outputs", imported=isinstance(manifest, Imported)))
    return checks


def _fingerprint_check(checker: Checker, checked: list[Check], candidate: Arm, baseline: Arm) -> Check:
    check = fingerprint_check(checker, checked, candidate.all_runs)
    if isinstance(check.finding, found.TimedRunDiffers) and check.finding.broken:
        return check
    floor = fingerprint_check(checker, checked, baseline.all_runs)
    return _with_floor(check, floor, golden=False)


def _case_checks(checker: Checker, candidate: Arm, quality: Quality, run: Run | None) -> list[Check]:
    checks = checker.checks(quality)
    for floor in checker.limits.own:
        if floor.reference in ("repeat", quality.reference):
            checks = _against_floor(checks, checker.checks(floor), golden=floor.reference == "golden")
    if not checker.gating or quality.refused:
        return checks
    manifest = candidate.result.manifest
    gaps = coverage.gaps(checker, quality, checks, of_command=isinstance(manifest, Measured) and manifest.of_commands)
    return [*checks, *gaps, *_not_provided(checker, candidate.variant, quality, run)]


def _against_floor(checks: list[Check], baseline_checks: list[Check], *, golden: bool) -> list[Check]:
    """Each check, in the light of the same check on the baseline itself."""
    floors = {(check.metric, check.output, check.span): check for check in baseline_checks}
    revised = []
    for check in checks:
        floor = floors.get((check.metric, check.output, check.span))
        revised.append(_with_floor(check, floor, golden) if floor else check)
    return revised


def _with_floor(check: Check, floor: Check, golden: bool) -> Check:
    check = check.model_copy(update={"floor": floor.worst if floor.rule == check.rule else None})
    case, metric = check.case, check.metric
    if check.output == UNDER_LOAD and check.bounds and floor.bounds and floor.finding and check.finding:
        return _against_batching(check, check.bounds, floor.bounds)
    if floor.finding and floor.state == "fail" and check.state in ("pass", "fail") and metric != "integrity":
        fails = found.BaselineFailsCheck(case=case, metric=metric, golden=golden, cause=floor.finding)
        return check.model_copy(update={"state": "missing", "finding": fails})
    baseline, candidate = floor.value or 0, check.value or 0
    if golden and metric == "token_agreement" and check.bounds and check.state != "fail" and candidate < baseline:
        below = found.BelowBaseline(case=case, metric=metric, baseline=baseline, candidate=candidate)
        return check.model_copy(update={"state": "fail", "finding": below})
    return check


def _against_batching(check: Check, bounds: tuple[float, float], floor: tuple[float, float]) -> Check:
    """Where batching alone keeps the baseline from the limit, a candidate fails only if it is proven worse."""
    worse = bounds[1] < floor[0] if check.at_least else bounds[0] > floor[1]
    return check if worse or check.state == "shown" else check.model_copy(update={"state": "shown", "finding": None})


def _not_provided(checker: Checker, variant: Variant, quality: Quality, run: Run | None) -> Iterator[Check]:
    """What this kind of change has to show, and the workload did not provide."""
    marks = run.marks if run else {}
    for pin in variant.pins:
        if not run or pin not in run.pinned:
            yield checker.missing(found.PinUnused, "outputs", pin=pin)
    match variant.changes:
        case "decoder" if not variant.pins:
            yield checker.missing(found.NotProvided, "outputs", needs="pin")
        case "cache":
            if "window" not in marks:
                yield checker.missing(found.NotProvided, "outputs", needs="window")
            if "reset" not in marks:
                yield checker.missing(found.NotProvided, "reset", needs="reset")
        case "port" if quality.reference != "golden":
            yield checker.missing(found.NotProvided, "outputs", needs="golden")
        case "presentation" if "presentation" not in quality.faults:
            yield checker.missing(found.NotProvided, "presentation", needs="presented")
