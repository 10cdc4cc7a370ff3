"""Charts of quality."""

import math
from dataclasses import dataclass

from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import METRICS, per_frame
from harness.analysis.verdict.decision import Verdict
from harness.present import wording
from harness.present.quality.deciding_checks import frame_checks
from harness.records.quality import OutputComparison
from reportgen.catalogue.entry import Entry
from reportgen.charts.chart import GREY, PALETTE, STATUS_MARKS, Chart, Json, colour, extremes, label, rule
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
        gating = [c for c in verdict.checks if c.metric == metric and c.case in entry.manifest.gating_cases]
        values = [check.worst for check in gating if check.worst is not None]
        if verdict.over_baseline and values and verdict.gate.outcome != "failed" and not any(map(math.isnan, values)):
            speedup = verdict.over_baseline.estimate
            points.append(Point(verdict, speedup, min(values), (speedup, min(*values, top))))
    return points


def _unbeaten(places: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """From left to right."""
    frontier: list[tuple[float, float]] = []
    for speedup, quality in sorted(places, reverse=True):
        if not frontier or quality > frontier[-1][1]:
            frontier.append((speedup, quality))
    return frontier[::-1]


def _point_trace(point: Point, metric: str, index: int) -> Json:
    """Names go in the legend, where none can be printed over another."""
    verdict = point.verdict
    return {
        "type": "scatter",
        "mode": "markers",
        "name": label(f"{verdict.name} ({wording.STATUS[verdict.status]})", 48),
        "marker": {**STATUS_MARKS[verdict.status], "color": colour(index), "size": 12},
        "x": [point.drawn_at[0]],
        "y": [point.drawn_at[1]],
        "hovertext": [
            label(f"{verdict.name}: {wording.ratio(point.speedup)}, {wording.metric(metric, point.worst)}", 120)
        ],
        "hoverinfo": "text",
        "cliponaxis": False,
    }


def _label(entry: Entry, metric: str) -> str:
    """A server cannot be fed the reference's tokens."""
    is_served = metric == "token_agreement" and entry.measured and entry.measured.servers
    return "Agreement until replies part" if is_served else METRICS[metric].label


def frontier(entry: Entry) -> Chart | None:
    if points := _points(entry, "psnr_db", TOP_DB):
        lowest = min(point.drawn_at[1] for point in points)
        return _frontier(
            entry, points, "psnr_db", TOP_DB, _decibel_axis("PSNR at the worst frame (dB)", lowest, TOP_DB)
        )
    if points := _points(entry, "token_agreement", 1.0):
        span = max(1 - min(point.worst for point in points), 0.02)
        axis = {"title": {"text": _label(entry, "token_agreement")}, "tickformat": ".1~%", "range": [1 - 1.1 * span, 1]}
        return _frontier(entry, points, "token_agreement", 1.0, axis)
    return None


def _frontier(entry: Entry, points: list[Point], metric: str, top: float, axis: Json) -> Chart:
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
        "cliponaxis": False,
    }
    gain = "Cumulative speedup" if entry.manifest.is_chain else "Speedup"
    layout = {"xaxis": {"title": {"text": f"{gain} over the baseline"}, "ticksuffix": "×"}, "yaxis": axis}
    rows = []
    for point in points:
        on_it = "yes" if point.drawn_at in unbeaten else "no"
        rows.append([point.verdict.name, wording.ratio(point.speedup), wording.metric(metric, point.worst), on_it])
    table = Table(["Candidate", gain, _label(entry, metric), "On the frontier"], rows, "Speed and quality")
    data: list[Json] = [line, baseline, *(_point_trace(point, metric, index) for index, point in enumerate(points, 1))]
    return Chart(
        "Speed against quality.",
        "Nothing beats a point on the frontier in both.",
        data,
        layout,
        table,
        340 + 10 * len(points),
    )


def _frames_table(series: dict[str, list[float]], frames: list[int]) -> Table:
    rows = []
    for frame in frames:
        row = [str(frame)]
        for name, values in series.items():
            index = frame - (METRICS[name].first_frame or 0)
            row.append(wording.metric(name, values[index] if 0 <= index < len(values) else None))
        rows.append(row)
    return Table(["Frame", *(METRICS[name].label for name in series)], rows, "Quality of each frame")


def _marks(frames: OutputComparison, limit: float | None) -> list[Json]:
    marks = [(reset, " reset") for reset in frames.clip.resets[:20]] if frames.clip else []
    if frames.window:
        marks.append((frames.window, " window"))
    shapes = [rule("x", frame - 0.5, name, "dot", yanchor="bottom") for frame, name in marks]
    if limit is not None:
        shapes.append(rule("y", limit, "limit"))
    return shapes


def _curve(frames: OutputComparison, series: dict[str, list[float]], name: str, limit: float | None) -> Chart:
    metric, values = METRICS[name], series[name]
    first, finite = metric.first_frame or 0, [value for value in values if math.isfinite(value)]
    top = TOP_DB if name == "psnr_db" else max(finite, default=1)
    unknown = 0 if metric.higher_is_better else top
    drawn = [unknown if math.isnan(value) else min(value, top) for value in values]
    shown = extremes(drawn)
    curve = {
        "type": "scatter",
        "mode": "lines+markers" if len(shown) < 100 else "lines",
        "x": [first + index for index in shown],
        "y": [drawn[index] for index in shown],
        "marker": {"color": PALETTE[0], "size": 6},
        "line": {"width": 1.5},
        "text": ["identical" if values[i] == math.inf else wording.metric(name, values[i]) for i in shown],
        "hovertemplate": "frame %{x}: %{text}<extra></extra>",
    }
    axis = {"title": {"text": metric.label}}
    if name == "psnr_db":
        limit = limit and min(limit, TOP_DB)
        axis = _decibel_axis("PSNR (dB)", min([*drawn, limit or TOP_DB]), max(drawn))
    layout = {
        "xaxis": {"title": {"text": "Frame"}, "zeroline": False, "showgrid": False},
        "yaxis": axis,
        "shapes": _marks(frames, limit),
        "hovermode": "x",
    }
    worst = sorted(range(len(drawn)), key=drawn.__getitem__, reverse=not metric.higher_is_better)[:TABLE_FRAMES]
    caption = f"{'Higher' if metric.higher_is_better else 'Lower'} is better."
    if len(drawn) > TABLE_FRAMES:
        caption += f" The table has the {TABLE_FRAMES} worst frames, and the raw JSON has all."
    table = _frames_table(series, sorted(first + index for index in worst))
    return Chart(f"{metric.label} of each frame.", caption, [curve], layout, table, 220)


def frame_curves(frames: OutputComparison, checks: list[Check]) -> list[Chart]:
    """Of the metric that decided. PSNR's follows, unless that is the one."""
    series = per_frame(frames)
    names = dict.fromkeys([*(check.metric for check in frame_checks(checks)[:1]), "psnr_db"])
    limits = {check.metric: check.limit for check in checks}
    return [_curve(frames, series, name, limits.get(name)) for name in names if name in series]
