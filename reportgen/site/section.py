"""Every file of the generated section."""

import importlib
from collections.abc import Iterator
from pathlib import Path

import plotly

from reportgen.pages.page import Page, Site
from reportgen.site.navigation import navigation

PAGES = [
    "overview",
    "changes",
    "card",
    "summary",
    "acceptance",
    "ledger",
    "final",
    "profile",
    "learnings",
    "history",
    "environment",
    "result",
]
"""Modules of `reportgen.pages`, in the order of the navigation."""
ASSETS = Path(__file__).parents[1] / "assets"


def all_pages(site: Site) -> Iterator[Page]:
    """The same records give the same bytes."""
    pages = [page for name in PAGES for page in importlib.import_module(f"reportgen.pages.{name}").pages(site)]
    yield from pages
    yield navigation(site.catalogue.models, pages)
    for asset in sorted(ASSETS.iterdir()):
        yield Page(f"assets/{asset.name}", asset)
    if site.catalogue.models:
        yield Page("assets/plotly.min.js", Path(plotly.__file__).with_name("package_data") / "plotly.min.js")
