"""Every private name of torch's that we use. A test looks for each in the installed version."""

from __future__ import annotations

import importlib
import sys
from collections import Counter
from typing import Any

NAMES = {
    "counters": ("torch._dynamo.utils", "counters"),
    "stop_compilers": ("torch._inductor.async_compile", "shutdown_compile_workers"),
    "dispatch_mode": ("torch.utils._python_dispatch", "TorchDispatchMode"),
    "leaves": ("torch.utils._pytree", "tree_leaves"),
}
HAS_CONTEXT = "_cuda_hasPrimaryContext"
"""Of `torch._C`, in a build with CUDA or ROCm."""
ATTENTION_ON_CPU = "_scaled_dot_product_flash_attention_for_cpu"
"""Of `torch.ops.aten`."""
COUNTERS = {"graphs": ("stats", "unique_graphs"), "skipped_cuda_graphs": ("inductor", "cudagraph_skips")}
GRAPH_BREAKS = "graph_break"
COMPILER_PROGRAM = "torch/_inductor/compile_worker/__main__.py"
"""What the processes of Inductor's pool run."""


def imported(name: str) -> Any:
    module, attribute = NAMES[name]
    return getattr(importlib.import_module(module), attribute)


def _if_loaded(name: str) -> Any:
    """None unless the workload has imported its module."""
    module, attribute = NAMES[name]
    return getattr(sys.modules.get(module), attribute, None)


def has_context(torch: Any, index: int) -> bool:
    return bool(getattr(torch._C, HAS_CONTEXT)(index))


def counted(name: str) -> int:
    group, key = COUNTERS[name]
    return int(counters[group][key]) if (counters := _if_loaded("counters")) is not None else 0


def graph_breaks() -> Counter[str]:
    """By reason."""
    return Counter(counters[GRAPH_BREAKS] if (counters := _if_loaded("counters")) is not None else ())


def has_compilers() -> bool:
    return _if_loaded("stop_compilers") is not None


def stop_compilers() -> None:
    """Inductor keeps a pool of them, and waits seconds for it at exit. It starts another if it needs one."""
    if has_compilers():
        _if_loaded("stop_compilers")()


def forget_graphs() -> None:
    """Or a second shape would be compiled for any size, and run more slowly than it does alone."""
    if _if_loaded("counters") is not None:
        sys.modules["torch"].compiler.reset()
