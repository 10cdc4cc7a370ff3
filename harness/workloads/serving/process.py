"""Starts a server, waits until it is ready, and stops it. Whatever it leaves running, the supervisor kills."""

from __future__ import annotations

import asyncio
import contextlib
import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import aiohttp

from ..placeholders import fill, fill_words
from .client import Hung
from .container import with_cleanup

STOP_S = 5
POLL_S = 0.02


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class Server:
    def __init__(self, command: list[str], url: str, settings: dict[str, Any], scratch: Path) -> None:
        self.port = _free_port() if command else 0
        self.url = fill(url, settings).rstrip("/").removesuffix("/v1") if url else f"http://127.0.0.1:{self.port}"
        self._words = with_cleanup(fill_words(command, {**settings, "port": self.port}), scratch)
        self._process: subprocess.Popen[bytes] | None = None
        self._is_the_server = False
        self.began = time.perf_counter()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self.began = time.perf_counter()
        try:
            self._process = subprocess.Popen(self._words) if self._words else None
        except OSError as error:
            raise RuntimeError(f"{self._words[0]} could not be started ({error.strerror}); check the PATH") from None
        try:
            yield
        finally:
            if self._process:
                self._process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(STOP_S)

    def require_alive(self, when: str, *, within_s: float = 0) -> None:
        """Until it is ready, a launcher that exits with 0 may have left the server to start."""
        if not self._process:
            return
        with contextlib.suppress(subprocess.TimeoutExpired):
            if (code := self._process.wait(within_s)) or self._is_the_server:
                ending = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
                raise RuntimeError(f"the server {ending} {when}") from subprocess.CalledProcessError(code, self._words)

    async def until_ready(self, session: aiohttp.ClientSession, path: str, limit_s: float) -> float:
        """Returns how long that took."""
        last = "nothing listens there"
        while (waited_s := time.perf_counter() - self.began) < limit_s:
            self.require_alive("before it was ready")
            patience_s = min(limit_s - waited_s, 30)
            try:
                patience = aiohttp.ClientTimeout(total=patience_s)
                async with session.get(self.url + path, allow_redirects=False, timeout=patience) as response:
                    if response.status == 200:
                        self._is_the_server = bool(self._process and self._process.poll() is None)
                        return time.perf_counter() - self.began
                    if response.status == 404:
                        raise RuntimeError(f"the server has no {path}; correct `ready`, and give any `url` no path")
                    last = f"it answers HTTP {response.status}"
                    if response.status in (401, 403):
                        raise RuntimeError(f"the server refuses {path} ({last}); put its key in the variable `key_env`")
            except asyncio.TimeoutError:
                if patience_s > min(1, limit_s / 2):  # the last try may have had no time at all
                    last = "it does not answer"
            except (aiohttp.ClientError, OSError):
                if not self._process:
                    raise RuntimeError(f"no server can be reached at {self.url}; start it, or correct `url`") from None
            await asyncio.sleep(max(POLL_S, waited_s / 100))
        raise Hung(
            f"the server was not ready at {path} after {limit_s:g} s ({last}); check `ready`, or raise `timeout_s`"
        )
