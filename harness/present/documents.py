"""What `--json` prints of a result: its data, and the words that go with them."""

from typing import Any

from harness.analysis.insights import bottlenecks
from harness.analysis.quality.checks import Check
from harness.analysis.verdict.decision import Decision, Summary, Verdict
from harness.present import profiles, verdicts
from harness.present.grid import about_reference
from harness.present.quality import checks, outputs
from harness.present.rows import INTERACTIONS
from harness.records.manifest import Manifest, Variant
from harness.records.profile import Profile

Json = dict[str, Any]


def check_document(check: Check) -> Json:
    part = outputs.part(check.metric, check.output, check.span)
    return {**check.model_dump(), "part": part, "message": checks.message(check)}


def _summary(summary: Summary) -> Json:
    return {**summary.model_dump(), "checks": [], "warnings": verdicts.warnings(summary)}


def _verdict(manifest: Manifest, variant: Variant, verdict: Verdict, measure: str) -> Json:
    return {
        **_summary(verdict),
        "reasons": verdicts.reasons(manifest, verdict),
        "notes": verdicts.notes(verdict),
        "prices": verdicts.costs(verdict),
        "checks": [check_document(check) for check in verdict.checks],
        "gate": {**verdict.gate.model_dump(), "reason": verdicts.gate_reason(manifest, verdict)},
        "commit": variant.revision or None,
        "advice": verdicts.advice(variant, verdict),
        "commit_line": verdicts.commit_line(manifest, verdict, measure) or None,
    }


def decision_document(manifest: Manifest, decision: Decision) -> Json:
    rows = zip(manifest.candidates, decision.candidates, strict=True)
    return {
        **decision.model_dump(exclude={"baseline", "candidates", "interactions"}),
        "baseline": _summary(decision.baseline),
        "candidates": [_verdict(manifest, variant, verdict, decision.measure) for variant, verdict in rows],
        "references": [{**_summary(each), "note": about_reference(each)} for each in decision.references],
        "interactions": [{**i.model_dump(), "finding": INTERACTIONS[i.outcome]} for i in decision.interactions],
        "stop": verdicts.stop_advice(decision),
        "warnings": verdicts.warnings(decision),
    }


def profile_document(profile: Profile) -> Json:
    timeline = profile.timeline
    gpu = timeline if timeline and timeline.device == "gpu" else None
    ranked = []
    for bottleneck in bottlenecks.ranked(profile):
        what, why = profiles.explain(bottleneck)
        ranked.append({"what": what, "speedup_at_most": bottleneck.at_most, "why": why})
    readings = bottlenecks.roofline(profile)
    return {
        "gpu_busy_s": gpu and gpu.busy_s,
        "gpu_idle_s": gpu and gpu.idle_s,
        "gpu_span_s": gpu and gpu.span_s,
        "kernel_time_s": timeline and timeline.kernel_s,
        "launches": timeline and timeline.launches,
        "bottlenecks": ranked,
        "roofline": [{"stage": r.stage.name, "bound": r.bound, "attained": r.attained} for r in readings],
        "abnormal_layers": list(bottlenecks.abnormal(profile.layers)),
        "stop": profiles.stop_advice(profile) or None,
        **profile.model_dump(),
    }
