"""One table of a sweep, by load."""

from collections.abc import Sequence

from harness.analysis.verdict.decision import InCase
from harness.present import wording
from harness.present.rows import BY_LOAD, failures, load_rows
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.sweeps import Line
from reportgen.html import Cell, Table, badge
from reportgen.tables.verdicts import speedup_cell


def measured_table(entry: Entry) -> Table:
    rows: list[dict[str, object]] = []
    for row in load_rows(entry.manifest, entry.decision):
        verdict = next((verdict for verdict in entry.decision.candidates if verdict.name == row["Variant"]), None)
        cells: dict[str, object] = {"Load": row["Load"], "Variant": row["Variant"], "Status": "", **row}
        if verdict:
            cells["Status"] = badge(verdict.by_case.get(row["Load"], InCase()).status or verdict.status)
            cells["Speedup"] = speedup_cell(verdict.speedup_at(row["Load"]))
        rows.append(cells)
    return Table.of(rows, "By load")


def imported_table(lines: Sequence[Line]) -> Table:
    rows = []
    points = [(line, point) for line in lines for point in line.points]
    for line, point in sorted(points, key=lambda row: row[1].weight):
        repeats = f"median of {len(point.samples)} runs" if len(point.samples) > 1 else ""
        row: dict[str, object] = {"Load": point.load, "Series": Cell(line.name, repeats)}
        row |= {heading: wording.measure(name, point.measures.get(name)) for name, heading in BY_LOAD.items()}
        rows.append({**row, "Failed": failures(point.counts)})
    return Table.of(rows, "By load")
