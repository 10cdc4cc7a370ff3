"""A plain table, as CSV, TSV, JSON or JSON Lines: one row for each step, or one for each benchmark."""

import dataclasses
import json
import re
from statistics import fmean, median
from typing import Any

from harness.analysis.timing.conditions import LENGTHS
from harness.errors import InputError, suggest
from harness.importers.base import NUMBER, SECONDS, Benchmark, Source, machine_of, model_name
from harness.importers.columns import Column, Role, is_remark, tells_of_failures, understand
from harness.importers.sheet import BLANKS, Sheet, is_footer, read_sheet, split_unit
from harness.present import wording

FORMAT, TITLE = "table", "Tables"
MEASURED = ("time", "stage", "measure")
NAMING: tuple[Role, ...] = ("label", "model", "hardware")
GOOD = r"2\d\d( .*)?|ok|true|yes|y|succe(ss(ful)?|eded)|pass(ed)?|complete[d]?|done|finished|stop|length"
WARM_UP = {"warmup", "cold", "coldstart"}
Row = tuple[int, list[str]]
Columns = dict[int, Column]
"""By their index in the header."""


def read(source: Source) -> list[Benchmark] | None:
    def recognised(name: str) -> bool:
        return bool(understand(name)) or (bool(name) and name.casefold() == source.column.casefold())

    sheet = _json_sheet(source) if source.documents else read_sheet(source.path, source.text, recognised)
    if not sheet:
        return None
    sheet = _with_units_in_cells(sheet)
    columns = _columns(source, sheet)
    if not any(column.role in MEASURED for column in columns.values()):
        return None
    rows = _without_footers(sheet.rows, columns)
    columns |= _phase_columns(sheet, rows, columns) | _failure_columns(sheet, rows, columns)
    steady = [row for row in rows if not _is_warmup(row, columns)]
    columns |= _telling_columns(sheet, steady, columns)
    per_step = _is_per_step(steady, columns)
    _refuse_merged_cells(sheet, steady, columns)
    if per_step and not source.column:
        _refuse_running_totals(sheet, steady, columns)
    groups = _steps_by_benchmark(steady, columns) if per_step else [[row] for row in steady]
    notes = [f"One row for each {'step' if per_step else 'benchmark'}. Columns used: {_columns_used(columns)}."]
    if left_out := [heading for index, heading in enumerate(sheet.header) if heading and index not in columns]:
        notes.append(f"Columns left out: {', '.join(left_out)}.")
    if footers := sorted({line for line, _ in sheet.rows} - {line for line, _ in rows}):
        notes.append(
            f"Rows left out, as they are no step or benchmark: line {wording.listing(list(map(str, footers)))}."
        )
    if len(steady) < len(rows):
        notes.append(f"{wording.count(len(rows) - len(steady), 'row')} of warm-up or a cold start: left out.")
    return [_benchmark(sheet, columns, group, notes, per_step) for group in groups]


def _cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, float) and re.fullmatch(r"\d{1,3}\.\d{3}", repr(value)):
        # A JSON number gets an exponent, so that it can never be read as having a thousands separator.
        return f"{value!r}e0"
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


def _with_units_in_cells(sheet: Sheet) -> Sheet:
    """A column of units belongs to each time that has none."""
    at = next(
        (index for index, heading in enumerate(sheet.header) if re.fullmatch(r"(?i)(time.)?units?", heading)), None
    )
    if at is None or not all(cells[at].casefold() in SECONDS for _, cells in sheet.rows):
        return sheet
    bare = [(column := understand(heading)) and column.scale is None for heading in sheet.header]
    rows = []
    for line, cells in sheet.rows:
        whole = [f"{cell} {cells[at]}" if lacks and cell else cell for cell, lacks in zip(cells, bare, strict=True)]
        rows.append((line, whole[:at] + whole[at + 1 :]))
    return dataclasses.replace(sheet, header=sheet.header[:at] + sheet.header[at + 1 :], rows=rows)


def _refuse_merged_cells(sheet: Sheet, rows: list[Row], columns: Columns) -> None:
    for index, column in columns.items():
        names = sheet.delimiter and column.role in (*NAMING, "tag") and rows and rows[0][1][index]
        if names and (line := next((line for line, cells in rows if not cells[index]), 0)):
            raise InputError(
                f"{sheet.path}:{line}: '{column.heading}' is blank, as under a merged cell; fill it in on each row"
            )


