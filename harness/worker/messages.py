"""All that a worker and the harness say to each other. A message is one line of JSON on a pipe."""

from __future__ import annotations

import json
import os
from typing import NamedTuple, Protocol, get_args

from .job import Job


class Progress(NamedTuple):
    """It has just finished a step, a stage or an output."""

    steps_done: int
    all_steps: int


class WarmedUp(NamedTuple):
    """The measured steps come next."""


class LoopEnded(NamedTuple):
    """Its last step is over."""


class Waiting(NamedTuple):
    """Its turn is over, or its last step. It does nothing until it hears `Go`."""

    step_s: float | None
    position: float
    """How many steps it has done, with the share of the one that it is in."""


class Reported(NamedTuple):
    """Its report is written. Only exiting is left."""


class Staying(NamedTuple):
    """After its report, in place of exiting. It does nothing until it hears `Next`."""


class TornDown(NamedTuple):
    """How long the workload's threads and exit handlers worked after it had returned."""

    seconds: float


class StorageFailed(NamedTuple):
    """The disk would not take our own files. That is no fault of the variant's."""

    cause: str


class Go(NamedTuple):
    """From the harness."""

    until: float
    """The position from which to wait again."""


class Next(NamedTuple):
    """From the harness."""

    job_file: str


Message = Progress | WarmedUp | LoopEnded | Waiting | Reported | Staying | TornDown | StorageFailed | Go | Next
KINDS = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, message._asdict()]).encode() + b"\n"


def decode(line: bytes) -> Message:
    kind, fields = json.loads(line)
    message: Message = KINDS[kind](**fields)
    return message


class Channel(Protocol):
    def send(self, message: Message) -> None: ...

    def ask(self, message: Waiting) -> Go: ...


class Pipes:
    """The worker's end. A line is short enough to be written whole, so ranks can share one pipe."""

    def __init__(self, job: Job) -> None:
        self._messages = os.open(job.messages_path, os.O_WRONLY)
        self._orders = os.open(job.orders_path, os.O_RDONLY)

    def send(self, message: Message) -> None:
        os.write(self._messages, encode(message))

    def _answer(self, message: Message) -> Message:
        self.send(message)
        line = os.read(self._orders, 2**16)
        if not line:  # the harness is gone
            os._exit(1)
        return decode(line)

    def ask(self, message: Waiting) -> Go:
        answer = self._answer(message)
        assert isinstance(answer, Go)
        return answer

    def next_job(self) -> str:
        answer = self._answer(Staying())
        assert isinstance(answer, Next)
        return answer.job_file


class Unheard:
    """For a run in the foreground."""

    def send(self, message: Message) -> None:
        pass

    def ask(self, message: Waiting) -> Go:
        return Go(until=-1)
