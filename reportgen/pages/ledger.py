"""The optimization ledger: every change that was tried on a model, in order."""

from collections.abc import Iterator

from harness.analysis.verdict import Verdict
from harness.present import wording
from harness.present.rows import figure
from harness.present.verdicts import advice
from harness.records.manifest import Variant
from reportgen.catalogue.entry import Entry
from reportgen.charts.waterfall import waterfall
from reportgen.html import Cell, Links, Table, badge
from reportgen.pages.page import Page, Site
from reportgen.tables.verdicts import reason, speedup_cell


def _row(entry: Entry, variant: Variant, verdict: Verdict, to: Links) -> dict[str, object]:
    measure, href = entry.decision.measure, to(entry.anchor(variant.name))
    change = wording.settings(variant.changed)
    if not change and not entry.manifest.is_chain:
        change = variant.revision[:8]
    prediction = [*variant.classes, f"in {variant.stage}"] if variant.stage else variant.classes
    return {
        "Change": Cell(variant.name, "" if change == variant.name else change, href),
        "Why": Cell(variant.why, ", ".join(prediction)),
        "Before": figure(entry.against(verdict), measure),
        "After": "not run here" if variant.not_run else figure(verdict, measure),
        "Speedup": speedup_cell(verdict.speedup, href),
        "Cumulative": speedup_cell(verdict.cumulative),
        "Outcome": Cell(badge(verdict.status), advice(variant, verdict)),
        "Reason": reason(entry, variant, verdict, to),
    }


def _table(entry: Entry, to: Links) -> Table:
    rows = [_row(entry, variant, verdict, to) for variant, verdict in entry.rows]
    return Table.of(rows, "Changes", prose=["Why", "Reason"])


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.judged:
        address = f"{model.address}ledger/"
        to = site.links(address)
        blocks = [(entry, _table(entry, to), waterfall(entry)) for entry in model.entries]
        yield site.page(address, "ledger.md", "Optimization ledger", model=model, blocks=blocks)
