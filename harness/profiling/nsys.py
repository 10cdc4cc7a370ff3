"""Reads the CSV of `nsys stats`: the reports cuda_gpu_kern_sum and cuda_gpu_trace."""

import re
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.importers.base import SECONDS
from harness.importers.sheet import Sheet, read_sheet, read_text
from harness.profiling.events import Events
from harness.profiling.timeline import MOST_OPERATORS, summarise
from harness.records.profile import Cost, Timeline

COLUMN = re.compile(r"(total time|start|duration|instances|name|operation)\s*(?:\((\w+)\))?")
UNITS = {**SECONDS, "nsec": 1e-9, "usec": 1e-6}
IN_GRAPHS = (
    "Kernels in CUDA graphs are missing, and read as idle time, unless `nsys profile` had --cuda-graph-trace=node. "
    "The report does not say whether it had."
)


@dataclass(frozen=True)
class _Report:
    sheet: Sheet
    columns: dict[str, tuple[int, str | None]]
    """Each with its index and its unit."""
    name_index: int

    def value(self, line: int, cells: list[str], column: str) -> float:
        index, unit = self.columns[column]
        number = self.sheet.number(line, cells[index])
        scale = 1 if column == "instances" else UNITS.get(unit or "")
        if number is None or scale is None or not cells[self.name_index]:
            problem = "its header has no unit that we know" if scale is None else "a cell is blank"
            raise InputError(
                f"{self.sheet.path}:{line}: cannot read '{self.sheet.header[index]}', as {problem}; "
                "export the report again"
            )
        return number * scale


def read_nsys(path: Path) -> Timeline:
    sheet = read_sheet(path, read_text(path), lambda heading: bool(_match_heading(heading)))
    columns = _columns(sheet.header) if sheet else {}
    name_column = columns.get("name", columns.get("operation"))
    is_trace = {"start", "duration"} <= columns.keys()
    is_summary = {"total time", "instances"} <= columns.keys()
    if not sheet or not name_column or not (is_trace or is_summary):
        raise InputError(
            f"{path}: is no report on GPU kernels; "
            "use `nsys stats --format csv --report cuda_gpu_trace` or cuda_gpu_kern_sum"
        )
    if not sheet.rows:
        raise InputError(f"{path}: has a header and no kernels; check that the capture covered GPU work")
    report = _Report(sheet, columns, name_index=name_column[0])
    return _from_trace(report) if is_trace else _from_summary(report)


def _match_heading(heading: str) -> re.Match[str] | None:
    return COLUMN.fullmatch(" ".join(heading.casefold().replace("_", " ").split()))


def _columns(header: list[str]) -> dict[str, tuple[int, str | None]]:
    columns = {}
    for index, heading in enumerate(header):
        if match := _match_heading(heading):
            name, unit = match.groups()
            columns[name] = (index, unit)
    return columns


def _is_copy(name: str) -> bool:
    return name.lower().startswith("[cuda mem")


def _from_trace(report: _Report) -> Timeline:
    events = Events()
    for line, cells in report.sheet.rows:
        name = cells[report.name_index]
        start_us = report.value(line, cells, "start") * 1e6
        length_us = report.value(line, cells, "duration") * 1e6
        events.add("copy" if _is_copy(name) else "kernel", name, start_us, length_us)
    timeline = summarise(events)
    assert timeline
    return timeline


def _from_summary(report: _Report) -> Timeline:
    costs = [
        Cost(
            name=cells[report.name_index][:300],
            seconds=report.value(line, cells, "total time"),
            calls=round(report.value(line, cells, "instances")),
        )
        for line, cells in report.sheet.rows
    ]
    kernels = [cost for cost in costs if not _is_copy(cost.name)]
    return Timeline(
        device="gpu",
        kernel_s=sum(kernel.seconds for kernel in kernels),
        launches=sum(kernel.calls for kernel in kernels),
        operators=sorted(costs, key=lambda cost: -cost.seconds)[:MOST_OPERATORS],
    )
