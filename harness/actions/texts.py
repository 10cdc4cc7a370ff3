"""Takes a user's own texts out of a result that is to be published: prompts, replies, transcripts and labels."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from harness.records.base import digest, slug
from harness.records.manifest import Manifest
from harness.records.quality import Divergence, Excerpt, Item, OutputComparison
from harness.records.result import Result

T = TypeVar("T")
OF_TEXTS = re.compile(r"(?i)(^|_)(prompts?|messages?|texts?|content|question|query|caption|system|instructions?)$")
"""The names of settings."""
SHORTEST = 6
"""A shorter text would be found inside unrelated words."""
WITHOUT: dict[type[BaseModel], dict[str, object]] = {
    Item: {"expected": "", "got": "", "truth": None},
    Divergence: {"expected": None, "got": None},
    Excerpt: {"prompt": "", "text": [], "reference_text": [], "misses": []},
    OutputComparison: {"passages": []},
}


def _texts_in(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _texts_in(each, key)
    elif isinstance(value, list):
        for each in value:
            yield from _texts_in(each, name)
    elif isinstance(value, str) and len(value) >= SHORTEST and OF_TEXTS.search(name):
        yield value


def _stand_ins(result: Result) -> dict[str, str]:
    """For each text among the settings, and each name that was made from one. Unlike texts get unlike stand-ins."""
    manifest: Manifest = result.manifest
    named = [
        *((case.name, case.inputs) for case in manifest.all_cases),
        *((v.name, v.changed) for v in manifest.variants),
    ]
    settings = [*(own for _, own in named), *(variant.settings for variant in manifest.variants)]
    settings += [own for run in result.runs for own in (run.defaults, run.resolved)]
    found = {text: f"[text {digest(text)[:6]}]" for own in settings for text in _texts_in(own)}
    for name, own in named:
        if any(text[:SHORTEST] in name for text in _texts_in(own)):
            found |= {name: f"text-{digest(name)[:6]}", slug(name): f"text-{digest(name)[:6]}"}
    return found


class WithoutTexts:
    """Called with a record, or a part of one."""

    def __init__(self, result: Result) -> None:
        self._stand_ins = _stand_ins(result)
        for text, stand_in in list(self._stand_ins.items()):  # as commands, JSON and Python quote them
            for quoted in (text.replace("'", "'\"'\"'"), repr(text)[1:-1], text.replace('"', '\\"')):
                self._stand_ins.setdefault(quoted, stand_in)
        longest_first = sorted(self._stand_ins, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    def __call__(self, value: T) -> T:
        made: Any = value
        if isinstance(value, BaseModel):
            fields = {
                name: self(getattr(value, name)) for name in value.model_fields_set & type(value).model_fields.keys()
            }
            made = value.model_copy(update=fields | WITHOUT.get(type(value), {}))
        elif type(value) is str:
            made = self._pattern.sub(lambda match: self._stand_ins[match[0]], made)
        elif type(value) is dict:
            made = {self(key): self(each) for key, each in made.items()}
        elif type(value) is list:
            made = [self(each) for each in made]
        without: T = made
        return without

    def log(self, log: str) -> str:
        """A workload may print anything, so only its last traceback stays."""
        _, heading, traceback = log.rpartition("Traceback (most recent call last):")
        found = re.match(r"\n(?:[ \t].*\n)*.*", traceback) if heading else None
        return self(f"{heading}{found[0]}\n") if found else ""
