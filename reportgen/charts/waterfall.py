"""From the baseline to the final state, one kept change at a time."""

import itertools

from harness.analysis.timing.measures import MEASURES
from harness.present import wording
from reportgen.catalogue.entry import Entry
from reportgen.charts.chart import GREY, STATUS_MARKS, Chart, rows_axis, rows_height, time_unit
from reportgen.html import Table


def waterfall(entry: Entry) -> Chart | None:
    measure = entry.decision.measure
    start = entry.decision.baseline.measures.get(measure)
    if not entry.manifest.is_chain or not entry.best or not start:
        return None
    up_to_the_pick = entry.manifest.variants.index(entry.manifest.variant(entry.best.name))
    kept = [v for v in entry.decision.candidates[:up_to_the_pick] if v.kept and measure in v.measures]
    levels = [start, *(verdict.measures[measure] for verdict in kept)]
    scale, unit = time_unit(start) if MEASURES[measure].unit == "s" else (1, "")
    names = ["baseline", *(verdict.name for verdict in kept), "final"]
    better = {"marker": {"color": STATUS_MARKS["recommended"]["color"]}}
    worse = {"marker": {"color": STATUS_MARKS["rejected"]["color"]}}
    rising, falling = (better, worse) if MEASURES[measure].higher_is_better else (worse, better)
    data = [
        {
            "type": "waterfall",
            "orientation": "h",
            "y": list(range(len(names))),
            "measure": ["absolute", *("relative" for _ in kept), "total"],
            "x": [
                start * scale,
                *((after - before) * scale for before, after in itertools.pairwise(levels)),
                0,
            ],
            "increasing": rising,
            "decreasing": falling,
            "totals": {"marker": {"color": GREY}},
            "connector": {"line": {"color": GREY, "width": 1}},
            "hoverinfo": "final",
        }
    ]
    layout = {
        "xaxis": {"title": {"text": f"{MEASURES[measure].label} {f'({unit})' if unit else ''}"}},
        "yaxis": rows_axis(names),
    }
    gains = [None, *(verdict.cumulative for verdict in kept)]
    rows = []
    for name, level, gain in zip(names, levels, gains, strict=False):
        rows.append([name, wording.measure(measure, level), wording.speedup(gain)])
    table = Table(["After", MEASURES[measure].label, "Against the baseline"], rows, "Waterfall")
    return Chart(
        "From baseline to final.",
        "The changes that were kept, up to the last Recommended one.",
        data,
        layout,
        table,
        rows_height(len(names)) - 20,
    )
