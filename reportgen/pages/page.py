"""Pages are values: a path and its content. Nothing here knows which program will build them."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

import jinja2
from markupsafe import Markup

from harness.analysis.timing.measures import MEASURES
from harness.errors import InputError
from harness.present import verdicts, wording
from harness.present.grid import picks_in_words
from harness.records.base import slug
from reportgen import html
from reportgen.cache import Cache
from reportgen.catalogue.models import Catalogue, Model
from reportgen.charts.grid import grouped
from reportgen.html import Links
from reportgen.tables.answers import use_label
from reportgen.tables.grid import grid_table
from reportgen.tables.verdicts import baseline_failure, reasons


class Folders(Protocol):
    """Of the site's options, those that pages need."""

    @property
    def docs(self) -> Path: ...

    @property
    def notes(self) -> Path: ...

    @property
    def templates(self) -> Path: ...

    @property
    def section(self) -> str: ...

    @property
    def results_branch(self) -> str: ...


@dataclass(frozen=True)
class Page:
    path: str
    content: str | Path
    """Text, or a file to publish as it is."""
    label: str = ""
    """Its name in the navigation, if it is listed there."""
    beside: str = ""
    """For one that is not listed: the path of the page whose navigation it shows."""
    is_html: bool = False
    """Its only Markdown is its headings."""

    @cached_property
    def encoded(self) -> bytes:
        assert isinstance(self.content, str)
        return self.content.encode(errors="replace")


def _heading(value: str) -> Markup:
    """Text that reads the same as Markdown and as HTML."""
    return Markup(re.sub(r"[^\w ,./()-]|_", lambda match: f"&#{ord(match[0])};", html.plain_title(value)))


@dataclass
class Site:
    catalogue: Catalogue
    options: Folders
    directory_urls: bool = True
    previous: tuple[str, str] | None = None
    """The release before this one: its version and its `headlines.json`."""
    cache: Cache = field(default_factory=Cache)
    problems: list[str] = field(default_factory=list)
    """Found in the user's notes, as the pages were made."""

    def links(self, address: str) -> Links:
        return Links(address, self.directory_urls)

    @cached_property
    def own_templates(self) -> tuple[tuple[str, bytes], ...]:
        """The user's, with their content."""
        return tuple(
            (str(path), path.read_bytes()) for path in sorted(self.options.templates.rglob("*")) if path.is_file()
        )

    @cached_property
    def templates(self) -> jinja2.Environment:
        built_in = jinja2.PackageLoader("reportgen")
        overrides = jinja2.FileSystemLoader(self.options.templates, "utf-8-sig")
        environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader([overrides, built_in, jinja2.PrefixLoader({"built-in": built_in})]),
            autoescape=True,
            finalize=lambda value: value.html() if hasattr(value, "html") else html.text(value),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        environment.globals.update(
            words=wording,
            badge=html.badge,
            verdicts=verdicts,
            MEASURES=MEASURES,
            baseline_failure=baseline_failure,
            reasons_of=reasons,
            grid_table=grid_table,
            grouped=grouped,
            use_label=use_label,
            picks_in_words=picks_in_words,
        )
        environment.filters.update(heading=_heading, slug=slug, sentence=html.sentence, quoted=html.quoted)
        return environment

    def render(self, template: str, **values: object) -> str:
        try:
            return self.templates.get_template(template).render(**values)
        except jinja2.TemplateError as error:
            if not self.options.templates.is_dir():
                raise
            place = str(self.options.templates / template)
            if isinstance(error, jinja2.TemplateSyntaxError):
                place = f"{error.filename}:{error.lineno}"
            raise InputError(f"{place}: {error.message}; correct your template, or remove it") from None

    def page(
        self,
        address: str,
        template: str,
        title: str,
        *,
        label: str = "",
        listed: bool = True,
        searchable: bool = False,
        has_markdown: bool = False,
        model: Model | None = None,
        **values: object,
    ) -> Page:
        """Each page is its folder's index, so a relative address means the same in the source as on the site.

        Pages whose number or size grows with the results stay out of the search index.
        """
        header = [f"title: {json.dumps(html.plain_title(title), ensure_ascii=False)}"]
        if not searchable:
            header.append("search: {exclude: true}")
        elif model:
            header.append("search: {boost: 4}")
        header.append("hide: [toc]")
        body = self.render(template, to=self.links(address), title=title, model=model, **values)
        content = "\n".join(["---", *header, "---", "", body, ""])
        label, beside = (label or title, "") if listed else ("", f"{model.home}index.md" if model else "")
        is_html = not has_markdown and not self.own_templates
        return Page(f"{address}index.md", content, label, beside, is_html)
