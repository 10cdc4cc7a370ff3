"""One candidate's quality checks: its limits, the baseline's own noise, and what its kind of change needs."""

from collections.abc import Iterator

from harness.analysis.checks import Checker
from harness.analysis.metrics import METRICS, SCORED
from harness.present import wording
from harness.records.manifest import BASELINE, Variant
from harness.records.quality import Quality
from harness.records.result import Result
from harness.records.run import Run
from harness.records.verdict import Check

CLOSENESS = {"psnr_db", *SCORED, "mae", "rmse", "lpips", "token_agreement", "tensor_error", "score", "file"}
"""At least one of these must be held to a limit, or nothing has shown that the output is still good."""


def quality_checks(result: Result, variant: Variant) -> list[Check]:
    manifest = result.manifest
    own = {quality.case: quality for quality in result.quality_of(variant.name)}
    floors = result.quality_of(BASELINE, beside=variant.name)
    runs = {run.case: run for run in reversed(result.runs_of(variant.name)) if run.ok}
    checks: list[Check] = []
    for case in manifest.cases:
        checker = Checker(case, variant.terms, manifest.policy)
        if not (quality := own.get(case.name)):
            if not case.smoke:
                advice = "; attach a result of `harness compare` with --quality" * (manifest.origin == "imported")
                checks.append(
                    checker.missing("outputs", f"Its outputs have not been compared with a reference{advice}")
                )
            continue
        found = checker.checks(quality)
        for floor in floors:
            if floor.case == case.name and floor.reference in ("repeat", quality.reference):
                own_checks = {(check.metric, check.part): check for check in checker.checks(floor)}
                found = [_beside(check, own_checks.get((check.metric, check.part)), floor) for check in found]
        if not case.smoke and not quality.refused:
            if not any(check.metric in CLOSENESS and check.state != "shown" for check in found):
                found.append(checker.missing("outputs", _nothing_gates(quality)))
            found += _needed(checker, variant, quality, runs.get(case.name))
        checks += found
    return checks


def _nothing_gates(quality: Quality) -> str:
    if quality.frames or quality.tokens or quality.tensors or quality.scores:
        return "No output is held to a limit; name one under `limits`, such as `tensor_error` or `scores`"
    return "There are no outputs to compare; call probe.frames, probe.token or probe.tensor in the workload"


def _beside(check: Check, own: Check | None, floor: Quality) -> Check:
    """A check, in the light of the same check on the baseline itself."""
    if own is None:
        return check
    update: dict[str, object] = {"floor": own.worst}
    golden = floor.reference == "golden"
    if own.state == "fail" and check.state in ("pass", "fail") and check.metric != "integrity":
        lead = "misses its reference" if golden else "differs from itself by more than the limit"
        advice = "record the golden outputs again" if golden else "seed the workload, or loosen the limit"
        if check.metric in ("reset", "presentation", "score", "ranks"):
            lead, advice = "fails this check too", "fix the baseline first"
        update |= {"state": "missing", "message": f"The baseline {lead} ({wording.in_sentence(own.message)}); {advice}"}
    elif (
        golden and check.metric == "token_agreement" and check.state == "pass" and (check.value or 0) < (own.value or 0)
    ):
        ours, theirs = (METRICS[check.metric].text(side.value) for side in (check, own))
        update |= {
            "state": "fail",
            "message": f"Agreement with the golden tokens is {ours}, below the baseline's {theirs}",
        }
    return check.model_copy(update=update)


def _needed(checker: Checker, variant: Variant, quality: Quality, run: Run | None) -> Iterator[Check]:
    """What this kind of change has to show, and the workload did not provide."""
    marks, pinned = (run.marks, run.pinned) if run else ({}, [])
    for name in variant.pins:
        if name not in pinned:
            yield checker.missing("outputs", f"The pin '{name}' was never used; add `x = probe.pin('{name}', x)`")
    match variant.changes:
        case "decoder" if not variant.pins:
            advice = "add `latents = probe.pin('latents', latents)` to the workload and `pins: [latents]` here"
            yield checker.missing("outputs", f"A decoder change needs the same latents through both decoders; {advice}")
        case "cache":
            if "window" not in marks:
                advice = "call probe.mark('window') when the cache is full, and run past that point"
                yield checker.missing("outputs", f"A cache change is scored on each side of its window; {advice}")
            if "reset" not in marks:
                advice = "reset the state, call probe.mark('reset') and replay the first inputs"
                yield checker.missing("reset", f"A cache change must survive a reset; {advice}")
        case "port" if quality.reference != "golden":
            yield checker.missing(
                "outputs", "A port is compared with stored or upstream outputs; name them in `golden`"
            )
        case "presentation" if quality.presentation is None:
            yield checker.missing(
                "presentation", "A presentation change needs probe.presented(frame_id) at each display"
            )


def headline(checks: list[Check]) -> str:
    """A candidate's quality in a few words: the check that failed, or else the main one that passed."""
    gated = [check for check in checks if check.state in ("pass", "fail")]
    failed = [check for check in gated if check.state == "fail"]
    pool = failed or [check for check in gated if check.metric in CLOSENESS]
    if not pool:
        return "not established" if any(check.state == "missing" for check in checks) else wording.UNKNOWN
    name = min((check.metric for check in pool), key=list(METRICS).index)
    metric, same = METRICS[name], [check for check in pool if check.metric == name]
    check = same[metric.worst([check.worst or 0 for check in same])]
    if check.limit is None or check.worst is None:
        return f"{metric.label}: {'failed' if failed else 'passed'}"
    if check.worst == (float("inf") if name == "psnr_db" else 0 if name == "tensor_error" else None):
        return "identical"
    label = {"score": check.part, "token_agreement": "Agreement"}.get(name, metric.label)
    return f"{label} {metric.text(check.worst)} (limit {metric.text(check.limit)})"
