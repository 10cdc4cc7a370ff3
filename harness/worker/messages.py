"""All that a worker and the harness say to each other. A message is one line of JSON on a pipe."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from typing import Protocol, get_args

from .job import Job


@dataclass(frozen=True)
class Progress:
    """It has just finished a step, a stage or an output."""

    steps_done: int


@dataclass(frozen=True)
class WarmedUp:
    """The measured steps come next."""


@dataclass(frozen=True)
class Waiting:
    """Its turn is over, or its last step. It does nothing until it hears `Go`."""

    step_s: float | None


@dataclass(frozen=True)
class Reported:
    """Its report is written. Only exiting is left."""


@dataclass(frozen=True)
class Joined:
    """How long the threads that the workload left behind went on working."""

    seconds: float


@dataclass(frozen=True)
class StorageFailed:
    """The disk would not take our own files. That is no fault of the variant's."""

    cause: str


@dataclass(frozen=True)
class Go:
    """From the harness."""

    until: int
    """The step before which to wait again."""


Message = Progress | WarmedUp | Waiting | Reported | Joined | StorageFailed | Go
KINDS = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return json.dumps([type(message).__name__, vars(message)]).encode() + b"\n"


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

    def ask(self, message: Waiting) -> Go:
        self.send(message)
        line = os.read(self._orders, 4096)
        if not line:  # the harness is gone
            os._exit(1)
        answer = decode(line)
        assert isinstance(answer, Go)
        return answer


class Unheard:
    """For a run in the foreground."""

    def send(self, message: Message) -> None:
        pass

    def ask(self, message: Waiting) -> Go:
        return Go(until=-1)
