"""Tables of what each rank and each GPU did."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import TypeVar

from harness.analysis.insights.ranks import imbalance
from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.decision import Verdict
from harness.present import wording
from harness.records.run import GpuUse, Rank, Run
from reportgen.catalogue.entry import Entry
from reportgen.html import Table
from reportgen.tables.verdicts import speedup_cell

T = TypeVar("T")


def _figure(name: str, parts: Sequence[tuple[Run, T]], read: Callable[[T], float | None]) -> float | None:
    """Of one rank or GPU, over rounds and cases as for a whole variant."""
    return MEASURES[name].figure((run.case, read(part)) for run, part in parts)


def _text(name: str, parts: Sequence[tuple[Run, T]], read: Callable[[T], float | None]) -> str:
    return wording.measure(name, _figure(name, parts, read))


def scaling_table(entry: Entry) -> Table:
    if all(variant.ranks == 1 for variant in entry.manifest.variants):
        return Table.of([], "Scaling")
    rows = []
    for arm, summary in zip(entry.arms, entry.decision.summaries, strict=True):
        row: dict[str, object] = {
            "Variant": arm.name,
            "Ranks": arm.variant.ranks,
            "Threads in each": entry.environment(arm.name).variables.get("OMP_NUM_THREADS", ""),
            **dict.fromkeys(("Speedup", "Scaling efficiency", "Imbalance"), ""),
        }
        if isinstance(summary, Verdict):
            row["Speedup"] = speedup_cell(summary.speedup)
            row["Scaling efficiency"] = wording.efficiency(summary.scaling) if summary.scaling else ""
        if (uneven := imbalance(arm.counted_runs)) is not None:
            row["Imbalance"] = f"{uneven:.1%}"
        rows.append(row)
    return Table.of(rows, "Scaling")


def _rank_cells(ranks: Sequence[tuple[Run, Rank]]) -> dict[str, str]:
    medians = []
    for run, rank in ranks:
        medians.append((run.case, median(rank.steps_s[index] for index in run.steady.indexes)))
    cells = {"Median step": wording.measure("step_s", MEASURES["step_s"].figure(medians))}
    for stage in ranks[0][1].stages_s:
        stage_s = MEASURES["mean_step_s"].figure((run.case, rank.stages_s.get(stage, 0)) for run, rank in ranks)
        cells[f"In {stage}"] = wording.measure("mean_step_s", stage_s)
    cells["Memory"] = _text("rss_bytes", ranks, lambda rank: rank.rss_bytes)
    cells["GPU memory"] = _text("gpu_allocated_bytes", ranks, lambda rank: rank.gpu_allocated_bytes)
    return cells


def ranks_table(entry: Entry) -> Table:
    rows: list[dict[str, object]] = []
    for arm in entry.arms:
        runs = [run for run in arm.counted_runs if run.ranks and run.steady]
        for number in range(min((len(run.ranks) for run in runs), default=0)):
            ranks = [(run, run.ranks[number]) for run in runs]
            rows.append({"Variant": arm.name, "Rank": number, **_rank_cells(ranks)})
    return Table.of(rows, "Ranks")


def _gpu_cells(uses: Sequence[tuple[Run, GpuUse]]) -> dict[str, str]:
    clock_mhz = _figure("gpu_utilization", uses, lambda use: use.clock_mhz)
    return {
        "Allocated": _text("gpu_allocated_bytes", uses, lambda use: use.allocated_bytes),
        "Reserved": _text("gpu_reserved_bytes", uses, lambda use: use.reserved_bytes),
        "Utilization": _text("gpu_utilization", uses, lambda use: use.utilization),
        "Clock": f"{clock_mhz:,.0f} MHz" if clock_mhz else "",
        "Throttled by": wording.listing(sorted({cause for _, use in uses for cause in use.throttled})),
    }


def gpus_table(entry: Entry) -> Table:
    rows = []
    for arm in entry.arms:
        runs = arm.counted_runs
        for number in range(min((len(run.gpus) for run in runs), default=0)):
            uses = [(run, run.gpus[number]) for run in runs]
            rows.append({"Variant": arm.name, "GPU": f"{number}: {runs[0].gpus[number].name}", **_gpu_cells(uses)})
    return Table.of(rows, "GPUs")
