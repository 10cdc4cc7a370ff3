"""The model card: what to run, on what hardware, and what it costs."""

import re
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from harness.analysis import acceptance
from harness.analysis.decide import command_for
from harness.errors import InputError
from harness.present import wording
from harness.records.verdict import Verdict
from reportgen.catalogue.entry import Entry, Model
from reportgen.charts import serving, timing
from reportgen.html import Cell, Table
from reportgen.pages.page import Links, Page, Site
from reportgen.tables import external, verdicts

HEADLINE_MEASURES = (
    "step_s",
    "p90_step_s",
    "ttft_s",
    "tpot_s",
    "fps",
    "tokens_per_s",
    "capacity",
    "startup_s",
    "first_output_s",
    "rss_bytes",
    "gpu_allocated_bytes",
)


def recommended_command(entry: Entry) -> str:
    manifest = entry.manifest
    variant = entry.best[0] if entry.best else manifest.baseline
    if manifest.baseline.not_run:
        return acceptance.in_folder(manifest, manifest.command)
    if manifest.origin != "measured":
        return manifest.command
    if variant.usage:
        return variant.usage
    if variant.revision and entry.best:
        return f"git switch --detach {variant.revision[:12]}"
    return acceptance.in_folder(manifest, command_for(manifest, variant) if entry.best else manifest.command)


def required_hardware(entry: Entry) -> str:
    variant, summary = entry.best or (entry.manifest.baseline, entry.decision.baseline)
    host = max(summary.measures.get(name, 0) for name in ("rss_bytes", "load_rss_bytes"))
    gpu = max(summary.measures.get(name, 0) for name in ("gpu_reserved_bytes", "gpu_load_bytes"))
    peaks = [f"{wording.size(size)} of {kind}" for size, kind in ((gpu, "GPU memory"), (host, "memory")) if size]
    needs = wording.needs(variant.requires)
    machine = entry.manifest.group_of(variant.name).machine
    measured = f"Measured on {wording.hardware(machine)}" + (
        f", using up to {wording.listing(peaks)}." if peaks else "."
    )
    return " ".join([f"Needs {wording.listing(needs)}."] * bool(needs) + [measured] * (not variant.not_run))


def _caveats(entry: Entry) -> list[str]:
    manifest = entry.manifest
    variant, summary = entry.best or (manifest.baseline, entry.decision.baseline)
    approval = f"The output changes, within its limits. Approved: {variant.terms.approved}"
    return [
        *([approval] if variant.terms.kind == "approximate" else []),
        *(entry.best[1].notes if entry.best else []),
        *(["This is a shortened run of the study."] if manifest.partial else []),
        *(["The repository had uncommitted changes."] if manifest.source.dirty else []),
        *entry.decision.warnings,
        *summary.warnings,
    ]


def _quality_tile(verdict: Verdict) -> dict[str, object]:
    cell = verdicts.quality_cell(verdict)
    figure = re.fullmatch(r"(.+?) (\S+(?: dB)?)", str(cell.value)) if cell.note else None
    metric, value = figure.groups() if figure else ("", cell.value)
    return {"metric": metric and f"Quality: {metric}", "value": value, "limit": cell.note}


def _block(entry: Entry, to: Links) -> dict[str, object]:
    variant, verdict = entry.best or (entry.manifest.baseline, None)
    summary = verdict or entry.decision.baseline
    before = entry.settings_of(entry.manifest.baseline)
    opt_ins: list[dict[str, object]] = [
        {
            "Opt-in": Cell(other.name, wording.settings(other.changed), to(entry.anchor(other.name))),
            "Speedup": verdicts.speedup_cell(judged.speedup),
            "Quality": verdicts.quality_cell(judged),
            "The trade": judged.reasons[0],
        }
        for other, judged in entry.rows
        if judged.status == "opt-in"
    ]
    return {
        "entry": entry,
        "variant": variant,
        "verdict": verdict,
        "summary": summary,
        "memory": acceptance.memory_measure(summary),
        "quality": verdict and _quality_tile(verdict),
        "settings": wording.settings(variant.changed),
        "fallback": wording.settings({name: before[name] for name in variant.changed if name in before}),
        "command": recommended_command(entry),
        "hardware": required_hardware(entry),
        "caveats": _caveats(entry),
        "opt_ins": Table.of(opt_ins, "Opt-in settings", prose=["The trade"]),
        "numbers": verdicts.measures_table(entry.decision.baseline, verdict, HEADLINE_MEASURES),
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


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.measured:
        blocks = [_block(entry, site.links(model.address)) for entry in model.judged]
        imports = [(entry, external.benchmarks_table(entry)) for entry in model.current if entry.is_listing]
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
            sweeps=serving.sweeps(model),
        )
