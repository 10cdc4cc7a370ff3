"""Pages are values: a path and its content. Nothing here knows which program will build them."""

import json
import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import jinja2
from markupsafe import Markup

from harness.analysis import acceptance
from harness.analysis.evidence import headline
from harness.analysis.measures import MEASURES
from harness.errors import InputError
from harness.present import wording
from harness.records.base import slug
from reportgen import html
from reportgen.catalogue.entry import Catalogue
from reportgen.site.options import Options


@dataclass(frozen=True)
class Page:
    path: str
    content: str | Path
    """Text, or a file to publish as it is."""
    label: str = ""
    """Its name in the navigation, if it is listed there."""


@dataclass(frozen=True)
class Links:
    """Addresses within the section, as seen from one page. They are relative, so they work under any prefix."""

    here: str
    directory_urls: bool = True

    def __call__(self, address: str) -> str:
        path, hash_, fragment = address.partition("#")
        if path == self.here and fragment:
            return f"#{fragment}"
        relative = posixpath.relpath(f"/{path}", f"/{self.here}")
        if path.endswith("/") or not path:
            relative += "/" if self.directory_urls else "/index.html"
        return f"{relative}{hash_}{fragment}"


def _heading(value: str) -> Markup:
    return Markup(
        re.sub(r"[:=^+]", lambda match: f"&#{ord(match[0])};", acceptance.markdown_text(html.plain_title(value)))
    )


@dataclass
class Site:
    catalogue: Catalogue
    options: Options
    directory_urls: bool = True
    previous: tuple[str, str] | None = None
    """The release before this one: its version and its `headlines.json`."""

    def links(self, address: str) -> Links:
        return Links(address, self.directory_urls)

    @cached_property
    def templates(self) -> jinja2.Environment:
        built_in = jinja2.PackageLoader("reportgen")
        own = jinja2.FileSystemLoader(self.options.templates, "utf-8-sig")
        environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader([own, built_in, jinja2.PrefixLoader({"built-in": built_in})]),
            autoescape=True,
            finalize=lambda value: value.html() if hasattr(value, "html") else html.text(value),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        environment.globals.update(words=wording, badge=html.badge, headline=headline, MEASURES=MEASURES)
        environment.filters.update(heading=_heading, slug=slug, sentence=html.sentence)
        return environment

    def render(self, template: str, **values: object) -> str:
        try:
            return self.templates.get_template(template).render(**values)
        except jinja2.TemplateError as error:
            if not self.options.templates.is_dir():
                raise
            place = (
                f"{error.filename}:{error.lineno}"
                if isinstance(error, jinja2.TemplateSyntaxError)
                else self.options.templates / template
            )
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
        **values: object,
    ) -> Page:
        """Each page is its folder's index, so a relative address means the same in the source as on the site.

        Pages whose number or size grows with the results stay out of the search index.
        """
        header = [f"title: {json.dumps(html.plain_title(title), ensure_ascii=False)}"]
        header += [] if searchable else ["search: {exclude: true}"]
        header += ["hide: [toc]" if listed else "hide: [navigation]"]
        body = self.render(template, to=self.links(address), title=title, **values)
        return Page(
            f"{address}index.md", "\n".join(["---", *header, "---", "", body, ""]), (label or title) if listed else ""
        )
