"""The raw samples in other tools' files."""

from harness.analysis.timing.measures import FAMILIES
from harness.analysis.timing.samples import case_of
from harness.records.run import Reported
from reportgen.catalogue.entry import Entry
from reportgen.charts.boxes import Spread, boxes
from reportgen.charts.chart import Chart

MOST_BOXES = 40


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
