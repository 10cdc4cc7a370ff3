"""A model's measures over commits, once a study has more than one reading."""

from collections.abc import Iterator

from harness.analysis.verdict.decision import Verdict
from harness.present import wording
from harness.present.rows import figure
from reportgen.catalogue.history import History, Reading, history_of
from reportgen.catalogue.models import Model
from reportgen.charts.history import history_chart
from reportgen.html import Cell, Links, Table
from reportgen.pages.page import Page, Site
from reportgen.tables.verdicts import when_cell

ALWAYS_CHARTED = ("ttft_s", "startup_s", "rss_bytes")


def _finding(reading: Reading) -> str:
    summary, best = reading.summary, reading.entry.best
    if isinstance(summary, Verdict):
        unmarked = {"failed": "Rejected", "quality": "Rejected", "no-evidence": "Deferred"}
        outcome = reading.paired or unmarked.get(summary.gate.outcome, "no proven change")
        return f"{outcome}: {summary.name}, {wording.speedup(reading.over_its_parent)}"
    if best and not reading.entry.manifest.is_chain:
        return f"its pick was {best.name}, {wording.speedup(best.speedup)}"
    return ""


def _table(history: History, to: Links) -> Table:
    rows, position = [], {place: index for index, place in enumerate(history.places)}
    for line in history.lines:
        changes = line.changes()
        for reading in line.readings:
            entry, measure = reading.entry, reading.entry.decision.measure
            value = reading.summary.measures.get(measure)
            row = {
                "Commit": Cell(
                    reading.label, href=to(entry.anchor(reading.summary.name)), order=position[reading.place]
                ),
                "Measured": when_cell(entry, to, with_commit=False),
                "Study": line.name,
                "Speed": Cell(figure(reading.summary, measure), wording.measure_name(measure), order=value),
                "Paired finding": _finding(reading),
                "Changed since the last": changes.pop(entry.manifest.id, ""),
            }
            rows.append((position[reading.place], row))
    newest_first = [row for _, row in sorted(rows, key=lambda pair: pair[0])[::-1]]
    return Table.of(newest_first, "Results", interactive=True, prose=["Paired finding", "Changed since the last"])


def pages(site: Site, model: Model) -> Iterator[Page]:
    if history := history_of(model):
        address = f"{model.address}history/"
        measures = dict.fromkeys([*(entry.decision.measure for entry in model.entries), *ALWAYS_CHARTED])
        charts = [chart for measure in measures if (chart := history_chart(history, measure))]
        table = _table(history, site.links(address))
        yield site.page(address, "history.md", "History", model=model, charts=charts, table=table)
