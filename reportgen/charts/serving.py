"""Charts of imported benchmarks."""

from harness.analysis.measures import FAMILIES, MEASURES
from harness.analysis.pairing import CONDITIONS
from harness.present import wording
from harness.records.run import Reported
from reportgen.catalogue.entry import Entry, Model
from reportgen.charts.chart import Chart, Json, colour, label, time_unit
from reportgen.charts.timing import boxes
from reportgen.html import Table

LOADS = ("concurrency", "request_rate")


def samples(entry: Entry) -> list[Chart]:
    charts = []
    for family, words in FAMILIES.items():
        pooled: dict[str, list[float]] = {}
        for run in entry.result.runs:
            if run.reported and len(values := run.reported.samples_s.get(family, [])) > 1:
                name = f"{run.variant}: {run.case}".removesuffix(": default") if entry.manifest.candidates else run.case
                pooled.setdefault(name, []).extend(values)
        series = [(index + 1, name, values) for index, (name, values) in enumerate(pooled.items())][:40]
        if chart := boxes(series, f"Distribution of {words.replace('step', 'step times')}.", "The file's raw samples."):
            charts.append(chart)
    return charts


def sweeps(model: Model) -> list[Chart]:
    """Latency against throughput, with one line for runs that differ only in their load."""
    lines: dict[tuple[str, ...], dict[str, Reported]] = {}
    for entry in model.entries:
        for run in entry.result.runs:
            if (
                (report := run.reported)
                and run.ok
                and (load := [f"{k}={report.settings[k]}" for k in LOADS if k in report.settings])
            ):
                rest = [f"{k}={wording.setting(v)}" for k, v in report.settings.items() if k not in CONDITIONS]
                # Prompts of a like length, to one digit. Output lengths are the model's own, and vary more.
                length = report.settings.get("input_tokens")
                rest += [f"about {float(f'{length:.1g}'):,.0f} input tokens"] if isinstance(length, int) else []
                lines.setdefault((run.variant, report.producer, wording.hardware(entry.manifest.machine), *rest), {})[
                    ", ".join(load)
                ] = report
    lines = {key: points for key, points in lines.items() if len(points) > 1}
    reports = [report for points in lines.values() for report in points.values()]
    shared = set.intersection(*(set(report.metrics) for report in reports)) if reports else set()
    rate = next((name for name in ("tokens_per_s", "requests_per_s") if name in shared), None)
    names = {
        key: ", ".join(part for part in key if not all(part in other for other in lines)) or key[1] for key in lines
    }
    charts = []
    for latency in [name for name in ("ttft_s", "tpot_s", "request_s") if name in shared][:2] if rate else []:
        assert rate
        scale, unit = time_unit(max(report.metrics[latency] for report in reports))
        data: list[Json] = []
        rows = []
        for index, (key, points) in enumerate(lines.items()):
            ordered = sorted(
                points.items(),
                key=lambda point: [float(str(point[1].settings.get(k, 0)).replace("trace", "0")) for k in LOADS],
            )
            data.append(
                {
                    "type": "scatter",
                    "mode": "lines+markers",
                    "name": label(names[key], 60),
                    "marker": {"color": colour(index + 1), "size": 8},
                    "x": [r.metrics[rate] for _, r in ordered],
                    "y": [r.metrics[latency] * scale for _, r in ordered],
                    "hovertext": [label(load, 60) for load, _ in ordered],
                    "hoverinfo": "text+x+y",
                }
            )
            rows += [
                [names[key], load, *(wording.measure(m, r.metrics[m]) for m in (rate, latency))] for load, r in ordered
            ]
        layout = {
            "xaxis": {"title": {"text": MEASURES[rate].label}},
            "yaxis": {"title": {"text": f"{MEASURES[latency].label} ({unit})"}, "rangemode": "tozero"},
            "showlegend": True,
        }
        table = Table(["Series", "Load", MEASURES[rate].label, MEASURES[latency].label], rows, "Sweep")
        charts.append(
            Chart(
                f"{MEASURES[latency].label} against throughput.",
                "Imported. Each point is one load; lower and further right is better.",
                data,
                layout,
                table,
                360,
            )
        )
    return charts
