"""The model card: what to run, on what hardware, and what it costs."""

import re
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup

from harness.analysis.timing.loads import load_name
from harness.analysis.timing.measures import MEASURES
from harness.errors import InputError
from harness.present import verdicts, wording
from harness.present.grid import picks_in_words
from harness.present.quality.checks import headline, quality_costs
from harness.present.rows import memory_measure
from harness.present.usage import changes
from harness.records.manifest import BASELINE
from reportgen.catalogue.answers import Answer, Use
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.grids import grid_of_use, grids_of, imported_grid
from reportgen.catalogue.models import Model
from reportgen.catalogue.sweeps import imported_lines, measured_lines
from reportgen.charts.sweep import sweeps
from reportgen.html import Cell, Links, Table
from reportgen.pages import meaning
from reportgen.pages.page import Page, Site
from reportgen.tables import external, loads
from reportgen.tables.answers import recommended_cell, use_label
from reportgen.tables.grid import grid_csv
from reportgen.tables.items import turned
from reportgen.tables.spreadsheet import results_csv
from reportgen.tables.verdicts import measures_table, opt_ins_table, speedup_cell, when_cell

HEADLINE_MEASURES = [name for name, measure in MEASURES.items() if measure.headline]


def _cost(answer: Answer) -> str:
    """Of a pick, which has no proven cost past the rule's margins."""
    assert answer.pick
    told = quality_costs(answer.pick.checks)
    if answer.variant.terms.kind == "approximate" and not told:
        told = ["the output changes, within its limits"]
    for delta in answer.pick.moved:
        if delta.gain.estimate < 1 and delta.moved:  # earlier rules listed some that had not
            before, after = (wording.measure(delta.measure, value) for value in (delta.baseline, delta.candidate))
            where = f" in case {delta.case}" if len(answer.pick.cases) > 1 and delta.case else ""
            told.append(f"{wording.measure_name(delta.measure)} goes from {before} to {after}{where}")
    cost = wording.listing(told, 4) or "none was measured"
    return f"{cost[0].upper()}{cost[1:]}."


def _caveats(answer: Answer) -> list[str]:
    entry, caveats = answer.entry, list(map(str, answer.losses))
    if answer.pick:
        caveats += [verdicts.pick(entry.decision), *verdicts.notes(answer.pick)]
    if approved := answer.pick and answer.variant.terms.approved:
        caveats.append(f"Approved: {approved}")
    if entry.measured and entry.measured.partial and not entry.measured.tried:
        caveats.append("This is a shortened run of the study.")
    if entry.manifest.source.dirty:
        caveats.append("The repository had uncommitted changes.")
    return list(filter(None, caveats + verdicts.warnings(entry.decision) + verdicts.warnings(answer.summary)))


def _other_studies(use: Use, to: Links) -> Table:
    rows = []
    for answer in use.others:
        entry = answer.entry
        rows.append(
            {
                "Study": Cell(entry.manifest.name, href=to(entry.address)),
                "What it measures": entry.manifest.description,
                "Its own outcome": recommended_cell(answer, to),
                "Against its own baseline": speedup_cell(answer.pick.speedup if answer.pick else None),
                "Measured": when_cell(entry, to),
            }
        )
    return Table.of(rows, "Other studies", prose=["What it measures"])


def _block(model: Model, use: Use, to: Links) -> dict[str, object]:
    answer, entry = use.answer, use.answer.entry
    block: dict[str, object] = {"use": use, "label": use_label(model, use), "others": _other_studies(use, to)}
    block["grid"] = grid_of_use(model, answer)
    if answer.doubts:
        return block | {"command": wording.in_folder(entry.manifest, entry.manifest.command)}
    return block | {
        "changes": changes(entry.arm(answer.summary.name), entry.arm(BASELINE)),
        "picks": "" if answer.pick else picks_in_words(entry.decision),
        "memory": memory_measure(answer.summary),
        "quality": answer.pick and headline(answer.pick.checks),
        "cost": answer.pick and _cost(answer),
        "numbers": measures_table(entry.baseline, answer.pick, HEADLINE_MEASURES),
        "turned": [s for quality in entry.arm(answer.summary.name).quality for s in turned(quality, answer.pick)]
        if answer.pick
        else [],
        "facts": meaning.facts(answer),
        "shares": meaning.stage_shares(answer),
        "sample": meaning.sample(answer, to),
        "caveats": _caveats(answer),
        "opt_ins": opt_ins_table(answer, to),
        "loads": loads.measured_table(entry),
        "sweeps": sweeps(measured_lines(entry), entry.manifest.policy.goal),
        "gap": external.gap_to_references(answer),
    }


def _search_words(model: Model) -> str:
    """The search splits only at spaces and hyphens, and would take a whole `org/name` or `key=value` for one word."""
    words = [*re.split(r"[\W_]+", model.name), "·"]
    for answer in model.judged:
        words += [answer.entry.manifest.name, answer.entry.hardware]
        for variant in answer.entry.manifest.variants:
            named = {**variant.changed, **variant.env}
            words += [variant.name, *named, *(wording.setting(value)[:40] for value in named.values())]
            words += [wording.settings({name: value})[:80] for name, value in named.items()]
            words.append(variant.why)
    for entry in model.listings:
        words += [entry.manifest.workload, entry.hardware]
    words += [line.name for line in imported_lines(model.listings)]
    return " ".join(dict.fromkeys(word for word in words if word != BASELINE))


def notes_file(model: Model, folder: Path) -> Path | None:
    names = {path.relative_to(folder).with_suffix("").as_posix().lower(): path for path in folder.rglob("*.md")}
    return names.get(model.name.lower()) or names.get(model.name.lower().rpartition("/")[2])


def _notes(file: Path | None) -> Markup:
    """The user's own Markdown, as written. Its own title would repeat the card's."""
    try:
        prose = file.read_text("utf-8-sig") if file else ""
    except UnicodeError:
        raise InputError(f"{file}: is not UTF-8 text; save it as UTF-8") from None
    return Markup(re.sub(r"\A(---\n.*?\n---\n)?\s*(# [^\n]*\n)?", "", prose, flags=re.DOTALL))


def _is_swept(entry: Entry) -> bool:
    return all(load_name(benchmark.settings) for benchmark in entry.result.imported)


def pages(site: Site, model: Model) -> Iterator[Page]:
    if not model.entries:
        return
    to, lines = site.links(model.address), imported_lines(model.listings)
    swept = [entry for entry in model.listings if lines and _is_swept(entry)]
    notes = _notes(notes_file(model, site.options.notes))
    yield site.page(
        model.address,
        "card.md",
        model.name,
        label="Model card",
        searchable=True,
        has_markdown=bool(notes),
        model=model,
        blocks=[_block(model, use, to) for use in model.uses],
        search_words=_search_words(model),
        notes=notes,
        imports=[(entry, external.benchmarks_table(entry)) for entry in model.listings if entry not in swept],
        swept=swept,
        imported_grid=imported_grid(model),
        sweeps=sweeps(lines, {}),
        loads=loads.imported_table(lines),
    )
    if grids := grids_of([model]):
        yield Page(f"{model.address}grid.csv", grid_csv(grids))
    if model.listings:
        yield Page(f"{model.address}imported.csv", results_csv(model.listings, site.cache))
