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
HEADINGS = {"answer": "\n\n[answer]\n", "tool": "\n\n[tool call]\n"}
"""Between the parts of a reply, so that text in the wrong one differs."""


@dataclass
class Stream:
    times: list[float] = field(default_factory=list)
    """Of the chunks that had text."""
    chunks: list[str] = field(default_factory=list)
    silent: list[float] = field(default_factory=list)
    """The times of chunks that had none, as for a special token."""
    answer: list[str] = field(default_factory=list)
    """The text, without its reasoning."""
    part: str = ""
    """That the last text was of."""
    has_reasoning: bool = False
    reasoning_tokens: int = 0
    tokens: list[str] = field(default_factory=list)
    likeliest: list[dict[str, float]] = field(default_factory=list)
    """Like `tokens`, only with log-probabilities."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    ended: float | None = None
    at_length: bool = False
    """It ended because it had all the tokens that were asked for."""
    error: str = ""

    @property
    def length(self) -> int:
        return self.output_tokens or len(self.tokens) or len(self.chunks)

    @property
    def first_tokens(self) -> int:
        """In the first chunk. Where chunks hold several, its share of the text tells.

        Tokens that are not sent leave a pause before the end, which counts as text at the pace of the rest.
        """
        sent = self.length - self.unsent_tokens
        if len(self.chunks) < 2 or sent <= len(self.chunks) + len(self.silent):
            return 1
        first, rest = len(self.chunks[0]), float(sum(map(len, self.chunks[1:])))
        if self.ended and self.times[-1] > self.times[0]:
            rest *= (self.ended - self.times[0]) / (self.times[-1] - self.times[0])
        return min(max(round(sent * first / (first + rest)), 1), sent - len(self.chunks) + 1)

    @property
    def unsent_tokens(self) -> int:
        """Of reasoning that the server counts, and keeps to itself."""
        return 0 if self.has_reasoning else min(self.reasoning_tokens, self.length)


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


def _parts(choice: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """One chunk may hold the end of one, and the start of the next. Some servers send reasoning under both names."""
    delta = choice.get("delta") or {}
    yield "reasoning", delta.get("reasoning_content") or delta.get("reasoning") or ""
    yield "answer", (choice.get("text") or delta.get("content") or "") + (delta.get("refusal") or "")
    for call in delta.get("tool_calls") or [{"function": delta.get("function_call")}]:
        function = call.get("function") or {}
        arguments = function.get("arguments") or ""
        name = f"{function['name']} " if function.get("name") else ""
        yield "tool", name + (arguments if isinstance(arguments, str) else json.dumps(arguments))


def _take_text(stream: Stream, at: float, choice: dict[str, Any]) -> None:
    chunk = ""
    for part, text in _parts(choice):
        if text := text.encode(errors="replace").decode():
            chunk += (HEADINGS.get(part, "") if stream.part not in ("", part) else "") + text
            stream.part = part
            if part == "reasoning":
                stream.has_reasoning = True
            else:
                stream.answer.append(text)
    if chunk:
        stream.chunks.append(chunk)
        stream.times.append(at)
    elif not choice.get("finish_reason") and not (choice.get("delta") or {}).get("role"):
        stream.silent.append(at)


def _take(stream: Stream, at: float, chunk: dict[str, Any]) -> None:
    if usage := chunk.get("usage"):
        counts = usage.get("prompt_tokens"), usage.get("completion_tokens")
        stream.input_tokens, stream.output_tokens = (None if count is None else max(int(count), 0) for count in counts)
        details = usage.get("completion_tokens_details") or usage
        stream.reasoning_tokens = max(int(details.get("reasoning_tokens") or 0), 0)
    for choice in (chunk.get("choices") or ())[:1]:
        _take_text(stream, at, choice)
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
    elif not stream.chunks and not stream.unsent_tokens:
        stream.error = stream.error or "the reply has no text"
    return stream
