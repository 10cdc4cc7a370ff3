"""`vllm bench serve`, and the older `benchmark_serving.py`."""

from harness.importers.base import Benchmark, Source, machine_of, model_name, moment, picked
from harness.importers.tools.serving import serving_run

FORMAT, TITLE = "vllm-serve", "vLLM serve"
NOT_METADATA = ("date", "model_id", "model", "tokenizer_id", "request_rate", "gpu", "endpoint_type")


def read(source: Source) -> list[Benchmark] | None:
    if not (runs := source.having("completed", "total_input_tokens", "request_throughput")):
        return None
    benchmarks = []
    for run in runs:
        benchmark = serving_run(run)
        benchmark.model = model_name(run.get("model_id"))
        benchmark.machine = machine_of(run.get("gpu"))  # free text
        benchmark.when = moment(run.get("date"))
        # --metadata pairs become keys with text values. `backend` is only the client's protocol, but files
        # that differ in it are no repeats.
        metadata = [key for key, value in run.items() if isinstance(value, str) and key not in NOT_METADATA]
        public = [key for key in metadata if not _may_be_private(key)]
        benchmark.settings |= picked(run, *public, "burstiness")
        benchmarks.append(benchmark)
    return benchmarks


def _may_be_private(key: str) -> bool:
    return any(word in key for word in ("host", "url", "key"))
