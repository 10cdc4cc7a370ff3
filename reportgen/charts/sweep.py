"""Latency against throughput."""

from collections.abc import Mapping, Sequence

from harness.analysis.timing.loads import Point
from harness.analysis.timing.measures import MEASURES
from harness.present import wording
from harness.present.rows import failures
from reportgen.catalogue.sweeps import Line
from reportgen.charts.chart import Chart, Json, colour, label, rule, time_unit
from reportgen.html import Table

RATES = ("tokens_per_s", "requests_per_s")
LATENCIES = ("ttft_s", "tpot_s", "request_s")


def _error_bars(points: Sequence[Point], measure: str, scale: float, shade: str) -> Json:
    above, below = [], []
    for point in points:
        value, interval = point.measures[measure], point.interval(measure)
        above.append(max(interval.most - value, 0) * scale if interval else 0)
        below.append(max(value - interval.least, 0) * scale if interval else 0)
    return {"array": above, "arrayminus": below, "symmetric": False, "color": shade, "thickness": 1, "width": 3}


def _figure(point: Point, measure: str) -> str:
    value, interval = wording.measure(measure, point.measures[measure]), point.interval(measure)
    if not interval or interval.low is None:
        return value
    return f"{value} ({wording.measure(measure, interval.low)} to {wording.measure(measure, interval.high)})"


def _trace(line: Line, points: Sequence[Point], rate: str, latency: str, scale: float) -> Json:
    shade, failed = colour(line.colour), [bool(point.counts.get("failed")) for point in points]
    notes = [f", {failures(point.counts)} failed" if some else "" for point, some in zip(points, failed, strict=True)]
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": label(line.name, 80),
        "marker": {"color": shade, "size": 9, "symbol": ["x-open" if some else "circle" for some in failed]},
        "line": {"color": shade},
        "x": [point.measures[rate] for point in points],
        "y": [point.measures[latency] * scale for point in points],
        "error_x": _error_bars(points, rate, 1, shade),
        "error_y": _error_bars(points, latency, scale, shade),
        "hovertext": [label(point.load + note, 80) for point, note in zip(points, notes, strict=True)],
        "hoverinfo": "text+x+y+name",
    }


def _sweep(lines: Sequence[Line], rate: str, latency: str, goal: float | None) -> Chart:
    drawn = [(line, [p for p in line.points if {rate, latency} <= p.measures.keys()]) for line in lines]
    points = [point for _, some in drawn for point in some]
    scale, unit = time_unit(max(point.measures[latency] for point in points))
    layout = {
        "xaxis": {"title": {"text": MEASURES[rate].label}, "rangemode": "tozero"},
        "yaxis": {"title": {"text": f"{MEASURES[latency].label} ({unit})"}, "rangemode": "tozero"},
        "shapes": [rule("y", goal * scale, f"goal, {wording.seconds(goal)}")] if goal else [],
        "showlegend": True,
    }
    rows = [[line.name, p.load, _figure(p, rate), _figure(p, latency)] for line, some in drawn for p in some]
    table = Table(["Series", "Load", MEASURES[rate].label, MEASURES[latency].label], rows, "Sweep")
    caption = "Each point is one load. Lower and further right is better."
    if any(len(point.samples) > 1 for point in points):
        caption += " Bars are 95% intervals over runs."
    if any(point.counts.get("failed") for point in points):
        caption += " At a cross, requests failed, and the figures leave those out."
    if len(lengths := list(dict.fromkeys(line.lengths for line in lines if line.lengths))) > 1:
        caption += f" The lines are not like for like, as their lengths differ: {'; '.join(lengths)}."
    data = [_trace(line, some, rate, latency, scale) for line, some in drawn if some]
    return Chart(f"{MEASURES[latency].label} against throughput.", caption, data, layout, table, 360)


def sweeps(lines: Sequence[Line], goal: Mapping[str, float]) -> list[Chart]:
    """Of the latencies that have a goal, and then the usual ones."""
    known = [set(point.measures) for line in lines for point in line.points]
    rate = next((name for name in RATES if any(name in names for names in known)), "")
    wanted = dict.fromkeys([*(name for name in goal if MEASURES[name].unit == "s"), *LATENCIES])
    latencies = [name for name in wanted if any({rate, name} <= names for names in known)]
    return [_sweep(lines, rate, name, goal.get(name)) for name in latencies[: max(len(goal), 2)]]
