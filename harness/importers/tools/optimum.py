"""optimum-benchmark: `benchmark.json`, `benchmark_report.json` and the early CSV. Each section is one benchmark."""

import dataclasses
import re
from typing import Any

from harness.analysis.timing.measures import STATISTICS, statistic_of
from harness.errors import InputError
from harness.importers.base import BYTES, SECONDS, Benchmark, Source, machine_of, model_name, number, numbers, picked
from harness.importers.columns import Column
from harness.importers.sheet import is_footer, read_sheet
from harness.records.base import Settings

FORMAT, TITLE = "optimum-benchmark", "optimum-benchmark"
MEMORY = {"max_ram": "rss_bytes", "max_allocated": "gpu_allocated_bytes", "max_reserved": "gpu_reserved_bytes"}
COLUMN = re.compile(r"(forward|generate) (latency|throughput|(?:max|peak) memory(?: [a-z]+(?= \w))?) (.+)")
CSV_MEMORY = {
    "peak memory": "rss_bytes",
    "max memory allocated": "gpu_allocated_bytes",
    "max memory reserved": "gpu_reserved_bytes",
}


def read(source: Source) -> list[Benchmark] | None:
    if not source.objects:
        return _early_csv(source)
    benchmarks = []
    for run in source.objects:
        report = run.get("report", run)
        if not isinstance(report, dict):
            continue
        for name, section in report.items():
            if _is_measured(section):
                benchmarks.append(_section(name, section, run.get("config") or {}))
    return benchmarks or None


def _is_measured(section: object) -> bool:
    if not isinstance(section, dict) or not {"latency", "memory", "throughput"} <= section.keys():
        return False
    return bool(section["latency"] or section["memory"])


def _section(name: str, section: dict[str, Any], config: dict[str, Any]) -> Benchmark:
    benchmark = _configured(name, config)
    if latency := section["latency"]:
        _add_latency(benchmark, latency)
    if name == "decode":
        benchmark.notes.append("`decode` is the whole decoding phase, not one token.")
    if throughput := section["throughput"]:
        _add_throughput(benchmark, throughput)
    if memory := section["memory"]:
        for key, measure in MEMORY.items():
            benchmark.metrics[measure] = number(memory.get(key), BYTES[memory["unit"].lower()])
    return benchmark


def _configured(name: str, config: dict[str, Any]) -> Benchmark:
    backend = config.get("backend") or {}
    scenario = config.get("scenario") or {}
    environment = config.get("environment") or {}
    gpus = [] if backend.get("device") == "cpu" else environment.get("gpu")
    return Benchmark(
        name=name,
        model=model_name(backend.get("model")),
        version=str(environment.get("optimum_benchmark_version") or ""),
        machine=machine_of(environment.get("cpu"), environment.get("cpu_count"), gpus or []),
        settings={
            **picked({"backend": backend.get("name")}, "backend"),
            **picked(backend, "device", "torch_dtype"),
            **picked(scenario.get("input_shapes") or {}, "batch_size", "sequence_length"),
        },
    )


def _add_latency(benchmark: Benchmark, latency: dict[str, Any]) -> None:
    scale = SECONDS[latency["unit"]]
    if benchmark.name.startswith("load") or benchmark.name == "first_forward":  # not inference
        benchmark.metrics["startup_s"] = number(latency.get("mean"), scale)
        return
    family = "itl" if benchmark.name == "per_token" else "step"
    for statistic in STATISTICS:
        key = statistic.replace("median", "p50")
        benchmark.metrics[statistic_of(family, statistic)] = number(latency.get(key), scale)
    benchmark.add_samples(family, numbers(latency.get("values"), scale))


def _add_throughput(benchmark: Benchmark, throughput: dict[str, Any]) -> None:
    unit = throughput["unit"]
    if benchmark.name == "generate" and unit != "tokens/s":
        benchmark.notes.append(
            "The throughput of `generate` is left out: some versions count tokens and call them samples."
        )
        return
    token_rate = "input_tokens_per_s" if benchmark.name == "prefill" else "tokens_per_s"
    measures = {"tokens/s": token_rate, "images/s": "fps"}
    benchmark.metrics[measures.get(unit, "samples_per_s")] = number(throughput.get("value"))


def _match(heading: str) -> re.Match[str] | None:
    """`forward.latency(s)`, or in words, `Forward Latency (s)`."""
    return COLUMN.fullmatch(" ".join(re.findall(r"[a-z/]+", heading.lower())))


def _column(heading: str, quantity: str, unit: str) -> Column | None:
    if quantity == "throughput":
        return Column(heading, "measure", "tokens_per_s" if unit == "tokens/s" else "samples_per_s")
    if quantity == "latency" and unit in SECONDS:
        return Column(heading, "time", "step", SECONDS[unit], "mean")
    if quantity in CSV_MEMORY and unit in BYTES:
        return Column(heading, "measure", CSV_MEMORY[quantity], BYTES[unit])
    return None


def _early_csv(source: Source) -> list[Benchmark] | None:
    """Rows are told apart by whatever other columns differ."""
    whole = read_sheet(source.path, source.text, lambda name: bool(_match(name)))
    if not whole:
        return None
    sheet = dataclasses.replace(whole, rows=[row for row in whole.rows if not is_footer(row[1])])
    matches = {index: match for index, heading in enumerate(sheet.header) if (match := _match(heading))}
    columns = {index: _column(sheet.header[index], match[2], match[3]) for index, match in matches.items()}
    labels = [index for index in range(len(sheet.header)) if index not in matches and sheet.varies(index)]
    left_out = [sheet.header[index] for index, column in columns.items() if not column]
    notes = [f"Columns left out: {', '.join(left_out)}."] if left_out else []
    notes += [f"Line {line} is left out, as it sums up others." for line, cells in whole.rows if is_footer(cells)]
    benchmarks: list[Benchmark] = []
    for line, cells in sheet.rows:
        settings: Settings = {sheet.header[index] or "row": cells[index] for index in labels}
        sections: dict[str, Benchmark] = {}
        for index, column in columns.items():
            if not column:
                continue
            name = matches[index][1]
            metrics = sections.setdefault(name, Benchmark(name=name, settings=settings, notes=list(notes))).metrics
            if column.measure in metrics:
                raise InputError(f"{sheet.path}: '{column.heading}' is a second {column.measure} of {name}; remove one")
            metrics[column.measure] = column.value(sheet, line, cells[index])
        benchmarks += sections.values()
    return benchmarks
