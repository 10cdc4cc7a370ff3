"""Runs a torch module in ONNX Runtime. The export is kept with the variant's compiler caches."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

CACHE = "PERFLEDGER_EXPORT_CACHE"


def _export(module: Any, example: dict[str, Any], path: Path, *, int8: bool) -> None:
    """The batch may vary, and so may the length of tokens or samples. The file appears last."""
    import torch

    whole = path.with_suffix(".whole")
    shapes = {
        name: dict.fromkeys(range(2 if x.ndim == 2 else 1), torch.export.Dim.DYNAMIC) for name, x in example.items()
    }
    torch.onnx.export(module, (), whole, kwargs=example, dynamic_shapes=shapes, verbose=False)
    if int8:
        from onnxruntime.quantization import QuantType, quantize_dynamic

        # Unsigned weights cannot saturate on a processor without VNNI.
        whole, source = path.with_suffix(".int8"), whole
        logging.disable(logging.WARNING)  # it advises a step that the export has already taken
        quantize_dynamic(source, whole, ["MatMul"], per_channel=True, weight_type=QuantType.QUInt8)
        logging.disable(logging.NOTSET)
    whole.replace(path)


def in_onnx_runtime(
    load: Callable[[], Any], example: dict[str, Any], name: str, device: str, *, int8: bool
) -> Callable[..., Any]:
    """Gives the module's first output. `load` is called only if there is no export of that name yet."""
    import onnxruntime
    import torch

    provider = "CPUExecutionProvider" if device == "cpu" else "CUDAExecutionProvider"
    if provider not in onnxruntime.get_available_providers() or not device.startswith(("cpu", "cuda")):
        raise ValueError(f"this ONNX Runtime cannot use {device}; for CUDA, install onnxruntime-gpu")
    path = Path(os.environ[CACHE], f"{name}.onnx")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        _export(load(), example, path, int8=int8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, [provider])
    names, first = [each.name for each in session.get_inputs()], session.get_outputs()[0].name

    def forward(**inputs: Any) -> Any:
        return torch.from_numpy(session.run([first], {name: inputs[name].numpy() for name in names})[0]).to(device)

    return forward
