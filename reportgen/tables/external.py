"""Figures that we did not measure: imported benchmarks, and the gap to other engines."""

from harness.analysis.insights import gap, likeness
from harness.analysis.timing.measures import MEASURES
from harness.analysis.timing.samples import case_of
from harness.present import wording
from harness.present.grid import about_reference, differences
from harness.present.rows import benchmark_rows, memory_measure
from harness.records.manifest import External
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


def _closed(found: gap.Gap) -> str:
    if found.closed is None:
        return wording.UNKNOWN
    return "all" if found.closed >= 1 else f"{found.closed:.0%}"


def _left(found: gap.Gap) -> str:
    if found.elsewhere:
        return "other hardware"
    return wording.ratio(found.left) if found.left > 1 else "none"


def _largest(gaps: list[gap.Gap]) -> str:
    if not gaps:
        return "The references share no measure with this result."
    if not (here := [found for found in gaps if not found.elsewhere]):
        return "The references ran on other hardware, so no gap is worked out."
    largest = max(here, key=lambda found: found.left)
    if largest.left <= 1:
        return "No reference is ahead in any measure that both have."
    return (
        f"The largest gap left is in {wording.measure_name(largest.measure)}, where {largest.reference.name} is "
        f"{wording.ratio(largest.left)} as good."
    )


def gap_to_references(answer: Answer) -> dict[str, object] | None:
    """Each number carries what makes it less than like for like."""
    entry, manifest = answer.entry, answer.entry.manifest
    ours = entry.arm(answer.summary.name)
    conditions = likeness.conditions_of(ours) if manifest.references else {}
    references = [(each, likeness.differences(conditions, manifest.machine, each)) for each in manifest.references]
    beside = [each.name for each in entry.decision.references]
    for each in entry.decision.references:
        shown = {entry.decision.measure, "startup_s", memory_measure(each), *manifest.policy.goal}
        metrics = {name: value for name, value in each.measures.items() if name in shown and each.speedup}
        note = about_reference(each)
        references.append(
            (
                External(
                    name=each.name, source="measured in the same rounds", note=note, imported=True, metrics=metrics
                ),
                each.unlike,
            )
        )
    if not references:
        return None
    gaps = gap.gaps(references, entry.baseline, answer.summary)
    rows = []
    for found in gaps:
        reference = found.reference
        trust = "measured" if reference.name in beside else "imported" if reference.imported else "unverified"
        rows.append(
            {
                "Measure": MEASURES[found.measure].label,
                "Baseline": wording.measure(found.measure, found.baseline),
                "Optimized": wording.measure(found.measure, found.optimized) if answer.pick else "",
                "Reference": Cell(wording.measure(found.measure, found.target), f"{reference.name}, {trust}"),
                "Gap closed": _closed(found) if answer.pick else "",
                "Gap left": _left(found),
                "Differences": differences(found.unlike) or "none known",
            }
        )
    table = Table.of(rows, "Gap to references", prose=["Differences"])
    return {"table": table, "finding": _largest(gaps), "references": [each for each, _ in references]}
