"""A plain table, as CSV, TSV, JSON or JSON Lines: one row for each step, or one for each benchmark."""

import dataclasses
import json
import re
from statistics import fmean, median
from typing import Any

from harness.errors import InputError, suggest
from harness.importers.base import SECONDS, Benchmark, Source, machine_of, model_name
from harness.importers.columns import Column, Role, understand
from harness.importers.sheet import BLANKS, Sheet, read_sheet

FORMAT, TITLE = "table", "Tables"
MEASURED = ("time", "stage", "measure")
Row = tuple[int, list[str]]
Columns = dict[int, Column]
"""By their index in the header."""


def read(source: Source) -> list[Benchmark] | None:
    def recognised(name: str) -> bool:
        return bool(understand(name)) or (bool(name) and name.casefold() == source.column.casefold())

    sheet = _json_sheet(source) if source.documents else read_sheet(source.path, source.text, recognised)
    if not sheet:
        return None
    columns = _columns(source, sheet)
    if not any(column.role in MEASURED for column in columns.values()):
        return None
    rows = [row for row in sheet.rows if not _is_summary_line(row)]
    steady = [row for row in rows if not _is_warmup(row, columns)]
    per_step = _is_per_step(steady, columns)
    # Settings split no group of steps: lengths may vary from step to step.
    groups = _grouped(steady, columns, "label", "model", "hardware") if per_step else [[row] for row in steady]
    notes = [f"One row for each {'step' if per_step else 'benchmark'}. Columns used: {_columns_used(columns)}."]
    if len(steady) < len(rows):
        notes.append(f"{len(rows) - len(steady)} warm-up rows were left out.")
    return [_benchmark(sheet, columns, group, notes, per_step) for group in groups]


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        # A JSON number gets an exponent, so that it can never be read as having a thousands separator.
        return f"{value:.17e}"
    return json.dumps(value)


def _flat(record: dict[str, Any]) -> dict[str, str]:
    cells = {key: _cell(value) for key, value in record.items() if not isinstance(value, dict | list)}
    if isinstance(record.get("metrics"), dict):
        for key, value in record["metrics"].items():
            cells[f"metrics.{key}"] = _cell(value)
    return cells


def _is_time(heading: str) -> bool:
    column = understand(heading)
    return column is not None and column.role == "time"


