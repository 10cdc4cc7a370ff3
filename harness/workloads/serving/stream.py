"""Reads one streamed reply of OpenAI's completions or chat API, after it has arrived."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

Block = tuple[float, bytes]
"""Bytes, with the time at which they came."""
LINE_END = re.compile(rb"\r\n|\n|\r")
TEXT_KEYS = ("reasoning_content", "reasoning", "content")


@dataclass
class Stream:
    times: list[float] = field(default_factory=list)
    """Of the chunks that had text."""
    chunks: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    likeliest: list[dict[str, float]] = field(default_factory=list)
    """Like `tokens`, only with log-probabilities."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    ended: float | None = None
    at_length: bool = False
    """It ended because it had all the tokens that were asked for."""
    error: str = ""


def events(blocks: Iterable[Block]) -> Iterator[tuple[float, str, str]]:
    """Time, kind and data of server-sent events. The last needs no blank line, since the reply is known to be over."""
    unread, kind, at, data = b"", "", 0.0, list[str]()
    after_return = False
    for now, block in [*blocks, (0.0, b"\n\n\n")]:
        at = now or at
        *lines, unread = LINE_END.split(unread + (block.removeprefix(b"\n") if after_return else block))
        after_return = block.endswith(b"\r") if block else after_return
        for line in lines:
            name, _, value = line.decode(errors="replace").lstrip("\ufeff").partition(":")
            if name == "event":
                kind = value.strip()
            elif name in ("data", "error"):  # llama.cpp has sent errors in a field of their own
                kind = "error" if name == "error" else kind
                data.append(value.removeprefix(" "))
            elif not line:
                if data:
                    yield at, kind, "\n".join(data)
                kind, data = "", []


def message_of(body: str) -> str:
    """What a server says is wrong, in one line."""
    try:
        said: Any = json.loads(body)
    except (ValueError, RecursionError):
        said = body
    for key in ("error", "detail", "message"):
        if isinstance(said, dict) and said.get(key):
            said = said[key]
    return " ".join(str(said).encode(errors="replace").decode().split())[:200]


def _take_probabilities(stream: Stream, given: dict[str, Any]) -> None:
    if "content" in given:
        for entry in given["content"] or ():
            stream.tokens.append(str(entry["token"]))
            stream.likeliest.append(
                {str(top["token"]): float(top["logprob"]) for top in entry.get("top_logprobs") or ()}
            )
    else:
        tokens = given.get("tokens") or ()
        for token, top in zip(tokens, given.get("top_logprobs") or [{}] * len(tokens), strict=True):
            stream.tokens.append(str(token))
            stream.likeliest.append({str(name): float(value) for name, value in (top or {}).items()})


def _take(stream: Stream, at: float, chunk: dict[str, Any]) -> None:
    if usage := chunk.get("usage"):
        counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
        stream.input_tokens, stream.output_tokens = (None if count is None else max(int(count), 0) for count in counts)
    for choice in (chunk.get("choices") or ())[:1]:
        delta = choice.get("delta") or {}
        if text := choice.get("text") or next(filter(None, map(delta.get, TEXT_KEYS)), ""):
            stream.chunks.append(text.encode(errors="replace").decode())
            stream.times.append(at)
        if choice.get("logprobs"):
            _take_probabilities(stream, choice["logprobs"])
        if reason := choice.get("finish_reason"):
            stream.ended, stream.at_length = at, reason == "length"
            if reason in ("error", "abort"):
                stream.error = f"the reply ended with the reason '{reason}'"


def read_stream(blocks: list[Block]) -> Stream:
    stream, seen = Stream(), False
    for at, kind, data in events(blocks):
        seen = True
        if data.strip() == "[DONE]":
            stream.ended = stream.ended or at
            break
        try:
            chunk = {"error": True} if kind == "error" else json.loads(data)
            if chunk.get("error") or chunk.get("object") == "error":
                stream.error = f"the stream reported an error: {message_of(data)}"
                return stream
            _take(stream, at, chunk)
        except (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError):
            stream.error = f"the stream has a chunk that is not OpenAI's: {message_of(data)[:80]}"
            return stream
    if not seen:
        body = b"".join(block for _, block in blocks).decode(errors="replace")
        stream.error = f"the reply is no stream of events: {message_of(body) or 'it is empty'}"
    elif stream.ended is None:
        stream.error = "the stream ended before its reply did"
    elif not stream.chunks:
        stream.error = stream.error or "the reply has no text"
    return stream
