"""Learnings: each hypothesis with its outcome and the author's notes, and the work that is still open."""

from collections.abc import Iterator

from reportgen.catalogue.models import Model
from reportgen.pages.page import Page, Site
from reportgen.tables.verdicts import reason


def pages(site: Site, model: Model) -> Iterator[Page]:
    address = f"{model.address}learnings/"
    latest = {}
    last_words = [entry for answer in model.judged for entry in (answer.entry, *answer.newer)]
    for entry in [*model.entries, *last_words]:
        for variant, verdict in entry.rows:
            key = (entry.study, entry.hardware, variant.name)
            tells = verdict.status != "deferred" or model.answer_from(entry) or key not in latest
            if tells and not variant.twin:
                latest[key] = (entry, variant, verdict)
    if any(variant.why or variant.learned for _, variant, _ in latest.values()):
        items = [(*row, reason(*row, site.links(address))) for row in latest.values()]
        tested = [item for item in items if item[2].status != "deferred"]
        deferred = [item for item in items if item[2].status == "deferred"]
        yield site.page(address, "learnings.md", "Learnings", model=model, tested=tested, deferred=deferred)
