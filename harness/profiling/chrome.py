"""Reads a PyTorch profiler trace, one event at a time."""

import codecs
import gzip
import math
import zlib
from pathlib import Path
from typing import IO, Any

import ijson

from harness.errors import InputError
from harness.profiling.events import Events

KINDS = {
    "kernel": "kernel",
    "gpu_memcpy": "copy",
    "gpu_memset": "copy",
    "memcpy": "copy",
    "memset": "copy",
    "cuda_runtime": "runtime",
    "cuda_driver": "runtime",
    "runtime": "runtime",
    "cpu_op": "operator",
    "operator": "operator",
    "user_annotation": "annotation",
    "gpu_user_annotation": "gpu annotation",
}
"""By the trace's category. The short ones are those of PyTorch 1."""
MAX_BYTES = 4 * 2**30
NEAR_ZERO_US = 1e7
"""Where all else starts later, an event at time zero is one that the profiler failed to stamp."""
MAX_EXPANSION = 200
"""Real traces shrink 10 to 30 times when compressed."""


class _Limited:
    def __init__(self, path: Path, stored: IO[bytes]) -> None:
        self._path = path
        self._stored = stored
        self._size = 0
        compressed = stored.read(2) == b"\x1f\x8b"
        stored.seek(0)
        source: Any = gzip.GzipFile(fileobj=stored) if compressed else stored
        self._text = codecs.EncodedFile(source, "utf-8", "utf-8-sig", errors="replace")
        self.head = self._text.read(4096)

    def read(self, count: int) -> bytes:
        if not count:
            return b""
        block = self.head or self._text.read(count)
        self.head = b""
        self._size += len(block)
        if self._size > min(MAX_BYTES, 2**24 + self._stored.tell() * MAX_EXPANSION):
            raise InputError(
                f"{self._path}: expands past the limit of 4 GiB, or {MAX_EXPANSION} times; trace fewer steps"
            )
        return block


def _start_and_length(path: Path, number: int, event: dict[str, Any]) -> tuple[float, float]:
    try:
        start, length = float(event["ts"]), float(event["dur"])
    except (KeyError, TypeError, ValueError):
        start = length = math.nan
    if not math.isfinite(start + length):
        raise InputError(f"{path}: event {number} lacks a usable `ts` or `dur`; export the trace again")
    return start, max(length, 0)


def read_trace(path: Path) -> Events:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: is over the limit of 4 GiB; trace fewer steps")
    events, at_zero, earliest = Events(), [], math.inf
    number = 0
    try:
        with path.open("rb") as stored:
            source = _Limited(path, stored)
            place = "item" if source.head.lstrip().startswith(b"[") else "traceEvents.item"
            for number, event in enumerate(ijson.items(source, place, use_float=True), 1):
                if not isinstance(event, dict) or event.get("ph") != "X":
                    continue
                if kind := KINDS.get(str(event.get("cat")).lower()):
                    start, length = _start_and_length(path, number, event)
                    thread = f"{event.get('pid')} {event.get('tid')}"
                    if start:
                        events.add(kind, str(event.get("name")), start, length, thread)
                        earliest = min(earliest, start)
                    else:
                        at_zero.append((kind, str(event.get("name")), start, length, thread))
    except (ijson.JSONError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = str(error).splitlines()[0][:100]
        if "inside a string" in cause:
            raise InputError(
                f"{path}: event {number + 1} has a bare backslash or control character in its name, as with_stack "
                "writes on Windows; trace without with_stack"
            ) from None
        raise InputError(f"{path}: is cut short or is not UTF-8 JSON ({cause}); export the trace again") from None
    for unstamped in at_zero if earliest < NEAR_ZERO_US or earliest == math.inf else ():
        events.add(*unstamped)
    return events
