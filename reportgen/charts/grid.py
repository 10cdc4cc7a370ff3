"""A grid as grouped bars."""

from harness.present import wording
from harness.present.grid import STAR, Grid, Row
from harness.records.interval import Interval
from reportgen.charts.chart import Chart, Json, colour, label, rows_axis, rule
from reportgen.html import Table


def _name(grid: Grid, row: Row) -> str:
    return ", ".join(filter(None, (row.labels.get(heading) for heading in reversed(grid.headings))))


def _speedup(grid: Grid, row: Row, column: str) -> Interval | None:
    """What the others in a row are set against has 1. A cell that can never win has no bar."""
    figures = grid.cell(row, column).figures
    is_ruled_out = figures.finding and figures.finding.effect in ("failed", "void", "damage")
    if row.measure not in figures.measures or is_ruled_out:
        return None
    return figures.speedup or (Interval(estimate=1) if column == next(iter(row.cells)) else None)


def _bars(grid: Grid, index: int, column: str) -> Json:
    gains = {at: gain for at, row in enumerate(grid.rows) if (gain := _speedup(grid, row, column))}
    cells = [(grid.rows[at], grid.cell(grid.rows[at], column)) for at in gains]
    known = [Interval(estimate=gain.estimate) if wording.too_noisy(gain) else gain for gain in gains.values()]
    above, below = [gain.most - gain.estimate for gain in known], [gain.estimate - gain.least for gain in known]
    return {
        "type": "bar",
        "orientation": "h",
        "name": label(column),
        "marker": {"color": colour(index)},
        "x": [gain.estimate for gain in known],
        "y": list(gains),
        "error_x": {
            "array": above,
            "arrayminus": below,
            "symmetric": False,
            "thickness": 1,
            "width": 0,
            "color": "#777",
        },
        "text": [STAR if cell.wins else "" for _, cell in cells],
        "textposition": "inside",
        "insidetextanchor": "start",
        "textangle": 0,
        "textfont": {"color": "#fff"},
        "hovertext": [label(", ".join(cell.lines(row.measure)), 120) for row, cell in cells],
        "hoverinfo": "text+name",
    }


def grouped(grid: Grid) -> Chart | None:
    """Of ratios, since the rows' own figures may lie orders of magnitude apart."""
    data = [bars for index, column in enumerate(grid.columns) if (bars := _bars(grid, index, column))["x"]]
    if len(data) < 2:
        return None
    names = [_name(grid, row) for row in grid.rows]
    layout = {
        "barmode": "group",
        "xaxis": {"title": {"text": "Speedup within the row"}, "ticksuffix": "×", "rangemode": "tozero"},
        "yaxis": rows_axis(names),
        "shapes": [rule("x", 1, dash="solid")],
        "showlegend": True,
    }
    rows = [
        [name, *(wording.speedup(grid.cell(row, column).figures.speedup) for column in grid.columns[1:])]
        for name, row in zip(names, grid.rows, strict=True)
    ]
    table, height = Table(["Row", *grid.columns[1:]], rows, "Speedups by row"), 100 + len(names) * (14 + 16 * len(data))
    return Chart("Speedups by row.", f"Longer is faster. {STAR} marks a proven winner.", data, layout, table, height)
