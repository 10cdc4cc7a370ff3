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
_SPREAD = re.compile(r"\s*(±|\+/-)\s*[\d.,]+")
_WITH_UNIT = re.compile(r"([\d.,\s'’]*\d)\s*([^\W\d_][^\d]*)")
_UNIT = re.compile(r"(?i)[mµμun]?s|m?sec|(milli|micro|nano)?seconds|[kmg]i?b|bytes|fps|[a-z]* ?/ ?s(ec)?")
_OTHER_MARK = {".": ",", ",": "."}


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


def split_unit(cell: str) -> tuple[str, str]:
    """`12 ms ± 1 ms` gives `12` and `ms`."""
    head, *spread = re.split(r"±|\+/-", cell.lstrip("'"), maxsplit=1)
    parts = [_WITH_UNIT.fullmatch(part.strip()) for part in (head, *spread)]
    unit = next((part[2].strip().casefold() for part in parts if part), "")
    return (parts[0][1] if parts[0] else head).strip(), unit


def is_footer(cells: list[str]) -> bool:
    """Whether someone added the row to sum up the others."""
    first = re.sub("[-_ :]", "", next(filter(None, cells), "").lower())
    return bool(
        re.fullmatch(
            r"(grand|sub)?total|aggregated?|overall|sum|mean|average|avg|median|min|max|std(d?ev)?|p\d\d", first
        )
    )


def _decimal_mark(cell: str) -> str | None:
    """The decimal mark that a number proves its file to use, if it proves one."""
    if not re.fullmatch(r"[+-]?[\d.,]+([eE][+-]?\d+)?", cell) or _GROUPED.fullmatch(cell):
        return None
    marks = re.findall("[.,]", cell)
    if len(marks) > 1 and len(set(marks)) == 1:  # thousands, unless it is a date or a version
        return _OTHER_MARK[marks[0]] if re.fullmatch(r"[+-]?\d{1,3}([.,]\d{3})+", cell) else None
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
        marks = set()
        for _, cells in self.rows:
            for cell in cells:
                if mark := _decimal_mark(split_unit(cell)[0]):
                    marks.add(mark)
        return marks

    def varies(self, index: int) -> bool:
        return len({cells[index] for _, cells in self.rows}) > 1

    def number(self, line: int, cell: str, *, unit: bool = False) -> float | None:
        """None for a blank. A value such as 1,234 follows the file's other numbers, or else is refused.

        With `unit`, the caller deals with any that follows it.
        """
        if cell.lower() in BLANKS:
            return None
        digits = re.sub(
            r"(?<=\d)[\s'’](?=\d{3})", "", split_unit(cell)[0] if unit else _SPREAD.sub("", cell).lstrip("'")
        )
        digits = digits.replace("−", "-")
        mark = _decimal_mark(digits) or "."
        if _GROUPED.fullmatch(digits):
            if len(self._marks) != 1 and ("," in digits or self.delimiter == ";" or self._marks):
                raise InputError(
                    f"{self.path}:{line}: '{cell}' could have a decimal mark or a thousands separator; "
                    "save the file with decimal points and no thousands separators"
                )
            mark = next(iter(self._marks), ".")
        try:
            value = float(digits.replace(_OTHER_MARK[mark], "").replace(mark, "."))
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

    try:
        position = _find_header(text, recognised)
        if not position:
            return None
        delimiter, header_index = position
        reader = _reader(text, delimiter)
        header = _stripped(next(itertools.islice(reader, header_index, None)))
        numbered = [(reader.line_num, _stripped(cells)) for cells in reader]
        if delimiter == "|" and len(header) > 1:  # prose and fences may follow a Markdown table
            numbered = [(line, cells) for line, cells in numbered if len(cells) > 1]
            for (line, above), (_, cells) in itertools.pairwise(numbered):
                if (
                    above != header
                    and any(cells)
                    and not any(cell.strip("-:") for cell in cells)
                    and "--" in "".join(cells)
                ):
                    raise InputError(f"{path}:{line}: a second table starts here; give each a file of its own")
    except csv.Error as error:
        raise InputError(f"{path}: is not a readable table ({error}); check its quotes") from None
    width = max(index for index, name in enumerate(header) if name) + 1
    rows = []
    for line, cells in numbered:
        if not _holds_data(cells, header):
            continue
        problem = f"{path}:{line}: has {len(cells)} cells, and the header {width}"
        if any(cells[width:]):
            raise InputError(f"{problem}; quote cells that hold the delimiter")
        is_last = line == numbered[-1][0]
        if len(cells) < width and is_last and not text.endswith("\n"):
            raise InputError(f"{problem}; the file looks cut short, so export it again")
        padding = [""] * (width - len(cells))
        rows.append((line, cells[:width] + padding))
    header = header[:width]
    if rows and (units := _units(rows[0][1])):
        header = [f"{name} ({unit})" if unit else name for name, unit in zip(header, units, strict=True)]
        rows = rows[1:]
    return Sheet(path, delimiter, header, rows)


def _units(cells: list[str]) -> list[str]:
    """Empty unless the row holds nothing else."""
    units = ["" if cell.lower() in BLANKS else cell.strip("()[] ") for cell in cells]
    known = [bool(_UNIT.fullmatch(unit)) for unit in units if unit]
    return units if any(known) and not any(re.search(r"\d", unit) for unit in units) else []


def _reader(text: str, delimiter: str) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=delimiter != "\t")


def _stripped(cells: list[str]) -> list[str]:
    """Without Markdown's emphasis."""
    return [re.sub(r"\A(\*\*|`)(?!`)(.+)\1(?=\Z| )", r"\2", cell.strip()) for cell in cells]


def _find_header(text: str, recognised: Callable[[str], bool]) -> tuple[str, int] | None:
    """The delimiter and the header's index among the rows. A tie goes to the wider row, then to the earlier."""
    options = []
    for delimiter in ",;\t|":
        first_rows = itertools.islice(_reader(text, delimiter), 40)
        for index, cells in enumerate(first_rows):
            if not cells or cells[0].startswith("#"):
                continue
            if score := sum(recognised(cell) for cell in _stripped(cells)):
                options.append((score, len(cells), -index, delimiter))
    if not options:
        return None
    _, _, negated_index, delimiter = max(options)
    return delimiter, -negated_index


def _holds_data(cells: list[str], header: list[str]) -> bool:
    is_blank_or_rule = not any(cell.strip("-:") for cell in cells)
    if is_blank_or_rule or cells == header:
        return False
    is_comment = cells[0].startswith(("#", "```")) and not any(cells[1:])
    return not is_comment
