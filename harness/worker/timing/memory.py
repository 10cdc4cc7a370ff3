"""Peak resident memory."""

from __future__ import annotations

import contextlib
import re
import resource
import sys
from pathlib import Path


def peak_rss_bytes(of_children: bool = False) -> int:
    if sys.platform == "linux" and not of_children:
        # ru_maxrss survives fork and exec, so it can be the parent's peak. VmHWM is this process's own.
        found = re.search(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())
        if found:
            return int(found[1]) * 1024
    peak = resource.getrusage(resource.RUSAGE_CHILDREN if of_children else resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def faults_of_children() -> int:
    """It rises with each child that has ended, however briefly that ran."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def inherited_bytes() -> int:
    """On Linux, a child's peak is at least that of the process that started it."""
    return peak_rss_bytes() + 2**21 if sys.platform == "linux" else 0


def reset_peak_rss() -> None:
    """Only Linux can. Elsewhere, later peaks include loading."""
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
