"""A grid, as a table and as CSV."""

from collections.abc import Sequence

from markupsafe import Markup

from harness.present.grid import Grid, Row
from reportgen.html import Cell, Table, text
from reportgen.tables.spreadsheet import as_csv


def _cell(grid: Grid, row: Row, column: str) -> Cell:
    cell = grid.cell(row, column)
    first, *others = cell.lines(row.measure)
    if row.measure not in cell.figures.measures:
        return Cell("–", first)
    figure = Markup("<b class=pl-winner>{}</b>" if cell.wins else "{}").format(text(cell.figure(row.measure)))
    return Cell(
        figure + Markup(" <i>{}</i>").format(cell.spread(row.measure)),
        Markup(" ").join(map(Markup("<span>{}</span>").format, map(text, others))),
    )


def grid_table(grid: Grid) -> Table:
    rows = []
    for row in grid.rows:
        *above, name = [row.labels.get(heading, "") for heading in grid.headings] or [""]
        heading = Cell(name or ", ".join(above), ", ".join(filter(None, above)) if name else "")
        rows.append([heading, *(_cell(grid, row, column) for column in grid.columns), row.pick])
    picks = any(row.pick for row in grid.rows)
    columns = [", ".join(grid.headings).capitalize(), *grid.columns, "Pick"]
    return Table(columns if picks else columns[:-1], rows if picks else [row[:-1] for row in rows], "Grid", grid=True)


def grid_csv(grids: Sequence[Grid]) -> str:
    return as_csv(record for grid in grids for record in grid.records())
