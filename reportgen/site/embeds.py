"""One table or chart in a page of the user's own: `<!-- perfledger show: KIND STUDY -->`."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass

from harness.analysis.decide import gating_cases
from harness.errors import InputError, suggest
from reportgen.catalogue.entry import Catalogue, Entry
from reportgen.charts import quality, timing
from reportgen.charts.chart import Chart
from reportgen.html import Table
from reportgen.pages.overview import overview_table
from reportgen.pages.page import Links, Site
from reportgen.site.markers import line_of, outside_code
from reportgen.tables import verdicts

MARKER = re.compile(r"<!--\s*perfledger show:\s*(\S+)\s*(.*?)\s*-->")
KINDS: dict[str, Callable[[Entry, Links], Table | Chart | None]] = {
    "acceptance": verdicts.acceptance_table,
    "measures": lambda entry, _: verdicts.measures_table(
        entry.decision.baseline, entry.best[1] if entry.best else None
    ),
    "speedups": lambda entry, _: timing.speedups(entry),
    "steps": lambda entry, _: timing.steps(entry, "".join(gating_cases(entry.manifest)[:1])),
    "distribution": lambda entry, _: timing.distribution(entry, "".join(gating_cases(entry.manifest)[:1])),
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


def embed(site: Site, markdown: str, path: str, url: str, complain: Callable[[str], None]) -> str:
    to = OutsideLinks(posixpath.dirname(url), site.directory_urls, site.options.section)
    for match in reversed(list(outside_code(MARKER, markdown))):
        kind, place = match[1], f"{path}:{line_of(match)}"
        try:
            if kind != "overview" and kind not in KINDS:
                raise InputError(f"{place}: cannot show '{kind}'; {suggest(kind, ['overview', *KINDS])}")
            part = (
                overview_table(site, to)
                if kind == "overview"
                else KINDS[kind](find_entry(site.catalogue, match[2], place), to)
            )
        except InputError as error:
            complain(str(error))
            continue
        markdown = markdown[: match.start()] + site.render("embed.md", to=to, part=part) + markdown[match.end() :]
    return markdown
