"""Facts about the measured process: its software, its switches and its warnings."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any

from . import torch_internals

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
    """A list that fills with the warnings and logged complaints of this process, fallback kernels among them.

    Of those that begin with the same words, as when each layer gets one, it has the first.
    """
    seen: list[str] = []

    def note(text: str) -> None:
        text = " ".join(re.sub(r"\x1b\[[\d;]*m", "", text).split())[:300]
        is_new = all(text.split()[:6] != other.split()[:6] for other in seen)
        if len(seen) < MOST_WARNINGS and is_new and "deprecated" not in text:
            seen.append(text)

    show = warnings.showwarning
    make_record = logging.getLogRecordFactory()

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


def checkpoint(keywords: dict[str, Any]) -> dict[str, str]:
    """The revision of a model that the workload took from the Hugging Face hub."""
    hub = sys.modules.get("huggingface_hub")
    model = keywords.get("model")
    if hub is None or not isinstance(model, str):
        return {}
    if Path(model).exists():
        return {"weights": model}
    for name in ("config.json", "model_index.json"):
        with contextlib.suppress(ValueError):  # it is no name of the hub's
            file = hub.try_to_load_from_cache(model, name, revision=keywords.get("revision"))
            if isinstance(file, str):
                return {"weights": Path(file).parent.name}
    return {"weights": model}


def compiler_warnings() -> list[str]:
    """Where compiled code fell back to Python, or CUDA graphs to plain launches."""
    reasons = [reason.strip().splitlines()[0][:200] for reason in torch_internals.graph_breaks() if reason]
    messages = [f"Graph break in torch.compile: {reason}" for reason in reasons[:5]]
    if skips := torch_internals.counted("skipped_cuda_graphs"):
        messages.append(f"CUDA graphs were skipped for {skips} of the compiled graphs.")
    return messages


def _may_be_installed(name: str, module: object) -> bool:
    """Reading every package's list of files takes longer than all else that a worker does."""
    if name in sys.stdlib_module_names or name.startswith(("__", "_perfledger", "_distutils_hack", "_sysconfigdata")):
        return False
    file = getattr(module, "__dict__", {}).get("__file__")
    return not (isinstance(file, str) and Path(file).parent == Path.cwd())


def _packages() -> dict[str, str]:
    modules = {name: module for name, module in list(sys.modules.items()) if "." not in name}
    imported = {name for name, module in modules.items() if _may_be_installed(name, module)}
    if not imported:
        return {}
    from importlib import metadata

    versions = {}
    for distribution in metadata.distributions():
        listed = distribution.read_text("top_level.txt") or distribution.read_text("RECORD") or ""
        provided = set(re.findall(r"^\w+(?=/|\.py|$)", listed, re.MULTILINE))
        if imported & provided:
            facts = distribution.metadata
            versions[facts["Name"].lower()] = facts["Version"]
    return dict(sorted(versions.items()))


def _runtime() -> dict[str, str]:
    torch = sys.modules.get("torch")
    if torch is None or not hasattr(torch, "backends"):
        return {}
    facts = {"threads": torch.get_num_threads(), "cpu_kernels": torch.backends.cpu.get_cpu_capability()}
    if graphs := torch_internals.counted("graphs"):
        facts |= {"compiled_graphs": graphs, "graph_breaks": torch_internals.graph_breaks().total()}
    if torch.cuda.is_initialized():
        facts |= _cuda_runtime(torch)
    return {name: str(value) for name, value in facts.items()}


def _cuda_runtime(torch: Any) -> dict[str, Any]:
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    facts = {"cuda": torch.version.cuda, "cudnn": cudnn.version(), "cudnn_benchmark": cudnn.benchmark}
    # Once a workload has set `fp32_precision`, reading the older `allow_tf32` raises.
    if hasattr(torch.backends, "fp32_precision"):
        facts["matmul_fp32_precision"] = matmul.fp32_precision
        facts["conv_fp32_precision"] = cudnn.conv.fp32_precision
    else:
        facts["matmul_fp32_precision"] = "tf32" if matmul.allow_tf32 else "ieee"
        facts["conv_fp32_precision"] = "tf32" if cudnn.allow_tf32 else "ieee"
    return facts


def environment() -> dict[str, Any]:
    variables = {}
    for name, value in sorted(os.environ.items()):
        if VARIABLES.fullmatch(name) and not PRIVATE.search(name):
            variables[name] = value
    return {"python": sys.version.split()[0], "packages": _packages(), "runtime": _runtime(), "variables": variables}


def loaded_under(folders: list[str]) -> list[str]:
    """The files of modules, apart from installed ones."""
    starts = tuple(folder.rstrip(os.sep) + os.sep for folder in folders)
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return [file for file in files if isinstance(file, str) and file.startswith(starts) and "site-packages" not in file]


def foreign_code(worktree: Path, checkout: Path, *, by_path: bool) -> list[str]:
    """The project's modules that were loaded from the checkout, or from an installed copy, and not from the worktree.

    What a child process imports cannot be seen, so `by_path` reports the checkout's folders that it could import from.
    """
    harness = Path(__file__).resolve().parents[1]
    prefixes = [Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve()]
    environments = [prefix for prefix in prefixes if prefix.is_relative_to(checkout)]
    packages = _project_packages(worktree)

    def in_checkout(path: Path) -> bool:
        installed = "site-packages" in path.parts or any(path.is_relative_to(prefix) for prefix in environments)
        return path.is_relative_to(checkout) and not installed

    foreign = set()
    for package, path in _loaded_files():
        if any(path.is_relative_to(own) for own in (worktree, harness / "worker", harness / "workloads")):
            continue
        if in_checkout(path) or package in packages:
            foreign.add(package)
    if by_path:
        for entry in sys.path:
            path = Path(entry).resolve()
            if in_checkout(path) and not path.is_relative_to(worktree) and path != harness.parent:
                foreign.add(f"./{path.relative_to(checkout)}")
    return sorted(foreign)


def _project_packages(worktree: Path) -> set[str]:
    packages: set[str] = set()
    for pattern in ("*/__init__.py", "src/*/__init__.py", "python/*/__init__.py"):
        packages.update(init.parent.name for init in worktree.glob(pattern))
    return packages


def _loaded_files() -> list[tuple[str, Path]]:
    """The top-level package and the file of each loaded module outside the standard library."""
    files = []
    for name, module in list(sys.modules.items()):
        package = name.partition(".")[0]
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and package not in sys.stdlib_module_names:
            files.append((package, Path(file).resolve()))
    return files
