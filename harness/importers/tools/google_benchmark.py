"""Google Benchmark's JSON. Each repetition is one sample; `iterations` is no count of samples."""

from statistics import median
from typing import Any

from harness.importers.base import SECONDS, Benchmark, Source, machine_of, moment, number

FORMAT, TITLE = "google-benchmark", "Google Benchmark"
AGGREGATES = ("mean", "median", "stddev", "cv", "BigO", "RMS")


def read(source: Source) -> list[Benchmark] | None:
    if not (runs := source.having("context", "benchmarks")):
        return None
    benchmarks = []
    for run in runs:
        named: dict[str, list[dict[str, Any]]] = {}
        for row in map(_with_its_kind, run["benchmarks"]):
            if not row.get("aggregate_name", "").lower().startswith(("bigo", "rms")):  # fits, which have no times
                named.setdefault(row.get("run_name") or row["name"], []).append(row)
        benchmarks += [_benchmark(name, rows, run["context"]) for name, rows in named.items()]
    return benchmarks


def _with_its_kind(row: dict[str, Any]) -> dict[str, Any]:
    """Before 1.5, only the end of its name marks an aggregate."""
    name, _, ending = row["name"].rpartition("_")
    if "aggregate_name" in row or row.get("run_type") == "iteration" or ending not in AGGREGATES:
        return row
    return {**row, "run_name": name, "run_type": "aggregate", "aggregate_name": ending}


def _times(rows: list[dict[str, Any]], key: str = "real_time") -> list[float]:
    times = [number(row.get(key), SECONDS[row.get("time_unit", "ns")]) for row in rows]
    return [time for time in times if time is not None]


def _benchmark(name: str, rows: list[dict[str, Any]], context: dict[str, Any]) -> Benchmark:
    benchmark = Benchmark(
        name=name,
        machine=machine_of(cores=context.get("num_cpus")),
        version=str(context.get("library_version", "")),
        when=moment(context.get("date")),
    )
    failed = [row for row in rows if row.get("error_occurred") or row.get("skipped")]
    completed = [row for row in rows if row not in failed and row.get("run_type") != "aggregate"]
    benchmark.add_samples("step", _times(completed))
    if cpu_times := _times(completed, "cpu_time"):
        benchmark.metrics["cpu_s"] = median(cpu_times)
    for aggregate, measure in (("median", "step_s"), ("mean", "mean_step_s")):  # all that a file of aggregates has
        aggregate_rows = [row for row in rows if row.get("aggregate_name") == aggregate]
        for time in _times(aggregate_rows):
            benchmark.metrics.setdefault(measure, time)
    if failed:
        benchmark.counts = {"completed": len(completed), "failed": len(failed)}
        if not completed:
            benchmark.error = str(failed[0].get("error_message") or failed[0].get("skip_message") or "it was skipped")
    return benchmark
