"""One measure of a model, commit after commit."""

import math

from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.decision import Verdict
from harness.present import wording
from reportgen.catalogue.history import History, Line, Reading
from reportgen.charts.chart import STATUS_MARKS, Chart, Json, label, time_unit
from reportgen.html import Table

MARKERS = {
    "gain": {**STATUS_MARKS["recommended"], "symbol": "triangle-up"},
    "regression": {**STATUS_MARKS["rejected"], "symbol": "triangle-down"},
    "software or settings changed": {"color": "#b8860b", "symbol": "diamond-open"},
}
LINE_COLOURS = ["#3b7dd8", "#e8833a", "#7b6fd6", "#5aa9c9", "#c45ab3", "#8a8f9c"]
"""Red and green are left to the marks."""
Mark = tuple[int, float, str]


def _points(line: Line, measure: str) -> dict[str, Reading]:
    """At each place the latest reading, but a paired one before any other."""
    points: dict[str, Reading] = {}
    for reading in line.readings:
        earlier = points.get(reading.place)
        displaces = not earlier or isinstance(reading.summary, Verdict) or not isinstance(earlier.summary, Verdict)
        if measure in reading.summary.measures and displaces:
            points[reading.place] = reading
    return points


def _marker_trace(kind: str, marks: list[Mark]) -> Json:
    x, y, texts = zip(*marks, strict=True)
    hover = {"hovertext": [label(text, 120) for text in texts], "hoverinfo": "text"}
    return {
        "type": "scatter",
        "mode": "markers",
        "name": kind,
        "marker": {**MARKERS[kind], "size": 13},
        "x": x,
        "y": y,
    } | hover


def _layout(labels: list[str], unit: str) -> Json:
    ticks = list(range(0, len(labels), math.ceil(len(labels) / 10)))
    names = [label(labels[position]) for position in ticks]
    return {
        "xaxis": {"tickvals": ticks, "ticktext": names, "zeroline": False, "showgrid": False},
        "yaxis": {"title": {"text": unit}, "rangemode": "tozero"},
        "showlegend": True,
    }


def history_chart(history: History, measure: str) -> Chart | None:
    drawn = [(line, points) for line in history.lines if (points := _points(line, measure))]
    if all(len(points) < 2 for _, points in drawn):
        return None
    places = [place for place in history.places if any(place in points for _, points in drawn)]
    position = {place: index for index, place in enumerate(places)}
    highest = max(reading.summary.measures[measure] for _, points in drawn for reading in points.values())
    scale, unit = {"s": time_unit(highest), "bytes": (2**-20, "MiB")}.get(MEASURES[measure].unit, (1, ""))
    data, rows, marks = [], [], {kind: list[Mark]() for kind in MARKERS}
    for index, (line, points) in enumerate(drawn):
        changes = line.changes()
        for place, reading in points.items():
            value, summary, paired = reading.summary.measures[measure], reading.summary, ""
            if changed := changes.pop(reading.entry.manifest.id, ""):
                marks["software or settings changed"].append((position[place], value * scale, changed))
            if isinstance(summary, Verdict) and reading.paired and measure == reading.entry.decision.measure:
                paired = f"{reading.paired}, {wording.speedup(reading.over_its_parent)}"
                marks[reading.paired].append((position[place], value * scale, f"{summary.name}: {paired}"))
            cells = {"Commit": reading.label, "Study": line.name}
            rows.append(cells | {MEASURES[measure].label: wording.measure(measure, value), "Paired": paired})
        data.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": label(line.name, 60),
                "marker": {"color": LINE_COLOURS[index % len(LINE_COLOURS)]},
                "x": [position[place] for place in points],
                "y": [reading.summary.measures[measure] * scale for reading in points.values()],
                "hovertext": [label(reading.label) for reading in points.values()],
                "hovertemplate": f"%{{hovertext}}: %{{y:.3~r}} {unit}<extra></extra>",
            }
        )
    data += [_marker_trace(kind, chosen) for kind, chosen in marks.items() if chosen]
    title, caption = MEASURES[measure].label, "With each study's own settings."
    if marks["gain"] or marks["regression"]:
        caption += " A triangle is a commit that was timed in pairs against the one before it."
    return Chart(
        f"{title}.", caption, data, _layout([history.places[p] for p in places], unit), Table.of(rows, title), 300
    )
