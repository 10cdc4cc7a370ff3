"""How times are spread."""

from dataclasses import dataclass
from functools import cached_property
from statistics import median

from harness.present import wording
from harness.stats.intervals import percentile
from reportgen.charts.chart import Chart, Json, colour, label, rows_axis, rows_height, time_unit
from reportgen.html import Table

PERCENTILES = {"p25": 0.25, "Median": 0.5, "p75": 0.75, "p90": 0.9, "p99": 0.99}
BOX = {"lowerfence": "Least", "q1": "p25", "median": "Median", "q3": "p75", "upperfence": "Most"}


@dataclass(frozen=True)
class Spread:
    name: str
    colour: int
    runs: list[list[float]]
    """The times of each."""

    @cached_property
    def figures(self) -> dict[str, float]:
        """A percentile is the median over runs, as every measure is, so that it agrees with the tables."""
        figures = {"Least": min(map(min, self.runs))}
        for name, share in PERCENTILES.items():
            figures[name] = median(percentile(times, share) for times in self.runs)
        return figures | {"Most": max(map(max, self.runs))}


def _box(spread: Spread, row: int, scale: float) -> Json:
    return {
        "type": "box",
        "orientation": "h",
        "y": [row],
        "name": label(spread.name),
        "marker": {"color": colour(spread.colour)},
        "line": {"width": 1.5},
        "hoverinfo": "x",
        **{part: [spread.figures[name] * scale] for part, name in BOX.items()},
    }


def boxes(spreads: list[Spread], title: str, caption: str) -> Chart:
    scale, unit = time_unit(spreads[0].figures["Median"])
    data = [_box(spread, row, scale) for row, spread in enumerate(spreads)]
    layout = {
        "xaxis": {"title": {"text": f"Time ({unit})"}, "rangemode": "tozero"},
        "yaxis": rows_axis([spread.name for spread in spreads]),
        "showlegend": False,
    }
    rows = [[s.name, f"{sum(map(len, s.runs)):,}", *map(wording.seconds, s.figures.values())] for s in spreads]
    table = Table(["Of", "Samples", *spreads[0].figures], rows, "Percentiles")
    caption += " Boxes are quartiles, each the median over runs; whiskers reach the extremes."
    return Chart(title, caption, data, layout, table, rows_height(len(rows)) - 20)
