"""What the serving benchmarks of vLLM and SGLang share."""

from typing import Any

from harness.analysis.measures import STATISTICS, statistic_of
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
    completed, errors = number(run["completed"]), run.get("errors")
    asked = number(run.get("num_prompts")) or (len(errors) if isinstance(errors, list) else None)
    failed = number(run.get("failed"))
    if failed is None and asked is not None and completed is not None:
        failed = max(asked - completed, 0)
    totals = {name: number(run.get(f"total_{name}")) for name in ("input_tokens", "output_tokens")}
    lengths = {name: round(total / completed) for name, total in totals.items() if total and completed}
    load = picked(
        {"concurrency": run.get("max_concurrency"), "request_rate": run.get("request_rate")},
        "concurrency",
        "request_rate",
    )
    found = Benchmark(settings={**load, **lengths}, counts={"completed": completed, "failed": failed, **totals})
    if completed == 0:
        found.error = f"all {failed:.0f} requests failed" if failed else "no request completed"
        return found
    found.metrics = {ours: number(run[theirs]) for theirs, ours in RATES.items() if theirs in run}
    for theirs, family in FAMILIES.items():
        for statistic in STATISTICS:
            for key in (f"{statistic}_{theirs}_ms", f"p50_{theirs}_ms" if statistic == "median" else ""):
                if value := number(run.get(key), 1e-3):
                    found.metrics.setdefault(statistic_of(family, statistic), value)
    # Failed requests have entries in the arrays too, with no output.
    good = [
        index for index, length in enumerate(run.get("output_lens") or []) if length and not (errors and errors[index])
    ]
    if run.get("ttfts"):
        found.add_samples("ttft", numbers(run["ttfts"][index] for index in good))
    if run.get("itls"):
        found.add_samples("itl", numbers(gap for index in good for gap in run["itls"][index]))
    return found
