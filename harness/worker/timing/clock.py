"""The one clock. It marks moments without waiting for devices, and works out later when the devices reached them."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .device import Devices


@dataclass
class Anchor:
    """An event on an idle device, and so one whose time is known."""

    event: Any = None
    at: float = 0


@dataclass
class Queued:
    """A moment that the host has reached, and devices may not have."""

    host: float
    events: list[tuple[Any, Anchor]]


Moment = float | Queued


def when(moment: Moment) -> float:
    """The time at which the host and the devices had all reached it."""
    if not isinstance(moment, Queued):
        return moment
    times = [moment.host]
    for event, anchor in moment.events:
        if anchor.event is not None:
            anchor.event.synchronize()
            times.append(anchor.at - event.elapsed_time(anchor.event) / 1000)
    return max(times)


class Clock:
    def __init__(self, devices: Devices) -> None:
        self.devices = devices
        self.owner = threading.get_ident()
        self.stopped_s = 0.0
        self._stopped_at: float | None = None
        self._anchors: dict[int, Anchor] = {}

    def now(self) -> float:
        return (self._stopped_at or time.perf_counter()) - self.stopped_s

    def settle(self) -> float:
        """Waits for the devices, and returns the time."""
        if self.devices.capturing:
            return self.now()
        anchors, self._anchors = self._anchors, {}
        self.devices.wait()
        for index, anchor in anchors.items():
            anchor.event, anchor.at = self.devices.event(index), self.now()
        return self.now()

    def mark(self) -> Moment:
        """When all that has been asked for so far is done."""
        if self.devices.mps:
            return self.settle()
        return self._queued(self.devices.in_use()) if self.devices.kind else self.now()

    def mark_output(self, value: Any) -> Moment:
        """When this value is ready."""
        index = self.devices.index_of(value)
        return self.now() if index is None else self._queued([index])

    def _queued(self, indexes: Iterable[int]) -> Moment:
        if self.devices.capturing:
            return self.now()
        events = [(self.devices.event(index), self._anchors.setdefault(index, Anchor())) for index in indexes]
        return Queued(self.now(), events)

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """Between turns, and while the accuracy run stores. It stops nothing else, so the time may be someone's gain.

        Only the thread that runs the steps stops the clock: the others run beside it.
        """
        if threading.get_ident() != self.owner:
            yield
            return
        self.settle()
        self._stopped_at = stopped_at = time.perf_counter()
        try:
            yield
        finally:
            self.devices.wait()
            self.stopped_s += time.perf_counter() - stopped_at
            self._stopped_at = None
