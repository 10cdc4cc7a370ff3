"""Generated blocks in hand-written Markdown. They hold plain text, so they read well wherever the file is shown."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.measures import MEASURES
from harness.errors import InputError, suggest
from harness.present import wording
from harness.present.checks import headline
from harness.present.markdown import markdown_table, markdown_text
from harness.present.rows import acceptance_rows, figure
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Catalogue
from reportgen.pages.card import recommended_command, required_hardware
from reportgen.site.embeds import find_entry
from reportgen.site.markers import line_of, outside_code

OPENING = re.compile(r"<!--\s*perfledger:\s*(\S+)\s*(.*?)\s*-->")
CLOSING = re.compile(r"<!--\s*/perfledger\s*-->")


def _command(entry: Entry) -> str:
    command = recommended_command(entry)
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", command)))
    return f"{fence}sh\n{command}\n{fence}"


def _headline_row(entry: Entry) -> dict[str, str]:
    best, measure = entry.best, entry.decision.measure
    figures = figure(entry.baseline, measure)
    if best:
        figures += f" → {figure(best, measure)}"
    return {
        "Model": entry.manifest.model,
        "Study": entry.manifest.name,
        "Recommended": best.name if best else "the baseline",
        "Speedup (95% interval)": wording.speedup(best.speedup if best else None),
        "Measure": f"{MEASURES[measure].label} {figures}",
        "Quality": str(headline(best.checks)) if best else wording.UNKNOWN,
        "Hardware": wording.hardware(entry.manifest.machine),
    }


def _headline(entries: list[Entry]) -> str:
    return markdown_table([_headline_row(entry) for entry in entries]) if entries else "No results yet."


KINDS: dict[str, Callable[[Entry], str]] = {
    "command": _command,
    "hardware": lambda entry: markdown_text(required_hardware(entry)),
    "headline": lambda entry: _headline([entry]),
    "acceptance": lambda entry: markdown_table(acceptance_rows(entry.manifest, entry.decision)),
}


@dataclass(frozen=True)
class Block:
    place: str
    kind: str
    span: tuple[int, int]
    text: str
    """What should stand between its markers."""


def find_blocks(markdown: str, path: Path | str, catalogue: Catalogue) -> Iterator[Block]:
    newline = "\r\n" if "\r\n" in markdown else "\n"
    openings = list(outside_code(OPENING, markdown))
    for opening, limit in zip(openings, [*(other.start() for other in openings[1:]), len(markdown)], strict=False):
        kind, name, place = opening[1], opening[2], f"{path}:{line_of(opening)}"
        if not (closing := CLOSING.search(markdown, opening.end(), limit)):
            raise InputError(f"{place}: this block is never closed; add <!-- /perfledger --> after it")
        if kind not in KINDS:
            raise InputError(f"{place}: there is no block '{kind}'; {suggest(kind, KINDS)}")
        if kind == "headline" and not name:
            text = _headline([entry for model in catalogue.models for entry in model.judged if entry.best])
        else:
            text = KINDS[kind](find_entry(catalogue, name, place))
        yield Block(place, kind, (opening.end(), closing.start()), f"\n\n{text}\n\n".replace("\n", newline))
