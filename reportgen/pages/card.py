"""The model card: what to run, on what hardware, and what it costs."""

import re
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from harness.analysis.loads import load_name
from harness.analysis.measures import MEASURES
from harness.errors import InputError
from harness.present import verdicts, wording
from harness.present.checks import headline
from harness.present.rows import memory_measure
from harness.records.manifest import BASELINE
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.catalogue.sweeps import imported_lines, measured_lines
from reportgen.charts import timing
from reportgen.charts.sweep import sweeps
from reportgen.html import Cell, Links, Table
from reportgen.pages.page import Page, Site
from reportgen.tables import external, loads
from reportgen.tables.verdicts import measures_table, quality_cell, speedup_cell

PEAKS = {"GPU memory": ("gpu_reserved_bytes", "gpu_load_bytes"), "memory": ("rss_bytes", "load_rss_bytes")}


def recommended_command(entry: Entry) -> str:
    manifest, variant = entry.manifest, entry.answer_variant
    if variant.usage and not manifest.baseline.not_run:
        return variant.usage
    if not entry.best:
        return wording.in_folder(manifest, manifest.command)
    if variant.revision:
        return f"git switch --detach {variant.revision[:12]}"
    return wording.in_folder(manifest, manifest.command_for(variant))


def _peaks(entry: Entry) -> list[str]:
    peaks = []
    for kind, names in PEAKS.items():
        if size := max(entry.answer.measures.get(name, 0) for name in names):
            peaks.append(f"{wording.size(size)} of {kind}")
    return peaks


def required_hardware(entry: Entry) -> str:
    variant, sentences = entry.answer_variant, []
    if needs := wording.needs(variant.requires):
        sentences.append(f"Needs {wording.listing(needs)}.")
    if not variant.not_run:
        group = entry.manifest.group_of(variant.name)
        measured = f"Measured on {wording.hardware(group.machine if group else entry.manifest.machine)}"
        if peaks := _peaks(entry):
            measured += f", using up to {wording.listing(peaks)}"
        sentences.append(f"{measured}.")
    return " ".join(sentences)


def _caveats(entry: Entry) -> list[str]:
    terms, caveats = entry.answer_variant.terms, []
    if terms.kind == "approximate":
        caveats.append(f"The output changes, within its limits. Approved: {terms.approved}")
    if entry.best:
        caveats += verdicts.notes(entry.best)
    if entry.measured and entry.measured.partial:
        caveats.append("This is a shortened run of the study.")
    if entry.manifest.source.dirty:
        caveats.append("The repository had uncommitted changes.")
    return caveats + verdicts.warnings(entry.decision) + verdicts.warnings(entry.answer)


def _opt_ins(entry: Entry, to: Links) -> Table:
    rows = []
    for variant, verdict in entry.rows:
        if verdict.status == "opt-in":
            rows.append(
                {
                    "Opt-in": Cell(variant.name, wording.settings(variant.changed), to(entry.anchor(variant.name))),
                    "Speedup": speedup_cell(verdict.speedup),
                    "Quality": quality_cell(verdict),
                    "The trade": verdicts.reasons(entry.manifest, verdict)[0],
                }
            )
    return Table.of(rows, "Opt-in settings", prose=["The trade"])


def _block(entry: Entry, to: Links) -> dict[str, object]:
    variant, before = entry.answer_variant, entry.side(BASELINE).settings
    headline_measures = [name for name, measure in MEASURES.items() if measure.headline]
    return {
        "entry": entry,
        "variant": variant,
        "verdict": entry.best,
        "summary": entry.answer,
        "memory": memory_measure(entry.answer),
        "quality": entry.best and headline(entry.best.checks),
        "settings": wording.settings(variant.changed),
        "fallback": wording.settings({name: before[name] for name in variant.changed if name in before}),
        "command": recommended_command(entry),
        "hardware": required_hardware(entry),
        "caveats": _caveats(entry),
        "opt_ins": _opt_ins(entry, to),
        "numbers": measures_table(entry.baseline, entry.best, headline_measures),
        "loads": loads.measured_table(entry),
        "sweeps": sweeps(measured_lines(entry), entry.manifest.policy.goal),
        "gap": external.gap_to_references(entry),
        "chart": timing.speedups(entry),
    }


def _notes(model: Model, folder: Path) -> Markup:
    """The user's own Markdown, as written. Its own title would repeat the card's."""
    names = {path.relative_to(folder).with_suffix("").as_posix().lower(): path for path in folder.rglob("*.md")}
    file = names.get(model.name.lower()) or names.get(model.name.lower().rpartition("/")[2])
    try:
        prose = file.read_text("utf-8-sig") if file else ""
    except UnicodeError:
        raise InputError(f"{file}: is not UTF-8 text; save it as UTF-8") from None
    return Markup(re.sub(r"\A(---\n.*?\n---\n)?\s*(# [^\n]*\n)?", "", prose, flags=re.DOTALL))


def _is_swept(entry: Entry) -> bool:
    return all(load_name(benchmark.settings) for benchmark in entry.result.imported)


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.measured:
        blocks = [_block(entry, site.links(model.address)) for entry in model.judged]
        lines = imported_lines(model.listings)
        imports = [
            (entry, None if lines and _is_swept(entry) else external.benchmarks_table(entry))
            for entry in model.listings
        ]
        notes = _notes(model, site.options.notes)
        yield site.page(
            model.address,
            "card.md",
            model.name,
            label="Model card",
            searchable=True,
            model=model,
            blocks=blocks,
            notes=notes,
            imports=imports,
            sweeps=sweeps(lines, {}),
            loads=loads.imported_table(lines),
        )
