"""The section's navigation, for literate-nav. Results stay out of it: each entry adds to every page of the site."""

from harness.analysis.acceptance import markdown_text
from reportgen.catalogue.entry import Model
from reportgen.html import plain_title
from reportgen.pages.page import Page


def navigation(models: list[Model], pages: list[Page]) -> Page:
    items: dict[str, list[str]] = {}
    for page in pages:
        if page.label:
            owner = "/".join([*page.path.split("/")[:2], ""]) if page.path.startswith("models/") else ""
            items.setdefault(owner, []).append(f"* [{markdown_text(plain_title(page.label))}]({page.path})")
    lines = ["---", "search: {exclude: true}", "---", "", *items[""]]
    short_names = [model.name.rpartition("/")[2] for model in models]
    for model, short in zip(models, short_names, strict=True):
        title = markdown_text(plain_title(short if short_names.count(short) == 1 else model.name))
        guard = "" if short[:1].isalpha() else "\N{WORD JOINER}"  # or it could be read as a list or a quotation
        lines += [f"* {guard}{title}", *(f"    {item}" for item in items[model.address])]
    return Page("SUMMARY.md", "\n".join(lines) + "\n")
