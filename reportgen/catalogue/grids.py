"""Which results, and which imported figures, make up a grid."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from harness.analysis.identity import Labels, Listed, series_names, telling
from harness.analysis.timing.conditions import CONDITIONS, LENGTHS, same_condition
from harness.analysis.timing.loads import load_name, weight
from harness.analysis.timing.measures import MEASURES, deciding_measure
from harness.analysis.timing.samples import Sample, case_of, figure, sample_of_benchmark
from harness.analysis.verdict.cases import figures_by_case, spread_of
from harness.analysis.verdict.decision import Decision, InCase, Verdict
from harness.present import wording
from harness.present.grid import Cell, Grid, Row, crossover, rows_of
from harness.records.base import Settings
from harness.records.interval import Interval
from harness.records.manifest import BASELINE
from harness.records.policy import Policy
from harness.stats import intervals
from harness.thresholds import THRESHOLDS
from reportgen.catalogue.answers import DOUBTS, Answer
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model

OF_THE_WORK = re.compile(r"^setting .*(batch_size|dataset|_len|length|depth|shape|frames|height|width|steps)")
"""Imported settings that say what was run, and not how."""


def _with_cases(entry: Entry) -> Decision:
    """An earlier rule judged no case alone. What it kept wins wherever it clears the bar by most."""
    decision, manifest = entry.decision, entry.manifest
    if decision.baseline.by_case or manifest.is_chain or decision.measure == "capacity":
        return decision
    cases, summaries = entry.arms[0].cases, []
    for arm, summary in zip(entry.arms, decision.summaries, strict=True):
        by_case = figures_by_case(arm, cases, decision.measure)
        for case in by_case if isinstance(summary, Verdict) else ():
            assert isinstance(summary, Verdict)
            speedup = summary.cases.get(case) if cases[1:] else summary.speedup
            judged = {"speedup": speedup, "status": summary.status, "finding": summary.findings[0]}
            by_case[case] = by_case[case].model_copy(update=judged)
        summaries.append(summary.model_copy(update={"by_case": by_case}))
    picks, winners = dict.fromkeys(cases, BASELINE), {}
    for case in cases:
        kept = {s.name: s.by_case.get(case, InCase()).speedup for s in summaries if isinstance(s, Verdict) and s.kept}
        gains = {name: gain.estimate for name, gain in kept.items() if gain and gain.above(manifest.policy.min_speedup)}
        if decision.pick in gains:
            picks[case], winners[case] = decision.pick, [decision.pick, *decision.equals]
        elif gains:
            winners[case] = [max(gains, key=gains.__getitem__)]
    update = {"baseline": summaries[0], "candidates": summaries[1:], "picks": picks, "winners": winners}
    return decision.model_copy(update=update)


def own_rows(entry: Entry) -> list[Row]:
    place = {"Model": entry.manifest.model, "Hardware": entry.hardware, "Study": entry.manifest.name}
    return [dataclasses.replace(r, labels={**place, **r.labels}) for r in rows_of(entry.manifest, _with_cases(entry))]


def own_grid(entry: Entry) -> Grid:
    return Grid(own_rows(entry), list(map(crossover, entry.decision.crossovers)))


class Imported(NamedTuple):
    """The runs of one workload on one machine."""

    labels: Labels
    settings: Settings
    columns: dict[str, list[Sample]]


def _imported(model: Model) -> list[Imported]:
    runs = [run for run in model.imported if not run.replaced_by]
    of_the_work = [*LENGTHS, *sorted({name for run in runs for name in run.labels if OF_THE_WORK.match(name)})]

    def place(run: Listed) -> tuple[str, str, str]:
        load, case = load_name(run.benchmark.settings), case_of(run.benchmark)
        work = ", ".join(filter(None, [*map(run.labels.get, of_the_work), "" if load else run.labels["tool"]]))
        return wording.hardware(run.manifest.machine), load or ("" if case == "default" else case), work

    columns = series_names(runs, telling(runs, place, ["hardware", *of_the_work]))
    rows: dict[tuple[str, str, str], Imported] = {}
    for run in sorted(runs, key=lambda run: (run.labels["hardware"], weight(run.benchmark.settings))):
        heading = dict(zip(("Hardware", "Benchmark", "Workload"), place(run), strict=True))
        row = rows.setdefault(place(run), Imported(heading, run.benchmark.settings, defaultdict(list)))
        row.columns[columns[run]].append(sample_of_benchmark(run.benchmark))
    return list(rows.values())


def _gain(measure: str, before: Sequence[Sample], after: Sequence[Sample]) -> Interval | None:
    sides = [[value for sample in side if (value := sample.values.get(measure))] for side in (before, after)]
    return intervals.unpaired(*(sides[::-1] if MEASURES[measure].higher_is_better else sides)) if all(sides) else None


def _imported_cell(samples: Sequence[Sample], measure: str, first: Sequence[Sample]) -> Cell:
    if (value := figure(measure, samples)) is None:
        return Cell(note="has no such figure")
    failed = sum(sample.counts.get("failed", 0) for sample in samples)
    speedup = None if samples is first else _gain(measure, first, samples)
    figures = InCase(measures={measure: value}, interval=spread_of(samples, measure), speedup=speedup)
    return Cell(figures, note=f"{wording.count(failed, 'request')} failed" if failed else "")


def _imported_row(row: Imported, order: Sequence[str]) -> Row:
    """Its ratios are to its first column. A winner needs as many runs as a verdict does, and the usual bar."""
    columns = {name: row.columns[name] for name in order if name in row.columns}
    known = {name for samples in columns.values() for sample in samples for name in sample.values}
    measure = deciding_measure("throughput" if load_name(row.settings) else "latency", known)
    cells = {name: _imported_cell(samples, measure, next(iter(columns.values()))) for name, samples in columns.items()}
    sound = [name for name, cell in cells.items() if not cell.note]
    for name in sound if sound[1:] else ():
        gains = [_gain(measure, columns[other], columns[name]) for other in sound if other != name]
        if all(gain and gain.rounds >= THRESHOLDS.rounds.least and gain.above(Policy().min_speedup) for gain in gains):
            cells[name] = dataclasses.replace(cells[name], wins=True)
    return Row(row.labels, measure, cells)


def imported_grid(model: Model) -> Grid:
    """Empty where it would only list one engine's figures on one machine."""
    rows = _imported(model)
    order = sorted({name for row in rows for name in row.columns})
    compares = any(len(row.columns) > 1 for row in rows) or len({row.labels["Hardware"] for row in rows}) > 1
    return Grid([_imported_row(row, order) for row in rows] if compares else [])


