"""Recognises a file's format from its content, and reads it."""

import hashlib
import importlib
import re
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.importers.base import Benchmark, Source
from harness.importers.sheet import read_text
from harness.present import wording
from harness.privacy import Scrubber
from harness.records.run import Reported

IMPORTERS = [
    "sglang",
    "vllm_serve",
    "vllm_latency",
    "vllm_throughput",
    "aiperf",
    "pytest_benchmark",
    "google_benchmark",
    "hyperfine",
    "llama_bench",
    "optimum",
    "table",
]
"""Modules of this package, in order: SGLang's keys include vLLM's, and a table is the last resort."""
OTHER_FILES = {
    r'"traceEvents"': "a profiler trace; read it with `harness profile`",
    r"(?im)^.*(Total Time \(\w+\).*Instances|Start \(\w+\).*Duration \(\w+\))": (
        "a report of `nsys stats`; read it with `harness profile`"
    ),
    r"(?im)^\W*Metric\W+avg\W": "the CSV summary of AIPerf or GenAI-Perf, which is rounded; import the JSON beside it",
    r'"\w+_ts": ?\d': (
        "a log of timestamps, whose clocks may differ; work out durations such as ttft_ms, and import those"
    ),
    r"(?i)\A\W*(t|timestamp)\W.*throughput": (
        "a time series under changing load, not repeats; import the benchmark's summary"
    ),
}
VARYING = ("input_tokens", "output_tokens")
"""Measured lengths, which differ a little between repeats."""


@dataclass(frozen=True)
class Imported:
    path: Path
    format: str
    title: str
    sha256: str
    benchmarks: list[Benchmark]

    def reported(self, found: Benchmark) -> Reported:
        counts = {"samples": len(found.samples["step"]) if "step" in found.samples else None, **found.counts}
        counts |= {f"{family}_samples": len(values) for family, values in found.samples.items() if family != "step"}
        return Reported(
            producer=f"{self.format} {found.version}".strip(),
            file=self.path.name,
            sha256=self.sha256,
            settings=found.settings,
            metrics={name: value for name, value in found.metrics.items() if value is not None},
            counts={name: round(value) for name, value in counts.items() if value is not None},
            samples_s={family: [float(f"{value:.9g}") for value in values] for family, values in found.samples.items()},
            stages_s=found.stages_s,
        )


def _named(benchmarks: list[Benchmark]) -> list[Benchmark]:
    """Benchmarks of one name are told apart by the settings in which they differ. Those left alike are repeats."""
    by_name: dict[tuple[str, str], list[Benchmark]] = {}
    for found in benchmarks:
        by_name.setdefault((found.name, found.model), []).append(found)
    for alike in by_name.values():
        keys = dict.fromkeys(key for found in alike for key in found.settings)
        values = {key: [found.settings.get(key) for found in alike] for key in keys}
        differing = [
            key
            for key in keys
            if not all(wording.about_equal(values[key][0], v, 0.1 * (key in VARYING)) for v in values[key])
        ]
        if len({repr([found.settings.get(key) for key in differing if key not in VARYING]) for found in alike}) == len(
            alike
        ):
            differing = [key for key in differing if key not in VARYING]
        for found in alike:
            parts = [f"{key}={wording.setting(found.settings[key])}" for key in differing if key in found.settings]
            found.name = ", ".join(filter(None, [found.name, *parts])) or "default"
    return benchmarks


def read_file(path: Path, *, unit: str = "", column: str = "") -> Imported:
    if path.suffix.lower() == ".gz":
        raise InputError(f"{path}: is compressed; if it is a trace, read it with `harness profile`, or else unpack it")
    source, scrub = Source(path, read_text(path), unit, column), Scrubber()
    for module in IMPORTERS:
        importer = importlib.import_module(f"harness.importers.{module}")
        if module == "table" and not column:
            for pattern, kind in OTHER_FILES.items():
                if re.search(pattern, source.text[:4000]):
                    raise InputError(f"{path}: is {kind}")
        try:
            benchmarks: list[Benchmark] | None = importer.read(source)
            if benchmarks is None:
                continue
            for found in benchmarks:
                texts = {name: scrub(getattr(found, name)) for name in ("model", "settings", "error", "notes")}
                vars(found).update(texts, name=scrub(str(found.name)))
            imported = Imported(
                path, importer.FORMAT, importer.TITLE, hashlib.sha256(path.read_bytes()).hexdigest(), _named(benchmarks)
            )
            reports = [imported.reported(found) for found in benchmarks]
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            problem = (
                f"{error} is missing or unknown" if isinstance(error, KeyError) else "a value is of the wrong kind"
            )
            raise InputError(f"{path}: looks like {importer.TITLE} output, but {problem}; export it again") from None
        if not any(report.metrics or found.error for report, found in zip(reports, benchmarks, strict=True)):
            raise InputError(
                f"{path}: is {importer.FORMAT} output with no measurements in it; check that the benchmark ran"
            )
        return imported
    if source.objects and all(
        isinstance(v, list) and all(isinstance(text, str) for text in v) for v in source.objects[0].values()
    ):
        raise InputError(
            f"{path}: holds texts, such as golden outputs, and no timings; `harness golden` records tokens to compare"
        )
    raise InputError(
        f"{path}: is in no format that we know, and has no column such as step_ms; name one with --column and --unit"
    )
