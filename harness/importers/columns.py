"""What the heading of a plain table's column means."""

import re
from dataclasses import dataclass
from typing import Literal

from harness.analysis.timing.measures import STATISTICS, statistic_of
from harness.errors import InputError
from harness.importers.base import BYTES, SECONDS
from harness.importers.sheet import Sheet, split_unit

Role = Literal[
    "label", "tag", "model", "hardware", "index", "phase", "time", "stage", "measure", "count", "setting", "status"
]
PLAIN: dict[Role, str] = {
    "label": r"name|label|variant|method|engine|backend|benchmark( id)?|config(uration)?|command|case|workload|test",
    "model": r"model( id| name)?",
    "hardware": r"hardware|gpu|device",
    "index": r"(step|iter|iteration|chunk|frame|run|repeat|comparison|sample|request|block)"
    r"( id| index| idx| no| number)?|index|i|n",
    "phase": r"phase|(is )?(warm( ?up)?|cold)",
    "status": r"(http |response )?status( code)?|(exit|return|http) code|(is )?(ok|success(ful)?)"
    "|error (message|type)",
}
COUNTS = {
    "completed": r"((num|n|total) )?(completed|succeeded|successes|(successful|completed) requests|success count)",
    "failed": r"((num|n|total) )?(failed|fails|failures|errors|timeouts|failed requests|(fail|failure|error) count)",
}
SETTINGS = {
    "concurrency": r"(max )?concurrency|(concurrent |num )?(users|clients|streams)|concurrent requests",
    "request_rate": r"((offered|target|arrival|request) )+(rate|load)( (qps|rps|req s))?|(offered|target) (qps|rps)"
    "|rate",
    "batch_size": r"batch( size)?|bs",
    "input_tokens": r"(input|prompt) (tokens|len|length)|isl",
    "output_tokens": r"(output|new|gen|generated) (tokens|len|length)|osl",
}
FAMILIES = {
    "ttft": r"ttft|time to first token",
    "tpot": r"tpot|time per output token",
    "itl": r"itl|inter token latency",
    "request": r"e2el?( latency)?|request latency|end to end latency",
    "step": r"|((total|step|wall|real|iter|iteration|chunk|frame) ?)?(time|latency|duration|elapsed)?",
}
RATES = {
    "tokens_per_s": r"(output )?(tokens?|tok) (per )?(s|sec|second)"
    r"|output (token )?throughput|tgs|throughput (tokens?|tok) s",
    "total_tokens_per_s": r"total (token )?throughput|total tokens (per )?(s|sec|second)",
    "requests_per_s": r"(requests?|req) (per )?(s|sec|second)|request throughput|rps|qps",
    "fps": r"(throughput )?(fps|frames (per )?(s|sec|second))",
}
STATISTIC_SYNONYMS = {"avg": "mean", "average": "mean", "p50": "median"}
NOT_DURATIONS = {"std", "stddev", "stdev", "sd", "min", "max", "timestamp", "start", "end", "ts", "per", "t"}
"""A spread, an extreme or a moment is no duration."""
REMARKS = {
    "time",
    "timestamp",
    "ts",
    "date",
    "at",
    "id",
    "uuid",
    "seed",
    "note",
    "notes",
    "comment",
    "unnamed",
    "count",
}
REMARKS |= {
    "min",
    "max",
    "std",
    "stddev",
    "stdev",
    "ms",
    "s",
    "us",
    "ns",
    "mb",
    "mib",
    "gb",
    "gib",
    "bytes",
    "relative",
}


@dataclass(frozen=True)
class Column:
    heading: str
    role: Role
    name: str
    """A family of times, a stage, a measure, a count or a setting."""
    scale: float | None = 1
    """None for a time without a unit."""
    statistic: str = ""

    @property
    def measure(self) -> str:
        return statistic_of(self.name, self.statistic or "median") if self.role == "time" else self.name

    def value(self, sheet: Sheet, line: int, cell: str) -> float | None:
        """In base units, or None for a blank. A cell's own unit wins over its column's."""
        number, unit = sheet.number(line, cell, unit=True), split_unit(cell)[1]
        scale = self._scale_of(unit) if unit else self.scale or 1
        if scale is None:
            raise InputError(f"{sheet.path}:{line}: '{unit[:20]}' is no unit of '{self.heading}'; write a plain number")
        return None if number is None else number * scale

    def _scale_of(self, unit: str) -> float | None:
        if self.measure.endswith("_bytes"):
            return BYTES.get(unit)
        if self.role in ("time", "stage") or self.name == "startup_s":
            return SECONDS.get(unit)
        return 1 if re.fullmatch(r"[a-z]*/s(ec)?|fps|[qrt]ps|tokens", unit) else None


def understand(heading: str) -> Column | None:
    words = _words(heading)
    text = " ".join(words)
    for role, pattern in PLAIN.items():
        if re.fullmatch(pattern, text):
            return Column(heading, role, text.replace(" ", "_"))
    for name, pattern in COUNTS.items():
        if re.fullmatch(pattern, text):
            return Column(heading, "count", name)
    for name, pattern in SETTINGS.items():
        if re.fullmatch(pattern, text):
            return Column(heading, "setting", name)
    for name, pattern in RATES.items():
        if re.fullmatch(rf"({pattern})( (tokens?|tok|requests?|req) (s|sec))?", text):
            return Column(heading, "measure", name)
    unit = ""
    if words and (words[-1] in SECONDS or words[-1] in BYTES):
        unit = words.pop()
    words = [word for word in words if word != "in"]
    if unit in BYTES:
        return _memory_column(heading, words, unit)
    return _time_column(heading, words, unit)


def tells_of_failures(heading: str) -> bool:
    return bool(
        re.fullmatch(
            r"(error|fail(ed|ures?)?|timeout)s?( (rate|ratio|pct|percent|s|per s))?", " ".join(_words(heading))
        )
    )


def is_remark(heading: str) -> bool:
    """Whether a column that we do not know says something of each row, and so tells no benchmarks apart."""
    return bool(REMARKS & set(_words(heading))) or not heading


def _words(heading: str) -> list[str]:
    name = heading.rpartition("metrics.")[2]
    without_camel_case = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W_]+", without_camel_case.casefold())


def _memory_column(heading: str, words: list[str], unit: str) -> Column | None:
    if not {"mem", "memory", "rss", "vram", "ram"} & set(words):
        return None
    if "reserved" in words:
        name = "gpu_reserved_bytes"
    elif {"gpu", "vram", "cuda", "allocated"} & set(words):
        name = "gpu_allocated_bytes"
    else:
        name = "rss_bytes"
    return Column(heading, "measure", name, BYTES[unit])


def _time_column(heading: str, words: list[str], unit: str) -> Column | None:
    words = [STATISTIC_SYNONYMS.get(word, word) for word in words]
    statistic = next((word for word in words if word in STATISTICS), "")
    subject = " ".join(word for word in words if word != statistic)
    if not (unit or subject or statistic):
        return None
    if re.search(r"/\s*s(ec)?\b", heading.lower()):  # "images/s" is a rate
        return None
    if re.fullmatch(r"(start ?up|load)( time)?", subject):
        return Column(heading, "measure", "startup_s", SECONDS.get(unit))
    for family, pattern in FAMILIES.items():
        if re.fullmatch(pattern, subject):
            return Column(heading, "time", family, SECONDS.get(unit), statistic)
    is_percentile = any(re.fullmatch(r"p\d+", word) for word in words)
    if not unit or statistic or is_percentile or NOT_DURATIONS & set(words):
        return None
    return Column(heading, "stage", subject.removesuffix(" time"), SECONDS[unit])
