"""Tables and text as HTML. Whatever is not already `Markup` is shown as text."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from harness.present import wording
from harness.records.policy import Status

SIGNS: dict[Status, str] = {"recommended": "✓", "opt-in": "◐", "rejected": "✕", "deferred": "…"}
_NUMBER = re.compile(r"[-+−≥≤ ]*[\d∞–]")


def text(value: object) -> Markup:
    """Escaped, and on one line of source, so that Markdown's line-based rules never see it."""
    if isinstance(value, Markup):
        return value
    return Markup(str(escape("" if value is None else value)).replace("\n", "&#10;").replace("\r", ""))


def plain_title(title: str) -> str:
    """Themes put titles into pages unescaped, so the characters that matter there are swapped for look-alikes."""
    return " ".join(title.translate(str.maketrans('<>&"', "‹›＆”")).split())  # noqa: RUF001


def link(label: object, href: str | None) -> Markup:
    return Markup(f'<a href="{text(href)}">{text(label)}</a>') if href else text(label)


def code(value: object) -> Markup:
    return Markup(f"<code>{text(value)}</code>")


def sentence(value: str) -> Markup:
    """Text in which `this` is set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", text(value)))


def badge(status: Status) -> Markup:
    """A sign and a word as well as a colour."""
    sign = f'<span aria-hidden="true">{SIGNS[status]}</span>'
    return Markup(f'<span class="pl-status pl-{status}">{sign} {wording.STATUS[status]}</span>')


@dataclass(frozen=True)
class Cell:
    value: object
    note: object = ""
    href: str | None = None
    order: float | None = None
    """What it sorts by."""

    def html(self, tag: str, attributes: str) -> str:
        order = "" if self.order is None else f' data-order="{self.order:.6g}"'
        note = f"<small>{text(self.note)}</small>" if self.note else ""
        return f"<{tag}{attributes}{order}>{link(self.value, self.href)}{note}</{tag}>"


@dataclass(frozen=True)
class Table:
    """The first cell of a row is its heading."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    label: str
    interactive: bool = False
    prose: Sequence[str] = ()
    """Columns of sentences, which wrap."""

    @classmethod
    def of(
        cls, rows: Iterable[Mapping[str, object]], label: str, *, interactive: bool = False, prose: Sequence[str] = ()
    ) -> "Table":
        """Columns in which no row has anything are left out."""
        listed = list(rows)
        names = dict.fromkeys(name for row in listed for name in row)
        columns = [name for name in names if any(_shown(row.get(name)) not in ("", wording.UNKNOWN) for row in listed)]
        return cls(columns, [[row.get(name, "") for name in columns] for row in listed], label, interactive, prose)

    def __bool__(self) -> bool:
        return bool(self.rows)

    def html(self) -> Markup:
        if not self.rows:
            return Markup()
        styles = []
        for index, name in enumerate(self.columns):
            values = [shown for row in self.rows if (shown := _shown(row[index]))]
            numeric = (
                index and sum(bool(_NUMBER.match(value)) and len(value) < 26 for value in values) > len(values) * 0.6
            )
            short = index and max(map(len, values), default=0) <= 20
            style = "prose" if name in self.prose else "number" if numeric else "short" if short else ""
            styles.append(f' class="pl-{style}"' if style else "")
        head = "".join(
            f'<th scope="col"{style}>{text(name)}</th>' for name, style in zip(self.columns, styles, strict=True)
        )
        styles[0] += ' scope="row"'
        body = "\n".join(
            "<tr>"
            + "".join(
                (cell if isinstance(cell, Cell) else Cell(cell)).html("td" if index else "th", styles[index])
                for index, cell in enumerate(row)
            )
            + "</tr>"
            for row in self.rows
        )
        return Markup(
            f'<div class="pl-scroll" tabindex="0" role="group" aria-label="{text(self.label)}">'
            f'<table class="pl-table"{" data-interactive" * self.interactive}>'
            f"<thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table></div>"
        )


def _shown(cell: object) -> str:
    value = cell.value if isinstance(cell, Cell) else cell
    return "" if value is None else str(value)
