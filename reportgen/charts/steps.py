"""Charts of one case's steps."""

import heapq
import itertools
from dataclasses import dataclass
from statistics import median

from harness.analysis.timing.measures import MEASURES
from harness.analysis.timing.samples import Sample, figure
from harness.present import wording
from harness.records.run import Run
from harness.records.steps import Phase, Steps
from reportgen.catalogue.entry import Entry
from reportgen.charts.boxes import Spread, boxes
from reportgen.charts.chart import GREY, Chart, Json, colour, extremes, label, time_unit
from reportgen.html import Table

BANDS = {"warmup": ("warm-up", 0.3), "fill": ("cache fill", 0.18)}
"""The phases that do not count, with their names and opacities."""


@dataclass(frozen=True)
class Stepped:
    """One variant's runs of the case."""

    name: str
    colour: int
    samples: list[Sample]

    @property
    def runs(self) -> list[Run]:
        return [sample.timed.run for sample in self.samples if sample.timed]


def _variants(entry: Entry, case: str) -> list[Stepped]:
    variants = []
    for index, arm in enumerate(entry.arms):
        samples = [sample for sample in arm.samples if sample.case == case and sample.timed]
        if samples and arm.basis == "rounds":
            variants.append(Stepped(arm.name, index, samples))
    return variants


def _title(entry: Entry, case: str, subject: str) -> str:
    return f"{subject}, case {case}." if len(entry.manifest.cases) > 1 else f"{subject}."


def _times(run: Run, phase: Phase) -> list[float]:
    return run.steps.in_phase(phase).seconds


def _traces(variant: Stepped, startup_at: int, scale: float, unit: str) -> list[Json]:
    by_step = list(zip(*(run.steps.seconds for run in variant.runs), strict=False))
    medians = [median(times) for times in by_step]
    shown = extremes(medians)
    style = {
        "type": "scatter",
        "name": label(variant.name),
        "legendgroup": str(variant.colour),
        "marker": {"color": colour(variant.colour), "size": 5},
        "hovertemplate": f"%{{y:.3~r}} {unit}",
    }
    line = {
        "mode": "lines+markers" if len(shown) < 60 else "lines",
        "x": shown,
        "y": [medians[step] * scale for step in shown],
        "line": {"width": 1.5},
    }
    # A median over rounds hides a stall in one of them, so those are drawn apart.
    stalls = [(max(times), step) for step, times in enumerate(by_step) if max(times) > 2 * medians[step]]
    apart = heapq.nlargest(20, stalls)
    if startup_s := figure("startup_s", variant.samples):
        apart.append((startup_s, startup_at))
    rings = {
        "x": [step for _, step in apart],
        "y": [seconds * scale for seconds, _ in apart],
        "showlegend": False,
        "mode": "markers",
        "marker": {"color": colour(variant.colour), "size": 8, "symbol": "circle-open"},
    }
    return [style | line, style | rings]


def _phases_row(variant: Stepped) -> dict[str, str]:
    warm_ups = [(run.case, median(times)) for run in variant.runs if (times := _times(run, "warmup"))]
    figures = {
        "Start-up": figure("startup_s", variant.samples),
        "Warm-up": MEASURES["step_s"].figure(warm_ups),
        "Cache fill": figure("fill_step_s", variant.samples),
        "Steady state": figure("step_s", variant.samples),
        "Slowest steady step": max(max(_times(run, "steady"), default=0) for run in variant.runs),
    }
    cells = {name: "" if seconds is None else wording.seconds(seconds) for name, seconds in figures.items()}
    return {"Variant": variant.name, **cells}


def _bands(steps: Steps) -> list[Json]:
    shapes, start = list[Json](), 0
    for phase, stretch in itertools.islice(itertools.groupby(step.phase for step in steps), 12):
        count = len(list(stretch))
        if phase in BANDS:
            name, opacity = BANDS[phase]
            shapes.append(
                {
                    "type": "rect",
                    "x0": start - 0.5,
                    "x1": start + count - 0.5,
                    "yref": "paper",
                    "y0": 0,
                    "y1": 1,
                    "layer": "below",
                    "fillcolor": GREY,
                    "opacity": opacity,
                    "line": {"width": 0},
                    "name": name,
                    "showlegend": name not in [shape["name"] for shape in shapes],
                }
            )
        start += count
    return shapes


def step_times(entry: Entry, case: str) -> Chart | None:
    if not (variants := _variants(entry, case)):
        return None
    steps = variants[0].runs[0].steps
    scale, unit = time_unit(median(steps.seconds))
    startup_at = -max(1, len(steps) // 5)
    data = [trace for variant in variants for trace in _traces(variant, startup_at, scale, unit)]
    ticks = range(0, len(steps), max(1, len(steps) // 5))
    layout = {
        "xaxis": {
            "title": {"text": "Step"},
            "zeroline": False,
            "showgrid": False,
            "tickvals": [startup_at, *ticks],
            "ticktext": ["start-up", *map(str, ticks)],
        },
        "yaxis": {
            "title": {"text": f"Time ({unit}, logarithmic)"},
            "type": "log",
            "minorloglabels": "complete",
            "nticks": 7,
        },
        "shapes": _bands(steps),
    }
    caption = "Medians over rounds. Rings are start-up, and stalls in a single round. Shaded steps do not count."
    table = Table.of(map(_phases_row, variants), "Median step time by phase")
    return Chart(_title(entry, case, "Step times"), caption, data, layout, table, 360)


def distribution(entry: Entry, case: str) -> Chart | None:
    spreads = []
    for variant in _variants(entry, case):
        if runs := [times for run in variant.runs if (times := _times(run, "steady"))]:
            spreads.append(Spread(variant.name, variant.colour, runs))
    if not spreads:
        return None
    return boxes(spreads, _title(entry, case, "Latency distribution"), "Steady steps of all rounds.")
