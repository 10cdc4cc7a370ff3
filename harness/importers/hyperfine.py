"""hyperfine's `--export-json`."""

from harness.importers.base import Benchmark, Source, number, numbers, picked

FORMAT, TITLE = "hyperfine", "hyperfine"


def read(source: Source) -> list[Benchmark] | None:
    results = [
        result
        for run in source.having("results") or []
        if isinstance(run["results"], list)
        for result in run["results"]
    ]
    if not results or not isinstance(results[0], dict) or not {"command", "mean"} <= results[0].keys():
        return None
    benchmarks = []
    for result in results:
        times, codes, parameters = result.get("times") or [], result.get("exit_codes"), result.get("parameters") or {}
        failed = None if codes is None else sum(code is None or int(code) != 0 for code in codes)  # null: a signal
        found = Benchmark(name=result["command"], settings=picked(parameters, *parameters))
        found.counts = {"completed": len(times) - (failed or 0) if times else None, "failed": failed}
        if failed:  # its own statistics count the failures, which are often the fastest
            times = [time for time, code in zip(times, codes, strict=True) if code == 0]
            found.error = "" if times else f"all {failed} runs failed"
        else:
            found.metrics = {"step_s": number(result.get("median")), "mean_step_s": number(result["mean"])}
            found.metrics["rss_bytes"] = max(numbers(result.get("memory_usage_byte")), default=0) or None
        found.add_samples("step", numbers(times))
        benchmarks.append(found)
    return benchmarks
