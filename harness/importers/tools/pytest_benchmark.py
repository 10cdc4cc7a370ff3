"""pytest-benchmark: seconds for one iteration."""

from harness.importers.base import Benchmark, Source, machine_of, moment, number, numbers

FORMAT, TITLE = "pytest-benchmark", "pytest-benchmark"


def read(source: Source) -> list[Benchmark] | None:
    if not (runs := source.having("machine_info", "benchmarks")):
        return None
    benchmarks = []
    for run in runs:
        cpu = run["machine_info"].get("cpu") or {}
        names = [test["name"] for test in run["benchmarks"]]
        commit = str((run.get("commit_info") or {}).get("id") or "")
        for test in run["benchmarks"]:
            stats = test["stats"]
            benchmark = Benchmark(
                name=test["name"] if names.count(test["name"]) == 1 else test["fullname"],
                machine=machine_of(cpu.get("brand_raw") or cpu.get("brand"), cpu.get("count")),
                version=str(run.get("version") or ""),
                when=moment(run.get("datetime")),
                commit="" if commit in ("unversioned", "unknown") else commit,
                metrics={"step_s": number(stats["median"]), "mean_step_s": number(stats.get("mean"))},
                counts={"samples": number(stats.get("rounds"))},
            )
            samples = numbers(stats.get("data"))
            if len(samples) == number(stats.get("rounds")):
                benchmark.add_samples("step", samples)
            elif samples:
                benchmark.notes.append("Its raw samples are incomplete, and were left out.")
            benchmarks.append(benchmark)
    return benchmarks
