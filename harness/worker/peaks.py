"""The most arithmetic and memory traffic that a device gives."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from .timing.device import Devices


def best_rate(amount: float, work: Callable[[], object], wait: Callable[[], object], for_s: float = 0.5) -> float:
    fastest, deadline = float("inf"), time.monotonic() + for_s
    while fastest == float("inf") or time.monotonic() < deadline:
        wait()
        began = time.perf_counter()
        work()
        wait()
        fastest = min(fastest, time.perf_counter() - began)
    return amount / fastest


def _traffic(library: Any, sizes: list[int], wait: Callable[[], None], **place: Any) -> float:
    """At the size that suits it best, since an operator's data may fit into a cache."""

    def copy(pair: Any) -> None:
        target, source = pair
        for _ in range(16):
            target[:] = source

    pairs = (library.ones((2, size // 4), dtype=library.float32, **place) for size in sizes)
    return max(best_rate(16 * pair.nbytes, partial(copy, pair), wait, 0.05) for pair in pairs)


def _products(torch: Any, device: Any, side: int, types: list[Any], wait: Callable[[], None]) -> list[float]:
    rates = []
    for dtype in types:
        with contextlib.suppress(RuntimeError):  # the device lacks that type
            matrix = torch.randn(side, side, device=device).to(dtype)
            rates.append(best_rate(2 * side**3, partial(torch.mm, matrix, matrix), wait, 0.2))
    return rates


def measure(probe: Any, *, on_gpu: bool) -> None:
    """A workload. It takes the fastest floating-point type that NumPy or torch has here, on all cores."""
    import numpy as np

    wait = Devices().wait
    torch = importlib.import_module("torch") if on_gpu or importlib.util.find_spec("torch") else None
    if on_gpu and torch:
        device = torch.accelerator.current_accelerator()
        rates = _products(torch, device, 4096, [torch.float32, torch.bfloat16, torch.float16], wait)
        traffic = _traffic(torch, [2**22, 2**24, 2**27], wait, device=device)
    else:
        matrix = np.ones((1024, 1024), np.float32)
        rates = [best_rate(2 * 1024**3, lambda: matrix @ matrix, wait, 0.2)]
        rates += _products(torch, "cpu", 768, [torch.float32, torch.bfloat16], wait) if torch else []
        traffic = _traffic(np, [2**15, 2**18, 2**21], wait) * (os.cpu_count() or 1)
    probe.resolved(on_gpu=on_gpu, flops_per_s=max(rates), bytes_per_s=traffic)
    for _ in probe.steps():
        pass
