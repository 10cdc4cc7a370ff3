"""What the harness asks of one worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

STORAGE_FAILED = 74
"""The exit code for a disk that would not take our own files. That is no fault of the variant's."""
STORAGE_MESSAGE = "perfledger could not write: "
LAUNCHED = "PERFLEDGER_LAUNCHED"
"""Holds `time.perf_counter()` at launch. That clock is shared by all processes of a machine."""


@dataclass
class Job:
    file: str = ""
    module: str = ""
    function: str = ""
    import_path: list[str] = field(default_factory=list)
    keywords: dict[str, Any] = field(default_factory=dict)
    warmup: int = 0
    steps: int = 1
    report: str = ""
    channel: int | None = None
    """A socket on which to take turns. Without one, the run goes straight through."""
    blobs: str = ""
    """Where outputs are stored. Without it they are only hashed."""
    pin_folder: str = ""
    pins: dict[str, str] = field(default_factory=dict)
    """For each pin that some candidate names, what this run does there: `save`, `load` or `pass`."""
    forced: list[list[list[int]]] | None = None
    """The reference's token ids, by step, position and sequence."""
    describe: bool = False
    child_memory: bool = False
    """The work is done by a child process, whose memory is the one to report."""
    debug: bool = False
    worktree: list[str] = field(default_factory=list)
    """For a revision: the top of its copy, and that of the checkout from which no code should load."""
    ranks: int = 1
    """With several, each adds its number to the names of `report` and `log`."""
    log: str = ""
    """A pipe for each rank's output, so that theirs do not mix."""
    kernels: bool = False
    """The run is only to find which attention kernels are called."""
    trace: str = ""
    """Where to write a trace. With it, the run is a profile."""
