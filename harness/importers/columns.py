"""What the heading of a plain table's column means."""

import re
from dataclasses import dataclass
from typing import Literal

from harness.analysis.measures import STATISTICS, statistic_of
from harness.importers.base import BYTES, SECONDS

Role = Literal["label", "model", "hardware", "index", "phase", "time", "stage", "measure", "count", "setting"]
PLAIN: dict[Role, str] = {
    "label": r"name|label|variant|method|engine|backend|benchmark( id)?|config(uration)?|command|case|workload|test",
    "model": r"model( id| name)?",
    "hardware": r"hardware|gpu|device",
    "index": r"(step|iter|iteration|chunk|frame|run|repeat|trial|sample|request|block)"
    r"( id| index| idx| no| number)?|index|i|n",
    "phase": r"phase|(is )?warm ?up",
    "count": r"completed|failed",
    "setting": r"concurrency|request rate|batch size|(input|output) tokens",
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


def understand(heading: str) -> Column | None:
    words = re.findall(
        r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", heading.rpartition("metrics.")[2]).casefold()
    )
    text = " ".join(words)
    for role, pattern in PLAIN.items():
        if re.fullmatch(pattern, text):
            return Column(heading, role, text.replace(" ", "_"))
    for name, pattern in RATES.items():
        if re.fullmatch(rf"({pattern})( (tokens?|tok|requests?|req) (s|sec))?", text):
            return Column(heading, "measure", name)
    unit = words.pop() if words and (words[-1] in SECONDS or words[-1] in BYTES) else ""
    words = [word for word in words if word != "in"]
    if unit in BYTES:
        on_gpu = {"gpu", "vram", "cuda", "allocated"} & set(words)
        is_memory = {"mem", "memory", "rss", "vram", "ram"} & set(words)
        name = "gpu_reserved_bytes" if "reserved" in words else "gpu_allocated_bytes" if on_gpu else "rss_bytes"
        return Column(heading, "measure", name, BYTES[unit]) if is_memory else None
    # A spread, an extreme or a moment is no duration, and "images/s" is a rate.
    others = {"std", "stddev", "stdev", "sd", "min", "max", "timestamp", "start", "end", "ts", "per", "t"}
    words = [{"avg": "mean", "average": "mean", "p50": "median"}.get(word, word) for word in words]
    statistic = next((word for word in words if word in STATISTICS), "")
    rest = " ".join(word for word in words if word != statistic)
    if not (unit or rest or statistic) or re.search(r"/\s*s(ec)?\b", heading.lower()):
        return None
    if re.fullmatch(r"(start ?up|load)( time)?", rest):
        return Column(heading, "measure", "startup_s", SECONDS.get(unit))
    for family, pattern in FAMILIES.items():
        if re.fullmatch(pattern, rest):
            return Column(heading, "time", family, SECONDS.get(unit), statistic)
    is_stage = (
        unit and not statistic and not others & set(words) and not any(re.fullmatch(r"p\d+", word) for word in words)
    )
    return Column(heading, "stage", rest.removesuffix(" time"), SECONDS[unit]) if is_stage else None
