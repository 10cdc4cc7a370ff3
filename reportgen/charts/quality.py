"""Charts of quality."""

import math

from harness.analysis.metrics import FRAME_METRICS, METRICS
from harness.present import wording
from harness.records.quality import FrameScores
from harness.records.verdict import Verdict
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


def _worst(verdict: Verdict, metric: str) -> float | None:
    values = [c.worst for c in verdict.checks if c.metric == metric and c.worst is not None and c.limit is not None]
    return min(values) if values and not any(map(math.isnan, values)) else None


def frontier(entry: Entry) -> Chart | None:
    for metric, title in (("psnr_db", "PSNR at the worst frame (dB)"), ("token_agreement", "Teacher-forced agreement")):  # noqa: B007
        points = [
            (v, (v.cumulative or v.speedup).estimate, worst)
            for v in entry.decision.candidates
            if v.speedup and (worst := _worst(v, metric)) is not None
        ]
        if points:
            break
    else:
        return None
    top = TOP_DB if metric == "psnr_db" else 1.0
    drawn = [(1.0, top), *((speed, min(worst, top)) for _, speed, worst in points)]
    unbeaten = sorted({p for p in drawn if not any(o != p and o[0] >= p[0] and o[1] >= p[1] for o in drawn)})
    line = {"color": GREY, "dash": "dot", "width": 1.5}
    data: list[Json] = [
        {
            "type": "scatter",
            "mode": "lines",
            "name": "frontier",
            "line": line,
            "hoverinfo": "skip",
            "x": [x for x, _ in unbeaten],
            "y": [y for _, y in unbeaten],
        },
        {
            "type": "scatter",
            "mode": "markers",
            "name": "baseline",
            "x": [1],
            "y": [top],
            "hoverinfo": "name",
            "marker": {"color": GREY, "size": 9},
        },
    ]
    for status, marker in STATUS_MARKS.items():
        if own := [(index, point) for index, point in enumerate(points) if point[0].status == status]:
            data.append(
                {
                    "type": "scatter",
                    "mode": "markers+text",
                    "name": wording.STATUS[status],
                    "marker": {**marker, "size": 11},
                    "x": [speed for _, (_, speed, _) in own],
                    "y": [min(worst, top) for _, (_, _, worst) in own],
                    "text": [label(verdict.name, 22) for _, (verdict, _, _) in own],
                    "cliponaxis": False,
                    "hoverinfo": "text+x",
                    "textposition": ["bottom center" if index % 2 else "top center" for index, _ in own],
                }
            )
    lowest = min(y for _, y in drawn)
    layout = {
        "xaxis": {"title": {"text": "Speedup"}, "ticksuffix": "×"},
        "yaxis": _decibel_axis(title, lowest, top)
        if metric == "psnr_db"
        else {"title": {"text": title}, "tickformat": ".1~%"},
    }
    rows = [
        [
            verdict.name,
            wording.ratio(speed),
            METRICS[metric].text(worst),
            "yes" if (speed, min(worst, top)) in unbeaten else "no",
        ]
        for verdict, speed, worst in points
    ]
    table = Table(["Candidate", "Speedup", METRICS[metric].label, "On the frontier"], rows, "Speed and quality")
    return Chart("Speed against quality.", "Nothing beats a point on the frontier in both.", data, layout, table, 340)


def per_frame(scores: FrameScores, limit: float | None) -> Chart | None:
    series = {name: values for name, metric in FRAME_METRICS.items() if (values := metric.per_frame(scores))}
    if "psnr_db" not in series:
        return None
    psnr = [0.0 if math.isnan(value) else min(value, TOP_DB) for value in series["psnr_db"]]
    shown = extremes(psnr)
    data = [
        {
            "type": "scatter",
            "mode": "lines+markers" if len(shown) < 100 else "lines",
            "x": shown,
            "y": [psnr[i] for i in shown],
            "marker": {"color": PALETTE[0], "size": 6},
            "line": {"width": 1.5},
            "hovertemplate": "frame %{x}: %{y:.1f} dB<extra></extra>",
        }
    ]
    marks = [
        *((reset, " reset") for reset in scores.resets[:20]),
        *([(scores.window, " window")] if scores.window else []),
    ]
    shapes = [rule("x", frame - 0.5, name, "dot", yanchor="bottom") for frame, name in marks]
    shapes += [] if limit is None else [rule("y", min(limit, TOP_DB), "limit")]
    layout = {
        "xaxis": {"title": {"text": "Frame"}, "zeroline": False, "showgrid": False},
        "yaxis": _decibel_axis("PSNR (dB)", min([*psnr, limit or TOP_DB]), max(psnr)),
        "shapes": shapes,
        "hovermode": "x",
    }
    listed = sorted(sorted(range(len(psnr)), key=psnr.__getitem__)[:TABLE_FRAMES])
    rows = [
        [
            str(frame),
            *(
                METRICS[n].text(v[at] if 0 <= (at := frame - METRICS[n].first_frame) < len(v) else None)
                for n, v in series.items()
            ),
        ]
        for frame in listed
    ]
    table = Table(["Frame", *(METRICS[name].label for name in series)], rows, "Quality of each frame")
    caption = (
        f"The table has the {TABLE_FRAMES} worst frames, and the raw JSON has all." if len(psnr) > TABLE_FRAMES else ""
    )
    return Chart("Quality per frame.", caption, data, layout, table, 220)
