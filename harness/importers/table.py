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


def _flat(record: dict[str, Any]) -> dict[str, str]:
    items = [(key, value) for key, value in record.items() if not isinstance(value, dict | list)]
    items += (
        [(f"metrics.{key}", value) for key, value in record["metrics"].items()]
        if isinstance(record.get("metrics"), dict)
        else []
    )
    # A JSON number gets an exponent, so that it can never be read as having a thousands separator.
    return {
        key: f"{value:.17e}" if isinstance(value, float) else value if isinstance(value, str) else json.dumps(value)
        for key, value in items
    }


def _json_sheet(source: Source) -> Sheet | None:
    records = source.objects
    if len(records) == 1:  # the rows may lie one level down, in a list or by name
        lists = [
            value for value in records[0].values() if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        named = [
            {"name": key, **value}
            for key, value in records[0].items()
            if isinstance(value, dict) and any((c := understand(k)) and c.role == "time" for k in value)
        ]
        records = max(lists, key=len) if lists else named or records
    rows = [_flat(record) for record in records]
    header = list(dict.fromkeys(key for row in rows for key in row))
    return (
        Sheet(source.path, "", header, [(n, [row.get(key, "") for key in header]) for n, row in enumerate(rows, 1)])
        if header
        else None
    )


def _columns(source: Source, sheet: Sheet) -> dict[int, Column]:
    columns = {index: column for index, heading in enumerate(sheet.header) if (column := understand(heading))}
    if source.column:
        headings = [heading.casefold() for heading in sheet.header]
        if source.column.casefold() not in headings:
            raise InputError(f"{source.path}: has no column '{source.column}'; {suggest(source.column, sheet.header)}")
        index = headings.index(source.column.casefold())
        known = columns.get(index)
        columns = {at: column for at, column in columns.items() if (column.role, column.name) != ("time", "step")}
        columns[index] = Column(
            sheet.header[index], "time", "step", known.scale if known and known.role in ("time", "stage") else None
        )
    stages = [index for index, column in columns.items() if column.role == "stage"]
    if stages and not any(column.role == "time" for column in columns.values()):
        if len(stages) > 1:
            names = ", ".join(sheet.header[index] for index in stages)
            raise InputError(
                f"{source.path}: has several times ({names}) and no total; name the one to use with --column"
            )
        columns[stages[0]] = dataclasses.replace(columns[stages[0]], role="time", name="step")
    claimed: dict[str, str] = {}
    for index, column in columns.items():
        if column.scale is None:
            if not source.unit:
                raise InputError(
                    f"{source.path}: the column '{column.heading}' has no unit that we know; "
                    "give one, such as --unit ms"
                )
            columns[index] = dataclasses.replace(column, scale=SECONDS[source.unit])
        if column.role == "time" and claimed.setdefault(column.measure, column.heading) != column.heading:
            raise InputError(
                f"{source.path}: '{claimed[column.measure]}' and '{column.heading}' could be the same "
                "time; choose with --column"
            )
    return columns


def read(source: Source) -> list[Benchmark] | None:
    def recognised(name: str) -> bool:
        return bool(understand(name)) or (bool(name) and name.casefold() == source.column.casefold())

    sheet = _json_sheet(source) if source.documents else read_sheet(source.path, source.text, recognised)
    columns = _columns(source, sheet) if sheet else {}
    if not sheet or not any(column.role in MEASURED for column in columns.values()):
        return None

    def cells(row: Row, *roles: Role) -> list[str]:
        return [
            row[1][index]
            for index, column in columns.items()
            if column.role in roles and row[1][index].lower() not in BLANKS
        ]

    def is_summary_line(row: Row) -> bool:
        return "".join(row[1][:1]).lower().rstrip(":") in ("total", "sum", "mean", "average", "median")

    rows = [row for row in sheet.rows if not is_summary_line(row)]
    steady = [
        row
        for row in rows
        if not any(re.sub("[-_ ]", "", cell.lower()) in ("warmup", "true", "yes", "1") for cell in cells(row, "phase"))
    ]
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in steady:
        groups.setdefault(tuple(cells(row, "label", "model", "hardware", "setting")), []).append(row)
    roles = {column.role for column in columns.values()}
    per_step = not any(column.statistic for column in columns.values()) and (
        "index" in roles or len(groups) < len(steady)
    )
    if per_step:  # lengths may vary from step to step
        groups = {}
        for row in steady:
            groups.setdefault(tuple(cells(row, "label", "model", "hardware")), []).append(row)
    used = ", ".join(
        f"{c.heading} as {f'the stage {c.name}' if c.role == 'stage' else c.measure}"
        for c in columns.values()
        if c.role in MEASURED
    )
    notes = [f"One row for each {'step' if per_step else 'benchmark'}. Columns used: {used}."]
    notes += [f"{len(rows) - len(steady)} warm-up rows were left out."] * (len(steady) < len(rows))
    benchmarks = []
    for group in groups.values() if per_step else ([row] for row in steady):
        first = group[0]
        found = Benchmark(
            name=", ".join(
                dict.fromkeys(cells(first, "label")[:1] if "benchmark_id" in sheet.header else cells(first, "label"))
            ),
            model=model_name("".join(cells(first, "model")[:1])),
            machine=machine_of("".join(cells(first, "hardware")[:1])),
            notes=list(notes),
        )
        for index, column in columns.items():
            if column.role in (*MEASURED, "count", "setting"):
                values = [
                    v * (column.scale or 1)
                    for line, row in group
                    if row[index].lower() != "inf" and (v := sheet.number(line, row[index])) is not None
                ]
                if values:
                    _add(found, column, values, per_step)
        benchmarks.append(found)
    return benchmarks


def _add(found: Benchmark, column: Column, values: list[float], per_step: bool) -> None:
    if column.role == "time" and per_step:
        found.add_samples(column.name, values)
    elif column.role == "stage":
        found.stages_s[column.name] = fmean(values)
    elif column.role == "count":
        found.counts[column.name] = sum(values)
    elif column.role == "setting":
        found.settings[column.name] = int(mean) if (mean := round(fmean(values), 3)).is_integer() else mean
    else:
        found.metrics[column.measure] = max(values) if column.name.endswith("_bytes") else median(values)
