"""The inputs of a classifier, an embedder or a speech model, with their truths: from a user's file, or built in."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .prompts import BUILT_IN, json_entries, read_prompts, read_text

EXAMPLES = Path(__file__).with_name("examples")
TEXTS = ("text", "text_a", "sentence", "sentence1", "premise", "query", "prompt")
SECOND_TEXTS = ("text_pair", "text_b", "sentence2", "hypothesis", "passage")
FILES = ("file", "file_name", "path", "image", "audio")
TRUTHS = ("truth", "label")
TRANSCRIPTS = ("truth", "transcript", "transcription", "text", "sentence")
CROPS = 16


class Item(NamedTuple):
    input: str
    """A text, or a file's path."""
    second: str | None = None
    truth: str | None = None
    place: str = ""
    crop: int = 0
    """Which part of a built-in picture, from 1."""


def _rows(path: Path) -> Iterator[tuple[str, Any]]:
    """Each with its place. A table's first line names its columns."""
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl"):
        yield from json_entries(path)
    elif suffix in (".csv", ".tsv"):
        text = read_text(path)
        delimiter = max(",;\t" if suffix == ".csv" else "\t", key=text.partition("\n")[0].count)
        quoting: Any = csv.QUOTE_NONE if suffix == ".tsv" else csv.QUOTE_MINIMAL
        reader = csv.DictReader(io.StringIO(text), delimiter=delimiter, quoting=quoting)
        try:
            for row in reader:
                if any(row.pop(None, ())):
                    raise csv.Error("it has more cells than the first line")
                if any((cell or "").strip() for cell in row.values()):
                    yield f"{path}:{reader.line_num}", row
        except csv.Error as error:
            raise ValueError(f"{path}:{reader.line_num}: {error}; check its separators and quotes") from None
    else:
        lines = enumerate(read_text(path).split("\n"), 1)
        yield from ((f"{path}:{number}", line.strip()) for number, line in lines if line.strip())


def _first(row: dict[str, Any], names: tuple[str, ...]) -> str | None:
    return next((str(row[name]) for name in names if row.get(name) not in (None, "")), None)


def read_items(path: Path, medium: str) -> list[Item]:
    """Pictures and sounds are named from the file's folder."""
    items, names = [], TEXTS if medium == "text" else FILES
    for place, entry in _rows(path):
        row = {k.strip().lower(): v for k, v in entry.items()} if isinstance(entry, dict) else {names[0]: entry}
        if (given := _first(row, names)) is None:
            has = ", ".join(name for name in row if _first(row, (name,)))[:80] or "nothing"
            raise ValueError(f"{place}: has no `{names[0]}`, but {has}; give each input under that name")
        if medium != "text" and not Path(given := str(path.parent / given.strip())).is_file():
            raise ValueError(f"{place}: there is no file {given}; name each from the folder of {path.name}")
        truth = _first(row, TRANSCRIPTS if medium == "audio" else TRUTHS)
        items.append(Item(given, _first(row, SECOND_TEXTS), truth, place))
    if not items:
        raise ValueError(f"{path}: has no inputs; give one on each line")
    for field in ("truth", "second"):
        lacking = [item for item in items if getattr(item, field) is None]
        if 0 < len(lacking) < len(items):
            what = "truth" if field == "truth" else "second text"
            raise ValueError(f"{lacking[0].place}: has no {what}, as other lines have; give all one, or none")
    return items


def built_in_items(medium: str) -> list[Item]:
    if medium == "audio":
        return read_items(EXAMPLES / "speech.jsonl", medium)
    if medium == "image":
        return [Item(str(file), crop=1 + n) for n in range(CROPS) for file in sorted(EXAMPLES.glob("*.jpg"))]
    texts = list(map(str, read_prompts(BUILT_IN)))
    return [Item(" ".join((texts * 2)[start : start + count])) for count in (1, 3) for start in range(len(texts))]


def label_number(item: Item, labels: dict[int, str]) -> int:
    """A truth is one of the model's names for its classes, in any case, or a class's number."""
    truth = str(item.truth).strip()
    numbers = {str(number): int(number) for number in labels} | {name.lower(): int(n) for n, name in labels.items()}
    if (number := numbers.get(truth.lower().removesuffix(".0"))) is None:
        some = ", ".join(list(labels.values())[:5])
        raise ValueError(f"{item.place}: the model has no class '{truth}'; give a number from 0, or one such as {some}")
    return number
