"""The MkDocs plugin. The pages themselves are plain values, which another builder can take from `export`."""

import os
import posixpath
import re
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mkdocs.exceptions import PluginError
from mkdocs.plugins import BasePlugin, event_priority, get_plugin_logger
from mkdocs.structure.files import File, Files, InclusionLevel

from harness.errors import JobError
from harness.records.store import find_results
from reportgen.cache import Cache
from reportgen.catalogue.reading import read_catalogue
from reportgen.pages.page import Page, Site
from reportgen.site.embeds import Embeds
from reportgen.site.export import exported_to
from reportgen.site.menu import Menu
from reportgen.site.navigation import SUMMARY, outline
from reportgen.site.options import Options
from reportgen.site.section import all_pages
from reportgen.site.watching import watch

log = get_plugin_logger("perfledger")
HEADING = re.compile(r"(?m)^(#{1,3} .*)$")
PLACEHOLDER = re.compile(r'<div class="pl-part">(\d+).*?</div>')


@dataclass
class Request:
    """What a `reportgen` command asks of a build, beyond `mkdocs.yml`."""

    options: Options
    root: Path
    previous: tuple[str, str] | None = None
    lenient: bool = False
    """Other results than the project's own are shown, so its pages may name studies that are not there."""
    site: Site | None = field(default=None, init=False)


REQUEST: ContextVar[Request | None] = ContextVar("request", default=None)
_cache = Cache()


def _drop_sources(files: Files, options: Options, docs: Path) -> None:
    """Results, notes and exported pages may lie in the docs folder. A page of the user's beside them stays."""
    sources = {os.path.relpath(options.notes.resolve(), docs).replace(os.sep, "/")}
    sources |= {posixpath.join(options.section, path) for path in exported_to(docs / options.section)}
    for kept in filter(Path.is_dir, {*options.results, docs / "results"}):
        inside = os.path.relpath(kept.resolve(), docs).replace(os.sep, "/")
        for folder in os.scandir(kept):
            if folder.is_dir() and (folder.name.startswith(".") or find_results(Path(folder))):
                sources.add(posixpath.normpath(f"{inside}/{folder.name}"))
    depths = {source.count("/") + 1 for source in sources}
    for file in list(files):
        if any("/".join(file.src_uri.split("/")[:depth]) in sources for depth in depths):
            files.remove(file)


class Plugin(BasePlugin):  # type: ignore[type-arg, no-untyped-call]
    """MkDocs makes one for each build."""

    def on_files(self, files: Files, /, *, config: Any) -> Files:
        try:
            self._add_pages(files, config)
        except JobError as error:
            if REQUEST.get():
                raise
            raise PluginError(str(error)) from None
        return files

    def _add_pages(self, files: Files, config: Any) -> None:
        config_file, docs = Path(config.config_file_path).resolve(), Path(config.docs_dir).resolve()
        request = self._request = REQUEST.get() or Request(Options.read(config.extra, config_file), config_file.parent)
        options = request.options
        _cache.begin_build()
        catalogue = read_catalogue([*options.results, *options.artifacts], request.root, _cache)
        site = self._site = request.site = Site(catalogue, options, config.use_directory_urls, request.previous, _cache)
        _drop_sources(files, options, docs)
        self._embeds = Embeds(site, request.root, log.info if request.lenient else log.warning)
        for file in files.documentation_pages():
            if b"perfledger show:" in file.content_bytes:
                self._embeds.check(file.content_string, file.src_uri)
        self._pages: dict[str, Page] = {}
        self._parts: list[str] = []
        theirs = {file.dest_uri: file for file in files if not file.generated_by}
        for page in (page for page in all_pages(site) if page.path != SUMMARY):
            self._add(page, files, theirs, config)
        for problem in dict.fromkeys([*catalogue.damaged, *site.problems]):
            log.warning(problem)

    def _add(self, page: Page, files: Files, theirs: dict[str, File], config: Any) -> None:
        path = posixpath.join(self._request.options.section, page.path)
        stem = path.removesuffix(".md")
        if taken := stem != path and theirs.get(f"{stem}.html"):
            log.warning(f"{taken.src_uri}: has the address of one of our pages; set another `extra.perfledger.section`")
            return
        source = {"abs_src_path": str(page.content)} if isinstance(page.content, Path) else {"content": page.encoded}
        inclusion = InclusionLevel.INCLUDED if page.path == "index.md" else InclusionLevel.NOT_IN_NAV
        files.append(File.generated(config, path, inclusion=inclusion, **source))
        self._pages[path] = page

    @event_priority(-100)  # after any plugin that arranges the navigation
    def on_nav(self, nav: Any, /, *, config: Any, files: Files) -> None:
        features = config.theme.get("features") or []
        opens_all = {"navigation.tabs", "navigation.sections"} <= set(features)
        items = outline(self._site.catalogue.models, list(self._pages.values()), grouped=opens_all)
        self._menu = Menu(nav, files, self._request.options.section, self._pages)
        self._menu.insert(items)

    def on_env(self, env: Any, /, **_: Any) -> None:
        self._menu.take_a_free_title()

    @event_priority(100)  # before any plugin that would read results' text as its own syntax
    def on_page_markdown(self, markdown: str, /, *, page: Any, **_: Any) -> str:
        """Markdown is slow to step over HTML, so it gets only the headings, and the ids that links may name."""
        if not (ours := self._pages.get(page.file.src_uri)) or not ours.is_html:
            return markdown
        parts = HEADING.split(markdown)
        for index in range(0, len(parts), 2):
            ids = "".join(f"<a{name}></a>" for name in re.findall(r'<div [^>]*?( id="[\w-]+")', parts[index]))
            self._parts.append(parts[index])
            parts[index] = f'<div class="pl-part">{len(self._parts) - 1}{ids}</div>'
        return "\n\n".join(parts)

    @event_priority(100)
    def on_page_content(self, html: str, /, *, page: Any, **_: Any) -> str:
        if page.file.src_uri not in self._pages:
            return html
        return PLACEHOLDER.sub(lambda match: self._parts[int(match[1])], html)

    @event_priority(100)  # before any plugin that strips comments
    def on_post_page(self, output: str, /, *, page: Any, **_: Any) -> str:
        return self._embeds.filled(output, page.url)

    def on_serve(self, server: Any, /, **_: Any) -> None:
        watch(server, self._site.catalogue, self._request.options, self._request.root)
