"""GuideLLM's JSON report. Each of its benchmarks is one load."""

from datetime import UTC, datetime
from typing import Any

from harness.analysis.timing.measures import STATISTICS, statistic_of
from harness.importers.base import Benchmark, Source, model_name, number, picked

FORMAT, TITLE = "guidellm", "GuideLLM"
FAMILIES = {
    "time_to_first_token_ms": ("ttft", 1e-3),
    "inter_token_latency_ms": ("tpot", 1e-3),  # its `time_per_output_token_ms` counts the first token too
    "request_latency": ("request", 1),
}
RATES = {
    "requests_per_second": "requests_per_s",
    "output_tokens_per_second": "tokens_per_s",
    "tokens_per_second": "total_tokens_per_s",
}
LENGTHS = {"prompt_token_count": "input_tokens", "output_token_count": "output_tokens"}


def read(source: Source) -> list[Benchmark] | None:
    reports = source.having("benchmarks") or []
    runs = [
        (report, run) for report in reports if isinstance(report["benchmarks"], list) for run in report["benchmarks"]
    ]
    if not runs or not isinstance(runs[0][1], dict) or "request_latency" not in (runs[0][1].get("metrics") or {}):
        return None
    return [_benchmark(run, report.get("metadata") or {}) for report, run in runs]


def _load(strategy: dict[str, Any]) -> dict[str, Any]:
    if strategy.get("type_") == "throughput":  # as many as it may send
        return {"request_rate": "inf", "concurrency": strategy.get("max_concurrency")}
    rate = number(strategy.get("rate"))
    concurrency = 1 if strategy.get("type_") == "synchronous" else strategy.get("streams")
    return {"request_rate": rate and float(f"{rate:.4g}"), "concurrency": concurrency}


def _benchmark(run: dict[str, Any], metadata: dict[str, Any]) -> Benchmark:
    """Before 0.4, `config` was `args`, and the totals and the model lay elsewhere."""
    config, metrics = run.get("config") or run["args"], run["metrics"]
    totals, started = metrics.get("request_totals") or run["request_totals"], number(run.get("start_time"))
    benchmark = Benchmark(
        model=model_name((config.get("backend") or {}).get("model") or (run.get("worker") or {}).get("backend_model")),
        version=str(metadata.get("guidellm_version") or ""),
        when=datetime.fromtimestamp(started, UTC) if started and started < 2**33 else None,
        settings=picked(_load(config["strategy"]), "concurrency", "request_rate"),
        counts={"completed": number(totals["successful"]), "failed": number(totals["errored"])},
    )
    if number(totals.get("incomplete")):
        benchmark.notes.append(
            "Requests that were still under way at the end count neither as completed nor as failed."
        )
    if not benchmark.counts["completed"]:
        benchmark.error = "no request completed"
        return benchmark
    successful = {key: block["successful"] for key, block in metrics.items() if key in {*FAMILIES, *RATES, *LENGTHS}}
    for key, (family, scale) in FAMILIES.items():
        figures = {**successful[key], **successful[key]["percentiles"]}
        for statistic in STATISTICS:
            benchmark.metrics[statistic_of(family, statistic)] = number(figures.get(statistic), scale) or None
    benchmark.metrics |= {name: number(successful[key]["mean"]) for key, name in RATES.items()}
    benchmark.metrics["duration_s"] = number(run.get("duration"))
    benchmark.settings |= {name: round(number(successful[key]["mean"]) or 0) for key, name in LENGTHS.items()}
    return benchmark
