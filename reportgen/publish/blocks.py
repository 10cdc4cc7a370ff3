"""Generated blocks in hand-written Markdown. They hold plain text, so they read well wherever the file is shown."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, suggest
from harness.present import wording
from harness.present.grid import picks_in_words
from harness.present.markdown import grid_markdown, markdown_table, markdown_text
from harness.present.quality.checks import headline
from harness.present.rows import acceptance_rows, figure, measure_heading
from harness.present.usage import changes
from harness.records.manifest import BASELINE
from reportgen.catalogue.answers import DOUBTS, Answer
from reportgen.catalogue.models import Catalogue
from reportgen.markers import line_of, outside_code
from reportgen.pages.meaning import required_hardware
from reportgen.site.embeds import find_answers, find_grids
from reportgen.tables.answers import recommended_text

OPENING = re.compile(r"<!--\s*perfledger:\s*(\S+)\s*(.*?)\s*-->")
CLOSING = re.compile(r"<!--\s*/perfledger\s*-->")


def _fenced(text: str, language: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}{language}\n{text}\n{fence}"


def _command(answer: Answer) -> str:
    """As on the card: with nothing that runs the model, only what to set."""
    if answer.doubts:
        return f"Nothing is recommended: {DOUBTS[answer.doubts[0].kind]}."
    parts = {} if answer.usage.in_the_harness else {"sh": answer.usage.shell, "python": answer.usage.python}
    if code := [_fenced(text, language) for language, text in parts.items() if text]:
        return "\n\n".join(code)
    told = changes(answer.entry.arm(answer.summary.name), answer.entry.arm(BASELINE))
    return (
        markdown_text(" ".join(map(str, told)))
        or markdown_text(picks_in_words(answer.entry.decision))
        or "Keep the baseline."
    )


def _headline_row(answer: Answer) -> dict[str, str]:
    entry, best, measure = answer.entry, answer.pick, answer.entry.decision.measure
    figures = figure(entry.baseline, measure)
    if best:
        figures += f" → {figure(best, measure)}"
    return {
        "Model": entry.manifest.model,
        "Study": entry.manifest.name,
        "Recommended": recommended_text(answer),
        "Speedup (95% interval)": wording.speedup(best.speedup if best else None),
        "Measure": f"{measure_heading(entry.decision)} {figures}",
        "Quality": str(headline(best.checks)) if best else wording.UNKNOWN,
        "Hardware": entry.hardware,
    }


def _headline(answers: list[Answer]) -> str:
    return markdown_table([_headline_row(answer) for answer in answers]) if answers else "No results yet."


KINDS: dict[str, Callable[[Answer], str]] = {
    "command": _command,
    "hardware": lambda answer: markdown_text(required_hardware(answer)),
    "headline": lambda answer: _headline([answer]),
    "acceptance": lambda answer: markdown_table(acceptance_rows(answer.entry.manifest, answer.entry.decision)),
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
        if kind not in (*KINDS, "grid"):
            raise InputError(f"{place}: there is no block '{kind}'; {suggest(kind, [*KINDS, 'grid'])}")
        if kind == "headline" and not name:
            text = _headline([use.answer for model in catalogue.models for use in model.uses if use.answer.pick])
        elif kind == "grid":
            text = "\n\n".join(map(grid_markdown, find_grids(catalogue, name, place)))
        else:
            text = KINDS[kind](answer := find_answers(catalogue, name, place)[0])
            text += "\n\nThis is from a shortened run." if answer.entry.is_shortened else ""
            losses = answer.losses if kind in ("command", "acceptance") else ()
            text = "\n\n".join([text, *(markdown_text(str(loss)) for loss in losses)])
        yield Block(place, kind, (opening.end(), closing.start()), f"\n\n{text}\n\n".replace("\n", newline))
