"""SGLang's `bench_serving`: one run a line."""

from harness.importers.base import Benchmark, Source, model_name, picked
from harness.importers.tools.serving import serving_run

FORMAT, TITLE = "sglang", "SGLang"


def read(source: Source) -> list[Benchmark] | None:
    if not (runs := source.having("total_output_tokens_retokenized")):
        return None
    benchmarks = []
    for run in runs:
        benchmark = serving_run(run)
        server = run.get("server_info") or {}
        server = (server.get("decode") or [server])[0]  # a disaggregated deployment lists its servers
        benchmark.model = model_name(server.get("model_path"))
        benchmark.version = str(server.get("version") or "")
        # The lengths are the measured means: `random_input_len` is only an upper bound.
        benchmark.settings |= picked(run, "tag", "backend", "dataset_name")
        benchmark.settings |= picked(server, "tp_size", "dp_size", "dtype", "quantization", "attention_backend")
        benchmarks.append(benchmark)
    return benchmarks
