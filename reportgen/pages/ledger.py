"""The optimization ledger: every change that was tried on a model, in order."""

from collections.abc import Iterator

from harness.analysis.campaign import advice
from harness.present import wording
from harness.records.manifest import Variant
from harness.records.verdict import Verdict
from reportgen.catalogue.entry import Entry
from reportgen.charts.waterfall import waterfall
from reportgen.html import Cell, Table
from reportgen.pages.page import Links, Page, Site
from reportgen.tables import verdicts


def _row(entry: Entry, variant: Variant, verdict: Verdict, to: Links) -> dict[str, object]:
    measure, href = entry.decision.measure, to(entry.anchor(variant.name))
    settings = wording.settings(variant.changed) or ("" if entry.manifest.chain else variant.revision[:8])
    before = entry.against(verdict)
    return {
        "Change": Cell(variant.name, "" if settings == variant.name else settings, href),
        "Why": Cell(variant.why, ", ".join([*variant.classes, *([f"in {variant.stage}"] if variant.stage else [])])),
        "Before": wording.measure(measure, before.measures.get(measure)),
        "After": "not run here" if variant.not_run else wording.measure(measure, verdict.measures.get(measure)),
        "Speedup": verdicts.speedup_cell(verdict.speedup, href),
        "Cumulative": verdicts.speedup_cell(verdict.cumulative),
        "Outcome": Cell(verdicts.status_cell(verdict).value, advice(variant, verdict)),
        "Reason": verdicts.reason(entry, variant, verdict, to),
    }


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.judged:
        address = f"{model.address}ledger/"
        to = site.links(address)
        blocks = [
            (
                entry,
                Table.of((_row(entry, *row, to) for row in entry.rows), "Changes", prose=["Why", "Reason"]),
                waterfall(entry),
            )
            for entry in model.entries
        ]
        yield site.page(address, "ledger.md", "Optimization ledger", model=model, blocks=blocks)
