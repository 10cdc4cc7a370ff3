"""The settings of the built-in workloads that are worth trying: where, with what, and whether they change outputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pydantic import JsonValue

from harness.records.base import Settings

CAUSAL, DIFFUSION, TASK = "transformers", "diffusers", "transformers-task"
ALL, GPUS = (CAUSAL, DIFFUSION, TASK), ("cuda", "xpu", "mps")
HALF: list[JsonValue] = ["bfloat16", "float16"]
COMPILED: list[JsonValue] = [True, "reduce-overhead"]
AS_IT_IS: dict[str, list[JsonValue]] = {
    "dtype": ["float32"],
    "attention": [None],
    "channels_last": [False],
    "compile": [False],
    "quantize": [None],
}
NEEDS = {
    "compiler": "a C++ compiler, and on a GPU Triton",
    "ampere": "an NVIDIA GPU from Ampere on",
    "float8": "an NVIDIA GPU from Ada on",
}
"""All others are packages."""


@dataclass(frozen=True)
class Tunable:
    setting: str
    value: JsonValue
    why: str
    workloads: tuple[str, ...] = ALL
    devices: tuple[str, ...] = ("cpu", *GPUS)
    needs: tuple[str, ...] = ()
    only_with: Mapping[str, list[JsonValue]] = field(default_factory=dict)
    """The values that other settings must have, if the workload takes those."""
    for_pictures: bool = False


def _quantized(value: str, why: str, devices: tuple[str, ...], *needs: str, **only_with: list[JsonValue]) -> Tunable:
    """torchao's layers are slower than plain ones until they are compiled."""
    return Tunable(
        "quantize", value, why, ALL, devices, ("torchao", "compiler", *needs), {"compile": COMPILED, **only_with}
    )


ONNX, CUDA, STATIC = ("onnxruntime", "onnxscript"), ("cuda",), {"cache": list[JsonValue](["static"])}
FUSED, FLASH = "ONNX Runtime fuses operators, and has no Python between them.", "FlashAttention reads less memory."
TUNABLE = (
    Tunable("runtime", "onnx", FUSED, (TASK,), ("cpu",), ONNX, AS_IT_IS),
    Tunable("runtime", "onnx", FUSED, (TASK,), CUDA, (*ONNX, "onnxruntime-gpu"), AS_IT_IS),
    Tunable("runtime", "onnx-int8", "ONNX Runtime multiplies matrices in int8.", (TASK,), ("cpu",), ONNX, AS_IT_IS),
    Tunable("dtype", "float32", "Many processors have no arithmetic in 16 bits.", devices=("cpu",)),
    Tunable("dtype", "bfloat16", "Weights in 16 bits are half as much to read."),
    Tunable("dtype", "float16", "Weights in 16 bits are half as much to read.", devices=GPUS),
    Tunable("attention", "eager", "Plain attention can win on short inputs.", (CAUSAL, TASK), ("cpu", "mps")),
    Tunable("attention", "flash_attention_2", FLASH, (CAUSAL, TASK), CUDA, ("flash_attn", "ampere"), {"dtype": HALF}),
    Tunable("attention", "flash", FLASH, (DIFFUSION,), CUDA, ("flash_attn", "ampere"), {"dtype": HALF}),
    Tunable(
        "attention", "_native_cudnn", "cuDNN has its own kernel.", (DIFFUSION,), CUDA, ("ampere",), {"dtype": HALF}
    ),
    Tunable("attention", "sage", "It attends in int8.", (DIFFUSION,), CUDA, ("sageattention",), {"dtype": HALF}),
    Tunable("cache", "static", "A static cache is not copied as it grows.", (CAUSAL,)),
    Tunable("channels_last", True, "Convolutions prefer this layout.", (DIFFUSION, TASK), for_pictures=True),
    Tunable("compile", True, "Compiling fuses operators.", needs=("compiler",), only_with=STATIC),
    Tunable("compile", "reduce-overhead", "CUDA graphs save launches.", ALL, CUDA, ("compiler",), STATIC),
    _quantized("int8", "Weights in int8 are less to read.", ("cpu", "cuda")),
    _quantized("int8-dynamic", "Matrices are multiplied in int8.", ("cpu", "cuda")),
    _quantized("float8-dynamic", "Matrices are multiplied in float8.", CUDA, "float8", dtype=["bfloat16"]),
    _quantized("int4", "Weights in int4 are less to read.", CUDA, "ampere", dtype=["bfloat16"]),
)
"""Those that are quick to try come first."""


def changes_outputs(setting: str, value: JsonValue) -> bool:
    """Of a built-in workload's setting that differs from the baseline's. A wider type only rounds less."""
    match setting:
        case "dtype" | "vae_dtype":
            return value not in ("float32", "float64")
        case "quantize" | "vae_tiling":
            return bool(value)
        case "attention" | "runtime":
            return str(value).startswith(("sage", "onnx-int8"))
    return setting in ("scheduler", "num_inference_steps")


def search_for(workload: str, baseline: Settings, has: list[str], fixed: set[str]) -> tuple[Settings, dict[str, str]]:
    """A study's `search`, and for each value that cannot work here, what it needs.

    `baseline` has the defaults too, and `fixed` are the settings that cases give.
    """
    of_pictures = workload == DIFFUSION or str(baseline.get("task")).startswith("image")
    rows, left_out = [], {}
    for row in TUNABLE:
        suits = workload in row.workloads and str(baseline["device"]).partition(":")[0] in row.devices
        if (
            not suits
            or row.setting in fixed
            or row.value == baseline[row.setting]
            or (row.for_pictures and not of_pictures)
        ):
            continue
        if lacking := [NEEDS.get(need, f"the package {need}") for need in row.needs if need not in has]:
            left_out[f"{row.setting}={str(row.value).lower()}"] = f"It needs {' and '.join(lacking)}."
        else:
            rows.append(row)
    values = {row.setting: [baseline[row.setting]] for row in rows}
    search: dict[str, list[JsonValue]] = {name: list(given) for name, given in values.items()}
    for row in rows:
        values[row.setting].append(row.value)
        search[row.setting].append({"value": row.value, "why": row.why})
    search["exclude"] = [
        {row.setting: row.value, **({name: value} if name in values else {})}
        for row in rows
        for name, allowed in row.only_with.items()
        if name in baseline
        for value in values.get(name, [baseline[name]])
        if value not in allowed
    ]
    return dict(search), left_out
