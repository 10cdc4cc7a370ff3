"""Spares MkDocs the two steps that take its time: reading HTML as Markdown, and theming each result's page anew."""

import copy
import html
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import jinja2

from reportgen.pages.page import Page

HEADING = re.compile(r"\n(#{1,3}) (.*)")
TITLE, CONTENT, FOLDER = "\ue000title\ue000", "\ue000content\ue000", "\ue000folder\ue000"
ALREADY_THEMED = jinja2.Template("{{ page.meta.themed }}", keep_trailing_newline=True)


def _render_headings(page: Any, *_: object) -> None:
    """Stands in for `Page.render`. Every title has one id, so that the theme's link to the content never varies."""
    from markdown.extensions.toc import slugify, unique
    from mkdocs.structure.toc import get_toc

    taken = {"content"}

    def heading(match: re.Match[str]) -> str:
        level = len(match[1])
        name = "content" if level == 1 else unique(slugify(html.unescape(match[2]), "-"), taken)
        return f'\n<h{level} id="{name}">{match[2]}</h{level}>'

    page.content = HEADING.sub(heading, page.markdown)
    page.toc = get_toc([{"level": 1, "id": "content", "name": "", "children": []}])


class _Compiled(jinja2.BytecodeCache):
    """Templates, from one build to the next. Jinja checks that each one's source is the same."""

    def __init__(self) -> None:
        self._codes: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Any) -> None:
        bucket.bytecode_from_string(self._codes.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Any) -> None:
        self._codes[bucket.key] = bucket.bytecode_to_string()


COMPILED = _Compiled()


class Rendering:
    """Handlers of MkDocs's events, for one build."""

    def __init__(self, pages: Mapping[str, Page], section: str) -> None:
        self._pages, self._section = pages, section
        self._shells: dict[str, str] = {}

    def register(self, events: Mapping[str, list[Any]]) -> None:
        for name in ("nav", "env", "page_content", "page_context"):
            events[name].append(getattr(self, f"on_{name}"))

    def on_nav(self, nav: Any, *, files: Any, **_: object) -> None:
        for path, ours in self._pages.items():
            file = files.get_file_from_path(path) if path.endswith(".md") else None
            if not file or not file.page:
                continue
            if ours.is_html:
                file.page.render = partial(_render_headings, file.page)
            listed = files.get_file_from_path(f"{self._section}/{ours.beside}".lstrip("/")) if ours.beside else None
            if listed and listed.page and not file.page.parent:
                file.page.parent = listed.page.parent

    def on_env(self, environment: jinja2.Environment, **_: object) -> None:
        self._environment, environment.bytecode_cache = environment, COMPILED

    def _shares_a_shell(self, page: Any) -> Page | None:
        ours = self._pages.get(page.file.src_uri)
        is_result = ours and ours.is_html and ours.path.startswith("results/")
        return ours if is_result and not page.previous_page and not page.next_page else None

    def on_page_content(self, content: str, *, page: Any, **_: object) -> str:
        """The content is set aside, or the search would go through it although it is not indexed."""
        if not self._shares_a_shell(page):
            return content
        page.meta |= {"template": ALREADY_THEMED, "content": content}
        return ""

    def on_page_context(self, context: dict[str, Any], *, page: Any, **_: object) -> None:
        """A model's results lie at one depth and show one navigation, so the theme is run for the first alone."""
        if not (ours := self._shares_a_shell(page)):
            return
        folder = ours.path.removesuffix("index.md")
        if ours.beside not in self._shells:
            blank = copy.copy(page)
            blank.meta, blank.content = {**page.meta, "title": TITLE}, f"<h1>{CONTENT}"
            themed = self._environment.get_template("main.html").render({**context, "page": blank})
            self._shells[ours.beside] = themed.replace(folder, FOLDER)
        before, _found, after = self._shells[ours.beside].partition(f"<h1>{CONTENT}")
        around = [part.replace(FOLDER, folder).replace(TITLE, page.meta["title"]) for part in (before, after)]
        page.meta["themed"] = page.meta.pop("content").join(around)
