"""Numbers and states as people read them. The terminal, the summary and the site all use these."""

import math
import shlex
from collections.abc import Mapping, Sequence

from harness.analysis.quality.metrics import METRICS
from harness.analysis.timing.measures import MEASURES
from harness.records.interval import Interval
from harness.records.manifest import CompilerCache, Machine, Manifest, Measured, Mode, Requires
from harness.records.policy import Status
from harness.records.settings import as_text

STATUS: dict[Status, str] = {
    "recommended": "Recommended",
    "opt-in": "Useful opt-in",
    "rejected": "Rejected",
    "deferred": "Deferred",
}
COMPILER_CACHE: dict[CompilerCache, str] = {
    "cold": "a cold compiler cache",
    "warm": "a warm compiler cache",
    "once": "the compiler cache that the accuracy run had left",
}
MODES: dict[Mode, str] = {"turns": "interleaved", "solo": "sequential"}
UNKNOWN = "–"
AS_SOLD = 0.93
"""A machine sold with 80 GiB reports a little less."""
TOO_WIDE = 1000
"""The ends of an interval that spans more than this factor say nothing."""


def digits(value: float, significant: int = 3) -> str:
    if not math.isfinite(value):
        return {math.inf: "∞", -math.inf: "−∞"}.get(value, "NaN")
    if value == 0 or abs(value) < 1e-3:
        return f"{value:.{significant - 1}g}"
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
        case "FLOP/s" | "B/s" as unit:
            scale, prefix = next(((s, p) for s, p in ((1e12, "T"), (1e9, "G")) if value >= s * 0.9995), (1e6, "M"))
            return f"{digits(value / scale)} {prefix}{unit}"
        case "share":
            return f"{value:.0%}"
        case "ratio":
            return digits(value)
        case "":
            return f"{value:,.10g}"


def metric(name: str, value: float | None) -> str:
    """Rounded to the worse side, so that a miss never reads as the limit."""
    if value is None:
        return UNKNOWN
    row = METRICS[name]
    to_worse = math.floor if row.higher_is_better else math.ceil
    if row.unit == "%" and math.isfinite(value):
        places = 2 if 0 < abs(1 - value if row.higher_is_better else value) < 0.001 else 1
        return f"{to_worse(round(value * 100 * 10**places, 6)) / 10**places + 0:g}%"
    if row.unit == "s":
        return seconds(value)
    if name.startswith("kl") and 1e-5 <= value < 1e-3:
        return f"{value:.{1 - math.floor(math.log10(value))}f}"
    if name == "cosine" and math.isfinite(value):
        return f"{to_worse(round(value * 1e4, 6)) / 1e4:g}"
    return f"{digits(value + 0.0, row.digits)}{row.unit}"


def told_apart(name: str, value: float, limit: float) -> tuple[str, str]:
    """A value and the limit that it misses, with as many digits as that takes."""
    shown, unit = (metric(name, value), metric(name, limit)), METRICS[name].unit
    if unit == "%":
        return shown[0], f"{limit * 100:.10g}%"
    if name == "score" or shown[0] == shown[1]:
        unit = " s" if unit == "s" else unit
        significant = next((n for n in range(3, 13) if digits(value, n) != digits(limit, n)), 3)
        return f"{digits(value, significant)}{unit}", f"{limit:.10g}{unit}"
    return shown


def metric_bounds(name: str, bounds: tuple[float, float]) -> str:
    if not all(map(math.isfinite, bounds)):
        return "no interval"
    return f"{metric(name, bounds[0])} to {metric(name, bounds[1])}"


def change(name: str, before: float | None, after: float | None, between: str = "→") -> str:
    """With as many digits as tell the two apart."""
    if before is None or after is None or name != "score":
        return metric(name, after) if before is None else f"{metric(name, before)} {between} {metric(name, after)}"
    significant = next((n for n in range(3, 7) if digits(before, n) != digits(after, n)), 3)
    return f"{digits(before, significant)} {between} {digits(after, significant)}"


