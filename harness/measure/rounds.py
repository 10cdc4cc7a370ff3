"""One round of one case: the variants take turns, or run one at a time."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Protocol

from harness.measure import machine
from harness.measure.process import Ending, Launch, Worker
from harness.records.manifest import BASELINE

TURN_S = 0.05
"""Drift hits all variants alike only if turns are short. Half a second more than doubled the spread of ratios."""
HEADROOM = 1.25


class Progress(Protocol):
    def __call__(self, share: float | None = None, doing: str = "") -> None:
        """Reports the share of the current piece of work that is done. Without one, only that time passes."""


class NeedsSolo(Exception):
    """These variants cannot take turns. The round in which that showed is void."""

    def __init__(self, names: Sequence[str], reason: str) -> None:
        self.names, self.reason = names, reason


def run_alone(launch: Launch, progress: Progress) -> Ending:
    worker = Worker(launch, progress)
    with contextlib.closing(worker):
        worker.wait()
    assert worker.ending
    return worker.ending


def baseline_broke(ending: Ending | None) -> bool:
    return bool(ending and ending.launch.key.variant == BASELINE and ending.outcome not in ("ok", "out-of-memory"))


def take_turns(launches: Sequence[Launch], progress: Progress, *, only_memory_sends_solo: bool) -> list[Ending]:
    """The baseline comes first in `launches`."""
    number, job = launches[0].key.round, launches[0].job
    with contextlib.ExitStack() as stack:
        workers: list[Worker] = []

        def act(worker: Worker, action: Callable[[], None]) -> bool:
            """False if the round cannot go on."""
            action()
            _check_can_take_turns(worker, alone=len(workers) == 1, only_memory_sends_solo=only_memory_sends_solo)
            return not baseline_broke(worker.ending)

        # One at a time, so that start-up is timed alone; in both orders, so that no end gains from the disk cache.
        order = list(reversed(launches) if number % 2 else launches)
        for index, launch in enumerate(order):
            largest = max((worker.state.get("rss_bytes", 0) for worker in workers), default=0)
            if not only_memory_sends_solo and not number and machine.free_memory_bytes() < largest * HEADROOM:
                raise NeedsSolo(
                    [rest.key.variant for rest in order[index:]], "There was not enough memory to take turns."
                )
            progress(index / len(order) / 2, f"starting {launch.key.variant}")
            workers.append(worker := Worker(launch, progress, takes_turns=True))
            stack.callback(worker.close)
            if not act(worker, worker.wait):
                return [worker.ending] if worker.ending else []
        workers = workers[::-1] if number % 2 else workers

        step, turn, last = job.warmup, number, job.warmup + job.steps
        while step <= last and (alive := [worker for worker in workers if not worker.ending]):
            step_s = alive[0].state["step_s"] or TURN_S
            # The turn past the last step is for tearing down.
            step = min(step + math.ceil(TURN_S / max(step_s, 1e-7)), last) if step < last else last + 1
            if turn % 2:  # in the first round the baseline always leads, so that its pins exist when they are asked for
                alive = alive[::-1] if number else [alive[0], *alive[:0:-1]]
            for worker in alive:
                if not act(worker, lambda: worker.run_until(step)):  # noqa: B023
                    return [worker.ending] if worker.ending else []
            turn += 1
            progress(0.5 + min((step - job.warmup) / job.steps, 1) / 2, "taking turns")
    return [worker.ending for worker in workers if worker.ending]


def _check_can_take_turns(worker: Worker, *, alone: bool, only_memory_sends_solo: bool) -> None:
    name = worker.launch.key.variant
    if worker.ending and worker.ending.outcome == "out-of-memory" and not alone:
        raise NeedsSolo([name], f"{name} ran out of memory in company.")
    reasons = {
        "gpu": "uses a GPU",
        "presents": "presents frames",
        "background": "keeps working while it waits for its turn",
    }
    for fact, reason in reasons.items():
        if worker.state.get(fact) and not only_memory_sends_solo:
            raise NeedsSolo([name], f"{name} {reason}.")
    if worker.ending and worker.state.get("background"):
        warning = "It kept working while it waited for its turn, so its times are too low. Use `mode: solo`."
        worker.ending.run.setdefault("warnings", []).append(warning)
