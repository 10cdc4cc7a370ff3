"""Reads the CSV of `nsys stats`: the reports cuda_gpu_kern_sum and cuda_gpu_trace."""

import re
from pathlib import Path

from harness.errors import InputError
from harness.importers.base import SECONDS
from harness.importers.sheet import read_sheet, read_text
from harness.profiling.events import Events
from harness.profiling.timeline import MOST_OPERATORS, summarise
from harness.records.profile import Cost, Timeline

COLUMN = re.compile(r"(total time|start|duration|instances|name|operation)\s*(?:\((\w+)\))?")
UNITS = {**SECONDS, "nsec": 1e-9, "usec": 1e-6}


def read_nsys(path: Path) -> Timeline:
    def heading(name: str) -> re.Match[str] | None:
        return COLUMN.fullmatch(" ".join(name.casefold().replace("_", " ").split()))

    sheet = read_sheet(path, read_text(path), lambda name: bool(heading(name)))
    columns = {
        found[1]: (index, found[2])
        for index, name in enumerate(sheet.header if sheet else [])
        if (found := heading(name))
    }
    traced, name_at = {"start", "duration"} <= columns.keys(), columns.get("name", columns.get("operation"))
    if not sheet or not name_at or not (traced or {"total time", "instances"} <= columns.keys()):
        raise InputError(
            f"{path}: is no report on GPU kernels; "
            "use `nsys stats --format csv --report cuda_gpu_trace` or cuda_gpu_kern_sum"
        )
    if not sheet.rows:
        raise InputError(f"{path}: has a header and no kernels; check that the capture covered GPU work")

    def value(line: int, cells: list[str], name: str) -> float:
        index, unit = columns[name]
        number, scale = sheet.number(line, cells[index]), 1 if name == "instances" else UNITS.get(unit or "")
        if number is None or scale is None or not cells[name_at[0]]:
            problem = "its header has no unit that we know" if scale is None else "a cell is blank"
            raise InputError(
                f"{path}:{line}: cannot read '{sheet.header[index]}', as {problem}; export the report again"
            )
        return number * scale

    if traced:
        events = Events()
        for line, cells in sheet.rows:
            name = cells[name_at[0]]
            kind = "copy" if name.lower().startswith("[cuda mem") else "kernel"
            events.add(kind, name, value(line, cells, "start") * 1e6, value(line, cells, "duration") * 1e6)
        timeline = summarise(events)
        assert timeline
        return timeline
    costs = [
        Cost(
            name=cells[name_at[0]][:300],
            seconds=value(line, cells, "total time"),
            calls=round(value(line, cells, "instances")),
        )
        for line, cells in sheet.rows
    ]
    kernels = [cost for cost in costs if not cost.name.lower().startswith("[cuda mem")]
    ranked = sorted(costs, key=lambda cost: -cost.seconds)[:MOST_OPERATORS]
    return Timeline(
        device="gpu", kernel_s=sum(c.seconds for c in kernels), launches=sum(c.calls for c in kernels), operators=ranked
    )
