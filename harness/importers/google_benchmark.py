"""Google Benchmark's JSON. Each repetition is one sample; `iterations` is no count of samples."""

from statistics import median
from typing import Any

from harness.importers.base import SECONDS, Benchmark, Source, machine_of, moment, number

FORMAT, TITLE = "google-benchmark", "Google Benchmark"


def read(source: Source) -> list[Benchmark] | None:
    if not (runs := source.having("context", "benchmarks")):
        return None
    benchmarks = []
    for run in runs:
        named: dict[str, list[dict[str, Any]]] = {}
        for row in run["benchmarks"]:
            if not row.get("aggregate_name", "").lower().startswith(("bigo", "rms")):  # fits, which have no times
                named.setdefault(row.get("run_name") or row["name"], []).append(row)
        benchmarks += [_benchmark(name, rows, run["context"]) for name, rows in named.items()]
    return benchmarks


def _times(rows: list[dict[str, Any]], key: str = "real_time") -> list[float]:
    return [time for row in rows if (time := number(row.get(key), SECONDS[row.get("time_unit", "ns")])) is not None]


def _benchmark(name: str, rows: list[dict[str, Any]], context: dict[str, Any]) -> Benchmark:
    found = Benchmark(
        name=name, machine=machine_of(cores=context.get("num_cpus")), version=str(context.get("library_version", ""))
    )
    found.when = moment(context.get("date"))
    bad = [row for row in rows if row.get("error_occurred") or row.get("skipped")]
    good = [row for row in rows if row not in bad and row.get("run_type") != "aggregate"]
    found.add_samples("step", _times(good))
    if cpu := _times(good, "cpu_time"):
        found.metrics["cpu_s"] = median(cpu)
    for aggregate, ours in (("median", "step_s"), ("mean", "mean_step_s")):  # all that a file of aggregates has
        for time in _times([row for row in rows if row.get("aggregate_name") == aggregate]):
            found.metrics.setdefault(ours, time)
    if bad:
        found.counts = {"completed": len(good), "failed": len(bad)}
        found.error = "" if good else str(bad[0].get("error_message") or bad[0].get("skip_message") or "it was skipped")
    return found