def _nested_records(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows may lie one level down, in a list or by name."""
    lists = []
    named = []
    for key, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            lists.append(value)
        elif isinstance(value, dict) and any(_is_time(heading) for heading in value):
            named.append({"name": key, **value})
    return max(lists, key=len) if lists else named


def _json_sheet(source: Source) -> Sheet | None:
    records = source.objects
    if len(records) == 1:
        records = _nested_records(records[0]) or records
    flattened = [_flat(record) for record in records]
    header = list(dict.fromkeys(key for record in flattened for key in record))
    if not header:
        return None
    rows = []
    for line, record in enumerate(flattened, 1):
        rows.append((line, [record.get(key, "") for key in header]))
    return Sheet(source.path, "", header, rows)


def _columns(source: Source, sheet: Sheet) -> Columns:
    columns = {index: column for index, heading in enumerate(sheet.header) if (column := understand(heading))}
    if source.column:
        columns = _with_chosen_column(source, sheet, columns)
    if not any(column.role == "time" for column in columns.values()):
        columns = _with_stage_as_total(source, columns)
    headings_by_measure: dict[str, str] = {}
    for index, column in columns.items():
        if column.scale is None:
            columns[index] = _with_given_unit(source, column)
        if column.role == "time":
            first_heading = headings_by_measure.setdefault(column.measure, column.heading)
            if first_heading != column.heading:
                raise InputError(
                    f"{source.path}: '{first_heading}' and '{column.heading}' could be the same time; "
                    "choose with --column"
                )
    return columns


def _with_chosen_column(source: Source, sheet: Sheet, columns: Columns) -> Columns:
    """The column that `--column` names becomes the only step time."""
    headings = [heading.casefold() for heading in sheet.header]
    if source.column.casefold() not in headings:
        raise InputError(f"{source.path}: has no column '{source.column}'; {suggest(source.column, sheet.header)}")
    chosen = headings.index(source.column.casefold())
    understood = columns.get(chosen)
    scale = understood.scale if understood and understood.role in ("time", "stage") else None
    kept = {index: column for index, column in columns.items() if (column.role, column.name) != ("time", "step")}
    return kept | {chosen: Column(sheet.header[chosen], "time", "step", scale)}


def _with_stage_as_total(source: Source, columns: Columns) -> Columns:
    stages = [index for index, column in columns.items() if column.role == "stage"]
    if not stages:
        return columns
    if len(stages) > 1:
        names = ", ".join(columns[index].heading for index in stages)
        raise InputError(f"{source.path}: has several times ({names}) and no total; name the one to use with --column")
    total = dataclasses.replace(columns[stages[0]], role="time", name="step")
    return columns | {stages[0]: total}


def _with_given_unit(source: Source, column: Column) -> Column:
    if not source.unit:
        raise InputError(
            f"{source.path}: the column '{column.heading}' has no unit that we know; give one, such as --unit ms"
        )
    return dataclasses.replace(column, scale=SECONDS[source.unit])


def _columns_used(columns: Columns) -> str:
    uses = []
    for column in columns.values():
        if column.role == "stage":
            uses.append(f"{column.heading} as the stage {column.name}")
        elif column.role in MEASURED:
            uses.append(f"{column.heading} as {column.measure}")
    return ", ".join(uses)


def _cells(row: Row, columns: Columns, *roles: Role) -> list[str]:
    """Those that have one of these roles, and are not blank."""
    _, cells = row
    chosen = [cells[index] for index, column in columns.items() if column.role in roles]
    return [cell for cell in chosen if cell.lower() not in BLANKS]


def _first_cell(row: Row, columns: Columns, role: Role) -> str:
    cells = _cells(row, columns, role)
    return cells[0] if cells else ""


def _is_summary_line(row: Row) -> bool:
    _, cells = row
    return cells[0].lower().rstrip(":") in ("total", "sum", "mean", "average", "median")


def _is_warmup(row: Row, columns: Columns) -> bool:
    phases = [re.sub("[-_ ]", "", cell.lower()) for cell in _cells(row, columns, "phase")]
    return any(phase in ("warmup", "true", "yes", "1") for phase in phases)


def _grouped(rows: list[Row], columns: Columns, *roles: Role) -> list[list[Row]]:
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        key = tuple(_cells(row, columns, *roles))
        groups.setdefault(key, []).append(row)
    return list(groups.values())


def _is_per_step(rows: list[Row], columns: Columns) -> bool:
    if any(column.statistic for column in columns.values()):
        return False
    if any(column.role == "index" for column in columns.values()):
        return True
    return len(_grouped(rows, columns, "label", "model", "hardware", "setting")) < len(rows)


def _benchmark(sheet: Sheet, columns: Columns, rows: list[Row], notes: list[str], per_step: bool) -> Benchmark:
    labels = _cells(rows[0], columns, "label")
    if "benchmark_id" in sheet.header:
        labels = labels[:1]
    benchmark = Benchmark(
        name=", ".join(dict.fromkeys(labels)),
        model=model_name(_first_cell(rows[0], columns, "model")),
        machine=machine_of(_first_cell(rows[0], columns, "hardware")),
        notes=list(notes),
    )
    for index, column in columns.items():
        if column.role not in (*MEASURED, "count", "setting"):
            continue
        if values := _values(sheet, rows, index, column.scale or 1):
            _add(benchmark, column, values, per_step)
    return benchmark


def _values(sheet: Sheet, rows: list[Row], index: int, scale: float) -> list[float]:
    values = []
    for line, cells in rows:
        if cells[index].lower() == "inf":
            continue
        value = sheet.number(line, cells[index])
        if value is not None:
            values.append(value * scale)
    return values


def _add(benchmark: Benchmark, column: Column, values: list[float], per_step: bool) -> None:
    if column.role == "time" and per_step:
        benchmark.add_samples(column.name, values)
    elif column.role == "stage":
        benchmark.stages_s[column.name] = fmean(values)
    elif column.role == "count":
        benchmark.counts[column.name] = sum(values)
    elif column.role == "setting":
        mean = round(fmean(values), 3)
        benchmark.settings[column.name] = int(mean) if mean.is_integer() else mean
    elif column.name.endswith("_bytes"):
        benchmark.metrics[column.measure] = max(values)
    else:
        benchmark.metrics[column.measure] = median(values)
