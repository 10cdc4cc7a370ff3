"""Arrays of any library: making them real, and laying frames out. Only `on_host` and `scaled` touch every value."""

from __future__ import annotations

from typing import Any

Range = tuple[float, float]
NOT_IN_NUMPY = ("bfloat", "float8")


def is_torch(value: Any) -> bool:
    return hasattr(value, "detach") and hasattr(value, "device")


def dtype_of(array: Any) -> str:
    return str(array.dtype).removeprefix("torch.") if is_torch(array) else str(array.dtype.name)


def is_long_list(value: Any) -> bool:
    """Of plain numbers. Making an array of it would take too long to be done on the clock."""
    return isinstance(value, (list, tuple)) and len(value) > 1024 and isinstance(value[0], (int, float))


def made_real(value: Any) -> Any:
    """Does the work that a lazy value still owes, as those of JAX, MLX and Dask do. Work on a GPU stays queued."""
    import numpy as np

    if is_torch(value):
        tensor = value.detach()
        if tensor.device.type == "cpu" and not dtype_of(tensor).startswith(NOT_IN_NUMPY):
            return tensor.numpy()
        return tensor
    if getattr(getattr(value, "device", None), "platform", "cpu") != "cpu":  # JAX, whose copy would be a large one
        return value.block_until_ready()
    return np.asarray(value)


def parts(value: Any) -> list[Any]:
    """What was given to `probe.tensor`, as real arrays. A list is stacked, unless that would fail or wait for a GPU."""
    if is_long_list(value):
        return [value]
    of_arrays = isinstance(value, (list, tuple)) and value and hasattr(value[0], "shape")
    if of_arrays and (is_torch(value[0]) or len({getattr(part, "shape", ()) for part in value}) > 1):
        return [made_real(part) for part in value]
    return [made_real(value)]


def on_host(array: Any) -> Any:
    """As a NumPy array. Types that NumPy lacks become float32."""
    import numpy as np

    unknown_type = dtype_of(array).startswith(NOT_IN_NUMPY)
    if is_torch(array):
        return (array.cpu().float() if unknown_type else array.cpu()).numpy()
    return np.asarray(array, np.float32 if unknown_type else None)


def layout_of(shape: tuple[int, ...], layout: str | None) -> str:
    if layout is None:
        has_channels = shape[-1:] in ((1,), (3,), (4,))
        layout = {2: "HW", 3: "HWC" if has_channels else "THW"}.get(len(shape), "THWC")
    layout = layout.upper().replace("N", "B").replace("F", "T")
    axes = set(layout)
    if len(layout) != len(shape) or len(axes) != len(layout) or not {"H", "W"} <= axes <= set("BTHWC"):
        raise ValueError(f"probe.frames got shape {shape} for layout {layout}; pass layout=, such as 'TCHW'")
    if "C" in layout and (channels := shape[layout.index("C")]) not in (1, 3, 4):
        raise ValueError(f"probe.frames got {channels} channels for layout {layout}; pass layout=, such as 'TCHW'")
    return layout


def is_batched(layout: str | None) -> bool:
    return bool({"B", "N"} & set((layout or "").upper()))


def clips(value: Any, layout: str | None) -> list[Any]:
    """What was given to `probe.frames`, as real `[B, T, H, W, C]` views. A list of pictures is not stacked."""
    if isinstance(value, (list, tuple)) and value and not isinstance(value[0], (list, tuple, int, float)):
        parts = [made_real(part) for part in value]
        layout = layout_of((len(parts), *parts[0].shape), layout)
        if layout[0] == "B" or (layout[0] == "T" and "B" not in layout):
            return [_arranged(part, layout[1:]) for part in parts]
    array = made_real(value)
    return [_arranged(array, layout_of(tuple(array.shape), layout))]


def _arranged(array: Any, layout: str) -> Any:
    axes = layout + "".join(axis for axis in "BTC" if axis not in layout)
    array = array[(..., *[None] * (5 - len(layout)))]
    order = [axes.index(axis) for axis in "BTHWC"]
    return array.permute(order) if is_torch(array) else array.transpose(order)


def range_to_scale(dtype: str, stated: Range | None) -> Range | None:
    """None if the values are on the 0-255 scale already."""
    if dtype == "uint8" and (stated is None or tuple(stated) == (0, 255)):
        return None
    if stated is None:
        raise ValueError(
            f"probe.frames cannot tell the range of {dtype} values; pass range=, such as (0, 1) or (-1, 1)"
        )
    return float(stated[0]), float(stated[1])


def scaled(array: Any, scale: Range | None) -> Any:
    if scale is None:
        return array
    low, high = scale
    return (array.astype("float32") - low) * (255 / (high - low))
