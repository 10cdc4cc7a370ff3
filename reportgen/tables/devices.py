"""Tables of what each rank and each GPU did."""

from statistics import fmean, median

from harness.analysis import ranks
from harness.analysis.decide import counted_runs
from harness.analysis.measures import steady
from harness.present import wording
from reportgen.catalogue.entry import Entry
from reportgen.html import Table
from reportgen.tables import verdicts


def _peak(values: list[int | None]) -> str:
    return wording.measure("rss_bytes", max(filter(None, values), default=None))


def scaling_table(entry: Entry) -> Table:
    by_name, rows = {verdict.name: verdict for verdict in entry.decision.candidates}, []
    for variant in entry.manifest.variants if any(variant.ranks > 1 for variant in entry.manifest.variants) else []:
        verdict, uneven = by_name.get(variant.name), ranks.imbalance(counted_runs(entry.result, variant.name))
        rows.append(
            {
                "Variant": variant.name,
                "Ranks": variant.ranks,
                "Threads in each": entry.environment(variant.name).variables.get("OMP_NUM_THREADS", ""),
                "Speedup": verdicts.speedup_cell(verdict.speedup) if verdict else "",
                "Scaling efficiency": ranks.efficiency_text(verdict.scaling) if verdict and verdict.scaling else "",
                "Imbalance": "" if uneven is None else f"{uneven:.1%}",
            }
        )
    return Table.of(rows, "Scaling")


def ranks_table(entry: Entry) -> Table:
    rows = []
    for variant in entry.manifest.variants:
        runs = [run for run in counted_runs(entry.result, variant.name) if run.ranks and steady(run)]
        for number, own in enumerate(zip(*(run.ranks for run in runs), strict=True)):
            times = [rank.steps_s[index] for run, rank in zip(runs, own, strict=True) for index in steady(run)]
            stages = {name: fmean(rank.stages_s.get(name, 0) for rank in own) for name in own[0].stages_s}
            rows.append(
                {
                    "Variant": variant.name,
                    "Rank": number,
                    "Median step": wording.seconds(median(times)),
                    **{f"In {name}": wording.seconds(seconds) for name, seconds in stages.items()},
                    "Memory": _peak([rank.rss_bytes for rank in own]),
                    "GPU memory": _peak([rank.gpu_allocated_bytes for rank in own]),
                }
            )
    return Table.of(rows, "Ranks")


def gpus_table(entry: Entry) -> Table:
    rows = []
    for variant in entry.manifest.variants:
        for number, uses in enumerate(
            zip(*(run.gpus for run in counted_runs(entry.result, variant.name)), strict=False)
        ):
            sampled = [
                (use.utilization, use.clock_mhz) for use in uses if use.utilization is not None and use.clock_mhz
            ]
            rows.append(
                {
                    "Variant": variant.name,
                    "GPU": f"{number}: {uses[0].name}",
                    "Allocated": _peak([use.allocated_bytes for use in uses]),
                    "Reserved": _peak([use.reserved_bytes for use in uses]),
                    "Utilization": f"{fmean(busy for busy, _ in sampled):.0%}" if sampled else "",
                    "Clock": f"{fmean(clock for _, clock in sampled):,.0f} MHz" if sampled else "",
                    "Throttled by": wording.listing(sorted({cause for use in uses for cause in use.throttled})),
                }
            )
    return Table.of(rows, "GPUs")
