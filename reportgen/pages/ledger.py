"""The optimization ledger: every change that was tried on a model, in order."""

from collections.abc import Iterator

from harness.analysis import wording
from harness.analysis.campaign import advice
from harness.records.manifest import Variant
from harness.records.verdict import Verdict
from reportgen import tables
from reportgen.catalogue import Entry
from reportgen.charts.waterfall import waterfall
from reportgen.html import Cell, Table
from reportgen.page import Links, Page, Site


def _row(entry: Entry, variant: Variant, verdict: Verdict, to: Links) -> dict[str, object]:
    measure, href = entry.decision.measure, to(entry.anchor(variant.name))
    settings = tables.settings_text(variant.changed) or ("" if entry.manifest.chain else variant.revision[:8])
    before = entry.against(verdict)
    return {
        "Change": Cell(variant.name, "" if settings == variant.name else settings, href),
        "Why": Cell(variant.why, ", ".join([*variant.classes, *([f"in {variant.stage}"] if variant.stage else [])])),
        "Before": wording.measure(measure, before.measures.get(measure)),
        "After": "not run here" if variant.not_run else wording.measure(measure, verdict.measures.get(measure)),
        "Speedup": tables.speedup_cell(verdict.speedup, href),
        "Cumulative": tables.speedup_cell(verdict.cumulative),
        "Outcome": Cell(tables.status_cell(verdict).value, advice(variant, verdict)),
        "Reason": tables.reason(entry, variant, verdict, to),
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
