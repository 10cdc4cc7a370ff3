"""The model card: what to run, on what hardware, and what it costs."""

import re
from collections.abc import Iterator

from markupsafe import Markup

from harness.analysis.timing.loads import load_name
from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.decision import Verdict
from harness.present import goals, verdicts, wording
from harness.present.grid import picks_in_words
from harness.present.quality.checks import headline
from harness.present.rows import memory_measure
from harness.records.remarks import RunWarning
from reportgen.catalogue.answers import Answer, Use
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.grids import grid_of_use, grids_of, imported_grid
from reportgen.catalogue.models import Model
from reportgen.catalogue.sweeps import imported_lines, measured_lines
from reportgen.charts.sweep import sweeps
from reportgen.html import Cell, Links, Table
from reportgen.pages import choices, meaning
from reportgen.pages.notes import notes_of
from reportgen.pages.page import Page, Site
from reportgen.tables import external, loads
from reportgen.tables.answers import recommended_cell, use_label
from reportgen.tables.grid import grid_csv
from reportgen.tables.items import turned
from reportgen.tables.spreadsheet import results_csv
from reportgen.tables.verdicts import measures_table, speedup_cell, when_cell

HEADLINE_MEASURES = [name for name, measure in MEASURES.items() if measure.headline]


def _warnings(answer: Answer) -> list[str]:
    """What libraries printed is only counted."""
    printed = [f for f in answer.summary.findings if isinstance(f, RunWarning) and re.match(r"[\w.]+: ", f.text)]
    own = [finding for finding in answer.summary.findings if finding not in printed]
    counted = [f"Libraries printed {wording.count(len(printed), 'warning')}, which the result quotes."]
    return verdicts.warnings(answer.entry.decision) + verdicts.told("warning", own) + counted * bool(printed)


def _caveats(answer: Answer) -> list[str]:
    entry, caveats = answer.entry, list(map(str, answer.losses))
    if answer.pick:
        caveats += [verdicts.pick(entry.decision) if answer.pick is entry.best else "", *verdicts.notes(answer.pick)]
    if approved := answer.pick and answer.variant.terms.approved:
        caveats.append(f"Approved: {approved}")
    if entry.is_shortened:
        caveats.append("This is a shortened run of the study.")
    if entry.manifest.source.dirty:
        caveats.append("The repository had uncommitted changes.")
    return list(filter(None, caveats + _warnings(answer)))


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


def _alternatives(answer: Answer) -> list[Verdict]:
    best = answer.entry.best
    return [*([best] if best and best is not answer.pick else []), *(verdict for _, verdict in answer.opt_ins)]


def _block(model: Model, use: Use, to: Links) -> dict[str, object]:
    answer, entry = use.answer, use.answer.entry
    block: dict[str, object] = {"use": use, "label": use_label(model, use), "others": _other_studies(use, to)}
    block["grid"] = grid_of_use(model, answer)
    if answer.doubts:
        return block | {"command": wording.in_folder(entry.manifest, entry.manifest.command)}
    return block | {
        "choice": choices.choice(entry, answer.summary, answer.usage),
        "alternatives": [choices.choice(entry, verdict) for verdict in _alternatives(answer)],
        "goal": goals.goal_in_words(entry.manifest.policy.goal),
        "baseline_goal": choices.choice(entry, entry.decision.baseline, answer.usage).goal,
        "baseline": choices.about_the_baseline(answer),
        "not_tried": choices.not_tried(model, answer),
        "picks": "" if answer.pick else picks_in_words(entry.decision),
        "memory": memory_measure(answer.summary),
        "quality": answer.pick and headline(answer.pick.checks),
        "numbers": measures_table(entry.baseline, answer.pick, HEADLINE_MEASURES),
        "turned": [s for quality in entry.arm(answer.summary.name).quality for s in turned(quality, answer.pick)]
        if answer.pick
        else [],
        "facts": meaning.facts(answer),
        "shares": meaning.stage_shares(answer),
        "sample": meaning.sample(answer, to),
        "caveats": _caveats(answer),
        "loads": loads.measured_table(entry),
        "sweeps": sweeps(measured_lines(entry), entry.manifest.policy.goal),
        "gap": external.gap_to_references(answer),
    }


def _search_lines(model: Model) -> list[str]:
    """A hit quotes its line. The search splits only at spaces and hyphens, so `org/name` and `key=value` come twice."""
    lines = [" ".join(re.split(r"[\W_]+", model.name))]
    for answer in model.judged:
        lines.append(f"{answer.entry.manifest.name} on {answer.entry.hardware}")
        for variant in answer.entry.manifest.candidates:
            named = {name: wording.setting(value)[:40] for name, value in {**variant.changed, **variant.env}.items()}
            settings = wording.listing([f"{name} to {value}" for name, value in named.items()])
            lines += [f"{variant.name} sets {settings}" if settings else variant.name, variant.why]
            lines += [f"{name}={value}" for name, value in named.items()]
    lines += [f"{entry.manifest.workload} on {entry.hardware}" for entry in model.listings]
    return list(filter(None, dict.fromkeys([*lines, *(line.name for line in imported_lines(model.imported))])))


def _is_swept(entry: Entry) -> bool:
    return all(load_name(benchmark.settings) for benchmark in entry.result.imported)


def pages(site: Site, model: Model) -> Iterator[Page]:
    if not model.entries:
        return
    to, lines = site.links(model.address), imported_lines(model.imported)
    swept = [entry for entry in model.listings if lines and _is_swept(entry)]
    notes = notes_of(site, model)
    yield site.page(
        model.address,
        "card.md",
        model.name,
        label="Model card",
        searchable=True,
        has_markdown=bool(notes.markdown),
        model=model,
        blocks=[_block(model, use, to) for use in model.uses],
        search_lines=_search_lines(model),
        notes=Markup(notes.markdown),
        imports=[(entry, external.benchmarks_table(entry)) for entry in model.listings if entry not in swept],
        swept=swept,
        replaced=sum(bool(run.replaced_by) for run in model.imported),
        imported_grid=imported_grid(model),
        sweeps=sweeps(lines, {}),
        loads=loads.imported_table(lines),
    )
    yield from notes.files
    if grids := grids_of([model]):
        yield Page(f"{model.address}grid.csv", grid_csv(grids))
    if model.listings:
        yield Page(f"{model.address}imported.csv", results_csv(((model, each) for each in model.listings), site.cache))
