"""This machine: its hardware, its free memory, and what else is running on it."""

import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

from harness.records.manifest import Machine
from harness.runner.host import nvml, rocm

CGROUP = Path("/sys/fs/cgroup")


def _find(path: Path | str, pattern: str) -> str:
    try:
        match = re.search(pattern, Path(path).read_text(), re.MULTILINE)
    except OSError:
        return ""
    return match[1] if match else ""


def _cpus() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


def physical_cores() -> int:
    """As many as PyTorch would take threads."""
    return min(len(_cpus()), psutil.cpu_count(logical=False) or len(_cpus()))


def processor_name(cpuinfo: str) -> str:
    """Virtual machines give several generations one name, such as "AMD EPYC". Then the generation is added."""
    facts = {name: " ".join(value.split()) for name, value in re.findall(r"^(.*?)\s*: (.+)", cpuinfo, re.MULTILINE)}
    name = facts.get("model name") or platform.machine()
    has_a_number = re.search(r"\d{3}", name.partition("@")[0])
    generation = [f"{key.split()[-1]} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts]
    return f"{name} ({', '.join(generation)})" if generation and not has_a_number else name


def _cpu_name() -> str:
    if sys.platform == "darwin":
        return subprocess.check_output(["sysctl", "-n", "machdep.cpu.brand_string"], text=True).strip()
    return processor_name(Path("/proc/cpuinfo").read_text())


def _memory_limit() -> int:
    """A container's limit, which psutil does not see."""
    container_limit = int(_find(CGROUP / "memory.max", r"(\d+)") or sys.maxsize)
    return min(container_limit, psutil.virtual_memory().total)


def describe() -> Machine:
    gpus, driver = nvml.inventory()
    gpus = gpus or rocm.inventory()
    system = f"{platform.system()} {platform.machine()}"
    return Machine(
        cpu=_cpu_name(), cores=len(_cpus()), memory_bytes=_memory_limit(), system=system, gpus=gpus, driver=driver
    )


def free_memory_bytes() -> int:
    used = int(_find(CGROUP / "memory.stat", r"^anon (\d+)") or 0)
    return min(psutil.virtual_memory().available, _memory_limit() - used)


def oom_kills() -> int:
    return int(_find("/proc/vmstat", r"^oom_kill (\d+)") or 0)


class LoadMeter:
    """Measures the cores that other programs use. Our own children count as ours once they have been waited for."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._foreign_s = self._read()

    @staticmethod
    def _read() -> float:
        per_cpu = psutil.cpu_times(percpu=True)
        allowed = [per_cpu[cpu] for cpu in _cpus() if cpu < len(per_cpu)]
        fields = ("user", "nice", "system", "steal")
        busy_s: float = sum(getattr(times, name, 0) for times in allowed for name in fields)
        return busy_s - sum(os.times()[:4])

    def busy_cores(self) -> float:
        foreign_s = max(self._read() - self._foreign_s, 0)
        # The counters tick every 10 ms, so a short span would read their rounding as load.
        span_s = max(time.monotonic() - self._began, 0.5)
        return round(foreign_s / span_s, 2)
