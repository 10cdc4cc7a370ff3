"""optimum-benchmark: `benchmark.json`, `benchmark_report.json` and the early CSV. Each section is one benchmark."""

import re
from typing import Any

from harness.analysis.measures import STATISTICS, statistic_of
from harness.importers.base import BYTES, SECONDS, Benchmark, Source, machine_of, model_name, number, numbers, picked
from harness.importers.sheet import read_sheet

FORMAT, TITLE = "optimum-benchmark", "optimum-benchmark"
MEMORY = {"max_ram": "rss_bytes", "max_allocated": "gpu_allocated_bytes", "max_reserved": "gpu_reserved_bytes"}
COLUMN = re.compile(r"(forward|generate)\.(latency|throughput|max_memory_\w+)\s*\((.+)\)")


def read(source: Source) -> list[Benchmark] | None:
    if not source.objects:
        return _early_csv(source)
    benchmarks = []
    for run in source.objects:
        config, report = run.get("config"), run.get("report", run)
        for name, section in report.items() if isinstance(report, dict) else []:
            if (
                isinstance(section, dict)
                and {"latency", "memory", "throughput"} <= section.keys()
                and (section["latency"] or section["memory"])
            ):
                benchmarks.append(_section(name, section, config or {}))
    return benchmarks or None


def _section(name: str, section: dict[str, Any], config: dict[str, Any]) -> Benchmark:
    backend, scenario, environment = (config.get(part) or {} for part in ("backend", "scenario", "environment"))
    found = Benchmark(
        name=name,
        model=model_name(backend.get("model")),
        version=str(environment.get("optimum_benchmark_version") or ""),
        machine=machine_of(
            environment.get("cpu"),
            environment.get("cpu_count"),
            (environment.get("gpu") or []) if backend.get("device") != "cpu" else [],
        ),
        settings={
            **picked({"backend": backend.get("name")}, "backend"),
            **picked(backend, "device", "torch_dtype"),
            **picked(scenario.get("input_shapes") or {}, "batch_size", "sequence_length"),
        },
    )
    if latency := section["latency"]:
        scale = SECONDS[latency["unit"]]
        if name.startswith("load") or name == "first_forward":  # not inference
            found.metrics["startup_s"] = number(latency.get("mean"), scale)
        else:
            family = "itl" if name == "per_token" else "step"
            for statistic in STATISTICS:
                found.metrics[statistic_of(family, statistic)] = number(
                    latency.get(statistic.replace("median", "p50")), scale
                )
            found.add_samples(family, numbers(latency.get("values"), scale))
    if name == "decode":
        found.notes.append("`decode` is the whole decoding phase, not one token.")
    if (rate := section["throughput"]) and name == "generate" and rate["unit"] != "tokens/s":
        found.notes.append(
            "The throughput of `generate` is left out: some versions count tokens and call them samples."
        )
    elif rate:
        units = {"tokens/s": "input_tokens_per_s" if name == "prefill" else "tokens_per_s", "images/s": "fps"}
        found.metrics[units.get(rate["unit"], "samples_per_s")] = number(rate.get("value"))
    if memory := section["memory"]:
        found.metrics |= {
            ours: number(memory.get(theirs), BYTES[memory["unit"].lower()]) for theirs, ours in MEMORY.items()
        }
    return found


def _early_csv(source: Source) -> list[Benchmark] | None:
    if not (sheet := read_sheet(source.path, source.text, lambda name: bool(COLUMN.fullmatch(name.lower())))):
        return None
    names = {
        "latency": "mean_step_s",
        "max_memory_allocated": "gpu_allocated_bytes",
        "max_memory_reserved": "gpu_reserved_bytes",
    }
    benchmarks: dict[tuple[int, str], Benchmark] = {}
    for line, cells in sheet.rows:
        for heading, cell in zip(sheet.header, cells, strict=True):
            if column := COLUMN.fullmatch(heading.lower()):
                section, quantity, unit = column.groups()
                rate = "tokens_per_s" if unit == "tokens/s" else "samples_per_s"
                if name := rate if quantity == "throughput" else names.get(quantity):
                    value = number(sheet.number(line, cell), {**SECONDS, **BYTES}.get(unit, 1))
                    benchmarks.setdefault((line, section), Benchmark(name=section)).metrics[name] = value
    return list(benchmarks.values())
