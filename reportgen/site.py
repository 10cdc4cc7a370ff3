"""Every file of the generated section."""

from collections.abc import Iterator
from pathlib import Path

import plotly

from reportgen.page import Page, Site
from reportgen.pages import (
    acceptance,
    card,
    changes,
    environment,
    final,
    history,
    learnings,
    ledger,
    navigation,
    overview,
    profile,
    result,
    summary,
)

PAGE_MODULES = [
    overview,
    changes,
    card,
    summary,
    acceptance,
    ledger,
    final,
    profile,
    learnings,
    history,
    environment,
    result,
    navigation,
]
ASSETS = Path(__file__).with_name("assets")


def all_pages(site: Site) -> Iterator[Page]:
    """The same records give the same bytes."""
    for module in PAGE_MODULES:
        yield from module.pages(site)
    for asset in sorted(ASSETS.iterdir()):
        yield Page(f"assets/{asset.name}", asset)
    if site.catalogue.models:
        yield Page("assets/plotly.min.js", Path(plotly.__file__).with_name("package_data") / "plotly.min.js")
