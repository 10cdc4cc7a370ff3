"""Keeps secrets, home folders and host names out of what is stored, since results get published."""

import os
import re
import socket
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar, cast

T = TypeVar("T")
HIDDEN = "<hidden>"

_SECRET_NAME = re.compile(
    r"(^|[_.-])(secret|password|passwd|credentials?|authorization|(api|access|private|secret|license)[_-]?key)([_.-]|$)"
    r"|(^|[_.-])(?<!eos_)(?<!bos_)(?<!pad_)(?<!unk_)(?<!sep_)(?<!cls_)(?<!mask_)(?<!stop_)token$",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(r"""(?:(--[\w-]+)[= ]|\b([\w.-]{1,60})=)("[^"]*"|'[^']*'|[^\s"',]+)""")
_SECRET_VALUE = re.compile(
    r"\b(hf_[A-Za-z0-9]{20,}|sk-[\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|AKIA[0-9A-Z]{16})"
    r"|(?<=Bearer )[\w.~+/=-]{8,}|(?<=://)[^/\s@:]{1,100}:[^/\s@]{1,200}(?=@)"
)
_HOME = re.compile(r"""(?<![\w.])(/home/|/Users/|[A-Z]:\\+Users\\+)[^/\\\s"']+|(?<![\w.])/root(?![\w.-])""")
_INSTALLED = re.compile(r"""(?<![^\s"'(=])/[^\s"']{0,300}?/(site|dist)-packages/""")


def is_secret(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def _secrets(value: object, name: str = "") -> Iterable[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _secrets(item, str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets(item, name)
    elif isinstance(value, str) and is_secret(name) and len(value) >= 6:
        yield value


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


def _hide_if_secret(assignment: re.Match[str]) -> str:
    flag, name, value = assignment.groups()
    if is_secret(flag or name):
        return assignment[0].removesuffix(value) + HIDDEN
    return assignment[0]


class Scrubber:
    def __init__(
        self, folder: Path | None = None, settings: object = None, places: Mapping[Path, str] | None = None
    ) -> None:
        """Paths become relative to `folder`. Values of secret `settings` are hidden wherever they turn up."""
        secrets = dict.fromkeys(_secrets([dict(os.environ), settings]), HIDDEN)
        self._names = {**_host_names(), **_folder_names(folder, places or {}), **secrets}
        patterns = [
            re.escape(text) if text in secrets else rf"(?<![\w.-]){re.escape(text)}(?![\w-])"
            for text in sorted(self._names, key=len, reverse=True)
        ]
        self._pattern = re.compile("|".join(patterns))

    def text(self, text: str) -> str:
        text = _INSTALLED.sub("<packages>/", text)
        text = self._pattern.sub(lambda match: self._names[match[0]], text)
        text = _ASSIGNMENT.sub(_hide_if_secret, text)
        text = _SECRET_VALUE.sub(HIDDEN, text)
        return _HOME.sub("~", text)

    def __call__(self, value: T) -> T:
        """The same data, with every string in it scrubbed."""
        return cast(T, self._walk(value, ""))

    def _walk(self, value: object, name: str) -> object:
        if isinstance(value, dict):
            return {key: self._walk(item, str(key)) for key, item in value.items()}
        if isinstance(value, list):
            return self._walk_list(value, name)
        if isinstance(value, str):
            return HIDDEN if value and is_secret(name) else self.text(value)
        return value

    def _walk_list(self, items: list[object], name: str) -> list[object]:
        """An item that follows a flag, such as `--token`, goes by that flag's name."""
        scrubbed = []
        item_name = name
        for item in items:
            scrubbed.append(self._walk(item, item_name))
            item_name = item if isinstance(item, str) and re.fullmatch(r"--[\w-]+", item) else name
        return scrubbed
