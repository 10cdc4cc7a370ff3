"""Charts of imported benchmarks."""

from harness.analysis.conditions import CONDITIONS
from harness.analysis.measures import FAMILIES, MEASURES
from harness.analysis.samples import case_of
from harness.present import wording
from harness.records.run import Reported
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.charts.boxes import Spread, boxes
from reportgen.charts.chart import Chart, Json, colour, label, time_unit
from reportgen.html import Table

LOADS = ("concurrency", "request_rate")
MOST_BOXES = 40
Line = dict[str, Reported]
"""Runs that differ only in their load, by that load."""


def _series_name(entry: Entry, benchmark: Reported) -> str:
    case = case_of(benchmark)
    if not entry.manifest.candidates:
        return case
    return benchmark.variant if case == "default" else f"{benchmark.variant}: {case}"


def samples(entry: Entry) -> list[Chart]:
    charts = []
    for family, words in FAMILIES.items():
        runs: dict[str, list[list[float]]] = {}
        for benchmark in entry.result.benchmarks:
            if len(values := benchmark.samples_s.get(family, [])) > 1:
                runs.setdefault(_series_name(entry, benchmark), []).append(values)
        spreads = [Spread(name, index + 1, times) for index, (name, times) in enumerate(runs.items())]
        title = "step times" if family == "step" else words
        if spreads:
            charts.append(boxes(spreads[:MOST_BOXES], f"Distribution of {title}.", "The file's raw samples."))
    return charts


def _line_key(entry: Entry, benchmark: Reported) -> tuple[str, ...]:
    key = [benchmark.variant, benchmark.producer, wording.hardware(entry.manifest.machine)]
    key += [wording.settings({name: value}) for name, value in benchmark.settings.items() if name not in CONDITIONS]
    # Prompts of a like length, to one digit. Output lengths are the model's own, and vary more.
    if isinstance(length := benchmark.settings.get("input_tokens"), int):
        key.append(f"about {float(f'{length:.1g}'):,.0f} input tokens")
    return tuple(key)


def _lines(model: Model) -> list[tuple[str, Line]]:
    """Each is named for what tells it from the others."""
    lines: dict[tuple[str, ...], Line] = {}
    for entry in model.entries:
        for benchmark in entry.result.benchmarks:
            load = wording.settings({name: benchmark.settings[name] for name in LOADS if name in benchmark.settings})
            if load and not benchmark.error:
                lines.setdefault(_line_key(entry, benchmark), {})[load] = benchmark
    lines = {key: line for key, line in lines.items() if len(line) > 1}
    shared = set.intersection(*map(set, lines)) if lines else set()
    named = []
    for key, line in lines.items():
        producer = key[1]
        named.append((", ".join(part for part in key if part not in shared) or producer, line))
    return named


def _load(benchmark: Reported) -> list[float]:
    return [float(str(benchmark.settings.get(name, 0)).replace("trace", "0")) for name in LOADS]


def _sweep(lines: list[tuple[str, Line]], rate: str, latency: str) -> Chart:
    scale, unit = time_unit(max(run.metrics[latency] for _, line in lines for run in line.values()))
    data: list[Json] = []
    rows = []
    for index, (name, line) in enumerate(lines):
        points = dict(sorted(line.items(), key=lambda point: _load(point[1])))
        data.append(
            {
                "type": "scatter",
                "mode": "lines+markers",
                "name": label(name, 60),
                "marker": {"color": colour(index + 1), "size": 8},
                "x": [run.metrics[rate] for run in points.values()],
                "y": [run.metrics[latency] * scale for run in points.values()],
                "hovertext": [label(load, 60) for load in points],
                "hoverinfo": "text+x+y",
            }
        )
        for load, run in points.items():
            figures = [wording.measure(measure, run.metrics[measure]) for measure in (rate, latency)]
            rows.append([name, load, *figures])
    layout = {
        "xaxis": {"title": {"text": MEASURES[rate].label}},
        "yaxis": {"title": {"text": f"{MEASURES[latency].label} ({unit})"}, "rangemode": "tozero"},
        "showlegend": True,
    }
    table = Table(["Series", "Load", MEASURES[rate].label, MEASURES[latency].label], rows, "Sweep")
    caption = "Imported. Each point is one load; lower and further right is better."
    return Chart(f"{MEASURES[latency].label} against throughput.", caption, data, layout, table, 360)


def sweeps(model: Model) -> list[Chart]:
    """Latency against throughput."""
    lines = _lines(model)
    known = [set(run.metrics) for _, line in lines for run in line.values()]
    shared = set.intersection(*known) if known else set()
    rates = [name for name in ("tokens_per_s", "requests_per_s") if name in shared]
    latencies = [name for name in ("ttft_s", "tpot_s", "request_s") if name in shared]
    return [_sweep(lines, rates[0], latency) for latency in latencies[:2] if rates]
