"""AMD's GPUs, from the kernel driver's own files. PyTorch calls them `cuda` too."""

import os
from collections.abc import Iterator
from pathlib import Path

from harness.records.manifest import Gpu
from harness.runner.host.reading import Reading

NODES = Path("/sys/class/kfd/kfd/topology/nodes")
PROCESSES = Path("/sys/class/kfd/kfd/proc")


def _properties(path: Path) -> dict[str, int]:
    """Empty for a device that this container may not use."""
    try:
        return {name: int(value) for name, value in map(str.split, path.read_text().splitlines())}
    except OSError:
        return {}


def _chosen(gpus: list[tuple[str, Gpu]], listed: str | None) -> list[tuple[str, Gpu]]:
    if listed is None:
        return gpus
    names = [name.strip() for name in listed.split(",")]
    return [(uuid, gpu) for index, (uuid, gpu) in enumerate(gpus) if str(index) in names or uuid in names]


def _nodes() -> Iterator[tuple[Path, str, Gpu]]:
    """Each GPU's folder and UUID. It is named by its architecture."""
    for node in sorted(NODES.glob("[0-9]*"), key=lambda node: int(node.name)):
        properties = _properties(node / "properties")
        if properties.get("simd_count"):  # processors are nodes too
            version = properties.get("gfx_target_version", 0)
            name = f"AMD gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
            memory_bytes = _properties(node / "mem_banks/0/properties").get("size_in_bytes", 0)
            yield node, f"GPU-{properties.get('unique_id', 0):016x}", Gpu(name=name, memory_bytes=memory_bytes)


def _number(path: Path) -> int:
    try:
        return int(path.read_text())
    except OSError:  # its process has just ended
        return 0


def readings() -> dict[str, Reading]:
    """A process that uses one GPU has a file for each, so it holds only those on which it has memory."""
    found = {}
    for node, uuid, gpu in _nodes():
        files = PROCESSES.glob(f"[0-9]*/vram_{_number(node / 'gpu_id')}")
        found[uuid] = Reading(gpu.name, {int(file.parent.name): size for file in files if (size := _number(file))})
    return found


def inventory() -> list[Gpu]:
    """Those that a workload would see."""
    gpus = [(uuid, gpu) for _, uuid, gpu in _nodes()]
    gpus = _chosen(gpus, os.environ.get("ROCR_VISIBLE_DEVICES"))
    gpus = _chosen(gpus, os.environ.get("HIP_VISIBLE_DEVICES", os.environ.get("CUDA_VISIBLE_DEVICES")))
    return [gpu for _, gpu in gpus]
