"""What the serving benchmarks of vLLM and SGLang share."""

from typing import Any

from harness.analysis.timing.measures import STATISTICS, statistic_of
from harness.importers.base import Benchmark, number, numbers, picked

FAMILIES = {"ttft": "ttft", "tpot": "tpot", "itl": "itl", "e2el": "request", "e2e_latency": "request"}
RATES = {
    "request_throughput": "requests_per_s",
    "output_throughput": "tokens_per_s",
    "input_throughput": "input_tokens_per_s",
    "total_token_throughput": "total_tokens_per_s",
    "total_throughput": "total_tokens_per_s",
    "duration": "duration_s",
}


def serving_run(run: dict[str, Any]) -> Benchmark:
    """Summaries are in milliseconds, and raw arrays in seconds. A latency of 0 stands for none measured."""
    completed = number(run["completed"])
    failed = _failed(run, completed)
    totals = {name: number(run.get(f"total_{name}")) for name in ("input_tokens", "output_tokens")}
    lengths = {name: round(total / completed) for name, total in totals.items() if total and completed}
    load = {"concurrency": run.get("max_concurrency"), "request_rate": run.get("request_rate")}
    benchmark = Benchmark(
        settings={**picked(load, *load), **lengths}, counts={"completed": completed, "failed": failed, **totals}
    )
    if completed == 0:
        benchmark.error = f"all {failed:.0f} requests failed" if failed else "no request completed"
        return benchmark
    benchmark.metrics = {measure: number(run[key]) for key, measure in RATES.items() if key in run}
    _add_latencies(benchmark, run)
    _add_samples(benchmark, run)
    return benchmark


def _failed(run: dict[str, Any], completed: float | None) -> float | None:
    failed = number(run.get("failed"))
    if failed is not None or completed is None:
        return failed
    if prompts := number(run.get("num_prompts")):
        return max(prompts - completed, 0)
    if isinstance(run.get("errors"), list):
        return max(len(run["errors"]) - completed, 0)
    return None


def _add_latencies(benchmark: Benchmark, run: dict[str, Any]) -> None:
    for name, family in FAMILIES.items():
        for statistic in STATISTICS:
            seconds = number(run.get(f"{statistic}_{name}_ms"), 1e-3)
            if not seconds and statistic == "median":
                seconds = number(run.get(f"p50_{name}_ms"), 1e-3)
            if seconds:
                benchmark.metrics.setdefault(statistic_of(family, statistic), seconds)


def _add_samples(benchmark: Benchmark, run: dict[str, Any]) -> None:
    # Failed requests have entries in the arrays too, with no output.
    errors = run.get("errors")
    completed = []
    for index, length in enumerate(run.get("output_lens") or []):
        if length and not (errors and errors[index]):
            completed.append(index)
    if run.get("ttfts"):
        benchmark.add_samples("ttft", numbers(run["ttfts"][index] for index in completed))
    if run.get("itls"):
        gaps = [gap for index in completed for gap in run["itls"][index]]
        benchmark.add_samples("itl", numbers(gaps))
