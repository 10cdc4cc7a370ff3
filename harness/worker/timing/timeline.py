"""When things happened in a run. While the steps run it only takes notes, and it works out the times afterwards."""

from __future__ import annotations

import bisect
import time
from dataclasses import dataclass, field

from ..report import Chunk, Delivery, Run, Step
from .clock import Moment, when


def _ns(seconds: float) -> float:
    """Digits below the clock's resolution would double a record's size."""
    return max(round(seconds, 9), 0.0)


@dataclass
class Handover:
    """One call of `probe.frames`."""

    ready: Moment
    step: int
    count: int
    frames_so_far: int
    wall: float = field(default_factory=lambda: time.perf_counter())


@dataclass
class Timeline:
    launched: float
    warmup: int
    calls: int = 1
    boundaries: list[float] = field(default_factory=list)
    """Each step ends where the next begins, so no time falls between them."""
    tokens: list[tuple[int, Moment]] = field(default_factory=list)
    handovers: list[Handover] = field(default_factory=list)
    chunks: list[tuple[Moment, Chunk]] = field(default_factory=list)
    shown: list[tuple[float, int, int]] = field(default_factory=list)
    """Time, frame and step. A display does not stop with our clock, so these times are the wall clock's."""
    marks: list[tuple[str, int]] = field(default_factory=list)

    def fill_in(self, run: Run) -> None:
        if self.boundaries:
            run.startup_s = _ns(self.boundaries[0] - self.launched)
        for index, step in enumerate(run.steps):
            self._finish_step(index, step)
        for index, moment in self.tokens:
            if 0 <= index < len(run.steps):
                run.steps[index].token_s.append(_ns(when(moment) - self.boundaries[index]))
        for moment, chunk in self.chunks:
            if 0 <= chunk.step < len(run.steps):
                chunk.at_s = _ns(when(moment) - self.boundaries[chunk.step])
                run.chunks.append(chunk)
        latest_s = 0.0
        for handover in self.handovers:
            latest_s = max(_ns(when(handover.ready) - self.launched), latest_s)
            run.produced.append(Delivery(latest_s, handover.step, handover.count))
        run.presented = [self._presentation(*shown) for shown in sorted(self.shown)]
        run.first_output_s = self._first_output_s(run)
        for name, step_index in self.marks:
            run.marks.setdefault(name, []).append(step_index)

    def _finish_step(self, index: int, step: Step) -> None:
        step.seconds = _ns(self.boundaries[index + 1] - self.boundaries[index]) / self.calls
        step.stages_s = {name: _ns(seconds) for name, seconds in step.stages_s.items()}
        step.phase = self._phase(index)

    def _phase(self, index: int) -> str:
        """The cache fills from the start, and again from a reset, until the next `window` mark."""
        if index < self.warmup:
            return "warmup"
        earlier = [name for name, step in self.marks if step <= index]
        later = [name for name, step in self.marks if step > index]
        return "fill" if earlier[-1:] != ["window"] and later[:1] == ["window"] else "steady"

    def _presentation(self, at: float, frame: int, step: int) -> Delivery:
        chunk = bisect.bisect_right(self.handovers, frame, key=lambda handover: handover.frames_so_far)
        queue_s = _ns(at - self.handovers[chunk].wall) if chunk < len(self.handovers) else None
        return Delivery(_ns(at - self.launched), step, frame=frame, queue_s=queue_s)

    def _first_output_s(self, run: Run) -> float | None:
        if run.presented:
            return run.presented[0].at_s
        times = [delivery.at_s for delivery in run.produced[:1]]
        times += [_ns(when(moment) - self.launched) for _, moment in self.tokens[:1]]
        times += [_ns(when(moment) - self.launched) for moment, _ in self.chunks[:1]]
        if not times and run.steps:
            return _ns(self.boundaries[1] - self.launched)
        return min(times, default=None)
