"""Figures that we did not measure: imported benchmarks, and the gap to other engines."""

from harness.analysis.insights import gap
from harness.analysis.timing.measures import MEASURES
from harness.analysis.timing.samples import case_of
from harness.present import wording
from harness.present.rows import benchmark_rows
from reportgen.catalogue.answers import Answer
from reportgen.catalogue.entry import Entry
from reportgen.html import Cell, Table


def benchmarks_table(entry: Entry) -> Table:
    if entry.decision.load:  # the table by load has them
        return Table.of([], "Imported benchmarks")
    order = {case.name: index for index, case in enumerate(entry.manifest.all_cases)}
    named = []
    for benchmark in sorted(entry.result.benchmarks, key=lambda run: (order[run.case], run.variant, run.round)):
        name = benchmark.file if case_of(benchmark) == "default" else case_of(benchmark)
        if entry.manifest.candidates:
            name = f"{benchmark.variant}: {name}"
        named.append((name, benchmark))
    return Table.of(benchmark_rows(named), "Imported benchmarks")


def files_table(entry: Entry) -> Table:
    rows = []
    for benchmark in (benchmark for benchmark in entry.result.benchmarks if benchmark.file):
        stages = [f"{name} {wording.seconds(seconds)}" for name, seconds in benchmark.stages_s.items()]
        rows.append(
            {
                "File": Cell(benchmark.file, f"SHA-256 {benchmark.sha256[:16]}"),
                "Benchmark": "" if case_of(benchmark) == "default" else case_of(benchmark),
                "Producer": benchmark.producer,
                "Stages": ", ".join(stages),
                "Settings": wording.settings(benchmark.settings),
            }
        )
    return Table.of(rows, "Imported files", prose=["Settings"])


def _differences(differences: list[gap.Difference]) -> str:
    told, unknown = [], []
    for difference in differences:
        name = difference.condition.replace("_", " ")
        if difference.known:
            told.append(f"{name} {difference.there} there, {difference.here} here")
        else:
            unknown.append(name)
    if unknown:
        told.append(f"{wording.listing(unknown)} not known on both sides")
    return "; ".join(told) or "none known"


def _closed(found: gap.Gap) -> str:
    if found.closed is None:
        return wording.UNKNOWN
    return "all" if found.closed >= 1 else f"{found.closed:.0%}"


def _largest(gaps: list[gap.Gap]) -> str:
    if not gaps:
        return "The references share no measure with this result."
    largest = max(gaps, key=lambda found: found.left)
    if largest.left <= 1:
        return "No reference is ahead in any measure that both have."
    return (
        f"The largest gap left is in {wording.measure_name(largest.measure)}, where {largest.reference.name} is "
        f"{wording.ratio(largest.left)} as good."
    )


def gap_to_references(answer: Answer) -> dict[str, object] | None:
    """Each number carries what makes it less than like for like."""
    entry, manifest = answer.entry, answer.entry.manifest
    if not manifest.references:
        return None
    gaps = gap.gaps(manifest.references, entry.baseline, answer.summary)
    conditions = gap.conditions_of(entry.arm(answer.summary.name))
    rows = []
    for found in gaps:
        reference = found.reference
        trust = "imported" if reference.imported else "unverified"
        rows.append(
            {
                "Measure": MEASURES[found.measure].label,
                "Baseline": wording.measure(found.measure, found.baseline),
                "Optimized": wording.measure(found.measure, found.optimized) if answer.pick else "",
                "Reference": Cell(wording.measure(found.measure, found.target), f"{reference.name}, {trust}"),
                "Gap closed": _closed(found) if answer.pick else "",
                "Gap left": wording.ratio(found.left) if found.left > 1 else "none",
                "Differences": _differences(gap.differences(conditions, manifest.machine, reference)),
            }
        )
    table = Table.of(rows, "Gap to references", prose=["Differences"])
    return {"table": table, "finding": _largest(gaps), "references": manifest.references}
