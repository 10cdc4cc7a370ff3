"""A model's acceptance tables: one for each study, on each hardware."""

from collections.abc import Iterator

from reportgen.catalogue.models import Model
from reportgen.pages.page import Page, Site
from reportgen.tables.spreadsheet import results_csv
from reportgen.tables.verdicts import acceptance_table


def pages(site: Site, model: Model) -> Iterator[Page]:
    if model.judged:
        address = f"{model.address}acceptance/"
        blocks = [(answer, acceptance_table(answer.entry, site.links(address))) for answer in model.judged]
        yield site.page(address, "acceptance.md", "Acceptance table", model=model, blocks=blocks)
        yield Page(f"{address}acceptance.csv", results_csv(((model, each.entry) for each in model.judged), site.cache))
