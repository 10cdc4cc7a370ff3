"""Charts of speed and memory."""

import heapq
import itertools
from statistics import median

from harness.analysis.decide import counted_runs
from harness.analysis.measures import MEASURES, steady
from harness.analysis.stats import percentile
from harness.present import wording
from harness.records.run import Run
from reportgen.catalogue.entry import Entry
from reportgen.charts.chart import (
    GREY,
    STATUS_MARKS,
    Chart,
    Json,
    colour,
    extremes,
    label,
    rows_axis,
    rows_height,
    rule,
    time_unit,
)
from reportgen.html import Table

PHASES = {"warmup": "warm-up", "fill": "cache fill", "steady": "steady state"}


def speedups(entry: Entry) -> Chart | None:
    measured = [(verdict, verdict.speedup) for verdict in entry.decision.candidates if verdict.speedup]
    if not measured:
        return None
    data = []
    for status, marker in STATUS_MARKS.items():
        if rows := [(row, speedup) for row, (verdict, speedup) in enumerate(measured) if verdict.status == status]:
            above = [(speedup.high or speedup.estimate) - speedup.estimate for _, speedup in rows]
            below = [speedup.estimate - (speedup.low or speedup.estimate) for _, speedup in rows]
            data.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "name": wording.STATUS[status],
                    "marker": {**marker, "size": 11},
                    "x": [speedup.estimate for _, speedup in rows],
                    "y": [row for row, _ in rows],
                    "error_x": {"array": above, "arrayminus": below, "symmetric": False, "color": marker["color"]},
                    "hovertext": [wording.speedup(speedup) for _, speedup in rows],
                    "hoverinfo": "text+name",
                }
            )
    bar = entry.manifest.policy.min_speedup
    side = "left" if any((speedup.high or speedup.estimate) > bar * 1.1 for _, speedup in measured) else "right"
    layout = {
        "xaxis": {
            "title": {
                "text": "Speedup over the last commit kept" if entry.manifest.chain else "Speedup over the baseline"
            },
            "ticksuffix": "×",
            "zeroline": False,
        },
        "yaxis": rows_axis([verdict.name for verdict, _ in measured]),
        "shapes": [rule("x", 1, dash="solid"), rule("x", bar, f" {wording.ratio(bar)} bar ", xanchor=side)],
        "showlegend": True,
    }
    rows_ = [[v.name, wording.STATUS[v.status], wording.ratio(s.estimate), wording.bounds(s)] for v, s in measured]
    table = Table(["Candidate", "Status", "Speedup", "95% interval"], rows_, "Speedups")
    caption = (
        f"In {wording.in_sentence(MEASURES[entry.decision.measure].label)}. A whole 95% interval must clear the bar."
    )
    return Chart("Speedups.", caption, data, layout, table, rows_height(len(measured)))


def _runs_by_variant(entry: Entry, case: str) -> list[tuple[int, str, list[Run]]]:
    listed = [
        [run for run in counted_runs(entry.result, s.name) if run.case == case and run.steps and not run.reported]
        for s in entry.summaries
    ]
    return [(index, runs[0].variant, runs) for index, runs in enumerate(listed) if runs]


def _in_case(entry: Entry, case: str) -> str:
    return f", case {case}" if len(entry.manifest.cases) > 1 else ""


