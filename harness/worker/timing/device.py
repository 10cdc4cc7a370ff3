"""The GPUs that the workload uses, through its own copy of torch. Without one, every call here does nothing."""

from __future__ import annotations

import gc
import sys
from typing import Any

from .. import torch_internals
from ..report import GpuUse


class Devices:
    def __init__(self) -> None:
        self.kind = ""
        """`cuda` (ROCm too) or `xpu`, once the workload has begun to use one. The two have the same interface."""
        self._torch: Any = None
        self._api: Any = None
        self.mps: GpuUse | None = None
        """Apple's, once it is in use."""
        self._load_peaks: dict[int, tuple[int, int]] = {}

    def look(self) -> bool:
        """Whether there is a device that has events."""
        if self.kind:
            return True
        if self._torch is None:
            torch = sys.modules.get("torch")
            if not hasattr(torch, "cuda"):
                return False
            self._torch = torch
        for kind in ("cuda", "xpu"):
            api = getattr(self._torch, kind, None)
            if api and api.is_initialized():
                self.kind, self._api = kind, api
                return True
        return False

    def in_use(self) -> list[int]:
        """Touching a device that has no context yet would make one, and take memory on it."""
        if not self.kind:
            return []
        indexes = range(self._api.device_count())
        if self.kind == "cuda":
            return [index for index in indexes if torch_internals.has_context(self._torch, index)]
        return [index for index in indexes if self._api.memory_reserved(index)]

    @property
    def capturing(self) -> bool:
        """While a graph is captured, nothing runs, and a wait or an event would break the capture."""
        return self.kind == "cuda" and bool(self._api.is_current_stream_capturing())

    def wait(self) -> None:
        """Returns when every device in use has finished its queued work."""
        if self.look():
            if not self.capturing:
                for index in self.in_use():
                    self._api.synchronize(index)
        elif sys.platform == "darwin" and self._torch and self._torch.backends.mps.is_available():
            self._wait_for_mps(self._torch.mps)

    def _wait_for_mps(self, mps: Any) -> None:
        """It keeps no peaks, so the most that is seen at a wait stands for them."""
        if allocated := mps.current_allocated_memory():
            seen = self.mps or GpuUse("Apple GPU")
            seen.allocated_bytes = max(seen.allocated_bytes or 0, allocated)
            seen.reserved_bytes = max(seen.reserved_bytes or 0, mps.driver_allocated_memory())
            self.mps = seen
            mps.synchronize()

    def index_of(self, value: Any) -> int | None:
        """Of the device that holds a tensor, if that has events."""
        device = getattr(value, "device", None)
        if getattr(device, "type", None) in ("cuda", "xpu") and self.look():
            return int(value.device.index)
        return None

    def event(self, index: int) -> Any:
        """Marks this point in a device's current stream, without waiting for it."""
        event = self._api.Event(enable_timing=True)
        event.record(self._api.current_stream(index))
        return event

    def _peaks(self, index: int) -> tuple[int, int]:
        return self._api.max_memory_allocated(index), self._api.max_memory_reserved(index)

    def free_unused(self) -> None:
        """What loading left in the allocator, such as weights from before their quantization, is not the model's."""
        if self.look():
            gc.collect()
            self._api.empty_cache()

    def end_loading(self) -> None:
        if mps := self.mps:
            self.mps = GpuUse(mps.name, "", mps.allocated_bytes, mps.reserved_bytes)
        for index in self.in_use():
            self._load_peaks[index] = self._peaks(index)
            self._api.reset_peak_memory_stats(index)

    def usage(self) -> list[GpuUse]:
        used = [self.mps] if self.mps else []
        for index in self.in_use():
            properties = self._api.get_device_properties(index)
            uuid = str(getattr(properties, "uuid", ""))
            use = GpuUse(properties.name, uuid if uuid.startswith(("GPU-", "MIG-")) else f"GPU-{uuid}")
            use.load_allocated_bytes, use.load_reserved_bytes = self._load_peaks.get(index, (None, None))
            use.allocated_bytes, use.reserved_bytes = self._peaks(index)
            used.append(use)
        return used
