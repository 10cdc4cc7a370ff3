"""Each model on each stack, at a glance."""

from collections import Counter
from collections.abc import Iterator

from harness.present import wording
from harness.present.rows import measure_heading
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.html import Cell, Links, Table
from reportgen.pages.page import Page, Site
from reportgen.tables.spreadsheet import results_csv
from reportgen.tables.verdicts import quality_cell, speedup_cell, variant_cell, when_cell


def _note(entry: Entry) -> str:
    if entry.manifest.baseline.not_run:
        return "not run here"
    if entry.stale:
        return "code changed since"
    if not entry.manifest.complete:
        return "unfinished"
    return "" if entry.measured else entry.manifest.origin


def _recommended(entry: Entry, to: Links) -> Cell:
    if entry.best:
        return variant_cell(entry, entry.answer_variant, to)
    if not entry.tried:
        return Cell(wording.UNKNOWN)
    opt_ins = sum(verdict.status == "opt-in" for verdict in entry.decision.candidates)
    return Cell("the baseline", wording.count(opt_ins, "opt-in") if opt_ins else "")


def _speed(entry: Entry, to: Links) -> Cell:
    measure = entry.decision.measure
    if value := entry.answer.measures.get(measure):
        return Cell(
            wording.measure(measure, value),
            wording.in_sentence(measure_heading(entry.decision)),
            to(entry.address),
            value,
        )
    return Cell(wording.UNKNOWN)


def _answer_row(model: Model, entry: Entry, to: Links) -> dict[str, object]:
    manifest, best = entry.manifest, entry.best
    return {
        "Model": Cell(model.name, "" if manifest.name == model.name else manifest.name, to(model.address)),
        "Stack": Cell(wording.hardware(manifest.machine), href=to(model.environment_address(entry.stack_id))),
        "Recommended": _recommended(entry, to),
        "Speedup": speedup_cell(best.speedup, to(entry.anchor(best.name))) if best else wording.UNKNOWN,
        "Speed": _speed(entry, to),
        "Quality": quality_cell(best) if best else wording.UNKNOWN,
        "Measured": when_cell(entry, to),
        "Note": _note(entry),
    }


def overview_table(site: Site, to: Links) -> Table:
    rows = [_answer_row(model, entry, to) for model in site.catalogue.models for entry in model.judged]
    return Table.of(rows, "Models", interactive=True)


def _imports_row(model: Model, to: Links) -> dict[str, object]:
    benchmarks = [benchmark for entry in model.listings for benchmark in entry.result.benchmarks]
    sound = [benchmark for benchmark in benchmarks if not benchmark.counts.get("failed")]
    rates = [benchmark.metrics["tokens_per_s"] for benchmark in sound if "tokens_per_s" in benchmark.metrics]
    failed = [benchmark.counts["failed"] for benchmark in benchmarks if "failed" in benchmark.counts]
    machines = {wording.hardware(entry.manifest.machine) for entry in model.listings}
    best_rate = max(rates, default=None)
    return {
        "Model": Cell(model.name, href=to(model.address)),
        "Measured with": wording.listing(sorted({entry.manifest.workload for entry in model.listings})),
        "Hardware": wording.listing(sorted(machines), 3),
        "Benchmarks": Cell(len(benchmarks), order=len(benchmarks)),
        "Failed requests": Cell(sum(failed), order=sum(failed)) if failed else wording.UNKNOWN,
        "Best output throughput": Cell(wording.measure("tokens_per_s", best_rate), order=best_rate),
    }


def _imports(site: Site, to: Links) -> Table:
    rows = [_imports_row(model, to) for model in site.catalogue.models if model.listings]
    return Table.of(rows, "Imported benchmarks", interactive=True)


def _latest(site: Site, to: Links) -> Table:
    """So that a run which has just ended is easy to find, even if it was too short to stand for its study."""
    entries = sorted(site.catalogue.entries, key=lambda entry: entry.manifest.created, reverse=True)[:8]
    rows = []
    for entry in entries:
        statuses = Counter(wording.STATUS[verdict.status] for verdict in entry.decision.candidates)
        outcome = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        outcome = outcome or entry.manifest.origin
        name = Cell(entry.manifest.name, href=to(entry.address))
        rows.append([name, entry.manifest.model, f"{entry.manifest.created:%Y-%m-%d %H:%M}", outcome])
    return Table(["Result", "Model", "Time (UTC)", "Verdicts"], rows, "Latest results", prose=["Verdicts"])


def pages(site: Site) -> Iterator[Page]:
    to = site.links("")
    table = overview_table(site, to)
    yield site.page(
        "",
        "overview.md",
        "Performance",
        label="Overview",
        searchable=True,
        table=table,
        imports=_imports(site, to),
        latest=_latest(site, to),
        damaged=site.catalogue.damaged,
    )
    yield Page("results.csv", results_csv(entry for model in site.catalogue.models for entry in model.entries))
