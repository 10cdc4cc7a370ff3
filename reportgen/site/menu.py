"""Puts our pages into a site's navigation, however that was made."""

import itertools
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from mkdocs.structure.nav import Section

from reportgen.pages.page import Page
from reportgen.site.navigation import Outline


def _pages_in(items: list[Any]) -> Iterator[Any]:
    for item in items:
        if item.is_page:
            yield item
        yield from _pages_in(item.children or [])


class Menu:
    def __init__(self, nav: Any, files: Any, section: str, ours: Mapping[str, Page]) -> None:
        self._nav, self._files, self._section, self._ours = nav, files, section, ours
        self._untitled: Any = None

    def _page(self, path: str) -> Any:
        source = posixpath.join(self._section, path)
        file = self._files.get_file_from_path(source) if source in self._ours else None
        return file and file.page

    def _place(self, items: list[Any]) -> tuple[list[Any], int] | None:
        """Of the overview, or of the widest part of the navigation that holds it and no page of the user's."""
        for index, item in enumerate(items):
            paths = {page.file.src_uri for page in _pages_in([item])}
            if posixpath.join(self._section, "index.md") in paths:
                return (items, index) if paths <= self._ours.keys() else self._place(item.children or [])
        return None

    def _made(self, items: Outline, parent: Any) -> Iterator[Any]:
        for title, target in items:
            if item := self._page(target) if isinstance(target, str) else Section(title, []):
                item.title, item.parent = title, parent
                if not isinstance(target, str):
                    item.children = list(self._made(target, item))
                yield item

    def insert(self, items: Outline) -> None:
        """Where the navigation names the overview, and under that title; or else at its end."""
        nav = self._nav
        siblings, index = self._place(nav.items) or (nav.items, len(nav.items))
        named = siblings[index] if siblings[index:] else None
        title = named.title if named else None
        if self._section:
            items = [(title or self._section.capitalize(), items)]
        siblings[index : index + 1] = made = list(self._made(items, named and named.parent))
        if self._section and title in (None, self._section.capitalize()):
            self._untitled = made[0]
        nav.pages[:] = _pages_in(nav.items)
        for before, after in itertools.pairwise([None, *nav.pages, None]):
            if before:
                before.next_page = after
            if after:
                after.previous_page = before
        for page in (page for page in self._ours.values() if page.beside):
            if (own := self._page(page.path)) and (listed := self._page(page.beside)):
                own.parent = listed.parent

    def take_a_free_title(self) -> None:
        """Once MkDocs has read the titles of the user's pages."""
        if ours := self._untitled:
            taken = {str(item.title).lower() for item in self._nav.items if item is not ours}
            choices = (ours.title, "Benchmarks", "Benchmark results")
            ours.title = next((title for title in choices if title.lower() not in taken), ours.title)
