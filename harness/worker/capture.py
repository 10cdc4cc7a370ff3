"""Probes that also profile, for runs whose times are not used."""

from __future__ import annotations

import contextlib
import functools
import gc
import re
import sys
import time
from collections.abc import Iterator
from typing import Any

from . import facts
from .job import Job
from .probe import Probe


def _layers(module: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    """The elements of a model's lists of blocks, and whatever lies outside those lists. None contains another."""
    nn = sys.modules["torch"].nn
    lists = (nn.ModuleList, nn.Sequential)
    for name, child in module.named_children():
        holds_list = any(isinstance(inner, lists) for inner in child.modules())
        if isinstance(child, lists) or (holds_list and not isinstance(module, lists)):
            yield from _layers(child, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", child


def _find_layers(torch: Any) -> dict[str, Any]:
    modules = [item for item in gc.get_objects() if issubclass(type(item), torch.nn.Module)]
    inner = {id(child) for module in modules for child in module.children()}
    roots = [module for module in modules if id(module) not in inner and next(module.parameters(), None) is not None]
    layers: dict[str, Any] = {}
    for index, root in enumerate(roots):
        prefix = f"{type(root).__name__}#{index}." if len(roots) > 1 else ""
        layers.update(_layers(root, prefix))
    return layers


def _traffic_counter(torch: Any) -> Any:
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    def size(values: Any) -> int:
        total = 0
        for value in tree_leaves(values):
            if isinstance(value, torch.Tensor) and value.layout == torch.strided:
                total += min(value.numel() * value.element_size(), value.untyped_storage().nbytes())
        return total

    class Traffic(TorchDispatchMode):  # type: ignore[misc]
        total = 0
        heaviest: tuple[int, Any, Any] = (0, torch.device("cpu"), torch.float32)

        def __torch_dispatch__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = function(*args, **(kwargs or {}))
            name = function.__name__
            if function.is_view or name.startswith(("_unsafe_view", "empty", "new_empty")):
                return result
            if name.startswith(("embedding", "index.", "index_select", "gather")):  # these read only what they return
                self.total += 2 * size(result)
            elif name.startswith(("index_copy_", "index_put_", "scatter_")):
                self.total += 2 * size(args[1:])
            else:
                moved = size((args, kwargs)) + size(result)
                self.total += moved
                multiplies = isinstance(result, torch.Tensor) and any(part in name for part in ("mm", "conv", "linear"))
                if multiplies and moved > self.heaviest[0] and result.is_floating_point():
                    self.heaviest = (moved, result.device, result.dtype)
            return result

    return Traffic()


def _peaks(torch: Any, device: Any, dtype: Any, wait: Any) -> dict[str, Any]:
    """The best that this process gets from this device, with its own threads and precision switches."""

    def best_rate(amount: float, work: Any) -> float:
        fastest = float("inf")
        deadline = time.perf_counter() + 0.5
        while fastest == float("inf") or time.perf_counter() < deadline:
            wait()
            began = time.perf_counter()
            work()
            wait()
            fastest = min(fastest, time.perf_counter() - began)
        return amount / fastest

    side, batch = (8192, 64) if device.type == "cuda" else (1024, 4)
    matrix = torch.randn(side, side, device=device).to(dtype)
    image = torch.randn(batch, 256, 32, 32, device=device).to(dtype, memory_format=torch.channels_last)
    kernel = torch.randn(256, 256, 3, 3, device=device).to(dtype, memory_format=torch.channels_last)
    large = torch.ones(2, 2**26, device=device)  # 512 MiB: more than any cache
    vector = torch.ones(4096, device=device)
    return {
        "device": device.type,
        "dtype": facts.plain(dtype),
        "flops_per_s": max(
            best_rate(2 * side**3, lambda: matrix @ matrix),
            best_rate(2 * batch * 1024 * kernel.numel(), lambda: torch.nn.functional.conv2d(image, kernel, padding=1)),
        ),
        "bytes_per_s": max(
            best_rate(2**29, large.sum),
            best_rate(2**29, lambda: large[0].copy_(large[1])),
            best_rate(2**29, lambda: large.view(-1, 4096) @ vector),
        ),
    }


class ProfilingProbe(Probe):
    """Of a run's last two steps, one is traced and the other has its work counted."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._mark: Any = contextlib.nullcontext
        self._totals: Any = lambda: (0, 0)
        self._depth = 0
        self.found: dict[str, Any] = {"work": {}, "likes": {}}

    def steps(self) -> Iterator[int]:
        last = self._job.warmup + self._job.steps - 1
        for index in super().steps():
            torch = sys.modules.get("torch")
            if torch is None or index < last - 1:
                yield index
            else:
                capture = self._counting if index == last else self._tracing
                with capture(torch):
                    yield index

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:  # type: ignore[override]
        before = self._totals()
        self._depth += 1
        try:
            with self._mark(f"perfledger:{name}"), super().stage(name):
                yield
        finally:
            self._depth -= 1
        if not self._depth:
            self._add_work(name, before)

    def frames(self, *args: Any, **kwargs: Any) -> None:
        with self._mark("perfledger:untimed"):
            super().frames(*args, **kwargs)

    def token(self, token: Any, logits: Any = None) -> Any:
        self._devices.wait()
        with self._mark("perfledger:untimed"):
            return super().token(token, logits)

    def _untimed(self, work: Any, *arguments: Any) -> Any:
        self._devices.wait()
        with self._mark("perfledger:untimed"):
            return super()._untimed(work, *arguments)

    def _add_work(self, name: str, before: tuple[int, int]) -> None:
        so_far = self.found["work"].get(name, (0, 0))
        self.found["work"][name] = [
            total + now - then for total, now, then in zip(so_far, self._totals(), before, strict=True)
        ]

    @contextlib.contextmanager
    def _tracing(self, torch: Any) -> Iterator[None]:
        with contextlib.ExitStack() as hooks, torch.profiler.profile() as profiler:
            # A hook would make compiled code compile again, and compiled layers are fused in any case.
            if not facts.compiled_graphs():
                self._mark_layers(torch, hooks)
            self._mark = torch.profiler.record_function
            yield
            self._devices.wait()
            self._mark = contextlib.nullcontext
        profiler.export_chrome_trace(self._job.trace)

    def _mark_layers(self, torch: Any, hooks: contextlib.ExitStack) -> None:
        open_marks: list[Any] = []

        def enter(label: str, *_: object) -> None:
            open_marks.append(self._mark(label).__enter__())

        def leave(*_: object) -> None:
            open_marks.pop().__exit__(None, None, None)

        for name, layer in _find_layers(torch).items():
            parameters = sum(parameter.numel() for parameter in layer.parameters())
            self.found["likes"][name] = f"{type(layer).__name__}, {parameters:,} parameters"
            hooks.enter_context(layer.register_forward_pre_hook(functools.partial(enter, f"perfledger:layer:{name}")))
            hooks.enter_context(layer.register_forward_hook(leave))

    @contextlib.contextmanager
    def _counting(self, torch: Any) -> Iterator[None]:
        from torch.utils.flop_counter import FlopCounterMode

        eager = torch.compiler.set_stance("force_eager") if facts.compiled_graphs() else contextlib.nullcontext()
        with eager, _traffic_counter(torch) as traffic, FlopCounterMode(display=False) as flops:
            self._totals = lambda: (flops.get_total_flops(), traffic.total)
            yield
            self._add_work("", (0, 0))
        _, device, dtype = traffic.heaviest
        self.found["peaks"] = _peaks(torch, device, dtype, self._devices.wait)


class KernelProbe(Probe):
    """Notes the attention operators that are really dispatched. A backend that was asked for may not be the one."""

    def steps(self) -> Iterator[int]:
        import torch

        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
            yield from super().steps()
        names = {event.name() for event in profiler.profiler.kineto_results.events()}
        attention = {name for name in names if re.search(r"::.*(attention|attn|flash|fmha)", name, re.IGNORECASE)}
        self._facts["kernels"] = sorted(attention - {"aten::scaled_dot_product_attention"})
