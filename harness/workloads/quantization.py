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


def quantize_layers(networks: list[Any], scheme: str | None) -> dict[str, Any]:
    """In place. Returns what took effect: torchao passes over layers that it cannot handle."""
    if not scheme:
        return {"quantize": None}
    if scheme not in CONFIGS:
        raise ValueError(f"quantize cannot be {scheme!r}; use one of {', '.join(CONFIGS)}")
    import torchao.quantization

    for network in networks:
        torchao.quantization.quantize_(network, getattr(torchao.quantization, CONFIGS[scheme])())
    weights = [weight for network in networks for weight in network.parameters()]
    layers = sum(type(weight).__module__.startswith("torchao") for weight in weights)
    return {"quantize": scheme if layers else None, "quantized_layers": layers}