def steps(entry: Entry, case: str) -> Chart | None:
    if not (variants := _runs_by_variant(entry, case)):
        return None
    first = variants[0][2][0].steps
    scale, unit = time_unit(median(step.seconds for step in first))
    start = -max(1, len(first) // 12)
    data: list[Json] = []
    rows = []
    for index, name, runs in variants:
        columns = list(zip(*([step.seconds for step in run.steps] for run in runs), strict=False))
        middles = [median(column) for column in columns]
        shown = extremes(middles)
        style = {
            "type": "scatter",
            "name": label(name),
            "legendgroup": str(index),
            "marker": {"color": colour(index), "size": 5},
        }
        hover = {"hovertemplate": f"%{{y:.3~r}} {unit}"}
        mode = "lines+markers" if len(shown) < 60 else "lines"
        data.append(
            {
                **style,
                **hover,
                "mode": mode,
                "x": shown,
                "y": [middles[i] * scale for i in shown],
                "line": {"width": 1.5},
            }
        )
        # A median over rounds hides a stall in one of them, so those are drawn apart.
        stalls = heapq.nlargest(20, ((max(c), i) for i, c in enumerate(columns) if max(c) > 2 * middles[i]))
        startups = [run.startup_s for run in runs if run.startup_s]
        points = [*stalls, *([(median(startups), start)] if startups else [])]
        apart = {"x": [i for _, i in points], "y": [value * scale for value, _ in points], "showlegend": False}
        data.append(
            {
                **style,
                **hover,
                **apart,
                "mode": "markers",
                "marker": {"color": colour(index), "size": 8, "symbol": "circle-open"},
            }
        )
        by_phase = {
            words: [s.seconds for run in runs for s in run.steps if s.phase == phase] for phase, words in PHASES.items()
        }
        cells = {"start-up": startups, **by_phase}
        slowest = wording.seconds(max(by_phase["steady state"], default=0))
        row: dict[str, object] = {k.capitalize(): wording.seconds(median(v)) if v else "" for k, v in cells.items()}
        rows.append({"Variant": name, **row, "Slowest steady step": slowest})
    shapes = []
    at = 0
    for phase, group in itertools.islice(itertools.groupby(step.phase for step in first), 12):
        count = len(list(group))
        if phase != "steady":
            band = {
                "type": "rect",
                "x0": at - 0.5,
                "x1": at + count - 0.5,
                "yref": "paper",
                "y0": 0,
                "y1": 1,
                "layer": "below",
            }
            words = {
                "text": PHASES[phase],
                "textposition": "top center",
                "textangle": -90 if count < len(first) / 16 else 0,
                "font": {"size": 11},
            }
            shapes.append(
                {
                    **band,
                    "fillcolor": GREY,
                    "opacity": 0.3 if phase == "warmup" else 0.18,
                    "line": {"width": 0},
                    "label": words,
                }
            )
        at += count
    ticks = list(range(0, len(first), max(1, len(first) // 8)))
    layout = {
        "xaxis": {
            "title": {"text": "Step"},
            "zeroline": False,
            "showgrid": False,
            "tickvals": [start, *ticks],
            "ticktext": ["start-up", *map(str, ticks)],
        },
        "yaxis": {
            "title": {"text": f"Time ({unit}, logarithmic)"},
            "type": "log",
            "minorloglabels": "complete",
            "nticks": 7,
        },
        "shapes": shapes,
    }
    caption = "Medians over rounds. Rings are start-up, and stalls in a single round. Shaded steps do not count."
    return Chart(
        f"Step times{_in_case(entry, case)}.", caption, data, layout, Table.of(rows, "Median step time by phase"), 360
    )


def distribution(entry: Entry, case: str) -> Chart | None:
    series = [
        (index, name, [step.seconds for run in runs for step in steady(run).values()])
        for index, name, runs in _runs_by_variant(entry, case)
    ]
    return boxes(series, f"Latency distribution{_in_case(entry, case)}.", "Steady steps of all rounds.")


def boxes(series: list[tuple[int, str, list[float]]], title: str, caption: str) -> Chart | None:
    """Each series has the number of its colour, its name and its times."""
    shares = {"Least": 0, "p25": 0.25, "Median": 0.5, "p75": 0.75, "p90": 0.9, "p99": 0.99, "Most": 1}
    spreads = [
        (index, name, {key: percentile(times, share) for key, share in shares.items()}, len(times))
        for index, name, values in series
        if (times := sorted(values))
    ]
    if not spreads:
        return None
    scale, unit = time_unit(spreads[0][2]["Median"])
    parts = {"lowerfence": "Least", "q1": "p25", "median": "Median", "q3": "p75", "upperfence": "Most"}
    data = [
        {
            "type": "box",
            "orientation": "h",
            "y": [row],
            "name": label(name),
            "marker": {"color": colour(index)},
            "line": {"width": 1.5},
            "hoverinfo": "x",
        }
        | {part: [spread[key] * scale] for part, key in parts.items()}
        for row, (index, name, spread, _) in enumerate(spreads)
    ]
    layout = {
        "xaxis": {"title": {"text": f"Time ({unit})"}, "rangemode": "tozero"},
        "yaxis": rows_axis([name for _, name, _, _ in spreads]),
        "showlegend": False,
    }
    rows = [[name, f"{count:,}", *map(wording.seconds, spread.values())] for _, name, spread, count in spreads]
    table = Table(["Of", "Samples", *shares], rows, "Percentiles")
    caption += " Boxes are quartiles; whiskers reach the extremes."
    return Chart(title, caption, data, layout, table, rows_height(len(rows)) - 20)


def _bars(series: dict[str, list[float]], scale: float, unit: str) -> list[Json]:
    return [
        {
            "type": "bar",
            "orientation": "h",
            "name": label(name),
            "marker": {"color": colour(index + 1) if name != "other" else GREY},
            "x": [value * scale for value in values],
            "y": list(range(len(values))),
            "hovertemplate": f"%{{x:.3~r}} {unit}",
        }
        for index, (name, values) in enumerate(series.items())
    ]


def stages(entry: Entry) -> Chart | None:
    staged = [summary for summary in entry.summaries if summary.stages_s]
    if not staged:
        return None
    names = list(dict.fromkeys(name for summary in staged for name in summary.stages_s))[:24]
    series = {name: [summary.stages_s.get(name, 0.0) for summary in staged] for name in names}
    totals = [summary.measures.get("mean_step_s", sum(summary.stages_s.values())) for summary in staged]
    rest = [max(total - sum(parts), 0.0) for total, *parts in zip(totals, *series.values(), strict=True)]
    if max(rest) > 0.01 * max(totals):
        series.setdefault("other", rest)
    scale, unit = time_unit(max(totals))
    layout = {
        "barmode": "stack",
        "showlegend": True,
        "legend": {"traceorder": "normal"},
        "xaxis": {"title": {"text": f"Mean time in a step ({unit})"}},
        "yaxis": rows_axis([s.name for s in staged]),
    }
    rows = [[s.name, *(wording.seconds(values[row]) for values in series.values())] for row, s in enumerate(staged)]
    table = Table(["Variant", *series], rows, "Mean time by stage")
    return Chart(
        "Stages.", "Where a step's time goes.", _bars(series, scale, unit), layout, table, rows_height(len(rows))
    )


def memory(entry: Entry) -> Chart | None:
    names = [
        name for name, m in MEASURES.items() if m.unit == "bytes" and any(name in s.measures for s in entry.summaries)
    ]
    known = [summary for summary in entry.summaries if summary.measures.keys() & set(names)]
    if not known:
        return None
    series = {MEASURES[name].label: [summary.measures.get(name, 0.0) for summary in known] for name in names}
    scale, unit = (2**-30, "GiB") if max(map(max, series.values())) > 2**31 else (2**-20, "MiB")
    layout = {"xaxis": {"title": {"text": f"Peak ({unit})"}}, "yaxis": rows_axis([summary.name for summary in known])}
    rows = [[summary.name, *(wording.measure(name, summary.measures.get(name)) for name in names)] for summary in known]
    table = Table(["Variant", *series], rows, "Peak memory")
    caption = "Loading includes warm-up. Host memory is resident memory."
    return Chart(
        "Memory.",
        caption,
        _bars(series, scale, unit),
        layout,
        table,
        rows_height(len(rows)) + 4 * len(rows) * len(names),
    )
