"""The section's navigation. Results stay out of it: each entry adds to every page of the site."""

from collections.abc import Iterator, Sequence

from harness.present.markdown import markdown_text
from harness.records.manifest import short_name
from reportgen.catalogue.models import Model
from reportgen.html import plain_title
from reportgen.pages.page import Page

SUMMARY = "SUMMARY.md"
Outline = list[tuple[str, "str | Outline"]]
"""Titles, each with the path of a page or with further items."""


def outline(models: Sequence[Model], pages: Sequence[Page], *, grouped: bool = False) -> Outline:
    """`grouped` puts the models a level down, for a theme that would show all their pages at once."""
    items: dict[str, Outline] = {}
    for page in (page for page in pages if page.label):
        address = "/".join(page.path.split("/")[:2]) + "/" if page.path.startswith("models/") else ""
        items.setdefault(address, []).append((plain_title(page.label), page.path))
    short_names, own = [short_name(model.name) for model in models], Outline()
    for model, short in zip(models, short_names, strict=True):
        own.append((plain_title(short if short_names.count(short) == 1 else model.name), items.get(model.address, [])))
    return [*items.get("", []), *([("Models", own)] if grouped and own else own)]


def _lines(items: Outline, indent: str = "") -> Iterator[str]:
    for title, target in items:
        if isinstance(target, str):
            yield f"{indent}* [{markdown_text(title)}]({target})"
        else:
            guard = "" if title[:1].isalpha() else "\N{WORD JOINER}"  # or it could be read as a list or a quotation
            yield f"{indent}* {guard}{markdown_text(title)}"
            yield from _lines(target, f"{indent}    ")


def literate_navigation(items: Outline) -> Page:
    return Page(SUMMARY, "\n".join(["---", "search: {exclude: true}", "---", "", *_lines(items), ""]))
