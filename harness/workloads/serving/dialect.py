"""Finds the fields with which a server writes greedily, and exactly so many tokens. Engines differ in both."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from typing import Any

from .stream import Stream

Fields = dict[str, Any]
Send = Callable[[Fields], Awaitable[Stream]]
LENGTH_KEYS = ("max_tokens", "max_completion_tokens")
NO_PENALTIES: tuple[Fields, ...] = (
    {"repetition_penalty": 1.0},
    {"repeat_penalty": 1.0},
    {"frequency_penalty": 0, "presence_penalty": 0},
)
"""Some engines take a penalty from the model's own configuration, and it changes even greedy text."""


class Dialect:
    """The study's own `body` wins over all that is tried, and its `null` removes a field."""

    def __init__(self, send: Send, body: Fields, length: int) -> None:
        self._send, self._body, self._length = send, body, length
        self._greedy: Fields = {"stream": True, "temperature": 0}
        self._forcing: Fields = {}

    def fields(self, *, to_its_end: bool = False) -> Fields:
        """`to_its_end` lets the model end a reply early."""
        return self._with({} if to_its_end else self._forcing)

    def _with(self, more: Fields) -> Fields:
        return {name: value for name, value in (self._greedy | more | self._body).items() if value is not None}

    async def adopt(self, *choices: Fields) -> bool:
        """The first that the server takes."""
        for choice in choices:
            if not (await self._send(self._with(self._forcing | choice))).error:
                self._greedy |= choice
                return True
        return False

    async def find(self) -> None:
        usage, length = {"stream_options": {"include_usage": True}}, self._length
        everything = {name: value for fields in NO_PENALTIES for name, value in fields.items()}
        if not await self.adopt({LENGTH_KEYS[0]: length, **usage, **everything}):
            plain = [{key: length, **more} for more in (usage, {}) for key in LENGTH_KEYS]
            if not await self.adopt(*plain):
                self._greedy[LENGTH_KEYS[0]] = length
                return
            for fields in NO_PENALTIES:
                await self.adopt(fields)
        await self._find_forcing()

    async def _find_forcing(self) -> None:
        """A server may take a field and ignore it, so the reply's length is what counts."""
        in_transformers = json.dumps({"min_new_tokens": self._length, "repetition_penalty": 1.0})
        for choice in ({"ignore_eos": True}, {"min_tokens": self._length}, {"generation_config": in_transformers}):
            stream = await self._send(self._with(choice))
            if not stream.error and (stream.at_length or stream.length >= self._length):
                self._forcing = choice
                return
