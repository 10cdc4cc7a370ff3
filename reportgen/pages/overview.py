"""Each model on each stack, at a glance."""

from collections import Counter
from collections.abc import Iterator

from harness.analysis.measures import MEASURES
from harness.present import wording
from reportgen.catalogue.entry import Entry
from reportgen.html import Cell, Table
from reportgen.pages.page import Links, Page, Site
from reportgen.tables import verdicts


def _note(entry: Entry) -> str:
    manifest = entry.manifest
    notes = {
        "not run here": manifest.baseline.not_run,
        "code changed since": entry.stale,
        "unfinished": not manifest.complete,
        manifest.origin: manifest.origin != "measured",
    }
    return next((note for note, holds in notes.items() if holds), "")


def overview_table(site: Site, to: Links) -> Table:
    rows: list[dict[str, object]] = []
    for model in site.catalogue.models:
        for entry in model.judged:
            manifest, measure = entry.manifest, entry.decision.measure
            variant, verdict = entry.best or (None, None)
            opt_ins = sum(verdict.status == "opt-in" for verdict in entry.decision.candidates)
            setting = Cell("the baseline", wording.count(opt_ins, "opt-in") if opt_ins else "")
            if variant:
                settings = wording.settings(variant.changed)
                setting = Cell(
                    variant.name, "" if settings == variant.name else settings, to(entry.anchor(variant.name))
                )
            value = (verdict or entry.decision.baseline).measures.get(measure)
            rows.append(
                {
                    "Model": Cell(model.name, manifest.name if manifest.name != model.name else "", to(model.address)),
                    "Stack": Cell(
                        wording.hardware(manifest.machine), href=to(model.environment_address(entry.stack_id))
                    ),
                    "Recommended": setting if entry.tried else wording.UNKNOWN,
                    "Speedup": verdicts.speedup_cell(verdict.speedup, to(entry.anchor(verdict.name)))
                    if verdict
                    else wording.UNKNOWN,
                    "Speed": Cell(
                        wording.measure(measure, value),
                        wording.in_sentence(MEASURES[measure].label) if value else "",
                        to(entry.address) if value else None,
                    ),
                    "Quality": verdicts.quality_cell(verdict) if verdict else wording.UNKNOWN,
                    "Measured": verdicts.when_cell(entry, to),
                    "Note": _note(entry),
                }
            )
    return Table.of(rows, "Models", interactive=True)


def _imports(site: Site, to: Links) -> Table:
    rows = []
    for model in site.catalogue.models:
        if entries := [entry for entry in model.current if entry.is_listing]:
            reports = [run.reported for entry in entries for run in entry.result.runs if run.reported]
            rates = [report.metrics["tokens_per_s"] for report in reports if "tokens_per_s" in report.metrics]
            failed = [report.counts["failed"] for report in reports if "failed" in report.counts]
            rows.append(
                {
                    "Model": Cell(model.name, href=to(model.address)),
                    "Measured with": wording.listing(sorted({entry.manifest.workload for entry in entries})),
                    "Hardware": wording.listing(
                        sorted({wording.hardware(entry.manifest.machine) for entry in entries}), 3
                    ),
                    "Benchmarks": Cell(len(reports), order=len(reports)),
                    "Failed requests": Cell(sum(failed), order=sum(failed)) if failed else wording.UNKNOWN,
                    "Best output throughput": Cell(wording.measure("tokens_per_s", max(rates)), order=max(rates))
                    if rates
                    else wording.UNKNOWN,
                }
            )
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
    yield Page(
        "results.csv", verdicts.verdicts_csv(entry for model in site.catalogue.models for entry in model.entries)
    )
