"""The one clock. It waits for devices before a reading, and can stop while the probe does its own work."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from .device import Devices


class Clock:
    def __init__(self, devices: Devices, read: Callable[[], float] = time.perf_counter) -> None:
        self.devices = devices
        self.read = read
        self.skipped_s = 0.0
        self.owner = threading.get_ident()
        self._stopped_at: float | None = None

    def stop(self) -> float:
        """Returns the time. Only the thread that runs the steps stops the clock: the others run beside it."""
        if threading.get_ident() != self.owner:
            return (self._stopped_at or self.read()) - self.skipped_s
        self.devices.wait()
        self._stopped_at = self.read()
        return self._stopped_at - self.skipped_s

    def start(self) -> None:
        """Goes on from the time that `stop` returned."""
        if self._stopped_at is not None and threading.get_ident() == self.owner:
            self.devices.wait()
            stopped_at, self._stopped_at = self._stopped_at, None
            self.skipped_s += self.read() - stopped_at
