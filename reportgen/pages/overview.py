"""The answer for each model and use, at a glance."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import median

from harness.analysis.identity import series_of
from harness.present import wording
from harness.present.rows import measure_heading
from harness.records.manifest import namesakes
from reportgen.catalogue.answers import Answer, Use
from reportgen.catalogue.models import Model
from reportgen.html import Cell, Links, Table
from reportgen.pages.page import Page, Site
from reportgen.tables.answers import recommended_cell
from reportgen.tables.spreadsheet import results_csv
from reportgen.tables.verdicts import quality_cell, speedup_cell, when_cell


def _speed(answer: Answer, to: Links) -> Cell:
    entry, measure = answer.entry, answer.entry.decision.measure
    value = answer.summary.measures.get(measure)
    if answer.doubts or not value:
        return Cell(wording.UNKNOWN)
    heading = wording.in_sentence(measure_heading(entry.decision))
    return Cell(wording.measure(measure, value), heading, to(entry.address), value)


def _answer_row(model: Model, use: Use, to: Links) -> dict[str, object]:
    answer, entry, pick = use.answer, use.answer.entry, use.answer.pick
    card = f"{model.address}#{use.id}" if len(model.uses) > 1 else model.address
    about = [entry.manifest.task or entry.manifest.name, "" if entry.measured else entry.manifest.origin]
    cell = recommended_cell(answer, to)
    if use.harm:
        cell = dataclasses.replace(cell, note="; ".join(filter(None, [str(cell.note), "the latest commit does harm"])))
    return {
        "Model": Cell(model.name, ", ".join(word for word in about if word not in ("", model.name)), to(card)),
        "Recommended": cell,
        "Speedup": speedup_cell(pick.speedup, to(entry.anchor(pick.name))) if pick else wording.UNKNOWN,
        "Speed": _speed(answer, to),
        "Quality": quality_cell(pick) if pick else wording.UNKNOWN,
        "Hardware": Cell(entry.hardware, href=to(model.environment_address(entry.machine_id))),
        "Measured": when_cell(entry, to),
    }


def overview_table(site: Site, to: Links) -> Table:
    rows = [_answer_row(model, use, to) for model in site.catalogue.models for use in model.uses]
    return Table.of(rows, "Models", interactive=True)


def _namesakes(site: Site) -> list[str]:
    names = {model.name for model in site.catalogue.models}
    imported = [model.name for model in site.catalogue.models if model.listings]
    alike = dict.fromkeys(tuple(sorted([name, *found])) for name in imported if (found := namesakes({name}, names)))
    return [f"If {wording.listing(group)} are one model, import their files again with `--model`." for group in alike]


def _imports_row(model: Model, to: Links) -> dict[str, object]:
    benchmarks = [run.benchmark for run in model.imported if not run.replaced_by]
    repeats = defaultdict(list)
    for name, runs in series_of(model.imported).items():
        for run in (run for run in runs if "tokens_per_s" in run.benchmark.metrics):
            repeats[name, run.place].append(run.benchmark)
    sound = [same for same in repeats.values() if not any(each.counts.get("failed") for each in same)]
    rates = [median(each.metrics["tokens_per_s"] for each in same) for same in sound]
    failed = [benchmark.counts["failed"] for benchmark in benchmarks if "failed" in benchmark.counts]
    unknown = f"unknown in {len(benchmarks) - len(failed)}" if len(failed) < len(benchmarks) else ""
    machines = {wording.hardware(entry.manifest.machine) for entry in model.listings}
    best_rate = max(rates, default=None)
    return {
        "Model": Cell(model.name, href=to(model.address)),
        "Measured with": wording.listing(sorted({entry.manifest.workload for entry in model.listings})),
        "Hardware": wording.listing(sorted(machines), 3),
        "Benchmarks": Cell(len(benchmarks), order=len(benchmarks)),
        "Failed requests": Cell(sum(failed), unknown, order=sum(failed)) if failed else wording.UNKNOWN,
        "Best output throughput": Cell(wording.measure("tokens_per_s", best_rate), order=best_rate),
    }


def imports_table(site: Site, to: Links) -> Table:
    rows = [_imports_row(model, to) for model in site.catalogue.models if model.listings]
    return Table.of(rows, "Imported benchmarks", interactive=True)


def _latest(site: Site, to: Links) -> Table:
    """So that a run which has just ended is easy to find, even if it was too short to stand for its study."""
    entries = sorted(site.catalogue.entries, key=lambda entry: entry.manifest.created, reverse=True)[:8]
    models, rows = {model.name: model for model in site.catalogue.models}, []
    for entry in entries:
        statuses = Counter(wording.STATUS[verdict.status] for verdict in entry.decision.candidates)
        outcome = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        outcome = (outcome or entry.manifest.origin) if entry.manifest.complete else "unfinished"
        if models[entry.manifest.model].stale_paths(entry):
            outcome = "outdated" if statuses else f"{outcome}, outdated"
        name = Cell(entry.manifest.name, "shortened run" if entry.is_shortened else "", to(entry.address))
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
        imports=imports_table(site, to),
        latest=_latest(site, to),
        namesakes=_namesakes(site),
        damaged=site.catalogue.damaged,
    )
    yield Page(
        "results.csv",
        results_csv(((model, entry) for model in site.catalogue.models for entry in model.entries), site.cache),
    )