def measure_name(name: str) -> str:
    """As it reads inside a sentence."""
    return in_sentence(MEASURES[name].label)


def in_sentence(label: str) -> str:
    """A label without its capital, unless it starts with an abbreviation."""
    return label if label[1:2].isupper() else label[0].lower() + label[1:]


def _factor(value: float, beside: float | None = None) -> str:
    """With as many digits as tell it from the value that it stands `beside`."""
    if not 0.1 <= value < 10:
        return digits(value, 2 if value < 1 else 3)
    apart = (n for n in range(2, 7) if beside in (None, value) or f"{value:.{n}f}" != f"{beside:.{n}f}")
    return f"{value:.{next(apart, 2)}f}"


def ratio(value: float) -> str:
    return f"{_factor(value)}×"


def bar(value: float) -> str:
    return ratio(value) if round(value, 2) == value else f"{value:.10g}×"


def too_noisy(interval: Interval) -> bool:
    return interval.most > TOO_WIDE * interval.least


def bounds(interval: Interval, beside: float | None = None) -> str:
    if interval.low is None or interval.high is None:
        return "no interval" if interval.rounds else "preliminary"
    if too_noisy(interval):
        return "too noisy for an interval"
    return f"{_factor(interval.low, beside)} to {_factor(interval.high, beside)}"


def speedup(interval: Interval | None, beside: float | None = None) -> str:
    return f"{_factor(interval.estimate, beside)}× ({bounds(interval, beside)})" if interval else UNKNOWN


def planned_pace(manifest: Measured) -> str:
    warmup = "a calibrated warm-up" if "warmup" in manifest.calibrated else count(manifest.warmup, "warm-up step")
    steps = "a calibrated number of steps" if "steps" in manifest.calibrated else count(manifest.steps, "measured step")
    return f"{warmup} and {steps}"


def efficiency(interval: Interval) -> str:
    if interval.low is None:
        return f"{interval.estimate:.0%}"
    return f"{interval.estimate:.0%} ({interval.low:.0%} to {interval.high:.0%})"


def setting(value: object) -> str:
    return as_text(value)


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
    if machine.cpu:
        parts.append(machine.cpu)
    if machine.cores:
        parts.append(count(machine.cores, "core"))
    return ", ".join(parts) or "unknown hardware"


def needs(requires: Requires) -> list[str]:
    """The hardware that a variant asks for."""
    found = []
    if gpus := requires.hardware.get("gpus"):
        found.append(count(int(gpus), "CUDA GPU"))
    if requires.gpu_memory_gb:
        found.append(f"{requires.gpu_memory_gb:g} GiB of GPU memory")
    if requires.memory_gb:
        found.append(f"{requires.memory_gb:g} GiB of memory")
    return found


def lacking(requires: Requires, machine: Machine) -> str:
    """The hardware that a variant asks for, and a machine has not. Or nothing."""
    gpus = max(requires.gpus, requires.cuda, bool(requires.gpu_memory_gb))
    if gpus > len(machine.gpus):
        return f"it needs {count(gpus, 'CUDA GPU')}, and this machine has {len(machine.gpus) or 'none'}"
    memories = [
        ("GPU memory", requires.gpu_memory_gb, min((gpu.memory_bytes for gpu in machine.gpus), default=0)),
        ("memory", requires.memory_gb, machine.memory_bytes),
    ]
    for kind, needed_gb, present in memories:
        if needed_gb and present < needed_gb * 2**30 * AS_SOLD:
            return f"it needs {needed_gb:g} GiB of {kind}, and this machine has {size(present)}"
    return ""


def in_folder(manifest: Manifest, command: str) -> str:
    """A command as it is typed at the top of the repository."""
    folder = manifest.source.folder
    return command if folder == "." else f"cd {shlex.quote(folder)}\n{command}"
