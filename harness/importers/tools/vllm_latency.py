"""`vllm bench latency`: seconds for a whole batch, without warm-up."""

from harness.importers.base import Benchmark, Source, number, numbers

FORMAT, TITLE = "vllm-latency", "vLLM latency"


def read(source: Source) -> list[Benchmark] | None:
    if not (runs := source.having("avg_latency", "latencies")):
        return None
    benchmarks = []
    for run in runs:
        benchmark = Benchmark(metrics={"mean_step_s": number(run["avg_latency"])})
        benchmark.add_samples("step", numbers(run["latencies"]))
        benchmarks.append(benchmark)
    return benchmarks
