"""Recognises a file's format from its content, and reads it."""

import hashlib
import importlib
import re
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from harness.analysis.timing.conditions import LENGTHS, same_condition
from harness.errors import InputError
from harness.importers.base import Benchmark, Source
from harness.importers.sheet import read_text
from harness.present import wording
from harness.privacy import Scrubber
from harness.records.base import as_typed
from harness.records.manifest import BASELINE
from harness.records.run import Reported

IMPORTERS = [
    "measures",
    "sglang",
    "vllm_serve",
    "vllm_latency",
    "vllm_throughput",
    "aiperf",
    "guidellm",
    "pytest_benchmark",
    "google_benchmark",
    "hyperfine",
    "llama_bench",
    "optimum",
    "locust",
    "table",
]
"""Modules of `tools`, in order: SGLang's keys include vLLM's, and a table is the last resort."""
OTHER_FILES = {
    r'\A\s*\{\s*"doc_id"': "a per-sample log of lm-evaluation-harness; name the other side's too, with --baseline",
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


class NoResultFile(InputError):
    """It is some other kind of file, and not a damaged result."""


@dataclass(frozen=True)
class ResultFile:
    path: Path
    format: str
    title: str
    sha256: str
    benchmarks: list[Benchmark]

    def reported(self, found: Benchmark) -> Reported:
        counts = {"samples": len(found.samples["step"]) if "step" in found.samples else None, **found.counts}
        counts |= {f"{family}_samples": len(values) for family, values in found.samples.items() if family != "step"}
        samples_s = {family: list(map(_nine_digits, values)) for family, values in found.samples.items()}
        return Reported(
            variant=BASELINE,
            case=found.name,
            error=found.error,
            commit=found.commit,
            notes=found.notes,
            producer=f"{self.format} {found.version}".strip(),
            file=as_typed(self.path.name),
            sha256=self.sha256,
            settings=found.settings,
            metrics={name: value for name, value in found.metrics.items() if value is not None},
            counts={name: round(value) for name, value in counts.items() if value is not None},
            samples_s=samples_s,
            stages_s=found.stages_s,
        )


def _nine_digits(value: float) -> float:
    return float(f"{value:.9g}")


def _differing_settings(alike: list[Benchmark]) -> list[str]:
    """Measured lengths are left out where the other settings tell the benchmarks apart."""
    differing = []
    for key in dict.fromkeys(key for found in alike for key in found.settings):
        first = alike[0].settings.get(key)
        if not all(same_condition(key, first, found.settings.get(key)) for found in alike):
            differing.append(key)
    asked_for = [key for key in differing if key not in LENGTHS]
    distinct = {repr(list(map(found.settings.get, asked_for))) for found in alike}
    return asked_for if len(distinct) == len(alike) else differing


def _name_apart(benchmarks: list[Benchmark]) -> None:
    """Benchmarks of one name are told apart by the settings in which they differ. Those left alike are repeats."""
    by_name: dict[tuple[str, str], list[Benchmark]] = {}
    for found in benchmarks:
        by_name.setdefault((found.name, found.model), []).append(found)
    for alike in by_name.values():
        differing = _differing_settings(alike)
        for found in alike:
            settings = wording.settings({key: found.settings[key] for key in differing if key in found.settings})
            found.name = ", ".join(filter(None, [found.name, settings])) or "default"


def _read_as(importer: ModuleType, source: Source, skip: int) -> ResultFile | None:
    """None for a file of another format."""
    benchmarks: list[Benchmark] | None = importer.read(source)
    if benchmarks is None:
        return None
    benchmarks = benchmarks[skip:] or benchmarks
    scrub = Scrubber()
    for found in benchmarks:
        found.name, found.model = scrub(str(found.name)), scrub(found.model)
        found.settings, found.error, found.notes = scrub(found.settings), scrub(found.error), scrub(found.notes)
    _name_apart(benchmarks)
    sha256 = hashlib.sha256(source.path.read_bytes()).hexdigest()
    file = ResultFile(source.path, importer.FORMAT, importer.TITLE, sha256, benchmarks)
    reports = [file.reported(found) for found in benchmarks]
    if not any(report.metrics or report.error for report in reports):
        raise InputError(
            f"{file.path}: is {file.format} output with no measurements in it; check that the benchmark ran"
        )
    return file


def _refuse_other_files(source: Source) -> None:
    """Each of them could pass for a table."""
    for pattern, kind in OTHER_FILES.items():
        if re.search(pattern, source.text[:4000]):
            raise NoResultFile(f"{source.path}: is {kind}")


def _is_texts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(text, str) for text in value)


def read_file(path: Path, *, unit: str = "", column: str = "", skip: int = 0) -> ResultFile:
    """`skip` leaves out the file's first benchmarks."""
    if path.suffix.lower() == ".gz":
        raise NoResultFile(
            f"{path}: is compressed; if it is a trace, read it with `harness profile`, or else unpack it"
        )
    source = Source(path, read_text(path), unit, column)
    for module in IMPORTERS:
        importer = importlib.import_module(f"harness.importers.tools.{module}")
        if module == "table" and not column:
            _refuse_other_files(source)
        try:
            if file := _read_as(importer, source, skip):
                return file
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            problem = "a value is of the wrong kind"
            if isinstance(error, KeyError):
                problem = f"{error} is missing or unknown"
            raise InputError(f"{path}: looks like {importer.TITLE} output, but {problem}; export it again") from None
    if source.objects and all(map(_is_texts, source.objects[0].values())):
        raise NoResultFile(
            f"{path}: holds texts, such as golden outputs, and no timings; `harness golden` records tokens to compare"
        )
    raise NoResultFile(
        f"{path}: is in no format that we know, and has no column such as step_ms; name one with --column and --unit"
    )
