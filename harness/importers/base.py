"""An importer is a module with `FORMAT`, `TITLE` and `read(source)`, which gives None for another format's file."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path, PurePosixPath
from statistics import fmean
from typing import Any

from harness.analysis.timing.conditions import CONDITIONS
from harness.analysis.timing.measures import STATISTICS, statistic_of
from harness.errors import InputError
from harness.records.base import Settings
from harness.records.manifest import Gpu, Machine
from harness.stats.intervals import percentile

SECONDS = {"ns": 1e-9, "us": 1e-6, "μs": 1e-6, "ms": 1e-3, "msec": 1e-3, "s": 1, "sec": 1, "secs": 1, "seconds": 1}
SECONDS |= {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3}
BYTES = {"bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
MOST_BEFORE_JSON = 2**20
JSON_START = re.compile(r'\s*(\{|\[\s*([\[\]{"]|[\d.]+\s*,|$))')
JSON_LINE = re.compile(r'^(\{\s*"|\[\s*\{\s*")', re.MULTILINE)
NEXT_JSON = re.compile(r"\s*,?\s*(\{|\[\s*[\[{])")
NUMBER = re.compile(r"\s*\d+(\.\d*)?([eE][-+]?\d+)?\s*")


@dataclass
class Benchmark:
    """In our vocabulary and in base units. What a file does not say stays None or absent, and is never zero."""

    name: str = ""
    model: str = ""
    machine: Machine = field(default_factory=Machine)
    version: str = ""
    commit: str = ""
    when: datetime | None = None
    settings: Settings = field(default_factory=dict)
    """Of these, `input_tokens`, `output_tokens`, `concurrency` and `request_rate` say how much work was asked for."""
    metrics: dict[str, float | None] = field(default_factory=dict)
    counts: dict[str, float | None] = field(default_factory=dict)
    samples: dict[str, list[float]] = field(default_factory=dict)
    stages_s: dict[str, float] = field(default_factory=dict)
    error: str = ""
    notes: list[str] = field(default_factory=list)

    def add_samples(self, family: str, values: Sequence[float]) -> None:
        """Keeps raw times, and derives from them the statistics that the file does not give."""
        if not values:
            return
        self.samples[family] = list(values)
        ordered = sorted(values)
        for statistic, share in STATISTICS.items():
            measure = statistic_of(family, statistic)
            if self.metrics.get(measure) is None:
                self.metrics[measure] = fmean(values) if share is None else percentile(ordered, share)


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    unit: str = ""
    """For a table's times, where its headers give none."""
    column: str = ""

    @cached_property
    def documents(self) -> list[Any]:
        """The JSON values in the file, one after another, with keys in lower case. Empty if it is not JSON.

        Lines of a log, and a Markdown fence, may stand around them.
        """
        if not (first := JSON_START.match(self.text) or JSON_LINE.search(self.text, 0, MOST_BEFORE_JSON)):
            return []
        decoder = json.JSONDecoder(object_pairs_hook=lambda pairs: {key.lower(): value for key, value in pairs})
        documents = []
        opening: re.Match[str] | None = first
        try:
            while opening:
                document, position = decoder.raw_decode(self.text, opening.start(1))
                documents.append(document)
                opening = NEXT_JSON.match(self.text, position) or JSON_LINE.search(self.text, position)
        except json.JSONDecodeError as error:
            rest = self.text[error.pos :].strip()
            in_last_line = "\n" not in rest and not rest.startswith(("}", "]"))
            advice = "it looks cut short, so export it again" if in_last_line else "correct it, or export it again"
            raise InputError(f"{self.path}:{error.lineno}: is not valid JSON ({error.msg}); {advice}") from None
        except (RecursionError, ValueError):
            raise InputError(f"{self.path}: is nested too deeply, or has an absurd number; export it again") from None
        return documents

    @cached_property
    def objects(self) -> list[dict[str, Any]]:
        """The objects of a JSON file, an array of them, or JSON Lines."""
        items = []
        for document in self.documents:
            if isinstance(document, list):
                items.extend(document)
            else:
                items.append(document)
        return [item for item in items if isinstance(item, dict)]

    def having(self, *keys: str) -> list[dict[str, Any]] | None:
        """All the objects, if the first has these keys."""
        if self.objects and all(key in self.objects[0] for key in keys):
            return self.objects
        return None


def number(value: object, scale: float = 1) -> float | None:
    """A measurement, or None for anything else: null, NaN, infinity, words."""
    if isinstance(value, str) and NUMBER.fullmatch(value):
        value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e30:
        return None
    return value * scale


def numbers(values: Iterable[object] | None, scale: float = 1) -> list[float]:
    scaled = [number(value, scale) for value in values or []]
    return [value for value in scaled if value is not None]


def moment(value: object) -> datetime | None:
    """A time without a zone is taken as UTC."""
    try:
        parsed = datetime.fromisoformat(str(value))
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def picked(facts: Mapping[str, Any], *names: str) -> Settings:
    """Facts are copied by name, never whole: files hold keys, hosts and paths too."""
    settings: Settings = {}
    for name in names:
        value = facts.get(name)
        if isinstance(value, float) and not math.isfinite(value):
            settings[name] = str(value)
        elif name in CONDITIONS and (count := number(value)) is not None:
            settings[name] = int(count) if float(count).is_integer() else count
        elif isinstance(value, str | int | float) and value != "":
            settings[name] = value
    return settings


def model_name(value: object) -> str:
    """A hub's name stays whole. Of a path, only the last part says anything."""
    name = str(value or "").replace("\\", "/").rstrip("/")
    if name.count("/") > 1 or name.startswith(("/", ".", "~")):
        last_part = PurePosixPath(name.partition("/snapshots/")[0]).name
        # A hub's cache spells org/name as models--org--name.
        return last_part.removeprefix("models--").replace("--", "/", 1)
    return name


def machine_of(cpu: object = "", cores: object = 0, gpus: Iterable[object] = ()) -> Machine:
    return Machine(
        cpu=" ".join(str(cpu or "").split()),
        cores=int(number(cores) or 0),
        gpus=[Gpu(name=str(gpu).strip()) for gpu in gpus if gpu],
    )
