"""Keeps secrets, home folders and host names out of what is stored, since results get published."""

import html
import json
import os
import re
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar, cast

from harness.credentials import (
    held_secrets,
    is_secret,
    is_secret_number,
    name_under,
    named_values,
    secret_spans,
    secrets_in,
)
from harness.records.base import as_typed

T = TypeVar("T")
HIDDEN = "<hidden>"
TEXTS = (".json", ".log", ".txt", ".md", ".csv", ".html")

DESCRIPTIVE = ("", "python")
"""No setting's: an interpreter is named in several ways."""
_HOME = re.compile(r"""(?<![\w.])(/home/|/Users/|[A-Z]:\\+Users\\+)[^/\\\s"']+|(?<![\w.])/root(?![\w.-])""")
_INSTALLED = re.compile(r"""(?<![^\s"'(=])/[^\s"']{0,300}?/(site|dist)-packages/""")


def _folder_names(folder: Path | None, places: Mapping[Path, str]) -> dict[str, str]:
    names = {
        Path(__file__).parent: "<perfledger>",
        Path(sys.prefix): "<python>",
        Path(sys.base_prefix): "<python>",
        Path.home(): "~",
        **places,
    }
    if folder:
        here = folder.resolve()
        ancestors = {parent: os.path.relpath(parent, here) for parent in here.parents if len(parent.parts) > 2}
        names = {**ancestors, **names, here: "."}
    return {str(path): name for path, name in names.items() if len(path.parts) > 1 and str(path) != "/usr"}


def _host_names() -> dict[str, str]:
    full_name = socket.gethostname()
    short_name = full_name.split(".")[0]
    return {name: "<host>" for name in (full_name, short_name) if len(name) > 3 and name != "localhost"}


def _without_secrets(text: str) -> str:
    parts, position = [], 0
    for start, end in secret_spans(text):
        if start >= position:
            parts += [text[position:start], HIDDEN]
        position = max(position, end)
    return "".join(parts) + text[position:]


def redact(files: Sequence[Path], quoting: Sequence[Path] = ()) -> list[Path]:
    """Hides, in these files, and in those that quote them, each secret that they show. Returns those it changed."""
    readable = [file for file in (*files, *quoting) if file.suffix in TEXTS and file.is_file()]
    texts = {file: file.read_bytes().decode(errors="surrogateescape") for file in readable}
    found = secrets_in(text for file, text in texts.items() if file.suffix != ".html" and file not in quoting)
    forms = {form for value in found for form in (value, html.escape(value), json.dumps(value)[1:-1])}
    if not forms:
        return []
    pattern = re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))))
    changed = [file for file, text in texts.items() if pattern.search(text)]
    for file in changed:
        file.write_bytes(pattern.sub("[hidden]", texts[file]).encode(errors="surrogateescape"))
    return changed


class Scrubber:
    def __init__(
        self, folder: Path | None = None, settings: object = None, places: Mapping[Path, str] | None = None
    ) -> None:
        """Paths become relative to `folder`. Values of secret `settings` are hidden wherever they turn up."""
        secrets = dict.fromkeys(held_secrets(settings), HIDDEN)
        self._names = {**_host_names(), **_folder_names(folder, places or {}), **secrets}
        patterns = [
            re.escape(text) if text in secrets else rf"(?<![\w.-]){re.escape(text)}(?![\w-])"
            for text in sorted(self._names, key=len, reverse=True)
        ]
        self._pattern = re.compile("|".join(patterns))
        self._originals: dict[str, dict[str, list[str]]] = {name: {} for name, _ in named_values(settings)}
        self(settings)

    def text(self, text: str) -> str:
        text = _INSTALLED.sub("<packages>/", as_typed(text))
        text = self._pattern.sub(lambda match: self._names[match[0]], text)
        return _HOME.sub("~", _without_secrets(text))

    def __call__(self, value: T) -> T:
        """The same data, with every string in it scrubbed."""
        return cast(T, self._walk(value, ""))

    def _walk(self, value: object, name: str) -> object:
        if isinstance(value, dict):
            return {key: self._walk(item, name_under(name, key)) for key, item in value.items()}
        if isinstance(value, list):
            return self._walk_list(value, name)
        if isinstance(value, str):
            return self._kept_apart(name, value, HIDDEN if is_secret(name, value) else self.text(value))
        if is_secret_number(name, value):
            return self._kept_apart(name, str(value), HIDDEN)
        return value

    def _kept_apart(self, name: str, value: str, scrubbed: str) -> str:
        """Two values of one setting stay two, or hiding could make a change look like none."""
        if name not in self._originals or name in DESCRIPTIVE:
            return scrubbed
        originals = self._originals[name].setdefault(scrubbed, [])
        if value not in originals:
            originals.append(value)
        return f"{scrubbed} ({originals.index(value) + 1})" if value != originals[0] else scrubbed

    def _walk_list(self, items: list[object], name: str) -> list[object]:
        """An item that follows a flag, such as `--token`, goes by that flag's name."""
        scrubbed = []
        item_name = name
        for item in items:
            scrubbed.append(self._walk(item, item_name))
            item_name = item if isinstance(item, str) and re.fullmatch(r"--[\w-]+", item) else name
        return scrubbed
