"""`vllm bench latency`: seconds for a whole batch, without warm-up."""

from harness.importers.base import Benchmark, Source, number, numbers

FORMAT, TITLE = "vllm-latency", "vLLM latency"


def read(source: Source) -> list[Benchmark] | None:
    if not (runs := source.having("avg_latency", "latencies")):
        return None
    benchmarks = [Benchmark(metrics={"mean_step_s": number(run["avg_latency"])}) for run in runs]
    for found, run in zip(benchmarks, runs, strict=True):
        found.add_samples("step", numbers(run["latencies"]))
    return benchmarks