def _refuse_running_totals(sheet: Sheet, rows: list[Row], columns: Columns) -> None:
    for index, column in columns.items():
        if column.role == "time" and "elapsed" in column.heading.lower():
            times = _values(sheet, rows, index, column)
            if len(times) > 2 and times == sorted(set(times)) and times[-1] > 2 * times[0]:
                raise InputError(
                    f"{sheet.path}: '{column.heading}' only rises, as a running total does; give each step's own time, "
                    "or name the column with --column"
                )


def _columns(source: Source, sheet: Sheet) -> Columns:
    columns = {index: column for index, heading in enumerate(sheet.header) if (column := understand(heading))}
    if source.column:
        columns = _with_chosen_column(source, sheet, columns)
    if not any(column.role == "time" for column in columns.values()):
        columns = _with_stage_as_total(source, columns)
    first_headings: dict[tuple[bool, str], Column] = {}
    for index, column in columns.items():
        if column.scale is None and not _has_units(sheet, index):
            columns[index] = _with_given_unit(source, column)
        if column.role not in (*MEASURED, "count", "setting"):
            continue
        first = first_headings.setdefault((column.role == "stage", column.measure), column)
        if first is not column:
            advice = "choose with --column" if column.name == "step" else "remove one, or rename it"
            raise InputError(
                f"{source.path}: '{first.heading}' and '{column.heading}' could both be {column.measure}; {advice}"
            )
    return columns


def _has_units(sheet: Sheet, index: int) -> bool:
    filled = [cells[index] for _, cells in sheet.rows if cells[index].lower() not in BLANKS]
    return bool(filled) and all(split_unit(cell)[1] in SECONDS for cell in filled)


def _phase_columns(sheet: Sheet, rows: list[Row], columns: Columns) -> Columns:
    """Whatever its heading, a column that says `cold` or `warmup` in some rows and something else in others."""
    phases = {}
    for index, heading in enumerate(sheet.header):
        values = {_plain(cells[index]) for _, cells in rows}
        if index not in columns and values & WARM_UP and values - WARM_UP:
            phases[index] = Column(heading, "phase", "phase")
    return phases


def _failure_columns(sheet: Sheet, rows: list[Row], columns: Columns) -> Columns:
    """Those that hold a message or a flag for each row. A rate of failures cannot be counted, nor left out."""
    found, is_counted = {}, any(column.name == "failed" for column in columns.values())
    for index, heading in enumerate(sheet.header):
        values = {cells[index].lower() for _, cells in rows} - BLANKS
        if not tells_of_failures(heading) or not values:
            continue
        if not all(NUMBER.fullmatch(value.rstrip("% ")) for value in values):
            found[index] = Column(heading, "status", "error")
        elif index not in columns and not is_counted and any(float(value.rstrip("% ")) for value in values):
            if values <= {"0", "1"}:
                found[index] = Column(heading, "status", "error")
            elif heading.lower() != "error":  # which, with figures, is that of a measurement
                raise InputError(f"{sheet.path}: '{heading}' shows failures; give their number in a column `failed`")
    return found


def _has_failed(row: Row, columns: Columns) -> bool:
    for index, column in columns.items():
        cell = row[1][index].lower()
        if column.role != "status" or cell in BLANKS:
            continue
        if column.name.startswith("error"):
            good = cell in ("0", "false", "no")
        else:
            by_flag = "1" if column.name.removeprefix("is_").startswith(("ok", "success")) else "0"
            good = cell == by_flag or bool(re.fullmatch(GOOD, cell))
        if not good:
            return True
    return False


def _telling_columns(sheet: Sheet, rows: list[Row], columns: Columns) -> Columns:
    """Of those that we do not know, and of phases: the ones in which rows differ as benchmarks do.

    Where no step's number repeats, a column with a new value in most rows describes the steps, as a prompt does.
    """
    numbered = any(column.role == "index" for column in columns.values())
    repeats = len(_grouped(rows, columns, *NAMING, "index")) < len(rows)
    told_apart = len(_grouped(rows, columns, *NAMING, "setting")) == len(rows)
    telling = {}
    for index, heading in enumerate(sheet.header):
        values = {cells[index] for _, cells in rows}
        is_phase = index in columns and columns[index].role == "phase"
        if (index in columns and not is_phase) or is_remark(heading) or len(values - {""}) < 2:
            continue
        numeric = all(
            re.fullmatch(r"[-+\d.,e]*%?", split_unit(value)[0]) for value in values if value.lower() not in BLANKS
        )
        mostly_new = len(values) > len(rows) / 2
        if mostly_new and numbered and (numeric or not repeats) and not _numbers_restart(rows, columns, index):
            continue
        if numeric and numbered and not repeats:
            continue
        if numeric and mostly_new and not numbered:
            if not told_apart:
                raise InputError(
                    f"{sheet.path}: its rows differ in '{heading}', which could be a load or a figure of each step; "
                    "add a `name` column if they are benchmarks, or a `step` column if they are steps"
                )
            continue
        telling[index] = Column(heading, "tag", heading)
    return telling


