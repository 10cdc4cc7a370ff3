"""Tables of text, for the terminal, `summary.md` and generated blocks."""

from collections.abc import Mapping, Sequence

from harness.analysis.timing.measures import FAMILIES, MEASURES, STATISTICS, statistic_of
from harness.analysis.timing.pairing import Delta
from harness.analysis.verdict.decision import Decision, Interaction, Reference, Summary, Verdict
from harness.present import goals, wording
from harness.present.quality.checks import headline
from harness.records.manifest import Manifest, Variant
from harness.records.run import Reported

Row = dict[str, str]
INTERACTIONS = {"independent": "", "degrades": "degrades", "worse-than-a-part": "worse than one part alone"}
BY_LOAD = {
    "tokens_per_s": "Tokens",
    "ttft_s": "TTFT",
    "p99_ttft_s": "p99 TTFT",
    "tpot_s": "TPOT",
    "p99_itl_s": "p99 gap",
    "request_s": "Request",
    "goodput_per_s": "Good requests",
}
TELLING_TAILS = ("p99_ttft_s", "p99_tpot_s")


def memory_measure(summary: Summary) -> str:
    """What others cannot have is what is reserved. The pools of CUDA graphs are, without being allocated."""
    on_gpu = [name for name in ("gpu_reserved_bytes", "gpu_allocated_bytes") if name in summary.measures]
    return on_gpu[0] if on_gpu else "rss_bytes"


def figure(summary: Summary, name: str) -> str:
    return wording.measure(name, summary.measures.get(name))


def measure_heading(decision: Decision) -> str:
    label = MEASURES[decision.measure].label
    return f"{label} at {decision.load}" if decision.load else label


def load_rows(manifest: Manifest, decision: Decision) -> list[Row]:
    """Each variant at each load. Columns that nobody has are left out."""
    rows, goal = [], manifest.policy.goal
    loads = dict.fromkeys(load for summary in decision.summaries for load in summary.loads)
    known = {name for summary in decision.summaries for values in summary.loads.values() for name in values}
    names = [name for name in dict.fromkeys([*BY_LOAD, *goal, decision.measure]) if name in known]
    for load in loads:
        for summary in decision.summaries:
            if values := summary.loads.get(load):
                gain = summary.speedup_at(load) if isinstance(summary, Verdict) else None
                row = {"Load": load, "Variant": summary.name, "Speedup": wording.speedup(gain) if gain else ""}
                if goal:
                    row["Goal"] = goals.at_load(summary, load, goal)
                row |= {
                    BY_LOAD.get(name, MEASURES[name].label): wording.measure(name, values.get(name)) for name in names
                }
                if "failed" in known:
                    row["Failed"] = failures(values)
                rows.append(row)
    return rows


def failures(values: Mapping[str, float]) -> str:
    if "failed" not in values:
        return "unknown"
    return f"{values['failed']:,.0f} of {values['failed'] + values.get('completed', 0):,.0f}"


def acceptance_rows(manifest: Manifest, decision: Decision) -> list[Row]:
    def memory(summary: Summary) -> str:
        on_gpu = memory_measure(summary) != "rss_bytes"
        return figure(summary, memory_measure(summary)) + (" on the GPU" if on_gpu else "")

    def row(variant: Variant, summary: Summary) -> Row:
        cells = {
            "Variant": summary.name,
            "Status": "",
            "Speedup": "",
            "Cumulative": "",
            measure_heading(decision): figure(summary, decision.measure),
            "Quality": "",
            "Start-up": figure(summary, "startup_s"),
            "Memory": memory(summary),
        }
        if isinstance(summary, Verdict):
            cells["Status"] = wording.STATUS[summary.status]
            cells["Speedup"] = wording.speedup(summary.speedup)
            cells["Cumulative"] = wording.speedup(summary.cumulative)
            cells["Quality"] = str(headline(summary.checks))
        elif isinstance(summary, Reference):
            cells["Variant"] += " (reference)"
            cells |= {"Speedup": wording.speedup(summary.speedup), "Quality": str(headline(summary.checks))}
        if variant.not_run:
            cells["Speedup"] = "not run here"
        if not manifest.is_chain:
            del cells["Cumulative"]
        return cells

    return list(map(row, manifest.variants, decision.summaries))


