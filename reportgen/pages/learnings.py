"""Learnings: each hypothesis with its outcome and the author's notes, and the work that is still open."""

from collections.abc import Iterator

from reportgen.pages.page import Page, Site
from reportgen.tables.verdicts import reason


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.judged:
        address = f"{model.address}learnings/"
        to = site.links(address)
        latest = {}
        for entry in [*model.entries, *model.judged]:  # a current result has the last word
            for variant, verdict in entry.rows:
                if not variant.twin:
                    latest[entry.stack_id, entry.manifest.name, variant.name] = (entry, variant, verdict)
        items = [
            (entry, variant, verdict, reason(entry, variant, verdict, to))
            for entry, variant, verdict in latest.values()
        ]
        tested = [item for item in items if item[2].status != "deferred"]
        deferred = [item for item in items if item[2].status == "deferred"]
        yield site.page(address, "learnings.md", "Learnings", model=model, tested=tested, deferred=deferred)
