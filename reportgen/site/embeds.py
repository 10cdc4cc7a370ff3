"""One table or chart in a page of the user's own: `<!-- perfledger show: KIND STUDY -->`."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass

from harness.errors import InputError, suggest
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Catalogue
from reportgen.charts import quality, steps, timing
from reportgen.charts.chart import Chart
from reportgen.html import Links, Table
from reportgen.pages.overview import overview_table
from reportgen.pages.page import Site
from reportgen.site.markers import line_of, outside_code
from reportgen.tables.verdicts import acceptance_table, measures_table


def _first_case(entry: Entry) -> str:
    return next(iter(entry.manifest.gating_cases), "")


MARKER = re.compile(r"<!--\s*perfledger show:\s*(\S+)\s*(.*?)\s*-->")
KINDS: dict[str, Callable[[Entry, Links], Table | Chart | None]] = {
    "acceptance": acceptance_table,
    "measures": lambda entry, _: measures_table(entry.baseline, entry.best),
    "speedups": lambda entry, _: timing.speedups(entry),
    "steps": lambda entry, _: steps.step_times(entry, _first_case(entry)),
    "distribution": lambda entry, _: steps.distribution(entry, _first_case(entry)),
    "stages": lambda entry, _: timing.stages(entry),
    "memory": lambda entry, _: timing.memory(entry),
    "frontier": lambda entry, _: quality.frontier(entry),
}


@dataclass(frozen=True)
class OutsideLinks(Links):
    """From a page anywhere on the site."""

    section: str = ""

    def __call__(self, address: str) -> str:
        return super().__call__(f"{self.section}/{address}".lstrip("/"))


def find_entry(catalogue: Catalogue, name: str, place: str) -> Entry:
    if entries := catalogue.find(name):
        return entries[0]
    names = dict.fromkeys(n for entry in catalogue.entries for n in (entry.manifest.name, entry.manifest.model))
    raise InputError(f"{place}: no result is of the study or model '{name}'; {suggest(name, names)}")


def _part(site: Site, kind: str, name: str, place: str, to: Links) -> Table | Chart | None:
    if kind == "overview":
        return overview_table(site, to)
    if kind not in KINDS:
        raise InputError(f"{place}: cannot show '{kind}'; {suggest(kind, ['overview', *KINDS])}")
    return KINDS[kind](find_entry(site.catalogue, name, place), to)


def embed(site: Site, markdown: str, path: str, url: str, complain: Callable[[str], None]) -> str:
    to = OutsideLinks(posixpath.dirname(url), site.directory_urls, site.options.section)
    for match in reversed(list(outside_code(MARKER, markdown))):
        try:
            part = _part(site, match[1], match[2], f"{path}:{line_of(match)}", to)
        except InputError as error:
            complain(str(error))
            continue
        markdown = markdown[: match.start()] + site.render("embed.md", to=to, part=part) + markdown[match.end() :]
    return markdown
