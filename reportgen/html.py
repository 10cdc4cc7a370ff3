"""Text, links and tables as HTML. Whatever is not already `Markup` is shown as text."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from harness.present import wording
from harness.records.policy import Status

SIGNS: dict[Status, str] = {"recommended": "✓", "opt-in": "◐", "rejected": "✕", "deferred": "…"}
_NUMBER = re.compile(r"[-+−≥≤ ]*[\d∞–]")
_OUR_CODE = re.compile(
    r"`((?:harness |reportgen |--)[^`]+|\w+ = probe\.[^`]+|[a-z_]+: [^`]+|[a-z0-9]*[_.][\w.()]+"
    r"|cosine|golden|limits|logits|pins|prewarm|reset|scores|steps|truth|warmup|wer|window)`"
)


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
    """Text in which our commands, flags and keys are set as code. Other backticks may be a user's own, and stay."""
    return Markup(_OUR_CODE.sub(r"<code>\1</code>", str(text(value))))


def quoted(value: str) -> Markup:
    """Our own prose, in which all that stands between backticks is code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(text(value))))


def badge(status: Status) -> Markup:
    """A sign and a word as well as a colour."""
    sign = f'<span aria-hidden="true">{SIGNS[status]}</span>'
    return Markup(f'<span class="pl-status pl-{status}">{sign} {wording.STATUS[status]}</span>')


@dataclass(frozen=True)
class Links:
    """Addresses within the section, as seen from one page. They are relative, so they work under any prefix."""

    here: str
    directory_urls: bool = True

    def __call__(self, address: str) -> str:
        path, hash_, fragment = address.partition("#")
        if path == self.here and fragment:
            return f"#{fragment}"
        relative = posixpath.relpath(f"/{path}", f"/{self.here}")
        if path.endswith("/") or not path:
            relative += "/" if self.directory_urls else "/index.html"
        return f"{relative}{hash_}{fragment}"


@dataclass(frozen=True)
class Cell:
    value: object
    note: object = ""
    href: str | None = None
    order: float | None = None
    """What it sorts by."""

    def html(self, tag: str, attributes: str) -> str:
        order = "" if self.order is None else f' data-order="{self.order:.12g}"'
        wraps = ' class="pl-long"' if len(str(self.note)) > 20 and not isinstance(self.note, Markup) else ""
        note = f"<small{wraps}>{text(self.note)}</small>" if self.note else ""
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
    grid: bool = False

    @classmethod
    def of(
        cls, rows: Iterable[Mapping[str, object]], label: str, *, interactive: bool = False, prose: Sequence[str] = ()
    ) -> "Table":
        """Columns in which no row has anything are left out."""
        listed = list(rows)
        names = dict.fromkeys(name for row in listed for name in row)
        columns = [name for name in names if _has_content(name, listed)]
        cells = []
        for row in listed:
            cells.append([row.get(name, "") for name in columns])
        return cls(columns, cells, label, interactive, prose)

    def __bool__(self) -> bool:
        return bool(self.rows)

    def _style(self, column: int) -> str:
        if self.columns[column] in self.prose:
            return ' class="pl-prose"'
        if column == 0 or self.grid:
            return ""
        values = list(filter(None, (_shown(row[column]) for row in self.rows)))
        numbers = [value for value in values if _NUMBER.match(value) and len(value) < 26]
        if len(numbers) > len(values) * 0.6:
            return ' class="pl-number"'
        return ' class="pl-short"' if max(map(len, values), default=0) <= 20 else ""

    def html(self) -> Markup:
        if not self.rows:
            return Markup()
        styles = [self._style(column) for column in range(len(self.columns))]
        headings = zip(self.columns, styles, strict=True)
        head = "".join(f'<th scope="col"{style}>{text(name)}</th>' for name, style in headings)
        kinds = " data-interactive" if self.interactive else ""
        kinds += " data-grid" if self.grid else ""
        if (
            self.interactive or self.prose or self.grid
        ):  # on a phone, each row becomes a block, and each cell needs its own label
            kinds += " data-stacks"
            styles[1:] = [
                f'{style} data-label="{text(name)}"' for name, style in zip(self.columns[1:], styles[1:], strict=True)
            ]
        body = "\n".join(_row(row, styles) for row in self.rows)
        return Markup(
            f'<div class="pl-scroll" tabindex="0" role="group" aria-label="{text(self.label)}">'
            f'<table class="pl-table" data-search-exclude{kinds}>'
            f"<thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table></div>"
        )


def _row(values: Sequence[object], styles: list[str]) -> str:
    heading, *cells = (value if isinstance(value, Cell) else Cell(value) for value in values)
    html = heading.html("th", f'{styles[0]} scope="row"')
    html += "".join(cell.html("td", style) for cell, style in zip(cells, styles[1:], strict=True))
    return f"<tr>{html}</tr>"


def _has_content(column: str, rows: list[Mapping[str, object]]) -> bool:
    return any(_shown(row.get(column)) not in ("", wording.UNKNOWN) for row in rows)


def _shown(cell: object) -> str:
    value = cell.value if isinstance(cell, Cell) else cell
    return "" if value is None else str(value)
