"""The `quantize` setting of the built-in workloads."""

from __future__ import annotations

from typing import Any

CONFIGS = {
    "int8": "Int8WeightOnlyConfig",
    "int8-dynamic": "Int8DynamicActivationInt8WeightConfig",
    "int4": "Int4WeightOnlyConfig",
    "float8": "Float8WeightOnlyConfig",
    "float8-dynamic": "Float8DynamicActivationFloat8WeightConfig",
}
OPTIONS = {"int4": {"group_size": 32, "int4_packing_format": "tile_packed_to_4d"}}
"""PyTorch has the kernel for this packing itself. torchao's default needs a further package."""


def quantize_layers(networks: list[Any], scheme: str | None, device: str | None) -> dict[str, Any]:
    """In place, and each layer as it reaches the device. Returns what took effect, since torchao may pass over some."""
    if not scheme:
        return {"quantize": None}
    if scheme not in CONFIGS:
        raise ValueError(f"quantize cannot be {scheme!r}; use one of {', '.join(CONFIGS)}")
    import torch
    import torchao.quantization

    if scheme == "int4" and not (
        (device or "").startswith("cuda") and all(n.dtype == torch.bfloat16 for n in networks)
    ):
        raise ValueError("int4 needs `device: cuda` and `dtype: bfloat16`, without offloading; otherwise use int8")
    for network in networks:
        config = getattr(torchao.quantization, CONFIGS[scheme])(**OPTIONS.get(scheme, {}))
        torchao.quantization.quantize_(network, config, device=device)
    weights = [weight for network in networks for weight in network.parameters()]
    layers = sum(type(weight).__module__.startswith("torchao") for weight in weights)
    return {"quantize": scheme if layers else None, "quantized_layers": layers}
