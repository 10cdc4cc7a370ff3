"""The optimization ledger: every change that was tried on a model, in order."""

from collections.abc import Iterator

from harness.analysis.verdict.decision import Verdict
from harness.present.rows import figure
from harness.present.search import about_search, screened_rows, search_of
from harness.present.tries import try_of, try_row
from harness.present.usage import in_brief
from harness.present.verdicts import SETTING_ADVICE, advice
from harness.records.manifest import Variant
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.charts.waterfall import waterfall
from reportgen.html import Cell, Links, Table, badge
from reportgen.pages.page import Page, Site
from reportgen.tables.verdicts import reason, speedup_cell


def _advice(entry: Entry, verdict: Verdict) -> str:
    if verdict.status == "recommended" and entry.decision.pick not in ("", verdict.name):
        return f"the pick is {entry.decision.pick}"
    return SETTING_ADVICE[verdict.status]


def _row(entry: Entry, variant: Variant, verdict: Verdict, to: Links) -> dict[str, object]:
    measure, href = entry.decision.measure, to(entry.anchor(variant.name))
    change = in_brief(variant, entry.manifest.baseline)
    if not change and not entry.manifest.is_chain:
        change = variant.revision[:8]
    is_commit = variant.revision != entry.manifest.baseline.revision
    prediction = [*variant.classes, f"in {variant.stage}"] if variant.stage else variant.classes
    return {
        "Change": Cell(variant.name, "" if change == variant.name else change, href),
        "Why": Cell(variant.why, ", ".join(prediction)),
        "Before": figure(entry.against(verdict), measure),
        "After": "not run here" if variant.not_run else figure(verdict, measure),
        "Speedup": speedup_cell(verdict.speedup, href),
        "Cumulative": speedup_cell(verdict.cumulative),
        "Outcome": Cell(badge(verdict.status), advice(variant, verdict) if is_commit else _advice(entry, verdict)),
        "Reason": reason(entry, variant, verdict, to),
    }


def _table(entry: Entry, to: Links) -> Table:
    rows = [_row(entry, variant, verdict, to) for variant, verdict in entry.rows]
    return Table.of(rows, "Changes", prose=["Why", "Reason"])


def _screened(entry: Entry) -> tuple[str, Table] | None:
    if not (search := search_of(entry.manifest)):
        return None
    return about_search(search), Table.of(screened_rows(search), "Screened settings", prose=["Reason"])


def _tries(entries: list[Entry], to: Links) -> Table:
    rows: list[dict[str, object]] = []
    for entry in sorted(entries, key=lambda entry: entry.manifest.created):
        [(variant, verdict)] = entry.rows
        row, href = try_row(entry.manifest, verdict), to(entry.anchor(variant.name))
        rows.append(
            {
                "Edit": Cell(variant.name, row["Diff"], href),
                "Why": variant.why,
                "Speedup": speedup_cell(verdict.speedup, href),
                "Outcome": Cell(badge(verdict.status), row["Answer"]),
                "Reason": reason(entry, variant, verdict, to),
                "Commit": Cell(row["Commit"], f"on {entry.manifest.baseline.revision[:7]}"),
            }
        )
    return Table.of(rows, "Tries", prose=["Edit", "Why", "Reason"])


def pages(site: Site, model: Model) -> Iterator[Page]:
    if model.judged:
        address = f"{model.address}ledger/"
        to, tries = site.links(address), [entry for entry in model.entries if try_of(entry.manifest)]
        studies = [entry for entry in model.entries if not try_of(entry.manifest)]
        blocks = [(entry, _table(entry, to), waterfall(entry), _screened(entry)) for entry in studies]
        yield site.page(
            address, "ledger.md", "Optimization ledger", model=model, blocks=blocks, tries=_tries(tries, to)
        )
