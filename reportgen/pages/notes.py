"""The user's own Markdown for a model's card, with its links led from the note's place to the card's."""

import os
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from harness.errors import InputError
from reportgen.catalogue.models import Model
from reportgen.markers import line_of, outside_code
from reportgen.pages.page import Page, Site

LINK = re.compile(
    r"""(?:\]\(\s*<?|^[ ]{0,3}\[[^\]^][^\]]*\]:[ ]*<?|\b(?P<html>src|href|poster)=["'])"""
    r"""(?P<path>(?![a-zA-Z][\w+.-]*:|[/#])(?:(?<=[<"'])[^>"'#?\n]+|[^\s)#?<]+))""",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Notes:
    markdown: str = ""
    files: tuple[Page, ...] = ()
    """Those that it links to, and that the site would otherwise lack."""


def _file_of(model: Model, folder: Path) -> Path | None:
    names = {path.relative_to(folder).with_suffix("").as_posix().lower(): path for path in folder.rglob("*.md")}
    return names.get(model.name.lower()) or names.get(model.name.lower().rpartition("/")[2])


def _new_place(site: Site, model: Model, target: Path, files: list[Page]) -> str | None:
    """From the top of the section."""
    folder, docs = site.options.notes.resolve(), site.options.docs
    if not target.is_relative_to(folder):
        inside = os.path.relpath(target, docs / site.options.section).replace(os.sep, "/")
        is_ours = inside.startswith(("models/", "results/")) or inside == "index.md"
        return inside if target.is_relative_to(docs) and (target.exists() or is_ours) else None
    if target.suffix == ".md":
        owners = (each for each in site.catalogue.models if each.entries and _file_of(each, folder) == target)
        return next((f"{owner.address}index.md" for owner in owners), None)
    if not target.is_file():
        return None
    files.append(Page(f"{model.address}notes/{target.relative_to(folder).as_posix()}", target))
    return files[-1].path


def notes_of(site: Site, model: Model) -> Notes:
    """Its own title would repeat the card's."""
    if not (file := _file_of(model, site.options.notes)):
        return Notes()
    try:
        prose, files = file.read_text("utf-8-sig"), list[Page]()
    except UnicodeError:
        raise InputError(f"{file}: is not UTF-8 text; save it as UTF-8") from None
    for match in reversed(list(outside_code(LINK, prose))):
        if place := _new_place(site, model, (file.parent / unquote(match["path"])).resolve(), files):
            link = quote(posixpath.relpath(f"/top/{place}", f"/top/{model.address}"))
        else:
            where = f"{os.path.relpath(file)}:{line_of(match)}"
            site.problems.append(f"{where}: {match['path']} is no file among the docs or the notes; correct the link")
            link = "#"
        prose = prose[: match.start("path")] + link + prose[match.end("path") :]
    return Notes(
        re.sub(r"\A(---\n.*?\n---\n)?\s*(# [^\n]*\n)?", "", prose, flags=re.DOTALL), tuple(dict.fromkeys(files))
    )
