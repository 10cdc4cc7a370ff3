"""What the harness asks of one worker."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

LAUNCHED = "PERFLEDGER_LAUNCHED"
"""Holds `time.perf_counter()` at launch. That clock is shared by all processes of a machine."""
SCANNED_VALUES = 2**16


@dataclass
class Job:
    file: str = ""
    module: str = ""
    function: str = ""
    import_path: list[str] = field(default_factory=list)
    keywords: dict[str, Any] = field(default_factory=dict)
    warmup: int = 0
    steps: int = 1
    scratch: str = ""
    """This run's own folder, for its report and its pipes."""
    connected: bool = False
    """Whether the harness listens on the pipes."""
    stays: bool = False
    """The process waits for another job once this has ended well."""
    follows: bool = False
    """Another job came before it in this process."""
    exits_at_once: bool = False
    """After its exit handlers, without unloading libraries. With torch that takes half a second."""
    calls: int = 1
    """For `harness.ab`: how many calls make a step."""
    takes_turns: bool = False
    pause_points: int = 0
    """How many tokens and ends of stages a usual step has. With none, turns are whole steps."""
    progress_s: float = 1
    """The least time between two reports of progress."""
    check: bool = False
    """The run stores its outputs, off the clock. Any other keeps only their fingerprints, and its clock never stops."""
    most_inputs: int = 0
    """With `probe.each`, the run takes every input once, up to so many, in place of its `steps`."""
    enough_s: float = 0
    """If given, the run ends early once two or more measured steps have taken this long."""
    first_new: int = 0
    """In a confirmation, the step from which `probe.each` draws its inputs at random."""
    seed: str = ""
    """Of that draw."""
    logits: str | None = None
    """The file of the reference's sketches, to set logits against. Empty, this run is the reference."""
    blobs: str = ""
    """Where arrays and files are stored."""
    scanned_values: int = SCANNED_VALUES
    """In a timed run, arrays up to this size are searched in full for NaN."""
    pin_folder: str = ""
    pins: dict[str, str] = field(default_factory=dict)
    """What this run does at a pin: `save` or `load`."""
    forced: list[list[list[int]]] | None = None
    """The reference's token ids, by step, position and sequence."""
    describe: bool = False
    child_memory: bool = False
    """The work is done by a child process, whose memory is the one to report."""
    serves: bool = False
    """Its first child is a server, and any other only a load on that."""
    debug: bool = False
    project: str = ""
    """The top of the checkout, if it runs from that."""
    worktree: list[str] = field(default_factory=list)
    """For a revision: the top of its copy, and that of the checkout from which no code should load."""
    ranks: int = 1
    kernels: bool = False
    """The run is only to find which attention kernels are called."""
    peaks: bool = False
    """The run is only to measure the device's peaks."""
    trace: str = ""
    """Where to write a trace. With it, the run is a profile."""

    @property
    def all_steps(self) -> int:
        return self.warmup + self.steps

    def report_path(self, rank: int) -> str:
        return f"{self.scratch}/report{rank}"

    def log_path(self, rank: int) -> str:
        """A pipe for each of several ranks, so that their output does not mix."""
        return f"{self.scratch}/log{rank}"

    @property
    def messages_path(self) -> str:
        return f"{self.scratch}/messages"

    @property
    def orders_path(self) -> str:
        return f"{self.scratch}/orders"
