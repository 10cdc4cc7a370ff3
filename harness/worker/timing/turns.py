"""Where a run waits for the others: between steps and, in long ones, at a token or at the end of a stage."""

from __future__ import annotations

import threading
from collections.abc import Callable

from ..job import Job
from ..messages import Channel, Waiting
from .background import Background
from .clock import Clock

LEAST_TURN_S = 0.02
"""Within a step. Each turn begins with cold processor caches, which would tell on a much faster candidate."""


class Turns:
    def __init__(self, job: Job, clock: Clock, channel: Channel, step_s: Callable[[], float | None]) -> None:
        self._job, self._clock, self._channel, self._step_s = job, clock, channel, step_s
        self._background = Background()
        self._until: float = job.warmup
        self._began = 0.0
        self._step = -1
        self._points = 0
        """Passed in this step."""
        self._points_by_step: list[int] = []

    def begin_step(self, index: int) -> None:
        if self._job.check and index > self._job.warmup:
            self._points_by_step.append(self._points)
        self._step, self._points = index, 0
        if self._job.takes_turns and index >= self._until and not self._is_early():
            self._wait(index)

    def _is_early(self) -> bool:
        """Cases that share a launch are many, so their turns must outweigh the wait for spinning threads."""
        is_shared = self._job.stays or self._job.follows
        return is_shared and self._clock.now() - self._began < 2 * self._background.settled_s

    def reach_pause_point(self, now: float) -> None:
        """A position is counted, not timed, so that all variants do the same part of a step close together."""
        if threading.get_ident() != self._clock.owner:
            return
        self._points += 1
        if self._points < self._job.pause_points and self._job.warmup <= self._step < self._job.all_steps:
            position = self._step + self._points / self._job.pause_points
            if position >= self._until and now - self._began >= LEAST_TURN_S:
                self._wait(position)

    def usual_pause_points(self) -> int:
        return sorted(self._points_by_step)[len(self._points_by_step) // 2] if self._points_by_step else 0

    def _wait(self, position: float) -> None:
        with self._clock.stopped(), self._background.watched():
            self._until = self._channel.ask(Waiting(self._step_s(), position)).until
        self._began = self._clock.now()

    def end(self) -> bool:
        """Waits a last time. Returns whether the workload works on while it waits, or would."""
        self._points_by_step.append(self._points)
        self._step = self._job.all_steps
        if self._job.takes_turns:
            self._wait(self._step)
            return self._background.works_while_waiting
        with self._clock.stopped():
            works = self._job.check and self._background.would_work_while_waiting(self._step_s() or 0)
            self._channel.ask(Waiting(self._step_s(), self._step))
        return works
