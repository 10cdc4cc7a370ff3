"""The section's navigation, for literate-nav. Results stay out of it: each entry adds to every page of the site."""

from collections.abc import Iterator

from harness.analysis.acceptance import markdown_text
from reportgen.html import plain_title
from reportgen.page import Page, Site
from reportgen.pages.history import stack_name

MODEL_PAGES = {
    "Model card": "",
    "Performance summary": "summary/",
    "Acceptance table": "acceptance/",
    "Optimization ledger": "ledger/",
    "Final comparison": "final/",
    "Learnings": "learnings/",
    "History": "history/",
}


def pages(site: Site) -> Iterator[Page]:
    def item(title: str, address: str | None, depth: int = 0) -> str:
        title = markdown_text(plain_title(title))
        return "    " * depth + (f"* {title}" if address is None else f"* [{title}]({address}index.md)")

    lines = ["---", "search: {exclude: true}", "---", "", item("Overview", "")]
    lines += [item(f"Changes since {site.previous[0]}", "changes/")] if site.previous else []
    short_names = [model.name.rpartition("/")[2] for model in site.catalogue.models]
    for model, short in zip(site.catalogue.models, short_names, strict=True):
        # A title that starts like a list or a quotation would be read as one.
        lines.append(
            item(
                "\N{WORD JOINER}" * (not short[:1].isalpha())
                + (short if short_names.count(short) == 1 else model.name),
                None,
            )
        )
        lines += [
            item(title, model.address + page, 1)
            for title, page in MODEL_PAGES.items()
            if model.has_verdicts or (model.entries and page in ("", "history/"))
        ]
        lines += [item("Profiling report", f"{model.address}profile/", 1)] if model.profiles else []
        for stack in model.stacks[:12]:
            title = "Environment" if len(model.stacks) == 1 else f"Environment: {stack_name(model, stack)}"
            lines.append(item(title, model.environment_address(stack.id), 1))
    yield Page("SUMMARY.md", "\n".join(lines) + "\n", in_navigation=False)
