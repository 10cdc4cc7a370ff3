"""Charts of quality."""

import math
from dataclasses import dataclass

from harness.analysis.metrics import METRICS, per_frame
from harness.analysis.verdict import Verdict
from harness.present import wording
from harness.records.quality import Comparison
from reportgen.catalogue.entry import Entry
from reportgen.charts.chart import GREY, PALETTE, STATUS_MARKS, Chart, Json, extremes, label, rule
from reportgen.html import Table

TOP_DB = 70.0
"""Differences this small cannot be seen, so higher values, infinity among them, are drawn here."""
TABLE_FRAMES = 60


def _decibel_axis(title: str, lowest: float, highest: float) -> Json:
    axis: Json = {"title": {"text": title}}
    if highest >= TOP_DB:
        ticks = list(range(int(lowest) // 10 * 10, int(TOP_DB), 10))
        axis |= {"tickvals": [*ticks, TOP_DB], "ticktext": [*map(str, ticks), f"≥{TOP_DB:g}"]}
    return axis


@dataclass(frozen=True)
class Point:
    verdict: Verdict
    speedup: float
    worst: float
    drawn_at: tuple[float, float]


def _points(entry: Entry, metric: str, top: float) -> list[Point]:
    points = []
    for verdict in entry.decision.candidates:
        limited = [check for check in verdict.checks if check.metric == metric and check.limit is not None]
        values = [check.worst for check in limited if check.worst is not None]
        if verdict.speedup and values and not any(map(math.isnan, values)):
            speedup = (verdict.cumulative or verdict.speedup).estimate
            points.append(Point(verdict, speedup, min(values), (speedup, min(*values, top))))
    return points


def _unbeaten(places: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """From left to right."""
    frontier: list[tuple[float, float]] = []
    for speedup, quality in sorted(places, reverse=True):
        if not frontier or quality > frontier[-1][1]:
            frontier.append((speedup, quality))
    return frontier[::-1]


def _status_traces(points: list[Point]) -> list[Json]:
    traces = []
    for status, marker in STATUS_MARKS.items():
        if chosen := {index: point for index, point in enumerate(points) if point.verdict.status == status}:
            traces.append(
                {
                    "type": "scatter",
                    "mode": "markers+text",
                    "name": wording.STATUS[status],
                    "marker": {**marker, "size": 11},
                    "x": [point.drawn_at[0] for point in chosen.values()],
                    "y": [point.drawn_at[1] for point in chosen.values()],
                    "text": [label(point.verdict.name, 22) for point in chosen.values()],
                    "cliponaxis": False,
                    "hoverinfo": "text+x",
                    "textposition": ["bottom center" if index % 2 else "top center" for index in chosen],
                }
            )
    return traces


def frontier(entry: Entry) -> Chart | None:
    if points := _points(entry, "psnr_db", TOP_DB):
        lowest = min(point.drawn_at[1] for point in points)
        return _frontier(points, "psnr_db", TOP_DB, _decibel_axis("PSNR at the worst frame (dB)", lowest, TOP_DB))
    if points := _points(entry, "token_agreement", 1.0):
        axis = {"title": {"text": "Teacher-forced agreement"}, "tickformat": ".1~%"}
        return _frontier(points, "token_agreement", 1.0, axis)
    return None


def _frontier(points: list[Point], metric: str, top: float, axis: Json) -> Chart:
    unbeaten = _unbeaten([(1.0, top), *(point.drawn_at for point in points)])
    line = {
        "type": "scatter",
        "mode": "lines",
        "name": "frontier",
        "line": {"color": GREY, "dash": "dot", "width": 1.5},
        "hoverinfo": "skip",
        "x": [x for x, _ in unbeaten],
        "y": [y for _, y in unbeaten],
    }
    baseline = {
        "type": "scatter",
        "mode": "markers",
        "name": "baseline",
        "x": [1],
        "y": [top],
        "hoverinfo": "name",
        "marker": {"color": GREY, "size": 9},
    }
    layout = {"xaxis": {"title": {"text": "Speedup"}, "ticksuffix": "×"}, "yaxis": axis}
    rows = []
    for point in points:
        on_it = "yes" if point.drawn_at in unbeaten else "no"
        rows.append([point.verdict.name, wording.ratio(point.speedup), wording.metric(metric, point.worst), on_it])
    table = Table(["Candidate", "Speedup", METRICS[metric].label, "On the frontier"], rows, "Speed and quality")
    data = [line, baseline, *_status_traces(points)]
    return Chart("Speed against quality.", "Nothing beats a point on the frontier in both.", data, layout, table, 340)


def _frames_table(series: dict[str, list[float]], frames: list[int]) -> Table:
    rows = []
    for frame in frames:
        row = [str(frame)]
        for name, values in series.items():
            index = frame - (METRICS[name].first_frame or 0)
            row.append(wording.metric(name, values[index] if 0 <= index < len(values) else None))
        rows.append(row)
    return Table(["Frame", *(METRICS[name].label for name in series)], rows, "Quality of each frame")


def _marks(frames: Comparison, limit: float | None) -> list[Json]:
    marks = [(reset, " reset") for reset in frames.clip.resets[:20]] if frames.clip else []
    if frames.window:
        marks.append((frames.window, " window"))
    shapes = [rule("x", frame - 0.5, name, "dot", yanchor="bottom") for frame, name in marks]
    if limit is not None:
        shapes.append(rule("y", min(limit, TOP_DB), "limit"))
    return shapes


def frame_curve(frames: Comparison, limit: float | None) -> Chart | None:
    series = per_frame(frames)
    if "psnr_db" not in series:
        return None
    psnr = [0.0 if math.isnan(value) else min(value, TOP_DB) for value in series["psnr_db"]]
    shown = extremes(psnr)
    curve = {
        "type": "scatter",
        "mode": "lines+markers" if len(shown) < 100 else "lines",
        "x": shown,
        "y": [psnr[frame] for frame in shown],
        "marker": {"color": PALETTE[0], "size": 6},
        "line": {"width": 1.5},
        "hovertemplate": "frame %{x}: %{y:.1f} dB<extra></extra>",
    }
    layout = {
        "xaxis": {"title": {"text": "Frame"}, "zeroline": False, "showgrid": False},
        "yaxis": _decibel_axis("PSNR (dB)", min([*psnr, limit or TOP_DB]), max(psnr)),
        "shapes": _marks(frames, limit),
        "hovermode": "x",
    }
    worst = sorted(range(len(psnr)), key=psnr.__getitem__)[:TABLE_FRAMES]
    caption = ""
    if len(psnr) > TABLE_FRAMES:
        caption = f"The table has the {TABLE_FRAMES} worst frames, and the raw JSON has all."
    return Chart("Quality per frame.", caption, [curve], layout, _frames_table(series, sorted(worst)), 220)