def _is_in_the_grid(verdict: Verdict, delta: Delta) -> bool:
    """It only repeats the speedup in its case."""
    in_case = verdict.by_case.get(delta.case or "") if len(verdict.by_case) > 1 and not verdict.loads else None
    if not in_case or not in_case.speedup or MEASURES[delta.measure].resource:
        return False
    same_way = (delta.gain.estimate > 1) == (in_case.speedup.estimate > 1)
    return same_way and (delta.measure in in_case.measures or delta.measure.endswith("step_s"))


def moved_rows(verdicts: Sequence[Verdict]) -> list[Row]:
    """Every measure that moved, by candidate and case."""
    rows = []
    by_case = any(len({delta.case for delta in verdict.shifts}) > 1 for verdict in verdicts)
    for verdict in verdicts:
        for delta in (each for each in verdict.moved if not _is_in_the_grid(verdict, each)):
            row = {
                "Candidate": verdict.name,
                "Case": delta.case or "all",
                "Measure": MEASURES[delta.measure].label,
                "Before": wording.measure(delta.measure, delta.baseline),
                "After": wording.measure(delta.measure, delta.candidate),
                "Change": "better" if delta.gain.estimate > 1 else "worse",
                "Factor": wording.speedup(delta.gain) if delta.baseline and delta.candidate else "",
            }
            if not by_case:
                del row["Case"]
            rows.append(row)
    return rows


def plan_rows(manifest: Manifest) -> list[Row]:
    rows = []
    for variant in manifest.variants:
        note = ""
        if variant.reference:
            note = "a reference"
        if variant.hypothesis:
            note = "only a hypothesis"
        elif variant.not_run:
            note = f"not run here: {variant.not_run}"
        kind = "" if variant is manifest.baseline else variant.terms.kind
        settings = wording.settings(variant.changed or variant.settings)
        rows.append({"Variant": variant.name, "Settings": settings, "Kind": kind, "Note": note})
    return rows


def interaction_row(interaction: Interaction) -> Row:
    return {
        "Combination": interaction.name,
        "Parts": wording.listing(interaction.parts),
        "Against the product of their gains": wording.speedup(interaction.ratio),
        "Finding": INTERACTIONS[interaction.outcome],
    }


def _main_measures(benchmarks: Sequence[Reported]) -> list[str]:
    """Where a median is known, its mean and most of its tails are left out."""
    known = {name for benchmark in benchmarks for name in benchmark.metrics} - {"duration_s"}
    for family in FAMILIES:
        if (median := statistic_of(family, "median")) in known:
            known -= {statistic_of(family, statistic) for statistic in STATISTICS} - {median, *TELLING_TAILS}
    return [name for name in MEASURES if name in known]


def _counts(benchmarks: Sequence[Reported]) -> list[str]:
    known = {name for benchmark in benchmarks for name in benchmark.counts}
    if "completed" in known:  # that nobody counted the failures is worth a column
        known.add("failed")
    return [name for name in ("completed", "failed", "samples") if name in known]


def benchmark_rows(named: Sequence[tuple[str, Reported]]) -> list[Row]:
    """For each benchmark: its counts, and the main measures that any of them has."""
    benchmarks = [benchmark for _, benchmark in named]
    counts, measures = _counts(benchmarks), _main_measures(benchmarks)
    noted = any(benchmark.error or not benchmark.metrics for benchmark in benchmarks)
    rows = []
    for name, benchmark in named:
        row = {"Benchmark": name}
        for count in counts:
            row[count.capitalize()] = f"{benchmark.counts[count]:,}" if count in benchmark.counts else "unknown"
        for measure in measures:
            row[MEASURES[measure].label] = wording.measure(measure, benchmark.metrics.get(measure))
        if noted:
            row["Note"] = benchmark.error or ("" if benchmark.metrics else "not measured")
        rows.append(row)
    return rows
