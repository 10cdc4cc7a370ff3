"""AIPerf and its forerunner GenAI-Perf: the summary, in either layout, and AIPerf's per-request records."""

from statistics import fmean
from typing import Any

from harness.analysis.measures import STATISTICS, statistic_of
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


def read(source: Source) -> list[Benchmark] | None:
    if requests := source.having("metadata", "metrics"):
        return [_requests(requests)]
    layouts = [(run, run["records"] if isinstance(run.get("records"), dict) else run) for run in source.objects]
    known = ("request_latency", "request_throughput", "error_request_count")
    if not layouts or not any(isinstance(block := layouts[0][1].get(name), dict) and "unit" in block for name in known):
        return None
    return [_summary(run, blocks) for run, blocks in layouts]


def _summary(run: dict[str, Any], blocks: dict[str, Any]) -> Benchmark:
    def scalar(name: str) -> float | None:
        return number((blocks.get(name) or {}).get("avg"))

    config = run.get("input_config") or {}
    load = config.get("loadgen") or (config.get("perf_analyzer") or {}).get("stimulus") or config
    models = (config.get("endpoint") or {}).get("model_names") or config.get("model_names") or config.get("model")
    errors = run.get("error_summary")
    failed = sum(error["count"] for error in errors) if isinstance(errors, list) else scalar("error_request_count")
    found = Benchmark(
        model=model_name(models[0] if isinstance(models, list) and models else models),
        version=str(run.get("aiperf_version") or ""),
        when=moment(run.get("start_time")),
        settings={
            **picked(load, "concurrency", "request_rate"),
            **{ours: round(v) for theirs, ours in LENGTHS.items() if (v := scalar(theirs))},
        },
        counts={"completed": scalar("request_count"), "failed": failed},
        metrics={ours: scalar(theirs) for theirs, ours in RATES.items()},
        notes=["The benchmark was cancelled before its end."] if run.get("was_cancelled") else [],
    )
    for theirs, family in FAMILIES.items():
        if block := blocks.get(theirs):
            for statistic in STATISTICS:
                value = block.get({"median": "p50", "mean": "avg"}.get(statistic, statistic))
                found.metrics[statistic_of(family, statistic)] = number(value, SECONDS[block["unit"]]) or None
    if block := blocks.get("benchmark_duration"):
        found.metrics["duration_s"] = number(block.get("avg"), SECONDS[block["unit"]])
    if failed and not found.counts["completed"] and not blocks.get("request_latency"):
        found.counts["completed"], found.metrics, found.error = 0, {}, f"all {failed:.0f} requests failed"
    return found


def _requests(records: list[dict[str, Any]]) -> Benchmark:
    phases = (
        (record, record["metadata"].get("benchmark_phase") or record["metadata"].get("credit_phase"))
        for record in records
    )
    measured = [record for record, phase in phases if phase != "warmup"]
    good = [record["metrics"] for record in measured if not record.get("error")]
    found = Benchmark(counts={"completed": len(good), "failed": len(measured) - len(good), "records": len(measured)})
    found.error = "" if good else f"all {len(measured)} requests failed"
    for theirs, family in FAMILIES.items():
        blocks = [metrics[theirs] for metrics in good if metrics.get(theirs)]
        values = [
            (v, b["unit"]) for b in blocks for v in (b["value"] if isinstance(b["value"], list) else [b["value"]])
        ]
        found.add_samples(family, [s for value, unit in values if (s := number(value, SECONDS[unit])) is not None])
    for theirs, ours in LENGTHS.items():
        if lengths := [metrics[theirs]["value"] for metrics in good if metrics.get(theirs)]:
            found.settings[ours] = round(fmean(lengths))
    return found
