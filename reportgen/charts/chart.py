"""A figure and its table.

Figures are plain dictionaries in plotly's schema. Building them through `graph_objects` would take longer than the rest
of a page; the tests validate them that way. The page's script adds the colours of the light or dark theme.
"""

import html
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup
from plotly.io.json import to_json_plotly

from harness.records.policy import Status
from reportgen.html import Table, text

Json = dict[str, Any]
GREY = "#8a8f9c"
PALETTE = ["#3b7dd8", "#e8833a", "#2a9d8f", "#c45ab3", "#b8a020", "#d1495b", "#7b6fd6", "#5aa9c9"]
STATUS_MARKS: dict[Status, Json] = {
    "recommended": {"color": "#23995a", "symbol": "circle"},
    "opt-in": {"color": "#3b7dd8", "symbol": "diamond"},
    "rejected": {"color": "#d1495b", "symbol": "x"},
    "deferred": {"color": "#b8860b", "symbol": "square-open"},
}
MOST_POINTS = 600


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    data: list[Json]
    layout: Json
    table: Table
    height: int = 300

    def html(self) -> Markup:
        figure = to_json_plotly(_short({"data": self.data, "layout": _with_headroom(self.layout)}), engine="json")
        figure = figure.replace("&", "\\u0026").replace("'", "\\u0027")
        return Markup(
            '<figure class="pl-figure" data-search-exclude>'
            f"<figcaption><strong>{text(self.title)}</strong> {text(self.caption)}</figcaption>"
            f'<div class="pl-chart" style="height:{self.height}px" role="group" aria-label="{text(self.title)}" '
            f"data-figure='{figure}'></div>\n"
            f'<details class="pl-numbers"><summary>Numbers</summary>{self.table.html()}</details></figure>'
        )


def _with_headroom(layout: Json) -> Json:
    """A line's label stands above it, and would be cut off at the top of the axis."""
    levels = [shape["y0"] for shape in layout.get("shapes", ()) if shape.get("xref") == "paper" and "label" in shape]
    if not levels:
        return layout
    return layout | {"yaxis": layout["yaxis"] | {"autorangeoptions": {"include": [max(levels) * 1.15]}}}


def _short(value: Any) -> Any:
    """Five digits are more than a screen can show."""
    if isinstance(value, float):
        return float(f"{value:.5g}") if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _short(item) for key, item in value.items()}
    return [_short(item) for item in value] if isinstance(value, list | tuple) else value


def label(name: str, longest: int = 28) -> str:
    """Plotly reads tags in labels, and `%{...}` in hover text."""
    name = name if len(name) <= longest else f"{name[: longest - 9]}…{name[-8:]}"
    return html.escape(name, quote=False).replace("%{", "%&#123;")


def colour(index: int) -> str:
    """Grey for the baseline."""
    return PALETTE[(index - 1) % len(PALETTE)] if index else GREY


def rows_axis(names: Sequence[str], rows_above: float = 0) -> Json:
    """One row for each name, from the top. Rows are numbered, so that labels that shorten alike stay apart."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name, 34) for name in names]}
    span = [len(names) - 0.5, -0.5 - rows_above]
    return {**ticks, "range": span, "showgrid": False, "zeroline": False, "fixedrange": True}


def rows_height(count: int) -> int:
    return 110 + 32 * count


def time_unit(seconds: float) -> tuple[float, str]:
    if seconds >= 1:
        return 1, "s"
    if seconds >= 1e-3:
        return 1e3, "ms"
    return 1e6, "µs"


def rule(axis: str, at: float, name: str = "", dash: str = "dash", **placing: str) -> Json:
    """A labelled line across the plot."""
    other = "y" if axis == "x" else "x"
    shape = {"type": "line", f"{axis}0": at, f"{axis}1": at, f"{other}ref": "paper", f"{other}0": 0, f"{other}1": 1}
    words = {"text": name, "textposition": "end", "textangle": 0, "font": {"size": 11}}
    words |= {"xanchor": "left", "yanchor": "top"} if axis == "x" else {"xanchor": "right", "yanchor": "bottom"}
    return {**shape, "line": {"color": GREY, "width": 1, "dash": dash}, **({"label": words | placing} if name else {})}


def extremes(values: Sequence[float]) -> list[int]:
    """The indexes to plot. A long series keeps the lowest and highest of each stretch, and so keeps its spikes."""
    if len(values) <= MOST_POINTS:
        return list(range(len(values)))
    stretch = math.ceil(2 * len(values) / MOST_POINTS)
    picks: tuple[Callable[..., int], ...] = (min, max)
    spans = (range(start, min(start + stretch, len(values))) for start in range(0, len(values), stretch))
    return sorted({pick(span, key=values.__getitem__) for span in spans for pick in picks})
