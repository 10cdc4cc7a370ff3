"""Hands one process of each variant on from case to case."""

import contextlib

from harness.runner.process.launches import Launch
from harness.runner.process.reports import Ending
from harness.runner.process.turns import Running, Start
from harness.runner.progress import Progress


class Leg:
    """One run in such a process. Closing it leaves the process alone."""

    def __init__(self, worker: Running) -> None:
        self.wait, self.go, self.follow, self._worker = worker.wait, worker.go, worker.follow, worker

    @property
    def ending(self) -> Ending | None:
        return self._worker.ending

    @property
    def step_s(self) -> float | None:
        return self._worker.step_s

    @property
    def position(self) -> float:
        return self._worker.position

    def close(self) -> None:
        pass


class Relay(contextlib.ExitStack):
    """Stands in for `start`. Each variant's runs must come in the order of the cases, and end at its first failure."""

    def __init__(self, start: Start, cases: list[str]) -> None:
        super().__init__()
        self._start, self._last = start, cases[-1]
        self._workers: dict[str, Running] = {}

    def __call__(self, launch: Launch, progress: Progress) -> Running:
        name = launch.key.variant
        launch.job.stays, launch.job.follows = launch.key.case != self._last, name in self._workers
        if launch.job.follows:
            self._workers[name].follow(launch)
        else:
            self._workers[name] = self.enter_context(contextlib.closing(self._start(launch, progress)))
        return Leg(self._workers[name])