def _numbers_restart(rows: list[Row], columns: Columns, index: int) -> bool:
    """Whether every row has the same step's number, so that only this column can tell them apart."""
    return len(_grouped(rows, columns, "index")) == 1 and not any("." in cells[index] for _, cells in rows)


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
        elif column.role == "tag":
            uses.append(f"{column.heading} to tell benchmarks apart")
        elif column.role in MEASURED:
            uses.append(f"{column.heading} as {column.measure}")
        else:
            uses.append(column.heading)
    return ", ".join(uses)


def _cells(row: Row, columns: Columns, *roles: Role) -> list[str]:
    """Those that have one of these roles, and are not blank."""
    _, cells = row
    chosen = [cells[index] for index, column in columns.items() if column.role in roles]
    return [cell for cell in chosen if cell.lower() not in BLANKS]


def _first_cell(row: Row, columns: Columns, role: Role) -> str:
    cells = _cells(row, columns, role)
    return cells[0] if cells else ""


def _plain(cell: str) -> str:
    return re.sub("[-_ :]", "", cell.lower())


def _without_footers(rows: list[Row], columns: Columns) -> list[Row]:
    """Such as a total, or a row without a number among numbered steps."""
    rows = [row for row in rows if not is_footer(row[1])]
    numbered = [row for row in rows if NUMBER.fullmatch(_first_cell(row, columns, "index"))]
    return numbered if 2 * len(numbered) > len(rows) else rows


def _is_warmup(row: Row, columns: Columns) -> bool:
    for index, column in columns.items():
        says_so = WARM_UP | {"phase": set(), "warm": {"false", "no", "0"}}.get(
            column.name.removeprefix("is_"), {"true", "yes", "1"}
        )
        if column.role == "phase" and _plain(row[1][index]) in says_so:
            return True
    return False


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
    return len(_grouped(rows, columns, *NAMING, "tag", "setting")) < len(rows)


def _steps_by_benchmark(rows: list[Row], columns: Columns) -> list[list[Row]]:
    """Lengths may vary from step to step. They split benchmarks only where few values each come again and again."""
    loads = {index: column for index, column in columns.items() if column.name not in LENGTHS}
    by_load, by_length = (_grouped(rows, some, *NAMING, "tag", "setting") for some in (loads, columns))
    numbered = any(column.role == "index" for column in columns.values())
    numbers_are_unique = numbered and len(_grouped(rows, loads, *NAMING, "tag", "setting", "index")) == len(rows)
    return by_load if numbers_are_unique or min(map(len, by_length), default=0) < 2 else by_length


def _counts_a_failure(row: Row, columns: Columns) -> bool:
    return any(row[1][index] not in ("0", *BLANKS) for index, column in columns.items() if column.name == "failed")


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
    sound = [
        row for row in rows if not _has_failed(row, columns) and not (per_step and _counts_a_failure(row, columns))
    ]
    if any(column.role == "status" for column in columns.values()) and per_step:
        benchmark.counts = {"completed": len(sound), "failed": len(rows) - len(sound)}
    if not sound:
        benchmark.error = "it failed" if not per_step else f"all {len(rows)} failed"
    for index, column in columns.items():
        own = sound if column.role in MEASURED else rows
        if column.role == "tag" or (column.role == "setting" and rows[0][1][index].lower() == "inf"):
            benchmark.settings[column.name] = rows[0][1][index][:200]
        elif column.role in (*MEASURED, "count", "setting") and (values := _values(sheet, own, index, column)):
            _add(benchmark, column, values, per_step)
    return benchmark


def _values(sheet: Sheet, rows: list[Row], index: int, column: Column) -> list[float]:
    values = [column.value(sheet, line, cells[index]) for line, cells in rows if cells[index].lower() != "inf"]
    return [value for value in values if value is not None]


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
