"""A model's measures over commits. Machines drift, so only a paired measurement marks a gain or a regression."""

from collections.abc import Iterator

from harness.analysis.measures import MEASURES
from harness.present import wording
from harness.records.verdict import Verdict
from reportgen.catalogue.entry import Entry, Model, Stack
from reportgen.charts.chart import STATUS_MARKS, Chart, Json, colour, label, time_unit
from reportgen.html import Cell, Table
from reportgen.pages.page import Links, Page, Site
from reportgen.tables import verdicts

MARKS = {
    "gain": {**STATUS_MARKS["recommended"], "symbol": "triangle-up"},
    "regression": {**STATUS_MARKS["rejected"], "symbol": "triangle-down"},
    "software changed": {"color": "#b8860b", "symbol": "diamond-open"},
}


def _paired(entry: Entry) -> list[tuple[str, Verdict]]:
    """A setting that was slower is only a failed idea. A commit that was slower is a regression."""
    commits = [verdict for variant, verdict in entry.rows if variant.revision != entry.manifest.baseline.revision]
    gains = [verdict for verdict in commits if verdict.status == "recommended"] or (
        [entry.best[1]] if entry.best else []
    )
    return [*(("gain", v) for v in gains), *(("regression", v) for v in commits if v.gate.outcome == "slower")]


def _software_changes(stack: Stack) -> dict[str, str]:
    changes, before = {}, dict[str, str]()
    for entry in stack.entries:
        now = entry.software
        changed = [
            f"{name} {before[name]} → {version}"
            for name, version in now.items()
            if before.get(name, version) != version
        ]
        changes[entry.manifest.id], before = wording.listing(changed, 4), now or before
    return changes


def _chart(model: Model, measure: str, software: dict[str, str]) -> Chart | None:
    entries = [entry for entry in model.entries if measure in entry.decision.baseline.measures]
    if not entries:
        return None
    values = [entry.decision.baseline.measures[measure] for entry in entries]
    units = {"s": time_unit(max(values)), "bytes": (2**-20, "MiB")}
    scale, unit = units.get(MEASURES[measure].unit, (1, ""))
    data: list[Json] = []
    for index, stack in enumerate(model.stacks):
        if own := [at for at, entry in enumerate(entries) if entry.stack_id == stack.id]:
            data.append(
                {
                    "type": "scatter",
                    "mode": "lines+markers",
                    "name": label(model.stack_name(stack), 48),
                    "marker": {"color": colour(index + 1)},
                    "x": own,
                    "y": [values[at] * scale for at in own],
                    "hovertext": [label(entries[at].manifest.name) for at in own],
                    "hovertemplate": f"%{{hovertext}}: %{{y:.3~r}} {unit}<extra></extra>",
                }
            )
    marks = [
        ("software changed", at, values[at], software[e.manifest.id])
        for at, e in enumerate(entries)
        if software[e.manifest.id]
    ]
    marks += [
        (kind, at, verdict.measures[measure], f"{verdict.name}: {wording.speedup(verdict.speedup)}")
        for at, entry in enumerate(entries)
        for kind, verdict in _paired(entry)
        if measure == entry.decision.measure and measure in verdict.measures
    ]
    for kind, marker in MARKS.items():
        if chosen := [mark for mark in marks if mark[0] == kind]:
            data.append(
                {
                    "type": "scatter",
                    "mode": "markers",
                    "name": kind if kind.startswith("software") else f"paired {kind}",
                    "marker": {**marker, "size": 13},
                    "x": [mark[1] for mark in chosen],
                    "y": [mark[2] * scale for mark in chosen],
                    "hovertext": [label(mark[3], 120) for mark in chosen],
                    "hoverinfo": "text",
                }
            )
    names = [
        (entry.manifest.baseline.revision or entry.manifest.source.commit)[:7] or f"{entry.manifest.created:%Y-%m-%d}"
        for entry in entries
    ]
    ticks = list(range(0, len(entries), -(-len(entries) // 8)))
    layout = {
        "xaxis": {
            "tickvals": ticks,
            "ticktext": [label(names[at]) for at in ticks],
            "zeroline": False,
            "showgrid": False,
        },
        "yaxis": {"title": {"text": unit}, "rangemode": "tozero"},
        "showlegend": True,
    }
    rows = [
        [name, e.manifest.name, wording.hardware(e.manifest.machine), wording.measure(measure, v)]
        for name, e, v in zip(names, entries, values, strict=True)
    ]
    table = Table(["Commit", "Study", "Stack", MEASURES[measure].label], rows, MEASURES[measure].label)
    paired = any(kind != "software changed" for kind, *_ in marks)
    caption = "The baseline of each result." + " A triangle is a candidate measured beside it." * paired
    return Chart(f"{MEASURES[measure].label}.", caption, data, layout, table, 280)


def _row(entry: Entry, software: str, to: Links) -> dict[str, object]:
    measure = entry.decision.measure
    findings = [f"{kind}: {verdict.name}, {wording.speedup(verdict.speedup)}" for kind, verdict in _paired(entry)]
    return {
        "Measured": verdicts.when_cell(entry, to),
        "Study": entry.manifest.name,
        "Stack": wording.hardware(entry.manifest.machine),
        "Baseline": Cell(
            wording.measure(measure, entry.decision.baseline.measures.get(measure)),
            wording.in_sentence(MEASURES[measure].label),
        ),
        "Paired findings": "; ".join(findings),
        "Software changes": software,
    }


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.measured:
        address = f"{model.address}history/"
        software = {key: words for stack in model.stacks for key, words in _software_changes(stack).items()}
        measures = dict.fromkeys(
            [*(entry.decision.measure for entry in model.entries), "ttft_s", "startup_s", "rss_bytes"]
        )
        charts = [chart for measure in measures if (chart := _chart(model, measure, software))]
        rows = (_row(entry, software[entry.manifest.id], site.links(address)) for entry in reversed(model.entries))
        table = Table.of(rows, "Results", interactive=True, prose=["Paired findings", "Software changes"])
        yield site.page(address, "history.md", "History", model=model, charts=charts, table=table)
