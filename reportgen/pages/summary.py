"""The performance summary: what worked, what is opt-in, what failed, and what is left."""

from collections.abc import Iterator

from harness.analysis.metrics import METRICS
from harness.present import wording
from harness.records.verdict import Verdict
from reportgen.catalogue.entry import Entry
from reportgen.charts import quality, timing
from reportgen.html import Cell, Table
from reportgen.pages.page import Links, Page, Site
from reportgen.tables import verdicts

SECTIONS = {
    "recommended": "What worked",
    "opt-in": "What is opt-in",
    "rejected": "What failed",
    "deferred": "What is undecided",
}


def bottleneck(entry: Entry) -> str:
    summary = entry.best[1] if entry.best else entry.decision.baseline
    if not summary.measures:
        return "Nothing was timed."
    if not summary.stages_s:
        return "The workload marks no stages, so this is not known. Wrap its parts in probe.stage."
    name, seconds = max(summary.stages_s.items(), key=lambda stage: stage[1])
    share = seconds / max(summary.measures.get("mean_step_s", 0), sum(summary.stages_s.values()), 1e-12)
    subject = f"With {summary.name}" if entry.best else "In the baseline"
    return f"{subject}, the stage {name} takes {wording.seconds(seconds)} on average, or {share:.0%} of a step."


def _evidence(entry: Entry, verdict: Verdict, to: Links) -> dict[str, object]:
    row: dict[str, object] = {"Candidate": Cell(verdict.name, href=to(entry.anchor(verdict.name)))}
    for name, metric in METRICS.items():
        checks = [check for check in verdict.checks if check.metric == name and check.worst is not None]
        if checks and name not in ("rmse", "high_frequency", "score"):
            worst = checks[metric.worst([check.worst or 0 for check in checks])]
            row[metric.label] = Cell(
                metric.text(worst.worst), "failed" if any(c.state == "fail" for c in checks) else ""
            )
    return row


def _block(entry: Entry, to: Links) -> dict[str, object]:
    return {
        "entry": entry,
        "sections": {
            title: [
                (variant, verdict, verdicts.reason(entry, variant, verdict, to))
                for variant, verdict in entry.rows
                if verdict.status == status
            ]
            for status, title in SECTIONS.items()
        },
        "evidence": Table.of(
            (_evidence(entry, v, to) for v in entry.decision.candidates if v.checks), "Quality at its worst"
        ),
        "frontier": quality.frontier(entry),
        "bottleneck": bottleneck(entry),
        "stages": timing.stages(entry),
    }


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.judged:
        address = f"{model.address}summary/"
        blocks = [_block(entry, site.links(address)) for entry in model.judged]
        yield site.page(address, "summary.md", "Performance summary", model=model, blocks=blocks)
