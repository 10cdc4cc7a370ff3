"""Charts of speed and memory."""

import math

from harness.analysis.timing.arm import Arm
from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.comparison import Comparison
from harness.present import wording
from harness.present.rows import figure
from harness.records.interval import Interval
from harness.records.manifest import BASELINE
from harness.records.policy import Status
from harness.thresholds import THRESHOLDS
from reportgen.catalogue.entry import Entry
from reportgen.charts.chart import (
    GREY,
    STATUS_MARKS,
    Chart,
    Json,
    colour,
    label,
    rows_axis,
    rows_height,
    rule,
    time_unit,
)
from reportgen.html import Table

MOST_STAGES = 24
ROUNDING = 1e-9


def _intervals(status: Status, speedups: dict[int, Interval]) -> Json:
    """`speedups` are by row."""
    marker = STATUS_MARKS[status]
    above = [0 if wording.too_noisy(each) else each.most - each.estimate for each in speedups.values()]
    below = [0 if wording.too_noisy(each) else each.estimate - each.least for each in speedups.values()]
    return {
        "type": "scatter",
        "mode": "markers",
        "name": wording.STATUS[status],
        "marker": {**marker, "size": 11},
        "x": [speedup.estimate for speedup in speedups.values()],
        "y": list(speedups),
        "error_x": {"array": above, "arrayminus": below, "symmetric": False, "color": marker["color"]},
        "hovertext": [wording.speedup(speedup) for speedup in speedups.values()],
        "hoverinfo": "text+name",
    }


def speedups(entry: Entry) -> Chart | None:
    measured = [(verdict, verdict.speedup) for verdict in entry.decision.candidates if verdict.speedup]
    if not measured:
        return None
    data = []
    for status in STATUS_MARKS:
        if chosen := {row: speedup for row, (verdict, speedup) in enumerate(measured) if verdict.status == status}:
            data.append(_intervals(status, chosen))
    bar = entry.manifest.policy.min_speedup
    highest = max(each.estimate if wording.too_noisy(each) else each.most for _, each in measured)
    bar_line = rule("x", bar, f" {wording.ratio(bar)} bar ", xanchor="left" if highest > bar * 1.1 else "right")
    against = "the last commit kept" if entry.manifest.is_chain else "the baseline"
    names = [v.name if speedup.rounds else f"{v.name} (preliminary)" for v, speedup in measured]
    layout = {
        "xaxis": {"title": {"text": f"Speedup over {against}"}, "ticksuffix": "×", "zeroline": False},
        "yaxis": rows_axis(names, rows_above=0.6),  # room for the bar's label
        "shapes": [rule("x", 1, dash="solid"), bar_line],
        "showlegend": True,
    }
    rows = [[v.name, wording.STATUS[v.status], wording.ratio(s.estimate), wording.bounds(s)] for v, s in measured]
    table = Table(["Candidate", "Status", "Speedup", "95% interval"], rows, "Speedups")
    caption = f"In {wording.measure_name(entry.decision.measure)}. A whole 95% interval must clear the bar."
    return Chart("Speedups.", caption, data, layout, table, rows_height(len(names) + 1))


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


def _as_compared(entry: Entry) -> dict[str, Arm]:
    """The runs that each verdict went by. The baseline comes again where it ran at another pace beside a candidate."""
    arms, last = {BASELINE: entry.arms[0]}, entry.arms[0]
    for variant in entry.manifest.variants[1:]:
        comparison = Comparison(entry.arm, variant, BASELINE, entry.decision.measure)
        before, now = (arm.measures.get("mean_step_s", 0) for arm in (last, comparison.against))
        if comparison.candidate.samples and not math.isclose(before, now, rel_tol=THRESHOLDS.deltas.other_figure):
            last = arms[f"{BASELINE}, beside {variant.name}"] = comparison.against
        arms[variant.name] = comparison.candidate
    return arms


def stages(entry: Entry) -> Chart | None:
    """From the runs, since verdicts in format 1 hold stages that do not add up to their step."""
    bars, arms = {}, _as_compared(entry)
    for case in dict.fromkeys(case for arm in arms.values() for case in arm.by_stage):
        for name, arm in arms.items():
            if case in arm.by_stage and arm.by_stage[case].stages_s:
                bars[name if len(arm.by_stage) == 1 else f"{name}, {case}"] = arm.by_stage[case]
    if not bars:
        return None
    series = {}
    for name in list(dict.fromkeys(name for bar in bars.values() for name in bar.stages_s))[:MOST_STAGES]:
        series[name] = [bar.stages_s.get(name, 0.0) for bar in bars.values()]
    totals = [bar.step_s for bar in bars.values()]
    rest = [max(total - sum(parts), 0.0) for total, *parts in zip(totals, *series.values(), strict=True)]
    if max(rest) > ROUNDING * max(totals):
        named_other = series.pop("other", [0.0] * len(bars))
        series["other"] = [named + unnamed for named, unnamed in zip(named_other, rest, strict=True)]
    scale, unit = time_unit(max(totals))
    layout = {
        "barmode": "stack",
        "showlegend": True,
        "legend": {"traceorder": "normal"},
        "xaxis": {"title": {"text": f"Mean time in a step ({unit})"}},
        "yaxis": rows_axis(list(bars)),
    }
    rows = []
    for name, *times in zip(bars, *series.values(), totals, strict=True):
        rows.append([name, *map(wording.seconds, times)])
    table = Table(["Variant", *series, "Whole step"], rows, "Mean time by stage")
    data = _bars(series, scale, unit)
    caption = "Where a step's time goes, in the median round."
    if any(sum(bar.stages_s.values()) > 1.01 * bar.step_s for bar in bars.values()):
        caption += " Some stages overlap, so they add up to more than their step."
    return Chart("Stages.", caption, data, layout, table, rows_height(len(rows)))


def memory(entry: Entry) -> Chart | None:
    known = {name for summary in entry.decision.summaries for name in summary.measures}
    names = [name for name, measure in MEASURES.items() if measure.unit == "bytes" and name in known]
    summaries = [summary for summary in entry.decision.summaries if summary.measures.keys() & set(names)]
    if not summaries:
        return None
    series, rows = {}, []
    for name in names:
        series[MEASURES[name].label] = [summary.measures.get(name, 0.0) for summary in summaries]
    for summary in summaries:
        rows.append([summary.name, *(figure(summary, name) for name in names)])
    scale, unit = (2**-30, "GiB") if max(map(max, series.values())) > 2**31 else (2**-20, "MiB")
    layout = {"xaxis": {"title": {"text": f"Peak ({unit})"}}, "yaxis": rows_axis([row[0] for row in rows])}
    table = Table(["Variant", *series], rows, "Peak memory")
    caption = "Loading includes warm-up. Host memory is resident memory."
    height = rows_height(len(rows)) + 4 * len(rows) * len(names)
    return Chart("Memory.", caption, _bars(series, scale, unit), layout, table, height)