def _with_imported(row: Row, own: Sequence[Sample], entry: Entry, imported: Sequence[Imported]) -> Row:
    """Those of the same load and lengths, on the same machine."""
    settings = next((each.settings for each in entry.arms[0].benchmarks if own and case_of(each) == own[0].case), {})
    cells = dict(row.cells)
    for other in imported if load_name(settings) and all(map(settings.get, LENGTHS)) else ():
        is_alike = all(same_condition(name, settings.get(name), other.settings.get(name)) for name in CONDITIONS)
        if is_alike and other.labels["Hardware"] == wording.hardware(entry.manifest.machine):
            cells |= {
                f"{name} (imported)": _imported_cell(runs, row.measure, own) for name, runs in other.columns.items()
            }
    return dataclasses.replace(row, cells=cells)


def _rows(model: Model, answer: Answer) -> list[Row]:
    entry, rows, imported = answer.entry, own_rows(answer.entry), _imported(model)
    if answer.doubts:
        empty = Cell(note=DOUBTS[answer.doubts[0].kind])
        return [Row(row.labels, row.measure, dict.fromkeys(row.cells, empty)) for row in rows]
    samples = [[sample for sample in entry.arms[0].samples if sample.case == case] for case in entry.arms[0].cases]
    return [_with_imported(row, own, entry, imported) for row, own in zip(rows, samples, strict=False)]


def grid_over(answers: Sequence[tuple[Model, Answer]]) -> Grid:
    rows, notes = [], []
    for model, answer in sorted(answers, key=lambda each: (each[0].name, bool(each[1].doubts), each[1].entry.hardware)):
        rows += _rows(model, answer)
        where = f"{model.name} on {answer.entry.hardware}. " if answers[1:] else ""
        notes += [where + crossover(found) for found in answer.entry.decision.crossovers if not answer.doubts]
    return Grid(rows, notes)


def grid_of_use(model: Model, answer: Answer) -> Grid:
    """With the same study on each other machine."""
    return grid_over([(model, each) for each in (answer, *model.elsewhere(answer))])


def grids_of(models: Sequence[Model], study: str = "") -> list[Grid]:
    """Of one study, or of each use. Several models share a grid for each measure."""
    found: dict[object, dict[Entry, tuple[Model, Answer]]] = {}
    for model in models:
        named = [answer for answer in model.judged if answer.entry.manifest.name == study]
        for answer in named if study else [use.answer for use in model.uses]:
            answers = {each.entry: (model, each) for each in (answer, *model.elsewhere(answer))}
            if not any(answer.entry in members for members in found.values()):
                found.setdefault(answer.entry.decision.measure if models[1:] else answer.entry, {}).update(answers)
    grids = [grid_over(list(members.values())) for members in found.values()]
    return [grid for grid in (*grids, *(() if study else map(imported_grid, models))) if grid]
