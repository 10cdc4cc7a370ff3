"""AIPerf and its forerunner GenAI-Perf: the summary, in either layout, and AIPerf's per-request records."""

from statistics import fmean
from typing import Any

from harness.analysis.timing.measures import STATISTICS, statistic_of
from harness.importers.base import SECONDS, Benchmark, Source, model_name, moment, number, picked

FORMAT, TITLE = "aiperf", "AIPerf"
FAMILIES = {
    "ttft": "ttft",
    "time_to_first_token": "ttft",
    "request_latency": "request",
    "inter_token_latency": "tpot",  # one value a request, whatever its name says
    "inter_chunk_latency": "itl",
}
RATES = {
    "request_throughput": "requests_per_s",
    "output_token_throughput": "tokens_per_s",
    "total_token_throughput": "total_tokens_per_s",
}
LENGTHS = {"input_sequence_length": "input_tokens", "output_sequence_length": "output_tokens"}
STATISTIC_KEYS = {"median": "p50", "mean": "avg"}


def read(source: Source) -> list[Benchmark] | None:
    if requests := source.having("metadata", "metrics"):
        return [_requests(requests)]
    if not source.objects or not _is_summary(source.objects[0]):
        return None
    return [_summary(run) for run in source.objects]


def _blocks(run: dict[str, Any]) -> dict[str, Any]:
    records = run.get("records")
    return records if isinstance(records, dict) else run


def _is_summary(run: dict[str, Any]) -> bool:
    for key in ("request_latency", "request_throughput", "error_request_count"):
        block = _blocks(run).get(key)
        if isinstance(block, dict) and "unit" in block:
            return True
    return False


def _model(config: dict[str, Any]) -> str:
    models = config.get("models") or (config.get("endpoint") or {}).get("model_names")
    models = models or config.get("model_names") or config.get("model")
    if isinstance(models, dict):
        models = [item["name"] for item in models["items"]]
    return model_name(models[0] if isinstance(models, list) and models else models)


def _load(config: dict[str, Any]) -> dict[str, Any]:
    """Of the phases that count. Several give all their loads, which no other run will be taken to share."""
    if "phases" not in config:
        return dict(config.get("loadgen") or (config.get("perf_analyzer") or {}).get("stimulus") or config)
    phases = [
        p for p in config["phases"] if not p.get("exclude_from_results") and (p.get("kind") or p["name"]) != "warmup"
    ]
    load = {}
    for key, name in (("concurrency", "concurrency"), ("rate", "request_rate")):
        values = list(dict.fromkeys(phase.get(key) for phase in phases))
        load[name] = " then ".join(map(str, values)) if len(values) > 1 else next(iter(values), None)
    return load


def _summary(run: dict[str, Any]) -> Benchmark:
    blocks = _blocks(run)

    def scalar(key: str) -> float | None:
        return number((blocks.get(key) or {}).get("avg"))

    config = run.get("input_config") or {}
    errors = run.get("error_summary")
    failed = sum(int(error["count"]) for error in errors) if isinstance(errors, list) else scalar("error_request_count")
    benchmark = Benchmark(
        model=_model(config),
        version=str(run.get("aiperf_version") or ""),
        when=moment(run.get("start_time")),
        settings=picked(_load(config), "concurrency", "request_rate"),
        counts={"completed": scalar("request_count"), "failed": failed},
        metrics={measure: scalar(key) for key, measure in RATES.items()},
    )
    for key, setting in LENGTHS.items():
        if length := scalar(key):
            benchmark.settings[setting] = round(length)
    benchmark.metrics |= _times(blocks)
    if failed and not benchmark.counts["completed"] and not blocks.get("request_latency"):
        benchmark.counts["completed"] = 0
        benchmark.metrics = {}
        benchmark.error = f"all {failed:.0f} requests failed"
    elif run.get("was_cancelled") or run.get("is_complete") in (False, "false"):
        cause = "it was cancelled" if run.get("was_cancelled") else run.get("incomplete_reason") or "AIPerf says so"
        benchmark.metrics, benchmark.error = {}, f"the run is incomplete ({str(cause)[:200]})"
        benchmark.notes.append(f"Its figures are left out, as {benchmark.error}.")
    return benchmark


def _times(blocks: dict[str, Any]) -> dict[str, float | None]:
    times = {}
    for key, family in FAMILIES.items():
        if block := blocks.get(key):
            for statistic in STATISTICS:
                value = block.get(STATISTIC_KEYS.get(statistic, statistic))
                times[statistic_of(family, statistic)] = number(value, SECONDS[block["unit"]]) or None
    if block := blocks.get("benchmark_duration"):
        times["duration_s"] = number(block.get("avg"), SECONDS[block["unit"]])
    return times


def _is_warmup(record: dict[str, Any]) -> bool:
    phase: object = record["metadata"].get("benchmark_phase") or record["metadata"].get("credit_phase")
    return phase == "warmup"


def _samples_s(blocks: list[dict[str, Any]]) -> list[float]:
    readings = []
    for block in blocks:
        values = block["value"] if isinstance(block["value"], list) else [block["value"]]
        readings += [(value, block["unit"]) for value in values]
    times = [number(value, SECONDS[unit]) for value, unit in readings]
    return [time for time in times if time is not None]


def _requests(records: list[dict[str, Any]]) -> Benchmark:
    measured = [record for record in records if not _is_warmup(record)]
    completed = [record["metrics"] for record in measured if not record.get("error")]
    benchmark = Benchmark(
        counts={"completed": len(completed), "failed": len(measured) - len(completed), "records": len(measured)}
    )
    if not completed:
        benchmark.error = f"all {len(measured)} requests failed"
    for key, family in FAMILIES.items():
        blocks = [metrics[key] for metrics in completed if metrics.get(key)]
        benchmark.add_samples(family, _samples_s(blocks))
    for key, setting in LENGTHS.items():
        lengths = [metrics[key]["value"] for metrics in completed if metrics.get(key)]
        if lengths:
            benchmark.settings[setting] = round(fmean(lengths))
    return benchmark
