"""Numbers and states as people read them. The terminal, the summary and the site all use these."""

import json
import math
from collections.abc import Mapping, Sequence

from harness.analysis.measures import MEASURES
from harness.records.manifest import Machine, Requires
from harness.records.policy import Status
from harness.records.verdict import Interval

STATUS: dict[Status, str] = {
    "recommended": "Recommended",
    "opt-in": "Useful opt-in",
    "rejected": "Rejected",
    "deferred": "Deferred",
}
UNKNOWN = "–"


def digits(value: float, significant: int = 3) -> str:
    if not math.isfinite(value):
        return "∞" if value > 0 else str(value)
    if value == 0 or abs(value) < 1e-3:
        return f"{value:.2g}"
    places = significant - 1 - math.floor(math.log10(abs(float(f"{value:.{significant}g}"))))
    return f"{value:,.{max(places, 0)}f}"


def seconds(value: float) -> str:
    for scale, unit in ((1, "s"), (1e-3, "ms"), (1e-6, "µs")):
        if abs(value) >= scale * 0.9995:
            return f"{digits(value / scale)} {unit}"
    return f"{digits(value * 1e9)} ns" if value else "0 s"


def size(value: float) -> str:
    for scale, unit in ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB")):
        if abs(value) >= scale:
            return f"{digits(value / scale)} {unit}"
    return f"{value:.0f} B"


def measure(name: str, value: float | None) -> str:
    if value is None:
        return UNKNOWN
    match MEASURES[name].unit:
        case "s":
            return seconds(value)
        case "bytes":
            return size(value)
        case "/s":
            return f"{digits(value)}/s"
        case "share":
            return f"{value:.0%}"
        case "":
            return f"{value:,.10g}"


def in_sentence(label: str) -> str:
    """A label without its capital, unless it starts with an abbreviation."""
    return label if label[1:2].isupper() else label[0].lower() + label[1:]


def ratio(value: float) -> str:
    return f"{value:.2f}×" if 0.1 <= value < 10 else f"{digits(value, 2 if value < 1 else 3)}×"


def bounds(interval: Interval) -> str:
    if interval.low is None or interval.high is None:
        return "no interval"
    return f"{ratio(interval.low)[:-1]} to {ratio(interval.high)[:-1]}"


def speedup(interval: Interval | None) -> str:
    return f"{ratio(interval.estimate)} ({bounds(interval)})" if interval else UNKNOWN


def setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def settings(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={setting(value)}" for name, value in values.items())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str], most: int = 5) -> str:
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most} more"
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def hardware(machine: Machine) -> str:
    gpus = [gpu.name for gpu in machine.gpus]
    parts = [f"{gpus.count(name)} × {name}" for name in dict.fromkeys(gpus)]
    parts += [machine.cpu] if machine.cpu else []
    parts += [count(machine.cores, "core")] if machine.cores else []
    return ", ".join(parts) or "unknown hardware"


def needs(requires: Requires) -> list[str]:
    """The hardware that a variant asks for."""
    gpus = max(requires.gpus, requires.cuda)
    return [
        *([count(gpus, "CUDA GPU")] if gpus else []),
        *([f"{requires.gpu_memory_gb:g} GiB of GPU memory"] if requires.gpu_memory_gb else []),
        *([f"{requires.memory_gb:g} GiB of memory"] if requires.memory_gb else []),
    ]


def about_equal(a: object, b: object, tolerance: float) -> bool:
    if isinstance(a, int | float) and isinstance(b, int | float):
        return math.isclose(a, b, rel_tol=tolerance)
    return str(a).lower() == str(b).lower()
