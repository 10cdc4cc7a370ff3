"""Figures that we did not measure: imported benchmarks, and the gap to other engines."""

from harness.analysis import acceptance, gap
from harness.analysis.measures import MEASURES
from harness.present import wording
from reportgen.catalogue.entry import Entry
from reportgen.html import Cell, Table


def benchmarks_table(entry: Entry) -> Table:
    order = {case.name: index for index, case in enumerate(entry.manifest.cases)}
    runs = sorted(entry.result.runs, key=lambda run: (order[run.case], run.variant, run.round))
    several = len(entry.manifest.variants) > 1
    benchmarks = [
        (
            f"{run.variant}: " * several + (run.reported.file if run.case == "default" else run.case),
            run.reported,
            run.error,
        )
        for run in runs
        if run.reported
    ]
    return Table.of(acceptance.reported_rows(benchmarks), "Imported benchmarks")


def gap_to_references(entry: Entry) -> dict[str, object] | None:
    """Each number carries what makes it less than like for like."""
    references, baseline = entry.manifest.references, entry.decision.baseline
    if not references:
        return None
    optimized = entry.best[1] if entry.best else baseline
    gaps, ours = gap.gaps(entry.result, baseline, optimized), gap.conditions_of(entry.result, optimized.name)
    rows = []
    for found in gaps:
        reference = found.reference
        label = "imported" if reference.imported else "unverified"
        rows.append(
            {
                "Measure": MEASURES[found.measure].label,
                "Baseline": wording.measure(found.measure, found.baseline),
                "Optimized": wording.measure(found.measure, found.optimized) if entry.best else "",
                "Reference": Cell(wording.measure(found.measure, found.theirs), f"{reference.name}, {label}"),
                "Gap closed": wording.UNKNOWN
                if found.closed is None or not entry.best
                else "all"
                if found.closed >= 1
                else f"{found.closed:.0%}",
                "Gap left": wording.ratio(found.left) if found.left > 1 else "none",
                "Differences": "; ".join(gap.differences(ours, reference)) or "none known",
            }
        )
    largest = max(gaps, key=lambda found: found.left, default=None)
    if not largest:
        finding = "The references share no measure with this result."
    elif largest.left > 1:
        label = wording.in_sentence(MEASURES[largest.measure].label)
        finding = (
            f"The largest gap left is in {label}, where {largest.reference.name} is "
            f"{wording.ratio(largest.left)} as good."
        )
    else:
        finding = "No reference is ahead in any measure that both have."
    return {
        "table": Table.of(rows, "Gap to references", prose=["Differences"]),
        "finding": finding,
        "references": references,
    }
