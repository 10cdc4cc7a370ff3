"""Prompts by number. Two numbers never give the same prompt, so a server's cache holds nothing of ours to reuse."""

from __future__ import annotations

import json
import random
from pathlib import Path

from ..prompts import BUILT_IN, Prompt, read_prompts

WORDS = (  # noqa: SIM905
    "time year people way day man thing woman life child world school state family student group country problem hand "
    "part place case week company system program question work number night point home water room mother area money "
    "story fact month lot right study book eye job word business issue side kind head house service friend father "
    "power hour game line end member law car city name team minute idea body back parent face level office door health "
    "art war history party result change morning reason research girl moment air teacher force"
).split()
"""Each is one token in common vocabularies."""


def _made_up(seed: str, count: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=count))


def _tag(number: int, salt: str) -> str:
    """Words that spell the number, with its fastest digit first. Another salt gives other words."""
    words = random.Random(salt).sample(WORDS, len(WORDS))
    digits = [words[number % len(words)]]
    while number := number // len(words):
        digits.append(words[number % len(words)])
    return " ".join([*digits, _made_up(salt, 3)] if salt else digits)


class Texts:
    def __init__(self, file: str, input_tokens: int | None, shared_prefix_tokens: int, seed: int, salt: str) -> None:
        self._length, self._seed, self._salt = input_tokens, seed, salt
        self._prefix = _made_up(f"prefix {seed} {salt}", shared_prefix_tokens)
        prompts = [] if input_tokens else read_prompts(Path(file) if file else BUILT_IN)
        self._prompts = list({json.dumps(prompt): prompt for prompt in prompts}.values())

    @property
    def are_conversations(self) -> bool:
        return any(not isinstance(prompt, str) for prompt in self._prompts)

    def __getitem__(self, number: int) -> Prompt:
        """A file's prompts are sent as they are until they run out. From then on each starts with a tag."""
        tag = _tag(number, self._salt)
        if self._length:
            rest = _made_up(f"{self._seed} {number}", max(self._length - len(tag.split()), 0))
            return " ".join(filter(None, (self._prefix, tag, rest)))
        prompt = self._prompts[number % len(self._prompts)]
        is_new = number < len(self._prompts) and not self._salt
        start = "".join(f"{part}\n" for part in (self._prefix, "" if is_new else f"({tag})") if part)
        if isinstance(prompt, str):
            return start + prompt
        content = prompt[0]["content"]
        if start:
            content = start + content if isinstance(content, str) else [{"type": "text", "text": start}, *content]
        return [{**prompt[0], "content": content}, *prompt[1:]]
