"""Times the named parts of a step. On a GPU it uses events, so that a stage never stalls the pipeline."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

from ..report import Step
from .clock import Clock, Moment, when

OPEN: ContextVar[str] = ContextVar("stage", default="")
"""The stage that this thread or task is in."""


class Stages:
    def __init__(self, clock: Clock, on_exit: Callable[[float], None]) -> None:
        self.clock = clock
        self.step = Step()
        """The one under way."""
        self._on_exit = on_exit
        self._queued: list[tuple[Step, str, Moment, Moment]] = []

    def add(self, path: str, began: Moment, ended: Moment) -> None:
        if isinstance(began, float) and isinstance(ended, float):
            seconds = self.step.stages_s
            seconds[path] = seconds.get(path, 0.0) + ended - began
            self._on_exit(ended)
        else:
            self._queued.append((self.step, path, began, ended))
            self._on_exit(self.clock.now())

    def finish(self) -> None:
        """Adds the stages that devices timed. The devices must have finished."""
        for step, path, began, ended in self._queued:
            step.stages_s[path] = step.stages_s.get(path, 0.0) + when(ended) - when(began)
        self._queued.clear()


class Stage:
    __slots__ = ("_began", "_name", "_outer", "_path", "_stages")

    def __init__(self, stages: Stages, name: str) -> None:
        self._stages, self._name = stages, name

    def __enter__(self) -> None:
        self._outer = outer = OPEN.get()
        self._path = f"{outer}/{self._name}" if outer else str(self._name)
        OPEN.set(self._path)
        self._began = self._stages.clock.mark()

    def __exit__(self, *_: object) -> None:
        ended = self._stages.clock.mark()
        OPEN.set(self._outer)
        self._stages.add(self._path, self._began, ended)
