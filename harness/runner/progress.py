"""How far measuring has got, as the lines of a log."""

import math
import threading
import time
from collections.abc import Callable
from typing import Protocol, Self

SILENCE_S = 20


class Progress(Protocol):
    def __call__(self, doing: str = "", detail: str = "") -> None:
        """What goes on. With nothing, only time has passed."""


class Display(Progress, Protocol):
    def begin(self, title: str) -> None:
        """A piece of work starts."""

    def expect(self, least_s: float, most_s: float) -> None:
        """How long the rest will take."""

    def say(self, message: str) -> None: ...


def steps_done(steps: int, all_steps: int) -> str:
    return f"{steps:,} of {all_steps:,} steps done"


def clock(seconds: float) -> str:
    hours, minutes, rest = int(seconds) // 3600, int(seconds) // 60 % 60, int(seconds) % 60
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


class ProgressLog:
    """Says each change, and repeats itself when all has been silent for a while."""

    silence_s: float = SILENCE_S

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._began = self._shown = time.monotonic()
        self._title = self._doing = self._detail = ""
        self._earliest, self._latest = 0.0, math.inf
        """When it will end."""
        self._over = threading.Event()
        self._keeper = threading.Thread(target=self._break_silence, daemon=True)

    def __enter__(self) -> Self:
        self._keeper.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self._keeper.join()

    def _break_silence(self) -> None:
        while not self._over.wait(max(self._shown + self.silence_s - time.monotonic(), 0)):
            if time.monotonic() - self._shown >= self.silence_s:
                self._shown = time.monotonic()
                self._show()

    def begin(self, title: str) -> None:
        self._title, self._doing, self._detail = title, "", ""

    def expect(self, least_s: float, most_s: float) -> None:
        """The latest end only ever comes closer."""
        now = time.monotonic()
        self._latest = min(self._latest, now + most_s)
        self._earliest = min(now + least_s, self._latest)

    def __call__(self, doing: str = "", detail: str = "") -> None:
        changed = doing not in ("", self._doing)
        if doing:
            self._doing, self._detail = doing, detail
        if changed:
            self._shown = time.monotonic()
            self._show()

    def say(self, message: str) -> None:
        self._write(message)

    def _show(self) -> None:
        facts = "; ".join(filter(None, (self._detail, self._times())))
        self._write(f"{': '.join(filter(None, (self._title, self._doing))) or 'Starting'} ({facts})")

    def _times(self) -> str:
        now = time.monotonic()
        elapsed = f"{clock(now - self._began)} elapsed"
        if not now < self._latest < math.inf:
            return elapsed
        return f"{elapsed}, {clock(max(self._earliest - now, 0))} to {clock(self._latest - now)} remaining"


class BriefLog(ProgressLog):
    """For a notebook, whose lines stay: one for each piece of work, and one after a silence."""

    def begin(self, title: str) -> None:
        is_new = title != self._title
        super().begin(title)
        if is_new:
            self._shown = time.monotonic()
            self._show()

    def __call__(self, doing: str = "", detail: str = "") -> None:
        self._doing = doing or self._doing
        super().__call__(doing, detail)
