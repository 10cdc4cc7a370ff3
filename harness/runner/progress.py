"""How far measuring has got, as the lines of a log."""

import threading
import time
from collections.abc import Callable
from typing import Protocol, Self

SILENCE_S = 20


class Progress(Protocol):
    def __call__(self, share: float | None = None, doing: str = "", detail: str = "") -> None:
        """The share of the current piece of work that is done, and what goes on. With nothing, only time has passed."""


class Display(Progress, Protocol):
    def begin(self, title: str, runs: int, runs_left: int) -> None:
        """A piece of work starts that is worth this many runs. `runs_left` includes it.

        With none left, the pace so far says nothing about what follows.
        """

    def say(self, message: str) -> None: ...


def steps_done(steps: int, all_steps: int) -> str:
    return f"{steps:,} of {all_steps:,} steps done"


def _clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


class ProgressLog:
    """Says each change, and repeats itself when all has been silent for a while."""

    silence_s: float = SILENCE_S

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write
        self._began = self._paced_from = self._shown = time.monotonic()
        self._title = self._doing = self._detail = ""
        self._runs_done = self._runs = self._runs_left = 0
        self._share = 0.0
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

    def begin(self, title: str, runs: int, runs_left: int) -> None:
        self._runs_done += self._runs
        if not self._runs_left:
            self._paced_from, self._runs_done = time.monotonic(), 0
        self._title, self._runs, self._runs_left, self._share = title, runs, runs_left, 0.0
        self._doing = self._detail = ""

    def __call__(self, share: float | None = None, doing: str = "", detail: str = "") -> None:
        changed = doing not in ("", self._doing)
        if share is not None:
            self._share = share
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
        """With `rounds: auto`, what is left is up to the next interim analysis."""
        now = time.monotonic()
        elapsed_s, done = now - self._began, self._runs * self._share
        if not self._runs_left or not self._runs_done + done:
            return f"{_clock(elapsed_s)} elapsed"
        left_s = (now - self._paced_from) / (self._runs_done + done) * (self._runs_left - done)
        return f"{_clock(elapsed_s)} elapsed, about {_clock(left_s)} remaining"


class BriefLog(ProgressLog):
    """For a notebook, whose lines stay: one for each piece of work, and one after a silence."""

    def begin(self, title: str, runs: int, runs_left: int) -> None:
        is_new = title != self._title
        super().begin(title, runs, runs_left)
        if is_new:
            self._shown = time.monotonic()
            self._show()

    def __call__(self, share: float | None = None, doing: str = "", detail: str = "") -> None:
        self._doing = doing or self._doing
        super().__call__(share, doing, detail)
