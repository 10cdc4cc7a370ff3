"""Probes that also profile, for runs whose times are not used."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import gc
import math
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from . import facts, peaks, torch_internals
from .job import Job
from .messages import Channel
from .probe import Probe
from .report import Capture, Report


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


@dataclasses.dataclass
class Heaviest:
    """The product that moves the most bytes. The roof is measured on its device and in its type."""

    traffic_bytes: int
    device: Any
    dtype: Any
    convolves: bool = False


def _traffic_counter(torch: Any) -> Any:
    dispatch_mode: Any = torch_internals.imported("dispatch_mode")
    tree_leaves = torch_internals.imported("leaves")

    def size(values: Any) -> int:
        total = 0
        for value in tree_leaves(values):
            if isinstance(value, torch.Tensor) and value.layout == torch.strided:
                total += min(value.numel() * value.element_size(), value.untyped_storage().nbytes())
        return total

    class Traffic(dispatch_mode):  # type: ignore[misc]
        total = 0
        heaviest = Heaviest(0, torch.device("cpu"), torch.float32)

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
                if multiplies and moved > self.heaviest.traffic_bytes and result.is_floating_point():
                    self.heaviest = Heaviest(moved, result.device, result.dtype, "conv" in name)
            return result

    return Traffic()


def _attention_flops(query: Any, key: Any, value: Any, *_: Any, **__: Any) -> int:
    """From the shapes, `[batch, heads, length, width]`. PyTorch's counter knows only the GPU's attention operators."""
    return int(2 * math.prod(query[:-1]) * key[-2] * (query[-1] + value[-1]))


def _peaks(torch: Any, heaviest: Heaviest, wait: Any) -> dict[str, Any]:
    """The best that this process gets from this device, with its own threads and precision switches."""
    device, dtype = heaviest.device, heaviest.dtype

    best_rate = functools.partial(peaks.best_rate, wait=wait)
    side, batch = (8192, 64) if device.type == "cuda" else (1024, 4)
    matrix = torch.randn(side, side, device=device).to(dtype)
    image = torch.randn(batch, 256, 32, 32, device=device).to(dtype, memory_format=torch.channels_last)
    kernel = torch.randn(256, 256, 3, 3, device=device).to(dtype, memory_format=torch.channels_last)
    large = torch.ones(2, 2**26, device=device)  # 512 MiB: more than any cache
    vector = torch.ones(4096, device=device)
    rates = [best_rate(2 * side**3, lambda: matrix @ matrix)]
    # On a GPU, cuDNN convolves float32 in TF32, which is several times what a matrix product in float32 can reach.
    if heaviest.convolves or device.type == "cpu" or dtype != torch.float32:
        convolution_flops = 2 * batch * 1024 * kernel.numel()
        rates.append(best_rate(convolution_flops, lambda: torch.nn.functional.conv2d(image, kernel, padding=1)))
    return {
        "device": device.type,
        "dtype": facts.plain(dtype),
        "flops_per_s": max(rates),
        "bytes_per_s": max(
            best_rate(2**29, large.sum),
            best_rate(2**29, lambda: large[0].copy_(large[1])),
            best_rate(2**29, lambda: large.view(-1, 4096) @ vector),
        ),
    }


class ProfilingProbe(Probe):
    """Of a run's last two steps, one is traced and the other has its work counted."""

    def __init__(self, job: Job, channel: Channel | None = None, rank: int = 0) -> None:
        super().__init__(job, channel, rank)
        self._mark: Any = contextlib.nullcontext
        self._totals: Any = lambda: (0, 0)
        self._depth = 0
        self._capture = Capture()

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

    @contextlib.contextmanager
    def _our_work(self) -> Iterator[None]:
        """The trace leaves out all that starts in here, so the workload's queued kernels must have started before."""
        with self._mark("perfledger:wait"):
            self._devices.wait()
        with self._mark("perfledger:untimed"):
            yield
            self._devices.wait()

    def _captured(self, take: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        if self._mark is contextlib.nullcontext:
            return take(*args, **kwargs)
        with self._our_work():
            take(*args, **kwargs)

    def frames(self, *args: Any, **kwargs: Any) -> None:
        self._captured(super().frames, *args, **kwargs)

    def tensor(self, name: str, x: Any) -> None:
        self._captured(super().tensor, name, x)

    def report(self) -> Report:
        return dataclasses.replace(super().report(), capture=self._capture)

    def _add_work(self, name: str, before: tuple[int, int]) -> None:
        flops, traffic = self._capture.work.get(name, (0, 0))
        now = self._totals()
        self._capture.work[name] = (flops + now[0] - before[0], traffic + now[1] - before[1])

    @contextlib.contextmanager
    def _tracing(self, torch: Any) -> Iterator[None]:
        with contextlib.ExitStack() as hooks, torch.profiler.profile() as profiler:
            # A hook would make compiled code compile again, and compiled layers are fused in any case.
            if not torch_internals.counted("graphs"):
                self._mark_layers(torch, hooks)
            self._mark = torch.profiler.record_function
            yield
            with self._our_work():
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
            self._capture.likes[name] = f"{type(layer).__name__}, {parameters:,} parameters"
            hooks.enter_context(layer.register_forward_pre_hook(functools.partial(enter, f"perfledger:layer:{name}")))
            hooks.enter_context(layer.register_forward_hook(leave))

    @contextlib.contextmanager
    def _counting(self, torch: Any) -> Iterator[None]:
        from torch.utils.flop_counter import FlopCounterMode

        eager = (
            torch.compiler.set_stance("force_eager") if torch_internals.counted("graphs") else contextlib.nullcontext()
        )
        on_cpu = {getattr(torch.ops.aten, torch_internals.ATTENTION_ON_CPU): _attention_flops}
        with eager, _traffic_counter(torch) as traffic, FlopCounterMode(display=False, custom_mapping=on_cpu) as flops:
            self._totals = lambda: (flops.get_total_flops(), traffic.total)
            yield
            self._add_work("", (0, 0))
        self._capture.peaks = _peaks(torch, traffic.heaviest, self._devices.wait)


class KernelProbe(Probe):
    """Notes the attention operators that are really dispatched. A backend that was asked for may not be the one."""

    def steps(self) -> Iterator[int]:
        import torch

        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
            yield from super().steps()
        names = {event.name() for event in profiler.profiler.kineto_results.events()}
        attention = {name for name in names if re.search(r"::.*(attention|attn|flash|fmha)", name, re.IGNORECASE)}
        self._run.kernels = sorted(attention - {"aten::scaled_dot_product_attention"})
