"""Times the named parts of a step. On a GPU it uses events, so that a stage never stalls the pipeline."""

from __future__ import annotations

from threading import get_ident
from typing import Any

from .clock import Clock


class Stages:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.open: dict[int, str] = {}
        """For each thread, the stage that it is in."""
        self.seconds: dict[str, float] = {}
        self.events: list[tuple[str, Any, Any, float]] = []

    def clear(self) -> None:
        self.seconds, self.events = {}, []

    def collect(self) -> dict[str, float]:
        """This step's seconds by stage. The devices must have finished."""
        for path, began, ended, skipped_s in self.events:
            self.seconds[path] = self.seconds.get(path, 0.0) + max(began.elapsed_time(ended) / 1000 - skipped_s, 0.0)
        return self.seconds


class Stage:
    __slots__ = ("_began", "_event", "_name", "_outer", "_path", "_skipped_s", "_stages", "_thread")

    def __init__(self, stages: Stages, name: str) -> None:
        self._stages, self._name = stages, name

    def __enter__(self) -> None:
        stages = self._stages
        clock = stages.clock
        self._thread = thread = get_ident()
        self._outer = outer = stages.open.get(thread, "")
        self._path = stages.open[thread] = f"{outer}/{self._name}" if outer else str(self._name)
        self._event = clock.devices.cuda and clock.devices.event()
        self._skipped_s = clock.skipped_s
        self._began = clock.read()

    def __exit__(self, *_: object) -> None:
        stages = self._stages
        clock = stages.clock
        elapsed_s = clock.read() - self._began
        skipped_s = clock.skipped_s - self._skipped_s if self._thread == clock.owner else 0.0
        stages.open[self._thread] = self._outer
        if self._event is not None and (ended := clock.devices.event()) is not None:
            stages.events.append((self._path, self._event, ended, skipped_s))
        else:
            stages.seconds[self._path] = stages.seconds.get(self._path, 0.0) + max(elapsed_s - skipped_s, 0.0)
