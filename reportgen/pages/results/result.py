"""One result in full: every candidate beside the baseline, with its evidence and how to reproduce it."""

from collections.abc import Iterator

from harness.analysis.verdict.decision import Verdict
from harness.analysis.verdict.rule import RULE_VERSION
from harness.present import verdicts, wording
from harness.present.rows import interaction_row, moved_rows
from harness.present.usage import in_brief
from harness.records.manifest import BASELINE, Variant
from harness.records.migrations import SCHEMA_VERSION
from harness.records.run import Run
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.grids import own_grid
from reportgen.catalogue.models import Model
from reportgen.catalogue.sweeps import measured_lines
from reportgen.charts import quality as quality_charts
from reportgen.charts import samples, steps, timing
from reportgen.charts.chart import Chart
from reportgen.charts.sweep import sweeps
from reportgen.html import Cell, Links, Table
from reportgen.pages.page import Page, Site
from reportgen.pages.results.downloads import downloads
from reportgen.pages.results.outputs import outputs, previews
from reportgen.tables import devices, external, loads
from reportgen.tables.configuration import configuration
from reportgen.tables.verdicts import acceptance_table, measures_table, reasons, speedup_cell, telling_measures

LOG_CHARACTERS = 3000


def _failure_logs(entry: Entry, name: str) -> list[tuple[Run, str]]:
    logs = []
    for run in entry.result.runs:
        found_its_limit = run.purpose == "capacity" and run.outcome == "out-of-memory"
        if run.variant == name and not run.ok and not found_its_limit and run.purpose != "long":
            logs.append((run, entry.logs.get(run.stem, "")[-LOG_CHARACTERS:]))
    return logs


def _candidate(entry: Entry, variant: Variant, verdict: Verdict, to: Links) -> dict[str, object]:
    manifest = entry.manifest
    cases = [[case, speedup_cell(speedup)] for case, speedup in verdict.cases.items() if not verdict.loads]
    moved = [{key: cell for key, cell in row.items() if key != "Candidate"} for row in moved_rows([verdict])]
    measures, command = None, ""
    if verdict.measures:
        measures = measures_table(entry.against(verdict), verdict, telling_measures(entry))
    if entry.measured and not variant.hypothesis:
        command = wording.in_folder(manifest, manifest.command_for(variant))
    return {
        "variant": variant,
        "verdict": verdict,
        "reasons": reasons(entry, verdict, to),
        "settings": in_brief(variant, manifest.baseline),
        "measures": measures,
        "commit_line": verdicts.commit_line(manifest, verdict, entry.decision.measure) if verdict.kept else "",
        "cases": Table(["Case", "Speedup"], cases, "Speedup by case"),
        "moved": Table.of(moved, "What moved"),
        "outputs": [outputs(entry, quality, verdict, to) for quality in entry.arm(variant.name).quality],
        "logs": _failure_logs(entry, variant.name),
        "command": command,
    }


def _search_table(entry: Entry) -> Table:
    tried: dict[str, set[int]] = {}
    too_big: dict[str, set[int]] = {}
    for run in entry.result.runs:
        if run.purpose == "capacity" and run.size:
            tried.setdefault(run.variant, set()).add(run.size)
            too_big.setdefault(run.variant, set())
            if not run.ok:
                too_big[run.variant].add(run.size)
    rows = [[name, _sizes(sizes - too_big[name]), _sizes(too_big[name])] for name, sizes in tried.items()]
    return Table(["Variant", "Fitted", "Did not fit"], rows, "Capacity search")


def _sizes(sizes: set[int]) -> str:
    return ", ".join(map(str, sorted(sizes)))


def _cases_table(entry: Entry) -> Table:
    rows = []
    for case in entry.manifest.cases:
        if case.inputs and not entry.manifest.is_listing:
            rows.append([Cell(case.name, "smoke" if case.smoke else ""), wording.settings(case.inputs)])
    return Table(["Case", "Inputs"], rows, "Cases", prose=["Inputs"])


def _charts(entry: Entry) -> list[Chart]:
    charts: list[Chart | None] = []
    for case in entry.manifest.gating_cases:
        charts += [steps.step_times(entry, case), steps.distribution(entry, case)]
    charts += [*samples.samples(entry), timing.stages(entry), timing.memory(entry)]
    return [chart for chart in charts if chart]


def _page(site: Site, model: Model, entry: Entry) -> Page:
    manifest, decision, to = entry.manifest, entry.decision, site.links(entry.address)
    device_tables = [devices.scaling_table(entry), devices.ranks_table(entry), devices.gpus_table(entry)]
    repeats = [quality for quality in entry.arm(BASELINE).quality if quality.reference == "repeat"]
    return site.page(
        entry.address,
        "result.md",
        manifest.name,
        listed=False,
        model=model,
        entry=entry,
        warnings=verdicts.all_warnings(decision),
        earlier_rule=bool(decision.candidates) and decision.rule_version < RULE_VERSION,
        table=None if manifest.is_listing else acceptance_table(entry, to),
        benchmarks=external.benchmarks_table(entry),
        files=external.files_table(entry),
        interactions=Table.of(map(interaction_row, decision.interactions), "Interactions"),
        loads=loads.measured_table(entry),
        sweeps=sweeps(measured_lines(entry), manifest.policy.goal),
        grid=own_grid(entry),
        speedups=timing.speedups(entry),
        frontier=quality_charts.frontier(entry),
        candidates=[_candidate(entry, variant, verdict, to) for variant, verdict in entry.rows],
        baseline=measures_table(decision.baseline, None, telling_measures(entry)),
        baseline_logs=_failure_logs(entry, BASELINE),
        baseline_outputs=[previews(entry, quality, to) for quality in repeats],
        charts=_charts(entry),
        search=_search_table(entry),
        devices=[table for table in device_tables if table],
        configuration=[*configuration(entry, manifest.variants[1:]), _cases_table(entry)],
        command=wording.in_folder(manifest, manifest.command),
        format_version=SCHEMA_VERSION,
    )


def pages(site: Site, model: Model, entry: Entry) -> Iterator[Page]:
    yield _page(site, model, entry)
    yield from downloads(entry)
