"""Addresses that a release has published, and that now lead elsewhere."""

from collections.abc import Collection, Iterator

from reportgen.catalogue.models import Model
from reportgen.pages.page import Page, Site

ONCE_ALWAYS_THERE = ("summary", "final", "learnings", "history")


def pages(site: Site, model: Model, paths: Collection[str]) -> Iterator[Page]:
    """`paths` are those of the model's pages."""
    moved = {f"{model.address}{name}/": model.home for name in ONCE_ALWAYS_THERE}
    for entry in model.entries:
        moved[f"{model.address}environment-{entry.stack_id}/"] = model.environment_address(entry.machine_id)
    for address, target in moved.items():
        if f"{address}index.md" not in paths:
            yield Page(f"{address}index.html", site.render("redirect.html", target=site.links(address)(target)))
