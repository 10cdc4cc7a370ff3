"""Cells and tables that several pages share."""

from collections.abc import Iterable

import pandas as pd
from markupsafe import Markup

from harness.analysis import acceptance
from harness.analysis.decide import command_for, failed_run
from harness.analysis.evidence import headline
from harness.analysis.measures import MEASURES
from harness.analysis.rule import RANK
from harness.present import wording
from harness.records.manifest import BASELINE, Manifest, Variant
from harness.records.verdict import Interval, Summary, Verdict
from reportgen.catalogue.entry import Entry
from reportgen.html import Cell, Table, badge, code, link, sentence, text
from reportgen.pages.page import Links


def status_cell(verdict: Verdict) -> Cell:
    return Cell(badge(verdict.status), order=RANK.index(verdict.status))


def speedup_cell(speedup: Interval | None, href: str | None = None) -> Cell:
    if not speedup:
        return Cell(wording.UNKNOWN)
    return Cell(wording.ratio(speedup.estimate), wording.bounds(speedup), href, speedup.estimate)


def measure_cell(summary: Summary, name: str) -> Cell:
    value = summary.measures.get(name)
    return Cell(wording.measure(name, value), order=value)


def quality_cell(verdict: Verdict) -> Cell:
    value, _, limit = headline(verdict.checks).partition(" (")
    return Cell(value, limit.removesuffix(")"))


def commit_text(manifest: Manifest) -> str:
    return manifest.source.commit[:8] + " + changes" * manifest.source.dirty


def when_cell(entry: Entry, to: Links) -> Cell:
    created = entry.manifest.created
    return Cell(f"{created:%Y-%m-%d}", commit_text(entry.manifest), to(entry.address), float(f"{created:%y%m%d}"))


def reason(entry: Entry, variant: Variant, verdict: Verdict, to: Links) -> Markup:
    """The deciding reason, with the log of a failure or the command that is still to be run."""
    first = verdict.reasons[0]
    if variant.not_run:
        return text(f"Not run here: {variant.not_run}. ") + code(command_for(entry.manifest, variant))
    if (run := failed_run(entry.result, variant.name)) and entry.file(f"logs/{run.stem}.log"):
        return text(first.partition(" (see logs/")[0] + ". ") + link("Log", to(f"{entry.address}logs/{run.stem}.txt"))
    return sentence(" ".join([first, *verdict.notes]))


def acceptance_table(entry: Entry, to: Links) -> Table:
    measure = entry.decision.measure

    def row(variant: Variant, summary: Summary) -> dict[str, object]:
        href, verdict = to(entry.anchor(variant.name)), summary if isinstance(summary, Verdict) else None
        settings = wording.settings(variant.changed)
        return {
            "Variant": Cell(variant.name, "" if settings == variant.name else settings, href),
            "Status": status_cell(verdict) if verdict else "",
            "Speedup": "not run here" if variant.not_run else speedup_cell(verdict.speedup, href) if verdict else "",
            "Cumulative": speedup_cell(verdict.cumulative) if verdict else "",
            MEASURES[measure].label: measure_cell(summary, measure),
            "Quality": quality_cell(verdict) if verdict else "",
            "Start-up": measure_cell(summary, "startup_s"),
            "Memory": measure_cell(summary, acceptance.memory_measure(summary)),
            "Reason": reason(entry, variant, verdict, to) if verdict else "",
        }

    rows = map(row, entry.manifest.variants, entry.summaries)
    return Table.of(rows, f"Acceptance table of {entry.manifest.name}", interactive=True, prose=["Reason"])


def telling_measures(entry: Entry) -> list[str]:
    """Every run has a request rate and gaps between outputs, which mostly restate its step time."""
    restating = {"requests_per_s", "gap_p95_s"} - {
        entry.decision.measure,
        *entry.manifest.policy.goal.model_dump(exclude_none=True),
    }
    return [name for name in MEASURES if name not in restating or not entry.manifest.steps]


def measures_table(baseline: Summary, candidate: Summary | None, only: Iterable[str] = MEASURES) -> Table:
    """Baseline and candidate side by side."""
    sides = [baseline, *([candidate] if candidate else [])]
    rows = [
        [MEASURES[name].label, *(wording.measure(name, side.measures.get(name)) for side in sides)]
        for name in only
        if any(name in side.measures for side in sides)
    ]
    return Table(["Measure", *("Baseline" if s.name == BASELINE else s.name for s in sides)], rows, "Measures")


def verdicts_csv(entries: Iterable[Entry]) -> str:
    """One row for each variant of each result, in seconds, bytes and rates per second."""
    records = []
    for entry in entries:
        manifest = entry.manifest
        shared = {
            "model": manifest.model,
            "study": manifest.name,
            "origin": manifest.origin,
            "result": manifest.id,
            "measured": f"{manifest.created:%Y-%m-%dT%H:%M:%SZ}",
            "commit": manifest.source.commit,
            "hardware": wording.hardware(manifest.machine),
        }
        for run in entry.result.runs if entry.is_listing else []:
            figures = {**run.reported.counts, **run.reported.metrics} if run.reported else {}
            records.append({name: _inert(value) for name, value in {**shared, "variant": run.case, **figures}.items()})
        for variant, summary in [] if entry.is_listing else zip(manifest.variants, entry.summaries, strict=True):
            verdict = summary if isinstance(summary, Verdict) else None
            speedup = verdict.speedup if verdict else None
            record = {
                **shared,
                "variant": variant.name,
                "settings": wording.settings(variant.changed),
                "status": verdict.status if verdict else "",
                "speedup": speedup and speedup.estimate,
                "speedup_low": speedup and speedup.low,
                "speedup_high": speedup and speedup.high,
                "quality": headline(verdict.checks) if verdict else "",
                "reasons": " ".join(verdict.reasons) if verdict else "",
                **summary.measures,
            }
            records.append({name: _inert(value) for name, value in record.items()})
    return pd.DataFrame(records).to_csv(index=False, float_format="%.12g", lineterminator="\n")


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@") else value
