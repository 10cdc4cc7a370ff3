"""A table as people and spreadsheets save it: any delimiter, a title above the header, blank rows, decimal commas."""

import csv
import io
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.errors import InputError

MAX_BYTES = 256 * 2**20
BLANKS = {"", "-", "–", "—", "none", "null", "nan", "na", "n/a", "#n/a"}
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"{path}: no such file; check the path")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is over the limit of {MAX_BYTES >> 20} MiB; split it")
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text[:4096]:
        raise InputError(
            f"{path}: is not UTF-8 text (it may be UTF-16, or a binary file); save it as UTF-8 JSON or CSV"
        )
    if not text.strip():
        raise InputError(f"{path}: is empty; check that the tool finished writing it")
    return text


def _decimal_mark(cell: str) -> str | None:
    """The decimal mark that a number proves its file to use, if it proves one."""
    if not re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cell) or _GROUPED.fullmatch(cell):
        return None
    marks = re.findall("[.,]", cell)
    if len(marks) > 1 and len(set(marks)) == 1:  # thousands, unless it is a date or a version
        return ".,".replace(marks[0], "") if re.fullmatch(r"[+-]?\d{1,3}([.,]\d{3})+", cell) else None
    return marks[-1] if marks else None


@dataclass(frozen=True)
class Sheet:
    path: Path
    delimiter: str
    header: list[str]
    rows: list[tuple[int, list[str]]]
    """Each with its line number."""

    @cached_property
    def _marks(self) -> set[str]:
        return {mark for _, cells in self.rows for cell in cells if (mark := _decimal_mark(cell))}

    def number(self, line: int, cell: str) -> float | None:
        """None for a blank. A value such as 1,234 follows the file's other numbers, or else is refused."""
        if cell.lower() in BLANKS:
            return None
        digits = re.sub(r"(?<=\d)[\s'’](?=\d{3})", "", cell.lstrip("'")).replace("−", "-")
        mark = _decimal_mark(digits) or "."
        if _GROUPED.fullmatch(digits):
            if len(self._marks) != 1 and ("," in digits or self.delimiter == ";" or self._marks):
                raise InputError(
                    f"{self.path}:{line}: '{cell}' could have a decimal mark or a thousands separator; "
                    "save the file with decimal points and no thousands separators"
                )
            mark = next(iter(self._marks), ".")
        try:
            value = float(digits.replace(".,".replace(mark, ""), "").replace(mark, "."))
        except ValueError:
            value = -1.0
        if not 0 <= value < float("inf") or "_" in digits:
            raise InputError(
                f"{self.path}:{line}: '{cell[:40]}' is not a measurement; write a plain number, or leave it blank"
            )
        return value


def read_sheet(path: Path, text: str, recognised: Callable[[str], bool]) -> Sheet | None:
    """The header is the row, among the first, with the most names that the caller recognises."""
    csv.field_size_limit(2**24)

    def parse(delimiter: str) -> Any:
        return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")

    try:
        heads = {delimiter: list(itertools.islice(parse(delimiter), 40)) for delimiter in ",;\t|"}
        options = [
            (sum(recognised(cell.strip()) for cell in cells), len(cells), -index, delimiter)
            for delimiter, rows in heads.items()
            for index, cells in enumerate(rows)
            if cells and not cells[0].startswith("#")
        ]
        score, _, first, delimiter = max(options, default=(0, 0, 0, ","))
        if not score:
            return None
        reader = parse(delimiter)
        header = [cell.strip() for cell in next(itertools.islice(reader, -first, None))]
        numbered = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}: is not a readable table ({error}); check its quotes") from None
    width = max(index for index, name in enumerate(header) if name) + 1
    rows = []
    for line, cells in numbered:
        if (
            not any(cell.strip("-:") for cell in cells)
            or cells == header
            or (cells[0].startswith("#") and not any(cells[1:]))
        ):
            continue
        if any(cells[width:]) or (len(cells) < width and line == numbered[-1][0] and not text.endswith("\n")):
            advice = (
                "quote cells that hold the delimiter"
                if len(cells) > width
                else "the file looks cut short, so export it again"
            )
            raise InputError(f"{path}:{line}: has {len(cells)} cells, and the header {width}; {advice}")
        rows.append((line, (cells + [""] * width)[:width]))
    return Sheet(path, delimiter, header[:width], rows)
