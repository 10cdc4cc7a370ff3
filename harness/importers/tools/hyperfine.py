"""hyperfine's `--export-json`."""

from typing import Any

from harness.importers.base import Benchmark, Source, number, numbers, picked

FORMAT, TITLE = "hyperfine", "hyperfine"


def read(source: Source) -> list[Benchmark] | None:
    results = []
    for run in source.having("results") or []:
        if isinstance(run["results"], list):
            results.extend(run["results"])
    if not results or not isinstance(results[0], dict) or not {"command", "mean"} <= results[0].keys():
        return None
    benchmarks, peak = [_benchmark(result) for result in results], 0.0
    for benchmark, result in zip(benchmarks, results, strict=True):
        own = max(numbers(result.get("memory_usage_byte")), default=0)
        if own and own == peak:
            benchmark.notes.append(
                "Memory that equals an earlier command's is left out: hyperfine reports the peak so far."
            )
        elif own and not benchmark.counts["failed"]:
            benchmark.metrics["rss_bytes"] = own
        peak = max(peak, own)
    return benchmarks


def _benchmark(result: dict[str, Any]) -> Benchmark:
    times = result.get("times") or []
    codes: Any = result.get("exit_codes")
    parameters = result.get("parameters") or {}
    failed = None
    if codes is not None:
        failed = sum(code is None or int(code) != 0 for code in codes)  # null: a signal
    benchmark = Benchmark(name=result["command"], settings=picked(parameters, *parameters))
    completed = len(times) - (failed or 0) if times else None
    benchmark.counts = {"completed": completed, "failed": failed}
    if failed:  # its own statistics count the failures, which are often the fastest
        times = [time for time, code in zip(times, codes, strict=True) if code in (0, "0")]
        if not times:
            benchmark.error = f"all {failed} runs failed"
    else:
        benchmark.metrics = {
            "step_s": number(result.get("median")),
            "mean_step_s": number(result["mean"]),
        }
    benchmark.add_samples("step", numbers(times))
    return benchmark
