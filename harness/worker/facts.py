"""Facts about the measured process: its software, its switches and its warnings."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import platform
import re
import sys
import warnings
from pathlib import Path
from typing import Any

VARIABLES = re.compile(
    r"(OMP|MKL|OPENBLAS|KMP|GOMP|ONEDNN|DNNL|MALLOC|CUBLAS|CUDNN|PYTORCH|XLA|VLLM)_\w+|TORCH(INDUCTOR|DYNAMO)?_\w+"
    r"|NCCL_(ALGO|PROTO|P2P_\w+|IB_DISABLE)|CUDA_(VISIBLE_DEVICES|LAUNCH_BLOCKING|MODULE_LOADING)"
    r"|NVIDIA_TF32_OVERRIDE|ATEN_CPU_CAPABILITY|LD_PRELOAD|PYTHON_(GIL|JIT)"
)
"""The variables that change speed. No others are recorded."""
PRIVATE = re.compile(r"HOST|ADDR|_IP|URL|_DIR|PATH|HOME")
MOST_WARNINGS = 20


def plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if getattr(value, "shape", None) == ():
        return plain(value.item())
    if value is None or isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return re.sub(r" at 0x[0-9a-f]+", "", str(value)).removeprefix("torch.")[:200]


def collect_warnings() -> list[str]:
    """A list that fills with the warnings and logged complaints of this process, fallback kernels among them."""
    seen: list[str] = []

    def note(text: str) -> None:
        text = " ".join(re.sub(r"\x1b\[[\d;]*m", "", text).split())[:300]
        if len(seen) < MOST_WARNINGS and text not in seen and "deprecated" not in text:
            seen.append(text)

    show, make_record = warnings.showwarning, logging.getLogRecordFactory()

    def showwarning(message: Any, category: type[Warning], *args: Any, **kwargs: Any) -> None:
        if not issubclass(category, (DeprecationWarning, PendingDeprecationWarning, FutureWarning)):
            note(f"{category.__name__}: {message}")
        show(message, category, *args, **kwargs)

    def record_factory(*args: Any, **kwargs: Any) -> logging.LogRecord:
        # A handler would miss loggers that do not propagate, as torch's and transformers' do not.
        record = make_record(*args, **kwargs)
        if (record.levelno or 0) >= logging.WARNING and not record.name.startswith(("huggingface_hub", "urllib3")):
            try:
                note(f"{record.name}: {record.getMessage()}")
            except (TypeError, ValueError):
                note(f"{record.name}: {record.msg}")
        return record

    warnings.showwarning = showwarning
    logging.setLogRecordFactory(record_factory)
    return seen


def compiled_graphs() -> int:
    dynamo = sys.modules.get("torch._dynamo.utils")
    return dynamo.counters["stats"]["unique_graphs"] if dynamo else 0


def checkpoint(keywords: dict[str, Any]) -> dict[str, str]:
    """The revision of a model that the workload took from the Hugging Face hub."""
    hub, model = sys.modules.get("huggingface_hub"), keywords.get("model")
    if hub is None or not isinstance(model, str):
        return {}
    for name in () if Path(model).exists() else ("config.json", "model_index.json"):
        with contextlib.suppress(ValueError):  # it is no name of the hub's
            if isinstance(file := hub.try_to_load_from_cache(model, name, revision=keywords.get("revision")), str):
                return {"weights": Path(file).parent.name}
    return {"weights": model}


def compiler_warnings() -> list[str]:
    """Where compiled code fell back to Python, or CUDA graphs to plain launches."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    if dynamo is None:
        return []
    breaks, skips = dynamo.counters["graph_break"], dynamo.counters["inductor"]["cudagraph_skips"]
    found = [f"Graph break in torch.compile: {reason.strip().splitlines()[0][:200]}" for reason in breaks if reason]
    return found[:5] + [f"CUDA graphs were skipped for {skips} of the compiled graphs."] * bool(skips)


def _packages() -> dict[str, str]:
    from importlib import metadata

    imported = {name.partition(".")[0] for name in list(sys.modules)} - sys.stdlib_module_names
    versions = {}
    for distribution in metadata.distributions():
        listed = distribution.read_text("top_level.txt") or distribution.read_text("RECORD") or ""
        if imported & set(re.findall(r"^\w+(?=/|\.py|$)", listed, re.MULTILINE)) - {"__pycache__", "_distutils_hack"}:
            facts = distribution.metadata
            versions[facts["Name"].lower()] = facts["Version"]
    return dict(sorted(versions.items()))


def _runtime() -> dict[str, str]:
    torch = sys.modules.get("torch")
    if torch is None or not hasattr(torch, "backends"):
        return {}
    facts = {"threads": torch.get_num_threads(), "cpu_kernels": torch.backends.cpu.get_cpu_capability()}
    if graphs := compiled_graphs():
        breaks = sys.modules["torch._dynamo.utils"].counters["graph_break"]
        facts |= {"compiled_graphs": graphs, "graph_breaks": sum(breaks.values())}
    if torch.cuda.is_initialized():
        backends = torch.backends
        facts |= {
            "cuda": torch.version.cuda,
            "cudnn": backends.cudnn.version(),
            "cudnn_benchmark": backends.cudnn.benchmark,
        }
        # Once a workload has set `fp32_precision`, reading the older `allow_tf32` raises.
        modern = hasattr(backends, "fp32_precision")
        for name, owner in (
            ("matmul", backends.cuda.matmul),
            ("conv", backends.cudnn.conv if modern else backends.cudnn),
        ):
            facts[f"{name}_fp32_precision"] = owner.fp32_precision if modern else "tf32" if owner.allow_tf32 else "ieee"
    return {name: str(value) for name, value in facts.items()}


def environment() -> dict[str, Any]:
    variables = {k: v for k, v in sorted(os.environ.items()) if VARIABLES.fullmatch(k) and not PRIVATE.search(k)}
    return {"python": platform.python_version(), "packages": _packages(), "runtime": _runtime(), "variables": variables}


def foreign_code(worktree: Path, checkout: Path, *, by_path: bool) -> list[str]:
    """The project's modules that were loaded from the checkout, or from an installed copy, and not from the worktree.

    What a child process imports cannot be seen, so `by_path` reports the checkout's folders that it could import from.
    """
    ours, prefixes = Path(__file__).resolve().parents[1], [Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()]
    packages = {
        init.parent.name
        for pattern in ("*/__init__.py", "src/*/__init__.py", "python/*/__init__.py")
        for init in worktree.glob(pattern)
    }

    def in_checkout(path: Path) -> bool:
        installed = "site-packages" in path.parts or any(
            path.is_relative_to(p) for p in prefixes if p.is_relative_to(checkout)
        )
        return path.is_relative_to(checkout) and not installed

    found = set()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        path, top = Path(file).resolve() if isinstance(file, str) else worktree, name.partition(".")[0]
        if (
            path.is_relative_to(worktree)
            or path.parent in (ours / "worker", ours / "workloads")
            or top in sys.stdlib_module_names
        ):
            continue
        if in_checkout(path) or top in packages:
            found.add(top)
    if by_path:
        folders = (Path(entry).resolve() for entry in sys.path)
        found.update(
            f"./{path.relative_to(checkout)}"
            for path in folders
            if in_checkout(path) and not path.is_relative_to(worktree) and path != ours.parent
        )
    return sorted(found)
