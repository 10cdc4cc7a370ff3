"""One round of one case: the variants take turns, or run one at a time."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Protocol

from harness.measure.launches import Launch
from harness.measure.reports import Ending
from harness.records.manifest import BASELINE

TURN_S = 0.05
"""Drift hits all variants alike only if turns are short. Half a second more than doubled the spread of ratios."""


class Progress(Protocol):
    def __call__(self, share: float | None = None, doing: str = "") -> None:
        """Reports the share of the current piece of work that is done. Without one, only that time passes."""


class Running(Protocol):
    """A run that has been started. Tests put a scripted one in the place of a process."""

    ending: Ending | None
    step_s: float | None
    """What its last steps took."""

    def wait(self) -> None:
        """Returns when it waits for a turn, or has ended."""

    def go(self, until: int) -> None: ...

    def close(self) -> None:
        """Ends it and all that it started."""


Start = Callable[[Launch, Progress], Running]


def run_alone(launch: Launch, progress: Progress, start: Start) -> Ending:
    with contextlib.closing(start(launch, progress)) as worker:
        worker.wait()
        while not worker.ending:
            worker.go(launch.job.all_steps + 1)
            worker.wait()
    return worker.ending


def baseline_broke(ending: Ending | None) -> bool:
    return bool(ending and ending.run.variant == BASELINE and ending.run.outcome not in ("ok", "out-of-memory"))


def take_turns(launches: Sequence[Launch], progress: Progress, start: Start) -> list[Ending]:
    """One that ends early costs the others nothing, unless it is the baseline."""
    number, job = launches[0].key.round, launches[0].job
    with contextlib.ExitStack() as stack:
        workers: list[Running] = []
        # One at a time, so that start-up is timed alone; in both orders, so that no end gains from the disk cache.
        for index, launch in enumerate(launches[::-1] if number % 2 else launches):
            progress(index / len(launches) / 2, f"starting {launch.key.variant}")
            workers.append(worker := stack.enter_context(contextlib.closing(start(launch, progress))))
            worker.wait()
            if worker.ending and baseline_broke(worker.ending):
                return [worker.ending]
        if number % 2:
            workers.reverse()

        step, turn = job.warmup, number
        while alive := [worker for worker in workers if not worker.ending]:
            steps = math.ceil(TURN_S / max(alive[0].step_s or TURN_S, 1e-7))
            # The turn past the last step is for tearing down.
            step = min(step + steps, job.all_steps) if step < job.all_steps else step + 1
            for worker in alive[::-1] if turn % 2 else alive:
                worker.go(step)
                worker.wait()
                if worker.ending and baseline_broke(worker.ending):
                    return [worker.ending]
            turn += 1
            progress(0.5 + min((step - job.warmup) / job.steps, 1) / 2, "taking turns")
    return [worker.ending for worker in workers if worker.ending]
