"""llama.cpp's `llama-bench`, as JSON, JSON Lines, CSV or Markdown. A row is one test, never a repeat."""

import re
from typing import Any

from harness.importers.base import Benchmark, Source, machine_of, model_name, moment, number, numbers, picked
from harness.importers.sheet import is_footer, read_sheet

FORMAT, TITLE = "llama-bench", "llama-bench"
NUMBERS = ("n_prompt", "n_gen", "n_depth", "avg_ns", "avg_ts")
# llama.cpp lists its BLAS library as a device, before the processor.
BLAS = re.compile(r"^(Accelerate|MKL|BLIS|NVPL|OpenBLAS|BLAS), ")
NOT_SETTINGS = (
    "build_",
    "cpu_info",
    "gpu_info",
    "model_filename",
    "model_size",
    "model_n_",
    "test_time",
    "avg_",
    "stddev_",
    "rpc",
    *NUMBERS,
)


def read(source: Source) -> list[Benchmark] | None:
    if source.objects:
        rows = source.having("n_prompt", "n_gen", "avg_ts")
        return [_test(row) for row in rows] if rows else None
    tests = _read_csv(source)
    return _read_markdown(source) if tests is None else tests


def _read_csv(source: Source) -> list[Benchmark] | None:
    sheet = read_sheet(source.path, source.text, lambda name: name.lower() in NUMBERS)
    if not sheet:
        return None
    header = [name.lower() for name in sheet.header]
    if "avg_ts" not in header:
        return None
    benchmarks = []
    for line, cells in sheet.rows:
        if is_footer(cells):
            continue
        row = {}
        for name, cell in zip(header, cells, strict=True):
            row[name] = sheet.number(line, cell) if name in NUMBERS else cell
        benchmarks.append(_test(row))
    return benchmarks


def _read_markdown(source: Source) -> list[Benchmark] | None:
    """Its default output, whose rates are rounded to two places."""
    sheet = read_sheet(source.path, source.text, lambda name: name in ("test", "t/s"))
    if not sheet or not {"test", "t/s"} <= set(sheet.header):
        return None
    benchmarks = []
    for line, cells in sheet.rows:
        row: dict[str, Any] = {name: cell for name, cell in zip(sheet.header, cells, strict=True) if name}
        sizes = {kind: int(size) for kind, size in re.findall(r"(pp|tg|d) ?(\d+)", row.pop("test"))}
        lengths = {"n_prompt": sizes.get("pp"), "n_gen": sizes.get("tg"), "n_depth": sizes.get("d")}
        if sizes:
            rate, model = sheet.number(line, row.pop("t/s")), row.pop("model", "")
            benchmarks.append(_test({**row, **lengths, "avg_ts": rate, "model_type": model}))
    return benchmarks


def _test_name(prompt: int, generated: int, depth: int) -> str:
    parts = []
    if prompt:
        parts.append(f"pp{prompt}")
    if generated:
        parts.append(f"tg{generated}")
    name = "+".join(parts)
    if depth:
        name += f" at depth {depth}"
    return name


def _rate_measure(prompt: int, generated: int) -> str:
    if prompt and generated:
        return "total_tokens_per_s"
    if generated:
        return "tokens_per_s"
    return "input_tokens_per_s"


def _model(row: dict[str, Any]) -> str:
    file = model_name(row.get("model_filename")).rpartition("/")[2]
    stem = re.sub(r"(\.gguf|-\d{5}-of-\d{5})+$", "", file)
    return stem or str(row.get("model_type", ""))


def _test(row: dict[str, Any]) -> Benchmark:
    prompt = int(row.get("n_prompt") or 0)
    generated = int(row.get("n_gen") or 0)
    depth = int(row.get("n_depth") or 0)
    lengths = {"input_tokens": prompt + depth, "output_tokens": generated, "concurrency": 1}
    setting_keys = [key for key in row if not key.startswith(NOT_SETTINGS)]
    cpu = BLAS.sub("", str(row.get("cpu_info") or ""))
    gpus = str(row.get("gpu_info") or "").split(",")
    rate = _rate_measure(prompt, generated)
    benchmark = Benchmark(
        name=_test_name(prompt, generated, depth),
        model=_model(row),
        version=f"build {row.get('build_number', '?')}",
        when=moment(row.get("test_time")),
        machine=machine_of(cpu, gpus=gpus),
        settings={**lengths, **picked(row, *setting_keys)},
        metrics={rate: number(row["avg_ts"]), "mean_step_s": number(row.get("avg_ns"), 1e-9)},
    )
    benchmark.add_samples("step", numbers(row.get("samples_ns"), 1e-9))
    if generated and not prompt:  # such a test times decoding alone
        for tpot, step in (("tpot_s", "step_s"), ("mean_tpot_s", "mean_step_s")):
            if seconds := benchmark.metrics.get(step):
                benchmark.metrics[tpot] = seconds / generated
    return benchmark
