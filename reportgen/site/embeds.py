"""One table or chart in a page of the user's own: `<!-- perfledger show: KIND STUDY -->`."""

import contextlib
import html
import posixpath
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, suggest
from harness.git.commands import ask_git
from harness.present.grid import Grid
from harness.present.rows import benchmark_rows
from reportgen.catalogue.answers import Answer
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.grids import grids_of
from reportgen.catalogue.models import Catalogue
from reportgen.catalogue.sweeps import imported_lines
from reportgen.charts import quality, steps, timing
from reportgen.charts.chart import Chart
from reportgen.charts.sweep import sweeps
from reportgen.html import Links, Table
from reportgen.markers import line_of, outside_code
from reportgen.pages.overview import imports_table, overview_table
from reportgen.pages.page import Site
from reportgen.tables import loads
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


def with_branch_hint(problem: str, root: Path, branch: str) -> str:
    """A fresh clone has none of the results that CI keeps."""
    refs = ask_git(
        root, "for-each-ref", "--format=%(refname:short)", f"refs/heads/{branch}", f"refs/remotes/*/{branch}"
    )
    if not refs or "no result is of" not in problem:
        return problem
    copy = f"git archive {shlex.quote(refs.split()[0])} | tar -x -C artifacts"
    return f"{problem} Only a deploy reads the branch {branch}; copy its results with `{copy}`"


def find_answers(catalogue: Catalogue, name: str, place: str) -> list[Answer]:
    if answers := catalogue.find(name):
        return answers
    names = dict.fromkeys(n for entry in catalogue.entries for n in (entry.manifest.name, entry.manifest.model))
    raise InputError(f"{place}: no result is of the study or model '{name}'; {suggest(name, names)}")


def find_grids(catalogue: Catalogue, name: str, place: str) -> list[Grid]:
    """Of a model, of a study on all its models, of several models with commas between them, or of all."""
    models = {model.name: model for model in catalogue.models}
    names = [name] if name in models else [part.strip() for part in name.split(",")]
    if all(map(models.__contains__, names)) or not name:
        grids = grids_of([models[each] for each in names] if name else catalogue.models)
    else:
        studies = {answer.entry.manifest.model for answer in find_answers(catalogue, name, place)}
        grids = grids_of([models[each] for each in sorted(studies)], name)
    if not grids:
        raise InputError(f"{place}: '{name}' has only one row for a grid; show 'acceptance', or add cases or machines")
    return grids


def _of_listings(kind: str, entries: list[Entry], catalogue: Catalogue) -> Table | Chart | None:
    """Imported figures have no baseline, and no one file stands for the others."""
    ids = {entry.manifest.id for entry in entries}
    lines = imported_lines([run for model in catalogue.models for run in model.imported if run.manifest.id in ids])
    if kind == "measures":
        named = [(f"{e.manifest.name}: {b.case}", b) for e in entries for b in e.result.benchmarks]
        return loads.imported_table(lines) or Table.of(benchmark_rows(named), "Imported benchmarks")
    return next(iter(sweeps(lines, {})), None) if kind == "speedups" else None


def _part(site: Site, kind: str, name: str, place: str, to: Links) -> Table | Chart | list[Grid]:
    if kind == "overview":
        if table := overview_table(site, to) or imports_table(site, to):
            return table
        raise InputError(f"{place}: no result is of any study yet, so the overview is empty; keep one, or remove it")
    if kind == "grid":
        return find_grids(site.catalogue, name, place)
    if kind not in KINDS:
        raise InputError(f"{place}: cannot show '{kind}'; {suggest(kind, ['overview', 'grid', *KINDS])}")
    entries = [answer.entry for answer in find_answers(site.catalogue, name, place)]
    part = (
        _of_listings(kind, entries, site.catalogue) if entries[0].manifest.is_listing else KINDS[kind](entries[0], to)
    )
    if not part:
        raise InputError(f"{place}: '{name}' has nothing to show as '{kind}'; choose another kind, or remove it")
    return part


class Embeds:
    """A marker stays a comment through Markdown, and is filled in the finished page. So it works inside any block, and
    wherever a plugin moves or quotes its page."""

    def __init__(self, site: Site, root: Path, complain: Callable[[str], None]) -> None:
        self._site, self._root, self._complain = site, root, complain

    def check(self, markdown: str, path: str) -> None:
        for match in outside_code(MARKER, markdown):
            try:
                _part(self._site, match[1], match[2], f"{path}:{line_of(match)}", Links(""))
            except InputError as error:
                self._complain(with_branch_hint(str(error), self._root, self._site.options.results_branch))

    def filled(self, output: str, url: str) -> str:
        if "perfledger show:" not in output:
            return output
        site = self._site
        to = OutsideLinks(posixpath.dirname(url), site.directory_urls, site.options.section)

        def part_for(match: re.Match[str]) -> str:
            kind, name = match[2], html.unescape(match[3])
            with contextlib.suppress(InputError):  # `check` has named it
                answer, part = next(iter(site.catalogue.find(name)), None), _part(site, kind, name, "", to)
                grids = part if isinstance(part, list) else []  # whose cells say what is in doubt
                return site.render("embed.md", to=to, part=part, grids=grids, answer=None if grids else answer)
            return match[0]

        return re.sub(rf"(<p>\s*)?{MARKER.pattern}(?(1)(\s*</p>)?)", part_for, output)
