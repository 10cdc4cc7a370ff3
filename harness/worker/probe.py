"""The object that a workload is given. Its documented methods are the whole interface between the two."""

from __future__ import annotations

import bisect
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from . import facts, memory
from .clock import Clock
from .device import Devices
from .job import LAUNCHED, Job
from .recorder import Recorder
from .stages import Stage, Stages
from .turns import Turns

T = TypeVar("T")


def _wait_for_ranks() -> None:
    """Or one rank's step would include the time in which another was still storing its outputs."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_initialized():
        distributed.barrier()


class Probe:
    def __init__(self, job: Job, read: Callable[[], float] = time.perf_counter) -> None:
        self._job = job
        self._devices = Devices()
        self._clock = Clock(self._devices, read)
        self._stages = Stages(self._clock)
        self._turns = None if job.channel is None else Turns(job.channel)
        self._launched = float(os.environ.pop(LAUNCHED, "") or read())
        self._lock = threading.Lock()
        self._facts: dict[str, Any] = {}
        self._resolved: dict[str, Any] = {}
        self._steps: list[dict[str, Any]] = []
        self._step: dict[str, Any] = {}
        self._index, self._began = -1, 0.0
        self._produced: list[dict[str, Any]] = []
        self._handed_over: list[tuple[int, float]] = []
        self._presented: list[tuple[int, float, int]] = []
        self._marks: list[tuple[str, int]] = []
        self.recorder = Recorder(job)
        self.finished = False

    def steps(self) -> Iterator[int]:
        """Counts from 0, warm-up included. One pass of the loop is one step."""
        if self._index >= 0:
            raise RuntimeError("probe.steps() was called twice; a workload has one loop over it")
        job, clock = self._job, self._clock
        clock.owner = threading.get_ident()
        now = clock.stop()
        self._facts["startup_s"] = now - self._launched
        until = job.warmup
        for index in range(job.warmup + job.steps):
            if index == job.warmup:
                self._facts["load_rss_bytes"] = memory.peak_rss_bytes(job.child_memory)
                self._devices.end_loading()
                memory.reset_peak_rss()
                measured_from = clock.read()
            if index == until and self._turns:
                until = self._wait_for_turn(self._turns)
            if job.ranks > 1:
                _wait_for_ranks()
            graphs = facts.compiled_graphs()
            self._index, self._began, self._step = index, now, {}
            self._stages.clear()
            clock.start()
            yield index
            now = clock.stop()
            self._step.update(seconds=now - self._began, stages_s=self._stages.collect())
            self._step["recompiles"] = facts.compiled_graphs() - graphs
            self._steps.append(self._step)
        self._facts.update(rss_bytes=memory.peak_rss_bytes(job.child_memory), gpus=self._devices.usage())
        self._facts["span"] = (measured_from, clock.read())
        self.finished = True
        if self._turns:
            self._wait_for_turn(self._turns)  # so that tearing down does not disturb another's last turn
        clock.start()

    def stage(self, name: str) -> Stage:
        """Times a part of a step, in a `with` block. Stages may nest, and may repeat within a step."""
        return Stage(self._stages, name)

    def frames(self, x: Any, range: tuple[float, float] | None = None, layout: str | None = None) -> None:
        """Takes frames, as an array or a tensor. The default layout is `THWC`; uint8 needs no range."""
        now = self._clock.stop()
        try:
            with self._lock:
                count = self.recorder.frames(x, range, layout)
                self._step["frames"] = self._step.get("frames", 0) + count
                self._output_at(now)
                latest = self._produced[-1]["at_s"] if self._produced else 0.0
                self._produced.append({"at_s": max(now - self._launched, latest), "step": self._index, "count": count})
                self._handed_over.append((self.recorder.frame_count, self._clock.read()))
        finally:
            self._clock.start()

    def token(self, token: T, logits: Any = None) -> T:
        """Timestamps a token, or one for each sequence of a batch, and returns what to feed back.

        That is the same token, except in the untimed run that forces the reference's.
        """
        now = self._clock.stop()
        try:
            times = self._step.setdefault("token_s", [])
            token, count = self.recorder.token(token, logits, self._index, len(times))
            times.append(max(now - self._began, 0.0))
            self._step["tokens"] = self._step.get("tokens", 0) + count
            self._output_at(now)
            return token
        finally:
            self._clock.start()

    def tokenizer(self, tokenizer: Any) -> None:
        """Lets pages show tokens as text. Takes anything with a `decode(ids)` method."""
        self.recorder.tokenizer = tokenizer

    def requests(self, count: int) -> None:
        """Says how many requests this step served, if not one."""
        self._step["requests"] = int(count)

    def tensor(self, name: str, x: Any) -> None:
        """Takes a tensor to compare with the baseline's."""
        self._untimed(self.recorder.tensor, str(name), x)

    def file(self, name: str, path: str | os.PathLike[str]) -> None:
        """Takes a file to compare with the baseline's: as frames, as a tensor (`.npy`), or else byte for byte."""
        self._untimed(self.recorder.file, str(name), Path(path))

    def metric(self, name: str, x: Any) -> None:
        """Takes a score of your own: one number, or a list with one for each frame."""
        values = self._untimed(getattr(x, "tolist", lambda: x))
        values = values if isinstance(values, (list, tuple)) else [values]
        self.recorder.scores.setdefault(str(name), []).extend(map(float, values))

    def pin(self, name: str, x: T) -> T:
        """Returns the baseline's value to candidates that list the name under `pins`, and `x` to all others."""
        return self._untimed(self.recorder.pin, name, x) if name in self._job.pins else x

    def mark(self, name: str) -> None:
        """`window`: the cache is full, from this step on. `reset`: the state is reset, and the first inputs follow."""
        if name not in ("window", "reset"):
            raise ValueError(f"probe.mark got {name!r}; use 'window' or 'reset'")
        if name == "reset":
            self.recorder.resets.append(self.recorder.position())
        elif self._marks and self._marks[-1][0] == name:
            return
        elif self.recorder.window is None:
            self.recorder.window = self.recorder.position()
        self._marks.append((name, max(self._index, 0)))

    def presented(self, frame_id: int) -> None:
        """Timestamps the display of a frame, from any thread. Ids count the frames given to `frames`, from 0."""
        self._presented.append((int(frame_id), self._clock.read(), self._index))

    def resolved(self, **settings: Any) -> None:
        """Records what really took effect. A changed setting that resolves to the baseline's value did not."""
        self._resolved.update(facts.plain(settings))

    @property
    def steps_done(self) -> int:
        return len(self._steps)

    def _untimed(self, work: Callable[..., T], *arguments: Any) -> T:
        self._clock.stop()
        try:
            return work(*arguments)
        finally:
            self._clock.start()

    def _output_at(self, now: float) -> None:
        self._facts.setdefault("first_output_s", now - self._launched)

    def _wait_for_turn(self, turns: Turns) -> int:
        recent = [step["seconds"] for step in self._steps[-5:]]
        return turns.wait(
            {
                "step_s": sorted(recent)[len(recent) // 2] if recent else None,
                "rss_bytes": self._facts["load_rss_bytes"],
                "gpu": self._devices.in_use,
                "presents": bool(self._presented),
            }
        )

    def _phase(self, index: int) -> str:
        """The cache fills from the start, and again from a reset, until the next `window` mark."""
        if index < self._job.warmup:
            return "warmup"
        past = [name for name, step in self._marks if step <= index]
        filling = past[-1:] != ["window"] and [name for name, step in self._marks if step > index][:1] == ["window"]
        return "fill" if filling else "steady"

    def _deliveries(self) -> Iterator[dict[str, Any]]:
        """Display runs on its own thread, which does not stop with our clock, so these are wall-clock times."""
        for frame, at, step in sorted(self._presented, key=lambda shown: shown[1]):
            chunk = bisect.bisect_right(self._handed_over, frame, key=lambda entry: entry[0])
            queue_s = max(at - self._handed_over[chunk][1], 0.0) if chunk < len(self._handed_over) else None
            yield {"at_s": at - self._launched, "step": step, "frame": frame, "queue_s": queue_s}

    def measurements(self) -> dict[str, Any]:
        """The fields of this run's record."""
        run = dict(self._facts)
        if self._presented:
            run["first_output_s"] = self._presented[0][1] - self._launched
        elif self._steps:
            run.setdefault("first_output_s", run["startup_s"] + self._steps[0]["seconds"])
        marks: dict[str, list[int]] = {}
        for name, step in self._marks:
            marks.setdefault(name, []).append(step)
        return {
            **run,
            "steps": [{**step, "phase": self._phase(index)} for index, step in enumerate(self._steps)],
            "produced": self._produced,
            "presented": list(self._deliveries()),
            "marks": marks,
            "resolved": self._resolved,
            "pinned": [name for name, always in self.recorder.pinned.items() if always],
        }
