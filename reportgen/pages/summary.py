"""The performance summary: what worked, what is opt-in, what failed, and what is left."""

from collections.abc import Iterator

from harness.analysis.quality.metrics import METRICS
from harness.analysis.verdict.decision import Verdict
from harness.present import wording
from harness.present.quality.deciding_checks import worst_check
from reportgen.catalogue.answers import Answer
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.charts import quality, timing
from reportgen.html import Cell, Links, Table
from reportgen.pages.page import Page, Site
from reportgen.tables.verdicts import reason

LEFT_OUT = ("rmse", "high_frequency", "score")
SECTIONS = {
    "recommended": "What worked",
    "opt-in": "What is opt-in",
    "rejected": "What failed",
    "deferred": "What is undecided",
}


def bottleneck(answer: Answer) -> str:
    arm = answer.entry.arm(answer.summary.name)
    if not arm.measures:
        return "Nothing was timed."
    if not arm.stages_s and (measured := answer.entry.measured) and (measured.servers or measured.of_commands):
        return (
            "This is not known, as it ran in another program. Record a trace there, and read it with `harness profile`."
        )
    if not arm.stages_s:
        return "The workload marks no stages, so this is not known. Wrap its parts in `probe.stage`."
    name, seconds = max(arm.stages_s.items(), key=lambda stage: stage[1])
    share = seconds / max(arm.measures.get("mean_step_s", 0), sum(arm.stages_s.values()), 1e-12)
    subject = f"With {arm.name}" if answer.pick else "In the baseline"
    if len(arm.by_stage) > 1:
        return f"{subject}, the stage {name} takes {share:.0%} of the time, over all the cases."
    return f"{subject}, the stage {name} takes {wording.seconds(seconds)} on average, or {share:.0%} of a step."


def _evidence(entry: Entry, verdict: Verdict, to: Links) -> dict[str, object]:
    row: dict[str, object] = {"Candidate": Cell(verdict.name, href=to(entry.anchor(verdict.name)))}
    for name, metric in METRICS.items():
        checks = [check for check in verdict.checks if check.metric == name and check.worst is not None]
        if checks and name not in LEFT_OUT:
            failed = any(check.state == "fail" for check in checks)
            row[metric.label] = Cell(wording.metric(name, worst_check(checks).worst), "failed" if failed else "")
    return row


def _block(answer: Answer, to: Links) -> dict[str, object]:
    entry = answer.entry
    sections: dict[str, list[object]] = {title: [] for title in SECTIONS.values()}
    for variant, verdict in entry.rows:
        sections[SECTIONS[verdict.status]].append((variant, verdict, reason(entry, variant, verdict, to)))
    evidence = [_evidence(entry, verdict, to) for verdict in entry.decision.candidates if verdict.checks]
    return {
        "answer": answer,
        "sections": sections,
        "evidence": Table.of(evidence, "Quality at its worst"),
        "frontier": quality.frontier(entry),
        "bottleneck": bottleneck(answer),
        "stages": timing.stages(entry),
    }


def pages(site: Site, model: Model) -> Iterator[Page]:
    """Of a single change, it would only repeat the acceptance table."""
    if sum(answer.entry.tried for answer in model.judged) > 1:
        address = f"{model.address}summary/"
        blocks = [_block(answer, site.links(address)) for answer in model.judged]
        yield site.page(address, "summary.md", "Performance summary", model=model, blocks=blocks)
