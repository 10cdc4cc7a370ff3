"""One measure of a model's baselines, result after result."""

import math
from dataclasses import dataclass

from harness.analysis.measures import MEASURES
from harness.analysis.verdict import Verdict
from harness.present import wording
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.charts.chart import STATUS_MARKS, Chart, Json, colour, label, time_unit
from reportgen.html import Table

MARKERS = {
    "paired gain": {**STATUS_MARKS["recommended"], "symbol": "triangle-up"},
    "paired regression": {**STATUS_MARKS["rejected"], "symbol": "triangle-down"},
    "software changed": {"color": "#b8860b", "symbol": "diamond-open"},
}


@dataclass(frozen=True)
class Mark:
    kind: str
    position: int
    value: float
    text: str


def paired_findings(entry: Entry) -> list[tuple[str, Verdict]]:
    """A setting that was slower is only a failed idea. A commit that was slower is a regression."""
    commits = [verdict for variant, verdict in entry.rows if variant.revision != entry.manifest.baseline.revision]
    gains = [verdict for verdict in commits if verdict.status == "recommended"]
    if not gains and entry.best:
        gains = [entry.best]
    regressions = [verdict for verdict in commits if verdict.gate.outcome == "slower"]
    return [("gain", verdict) for verdict in gains] + [("regression", verdict) for verdict in regressions]


def _marks(entries: list[Entry], measure: str, software: dict[str, str]) -> list[Mark]:
    marks = []
    for position, entry in enumerate(entries):
        if changes := software[entry.manifest.id]:
            marks.append(Mark("software changed", position, entry.decision.baseline.measures[measure], changes))
        for kind, verdict in paired_findings(entry):
            if measure == entry.decision.measure and measure in verdict.measures:
                text = f"{verdict.name}: {wording.speedup(verdict.speedup)}"
                marks.append(Mark(f"paired {kind}", position, verdict.measures[measure], text))
    return marks


def _marker_trace(kind: str, marks: list[Mark], scale: float) -> Json:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": kind,
        "marker": {**MARKERS[kind], "size": 13},
        "x": [mark.position for mark in marks],
        "y": [mark.value * scale for mark in marks],
        "hovertext": [label(mark.text, 120) for mark in marks],
        "hoverinfo": "text",
    }


def _commit(entry: Entry) -> str:
    manifest = entry.manifest
    return (manifest.baseline.revision or manifest.source.commit)[:7] or f"{manifest.created:%Y-%m-%d}"


def _layout(entries: list[Entry], unit: str) -> Json:
    ticks = list(range(0, len(entries), math.ceil(len(entries) / 8)))
    names = [label(_commit(entries[position])) for position in ticks]
    return {
        "xaxis": {"tickvals": ticks, "ticktext": names, "zeroline": False, "showgrid": False},
        "yaxis": {"title": {"text": unit}, "rangemode": "tozero"},
        "showlegend": True,
    }


def history(model: Model, measure: str, software: dict[str, str]) -> Chart | None:
    """`software` says, by result, which versions changed."""
    entries = [entry for entry in model.entries if measure in entry.decision.baseline.measures]
    if not entries:
        return None
    values = [entry.decision.baseline.measures[measure] for entry in entries]
    units = {"s": time_unit(max(values)), "bytes": (2**-20, "MiB")}
    scale, unit = units.get(MEASURES[measure].unit, (1, ""))
    data: list[Json] = []
    for index, stack in enumerate(model.stacks):
        if positions := [position for position, entry in enumerate(entries) if entry.stack_id == stack.id]:
            data.append(
                {
                    "type": "scatter",
                    "mode": "lines+markers",
                    "name": label(model.stack_name(stack), 48),
                    "marker": {"color": colour(index + 1)},
                    "x": positions,
                    "y": [values[position] * scale for position in positions],
                    "hovertext": [label(entries[position].manifest.name) for position in positions],
                    "hovertemplate": f"%{{hovertext}}: %{{y:.3~r}} {unit}<extra></extra>",
                }
            )
    marks = _marks(entries, measure, software)
    for kind in MARKERS:
        if chosen := [mark for mark in marks if mark.kind == kind]:
            data.append(_marker_trace(kind, chosen, scale))
    rows = []
    for entry, value in zip(entries, values, strict=True):
        hardware = wording.hardware(entry.manifest.machine)
        rows.append([_commit(entry), entry.manifest.name, hardware, wording.measure(measure, value)])
    title = MEASURES[measure].label
    caption = "The baseline of each result."
    if any(mark.kind != "software changed" for mark in marks):
        caption += " A triangle is a candidate measured beside it."
    table = Table(["Commit", "Study", "Stack", title], rows, title)
    return Chart(f"{title}.", caption, data, _layout(entries, unit), table, 280)
