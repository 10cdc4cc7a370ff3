"""Every file of the generated section."""

import importlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import plotly

from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.pages import changes, overview, reasons
from reportgen.pages.notes import notes_of
from reportgen.pages.page import Page, Site
from reportgen.pages.results import result
from reportgen.site.navigation import literate_navigation, outline

PAGES = [
    "card",
    "summary",
    "acceptance",
    "ledger",
    "final",
    "profile",
    "learnings",
    "history",
    "environment",
]
"""A model's, as modules of `reportgen.pages`, in the order of the navigation. One with nothing to say gives no page."""
ASSETS = Path(__file__).parents[1] / "assets"


def _model_pages(site: Site, model: Model) -> list[Page]:
    modules = [importlib.import_module(f"reportgen.pages.{name}") for name in PAGES]
    return [page for module in modules for page in module.pages(site, model)]


def _result_pages(site: Site, model: Model, entry: Entry) -> list[Page]:
    return list(result.pages(site, model, entry))


def _cached_pages(site: Site, model: Model) -> Iterator[Page]:
    """Each key holds all that its pages are made from."""
    look = (site.own_templates, site.directory_urls)
    yield from site.cache.get((look, model.stamp, notes_of(site, model)), partial(_model_pages, site, model))
    for entry in model.entries:
        answer = model.answer_from(entry)
        key = (look, entry.stamp, answer and answer.stamp, model.is_superseded(entry), *model.stale_paths(entry))
        yield from site.cache.get(key, partial(_result_pages, site, model, entry))


def all_pages(site: Site) -> Iterator[Page]:
    """The same records give the same bytes."""
    pages = [*overview.pages(site), *changes.pages(site)]
    if site.catalogue.models:
        pages.append(site.cache.get(("reasons", site.own_templates, site.directory_urls), partial(reasons.page, site)))
    pages += [page for model in site.catalogue.models for page in _cached_pages(site, model)]
    yield from pages
    yield literate_navigation(outline(site.catalogue.models, pages))
    for asset in sorted(ASSETS.iterdir()):
        yield Page(f"assets/{asset.name}", asset)
    if site.catalogue.models:
        yield Page("assets/plotly.min.js", Path(plotly.__file__).with_name("package_data") / "plotly.min.js")
