"""One round of one case: the variants are interleaved, and take turns, or they run one after another."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Protocol

from harness.present import wording
from harness.records.manifest import BASELINE
from harness.runner.process.launches import Launch
from harness.runner.process.reports import Ending
from harness.runner.progress import Progress, steps_done

TURN_S = 0.05
"""Drift hits all variants alike only if turns are short."""


class Running(Protocol):
    """A run that has been started. Tests put a scripted one in the place of a process."""

    @property
    def ending(self) -> Ending | None: ...

    @property
    def step_s(self) -> float | None:
        """What its last steps took."""

    @property
    def position(self) -> float: ...

    def wait(self) -> None:
        """Returns when it waits for a turn, or has ended."""

    def go(self, until: float) -> None: ...

    def follow(self, launch: Launch) -> None:
        """Begins another run in the same process, once one that `stays` has ended well."""

    def close(self) -> None:
        """Ends it and all that it started."""


Start = Callable[[Launch, Progress], Running]


def run_alone(launch: Launch, progress: Progress, start: Start) -> Ending:
    progress(doing=f"{launch.key.variant} is loading")
    with contextlib.closing(start(launch, progress)) as worker:
        worker.wait()
        while not worker.ending:
            worker.go(launch.job.all_steps + 1)
            worker.wait()
    return worker.ending


def baseline_broke(ending: Ending | None) -> bool:
    return bool(ending and ending.run.variant == BASELINE and ending.run.outcome not in ("ok", "out-of-memory"))


def _end_of_turn(position: float, step_s: float | None, share: float, all_steps: int) -> float:
    """The turn past the last step is for tearing down."""
    if position >= all_steps:
        return all_steps + 1
    if share < 1:
        return min(position + share, math.floor(position) + 1)
    return min(position + math.ceil(TURN_S / max(step_s or TURN_S, 1e-7)), all_steps)


def _lag(step_s: float | None, pace_s: float | None) -> int:
    """The steps by which a faster variant may fall behind, so that its turns are fewer and longer.

    A process wakes with cold caches and sleeping threads, and that must weigh no more on short steps than on long
    ones. The order of turns alternates, so the others run for two turns on end.
    """
    return max(int(2 * TURN_S * (1 / step_s - 1 / pace_s)), 0) if step_s and pace_s else 0


def take_turns(launches: Sequence[Launch], progress: Progress, start: Start, share: float = 1) -> list[Ending]:
    """A turn is that share of a step or, with 1, whole steps. One that ends early costs the others nothing."""
    number, job = launches[0].key.round, launches[0].job
    with contextlib.ExitStack() as stack:
        workers: list[Running] = []
        # One at a time, so that start-up is timed alone; in both orders, so that no end gains from the disk cache.
        for launch in launches[::-1] if number % 2 else launches:
            progress(f"{launch.key.variant} is loading")
            workers.append(worker := stack.enter_context(contextlib.closing(start(launch, progress))))
            worker.wait()
            if worker.ending and baseline_broke(worker.ending):
                return [worker.ending]
        if number % 2:
            workers.reverse()

        names, turn = wording.listing([launch.key.variant for launch in launches], 3), number
        while alive := [worker for worker in workers if not worker.ending]:
            pace_s = alive[0].step_s
            lags = {worker: _lag(worker.step_s, pace_s) for worker in alive}
            position = min(worker.position + lags[worker] for worker in alive)
            if share < 1 and position % 1 == 0:  # each step starts with the other end, however many turns it has
                turn = number + int(position) - job.warmup
            until = _end_of_turn(position, pace_s, share, job.all_steps)
            progress(f"interleaving {names}", steps_done(int(position), job.all_steps))
            for worker in alive[::-1] if turn % 2 else alive:
                if worker.position + (lags[worker] if until < job.all_steps else 0) < until:
                    worker.go(until)
                    worker.wait()
                if worker.ending and baseline_broke(worker.ending):
                    return [worker.ending]
            turn += 1
    return [worker.ending for worker in workers if worker.ending]
