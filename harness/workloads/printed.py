"""What a command prints: its own figures, and the rest as an output."""

from __future__ import annotations

import decimal
import hashlib
import json
import math
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
UNITS = {
    3600: "hours? hrs? h",
    60: "minutes? mins? m",
    1: "seconds? secs? s",
    1e-3: "milliseconds? millis msecs? ms",
    1e-6: "microseconds? micros [uµμ]secs? [uµμ]s",
    1e-9: "nanoseconds? nanos nsecs? ns",
}
UNIT = re.compile(" ?(?:{})(?![^\\W\\d])".format("|".join(f"({names.replace(' ', '|')})" for names in UNITS.values())))
SMALLER_PART = re.compile(r" ?(\d+(?:\.\d+)?)")
MEASURES_LINE = re.compile(r'\s*\{\s*"measures"\s*:')
COMPARED_BY_WORD = 2**16
"""Characters. What follows is compared as a whole, by its hash."""


class Time(NamedTuple):
    seconds: float
    last_digit_s: float
    rest: str
    """Of its line. Empty if that says nothing but the time."""


def _figure(match: re.Match[str]) -> str:
    written = match[match.lastindex or 0].rstrip(".")
    if re.match(r",\d|[eE][-+]?\d|\.\d", match.string[match.end(match.lastindex or 0) :]):
        raise ValueError(f"the pattern for the time took only '{written}' of '{match.string.strip()[:80]}'; widen it")
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+", written):
        written = written.replace(",", "")
    if (
        not re.fullmatch(r"[\d.]+([eE][-+]?\d+)?", written)
        or written.count(".") > 1
        or not written.strip(".")
        or float(written) == math.inf
    ):
        raise ValueError(f"the pattern for the time gave '{written[:40]}'; have its group take a plain number")
    return written


def read_time(match: re.Match[str], scale: float) -> Time:
    """A unit that is printed after the number wins over `scale`, and smaller parts may follow, as in `1m2.5s`."""
    line, written, seconds = match.string, _figure(match), 0.0
    start = match.start(match.lastindex or 0)
    end = start + len(match[match.lastindex or 0].rstrip("."))
    while True:
        if unit := UNIT.match(line, end):
            scale, end = list(UNITS)[(unit.lastindex or 1) - 1], unit.end()
        seconds += float(written) * scale
        part = SMALLER_PART.match(line, end) if unit and scale >= 60 else None
        if not part or not UNIT.match(line, part.end()):
            break
        written, end = part[1], part.end()
    if not seconds:
        raise ValueError(f"it printed a time of 0 in '{line.strip()[:80]}'; have it print more digits")
    rest, outside = line[:start] + line[end:], line[: match.start()] + line[max(match.end(), end) :]
    last_digit = 10.0 ** int(decimal.Decimal(written).as_tuple().exponent)
    return Time(seconds, last_digit * scale, rest if re.search(r"\w", outside) or re.search(r"\d", rest) else "")


class Printed:
    def __init__(self, probe: Any, scratch: Path, *, compared: bool, time: str, unit: str, ignore: str) -> None:
        self._probe, self._scratch, self._compared = probe, scratch, compared
        self._time, self._scale = re.compile(time) if time else None, SECONDS[unit]
        self._ignored = re.compile(ignore) if ignore else None
        self._rounding = 0.0
        self._steps: list[dict[str, Any]] = []

    def execute(self, words: list[str], *, check: bool) -> None:
        """Through files, since a pipe would wait for any child that the command leaves running."""
        paths = self._scratch / "stdout", self._scratch / "stderr"
        with paths[0].open("wb") as out, paths[1].open("wb") as err:
            began = perf_counter()
            done = subprocess.run(words, stdout=out, stderr=err if self._time else None)
            whole_s = perf_counter() - began
        stdout, stderr = (path.read_bytes().decode(errors="backslashreplace") for path in paths)
        sys.stdout.buffer.write((stdout[-COMPARED_BY_WORD:] + stderr[-COMPARED_BY_WORD:]).encode())
        if check:
            done.check_returncode()
        reports = [line for line in stdout.splitlines() if MEASURES_LINE.match(line)] if '"measures"' in stdout else []
        measures = self._measures(reports, stdout + "\n" + stderr, whole_s)
        if measures and self._probe.measuring:
            self._steps.append(measures)
        if self._compared and (text := self._output(stdout, reports)).strip():
            self._probe.text("stdout", text.replace("\r\n", "\n").rstrip("\n"))

    def _compared_lines(self, text: str, reports: list[str]) -> Iterator[str]:
        for line in text.splitlines():
            if line in reports or (self._ignored and self._ignored.search(line)):
                continue
            if not self._time or not (match := self._time.search(line)):
                yield line
            elif rest := read_time(match, self._scale).rest:
                yield rest

    def _output(self, text: str, reports: list[str]) -> str:
        if reports or self._time or self._ignored:
            text = "\n".join(self._compared_lines(text, reports))
        if rest := text[COMPARED_BY_WORD:]:
            return f"{text[:COMPARED_BY_WORD]} sha256-of-the-rest:{hashlib.sha256(rest.encode()).hexdigest()[:16]}"
        return text

    def _measures(self, reports: list[str], text: str, whole_s: float) -> dict[str, Any]:
        """The time that its own figure leaves out counts as start-up, so that work cannot hide there."""
        measures: dict[str, Any] = {}
        for line in reports:
            measures |= json.loads(line)["measures"]
        if self._time:
            times = [read_time(m, self._scale) for line in text.splitlines() if (m := self._time.search(line))]
            times_s = [time.seconds for time in times]
            if not times_s:
                raise ValueError(f"no line that it printed matches '{self._time.pattern}'; correct the pattern")
            if max(times_s) > 2 * whole_s + 0.01:
                raise ValueError(
                    f"its own time is {max(times_s):g} s, and all of it took {whole_s:.3g} s; check the unit"
                )
            measures["step_s"] = sum(times_s)
            self._rounding = max(self._rounding, sum(time.last_digit_s for time in times) / 2 / sum(times_s))
            measures.setdefault("startup_s", max(whole_s - sum(times_s), 1e-3))  # no ratio can be taken to 0
        return {"step_s": whole_s, **measures} if measures else {}

    def hand_in(self) -> None:
        """One benchmark for each measured step, which the harness takes for repeats within the run."""
        if self._steps:
            lines = [json.dumps({"measures": measures}) for measures in self._steps]
            (self._scratch / "reported").write_text("\n".join(lines), "utf-8")
            (self._scratch / "rounding").write_text(str(self._rounding))
            (self._scratch / "reported-before").write_bytes(b"")
