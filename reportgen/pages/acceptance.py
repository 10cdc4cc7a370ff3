"""A model's acceptance tables: one for each study, on each stack."""

from collections.abc import Iterator

from reportgen.pages.page import Page, Site
from reportgen.tables.spreadsheet import results_csv
from reportgen.tables.verdicts import acceptance_table


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.judged:
        address = f"{model.address}acceptance/"
        blocks = [(entry, acceptance_table(entry, site.links(address))) for entry in model.judged]
        yield site.page(address, "acceptance.md", "Acceptance table", model=model, blocks=blocks)
        yield Page(f"{address}acceptance.csv", results_csv(model.judged))
