"""`vllm bench throughput`: a single measurement."""

from harness.importers.base import Benchmark, Source, number

FORMAT, TITLE = "vllm-throughput", "vLLM throughput"
# Its tokens are input plus output.
METRICS = {
    "elapsed_time": "duration_s",
    "requests_per_second": "requests_per_s",
    "tokens_per_second": "total_tokens_per_s",
}


def read(source: Source) -> list[Benchmark] | None:
    if not (runs := source.having("elapsed_time", "num_requests", "total_num_tokens")):
        return None
    benchmarks = []
    for run in runs:
        metrics = {measure: number(run.get(key)) for key, measure in METRICS.items()}
        counts = {"completed": number(run["num_requests"]), "total_tokens": number(run["total_num_tokens"])}
        benchmarks.append(Benchmark(metrics=metrics, counts=counts))
    return benchmarks
