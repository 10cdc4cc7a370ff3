"""What a command prints: its own figures, and the rest as an output."""

from __future__ import annotations

import hashlib
import json
import math
import re
import subprocess
import sys
from pathlib import Path
from time import perf_counter
from typing import Any

SECONDS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
MEASURES_LINE = re.compile(r'\s*\{\s*"measures"\s*:')
COMPARED_BY_WORD = 2**16
"""Characters. What follows is compared as a whole, by its hash."""


def _figure(match: re.Match[str]) -> float:
    written = match[match.lastindex or 0].rstrip(".")
    if re.match(r",\d|[eE][-+]?\d|\.\d", match.string[match.end(match.lastindex or 0) :]):
        raise ValueError(f"the pattern for the time took only '{written}' of '{match.string.strip()[:80]}'; widen it")
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+", written):
        written = written.replace(",", "")
    if (
        not re.fullmatch(r"[\d.]+([eE][-+]?\d+)?", written)
        or written.count(".") > 1
        or not 0 < float(written) < math.inf
    ):
        raise ValueError(f"the pattern for the time gave '{written[:40]}'; have its group take a plain number above 0")
    return float(written)


class Printed:
    def __init__(self, probe: Any, scratch: Path, *, compared: bool, time: str, unit: str, ignore: str) -> None:
        self._probe, self._scratch, self._compared = probe, scratch, compared
        self._time, self._scale = re.compile(time) if time else None, SECONDS[unit]
        self._not_compared = [re.compile(pattern) for pattern in (time, ignore) if pattern]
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

    def _output(self, text: str, reports: list[str]) -> str:
        if reports or self._not_compared:
            lines = (line for line in text.splitlines() if line not in reports)
            text = "\n".join(line for line in lines if not any(p.search(line) for p in self._not_compared))
        if rest := text[COMPARED_BY_WORD:]:
            return f"{text[:COMPARED_BY_WORD]} sha256-of-the-rest:{hashlib.sha256(rest.encode()).hexdigest()[:16]}"
        return text

    def _measures(self, reports: list[str], text: str, whole_s: float) -> dict[str, Any]:
        """The time that its own figure leaves out counts as start-up, so that work cannot hide there."""
        measures: dict[str, Any] = {}
        for line in reports:
            measures |= json.loads(line)["measures"]
        if self._time:
            times_s = [_figure(m) * self._scale for line in text.splitlines() if (m := self._time.search(line))]
            if not times_s:
                raise ValueError(f"no line that it printed matches '{self._time.pattern}'; correct the pattern")
            if max(times_s) > 2 * whole_s + 0.01:
                raise ValueError(
                    f"its own time is {max(times_s):g} s, and all of it took {whole_s:.3g} s; check the unit"
                )
            measures["step_s"] = sum(times_s) / len(times_s)
            measures.setdefault("startup_s", max(whole_s - sum(times_s), 1e-3))  # no ratio can be taken to 0
        return {"step_s": whole_s, **measures} if measures else {}

    def hand_in(self) -> None:
        """One benchmark for each measured step, which the harness takes for repeats within the run."""
        if self._steps:
            lines = [json.dumps({"measures": measures}) for measures in self._steps]
            (self._scratch / "reported").write_text("\n".join(lines), "utf-8")
            (self._scratch / "reported-before").write_bytes(b"")
