"""The section's navigation, for literate-nav. Results stay out of it: each entry adds to every page of the site."""

from harness.present.markdown import markdown_text
from harness.records.manifest import short_name
from reportgen.catalogue.models import Model
from reportgen.html import plain_title
from reportgen.pages.page import Page


def _model_address(page: Page) -> str:
    """Empty for a page that belongs to no model."""
    if not page.path.startswith("models/"):
        return ""
    folder = page.path.split("/")[1]
    return f"models/{folder}/"


def navigation(models: list[Model], pages: list[Page]) -> Page:
    items: dict[str, list[str]] = {}
    for page in pages:
        if page.label:
            label = markdown_text(plain_title(page.label))
            items.setdefault(_model_address(page), []).append(f"* [{label}]({page.path})")
    lines = ["---", "search: {exclude: true}", "---", "", *items[""]]
    short_names = [short_name(model.name) for model in models]
    for model, short in zip(models, short_names, strict=True):
        name = short if short_names.count(short) == 1 else model.name
        title = markdown_text(plain_title(name))
        guard = "" if short[:1].isalpha() else "\N{WORD JOINER}"  # or it could be read as a list or a quotation
        lines.append(f"* {guard}{title}")
        lines += [f"    {item}" for item in items[model.address]]
    return Page("SUMMARY.md", "\n".join(lines) + "\n")
