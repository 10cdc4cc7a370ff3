"""The GPUs that the workload uses, through its own copy of torch. Without one, every call here does nothing."""

from __future__ import annotations

import sys
from typing import Any


class Devices:
    def __init__(self) -> None:
        self.cuda: Any = None
        self._torch: Any = None
        self._mps: Any = None
        self._load_peaks: dict[int, tuple[int, int]] = {}

    @property
    def in_use(self) -> bool:
        return self.cuda is not None or self._mps is not None

    def _indexes(self) -> list[int]:
        """Touching a device that has no context yet would make one, and take memory on it."""
        if self.cuda is None:
            return []
        return [index for index in range(self.cuda.device_count()) if self._torch._C._cuda_hasPrimaryContext(index)]

    def wait(self) -> None:
        """Returns when every device in use has finished its queued work."""
        if self.cuda is None:
            if self._torch is None:
                torch = sys.modules.get("torch")
                if not hasattr(torch, "cuda"):
                    return
                self._torch = torch
            if self._torch.cuda.is_initialized():
                self.cuda = self._torch.cuda
            elif sys.platform == "darwin" and self._torch.backends.mps.is_available():
                if self._torch.mps.current_allocated_memory():
                    self._mps = self._torch.mps
                    self._mps.synchronize()
                return
            else:
                return
        if not self.cuda.is_current_stream_capturing():
            for index in self._indexes():
                self.cuda.synchronize(index)

    def event(self) -> Any:
        """Marks this point in the current stream without waiting for it. A graph capture gets no marks."""
        if self.cuda.is_current_stream_capturing():
            return None
        event = self.cuda.Event(enable_timing=True)
        event.record()
        return event

    def _peaks(self, index: int) -> tuple[int, int]:
        return self.cuda.max_memory_allocated(index), self.cuda.max_memory_reserved(index)

    def end_loading(self) -> None:
        for index in self._indexes():
            self._load_peaks[index] = self._peaks(index)
            self.cuda.reset_peak_memory_stats(index)

    def usage(self) -> list[dict[str, Any]]:
        used: list[dict[str, Any]] = [{"name": "Apple GPU"}] if self._mps else []
        for index in self._indexes():
            properties = self.cuda.get_device_properties(index)
            uuid = str(properties.uuid)
            names = ("load_allocated_bytes", "load_reserved_bytes", "allocated_bytes", "reserved_bytes")
            peaks = (*self._load_peaks.get(index, (None, None)), *self._peaks(index))
            identity = {"name": properties.name, "uuid": uuid if uuid.startswith(("GPU-", "MIG-")) else f"GPU-{uuid}"}
            used.append({**identity, **dict(zip(names, peaks, strict=True))})
        return used
