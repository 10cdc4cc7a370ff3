"""llama.cpp's `llama-bench`, as JSON, JSON Lines or CSV. A row is one test, never a repeat."""

import re
from typing import Any

from harness.importers.base import Benchmark, Source, machine_of, model_name, moment, number, numbers, picked
from harness.importers.sheet import read_sheet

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
    sheet = read_sheet(source.path, source.text, lambda name: name.lower() in NUMBERS)
    header = [name.lower() for name in sheet.header] if sheet else []
    if not sheet or "avg_ts" not in header:
        return None
    return [
        _test(
            {
                name: sheet.number(line, cell) if name in NUMBERS else cell
                for name, cell in zip(header, cells, strict=True)
            }
        )
        for line, cells in sheet.rows
    ]


def _test(row: dict[str, Any]) -> Benchmark:
    prompt, generated, depth = (int(row.get(name) or 0) for name in NUMBERS[:3])
    name = "+".join(f"{kind}{count}" for kind, count in (("pp", prompt), ("tg", generated)) if count)
    lengths = {"input_tokens": prompt + depth, "output_tokens": generated, "concurrency": 1}
    rate = "total_tokens_per_s" if prompt and generated else "tokens_per_s" if generated else "input_tokens_per_s"
    file = re.sub(r"(\.gguf|-\d{5}-of-\d{5})+$", "", model_name(row.get("model_filename")).rpartition("/")[2])
    found = Benchmark(
        name=name + f" at depth {depth}" * bool(depth),
        model=file or str(row.get("model_type", "")),
        version=f"build {row.get('build_number', '?')}",
        when=moment(row.get("test_time")),
        machine=machine_of(
            BLAS.sub("", str(row.get("cpu_info") or "")), gpus=str(row.get("gpu_info") or "").split(",")
        ),
        settings={**lengths, **picked(row, *(key for key in row if not key.startswith(NOT_SETTINGS)))},
        metrics={rate: number(row["avg_ts"]), "mean_step_s": number(row.get("avg_ns"), 1e-9)},
    )
    found.add_samples("step", numbers(row.get("samples_ns"), 1e-9))
    if generated and not prompt:  # such a test times decoding alone
        times = {tpot: found.metrics.get(step) for tpot, step in (("tpot_s", "step_s"), ("mean_tpot_s", "mean_step_s"))}
        found.metrics |= {tpot: seconds / generated for tpot, seconds in times.items() if seconds}
    return found
