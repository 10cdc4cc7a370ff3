"""Sends streamed requests. While a load is on it only notes when bytes came, and it reads them afterwards."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from ..prompts import Prompt
from .stream import Block, Stream, message_of, read_stream

LIKELIEST = 5
MOST_REPLY_BYTES = 64 * 2**20
TICK_S = 0.05


class Hung(RuntimeError):
    outcome = "hung"


@dataclass
class Exchange:
    prompt: int
    due: float
    sent: float = 0
    blocks: list[Block] = field(default_factory=list)
    status: int = 0
    error: str = ""

    def read(self) -> Stream:
        if self.error:
            return Stream(error=self.error)
        if self.status != 200:
            said = message_of(b"".join(block for _, block in self.blocks).decode(errors="replace"))
            return Stream(error=f"HTTP {self.status}: {said}".rstrip(": "))
        return read_stream(self.blocks)


@dataclass
class Strain:
    """Of the client, during one load."""

    cpu_share: float = 0
    lag_s: float = 0
    """How late it woke, nine times in ten."""


class Client:
    def __init__(self, session: aiohttp.ClientSession, url: str, chat: bool, alive: Callable[[], None]) -> None:
        self._session, self._chat, self._alive = session, chat, alive
        self._url = f"{url}/v1/chat/completions" if chat else f"{url}/v1/completions"
        self.fields: dict[str, Any] = {}
        """Of every request."""

    def asking_for_probabilities(self) -> dict[str, Any]:
        return {"logprobs": True, "top_logprobs": LIKELIEST} if self._chat else {"logprobs": LIKELIEST}

    def _body(self, prompt: Prompt) -> bytes:
        if self._chat:
            given: dict[str, Any] = {
                "messages": [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            }
        else:
            given = {"prompt": prompt if isinstance(prompt, str) else "\n\n".join(turn["content"] for turn in prompt)}
        return json.dumps({**self.fields, **given}).encode()

    async def _send(self, number: int, body: bytes, due: float) -> Exchange:
        exchange, clock = Exchange(number, due, time.perf_counter()), time.perf_counter
        try:
            async with self._session.post(self._url, data=body, allow_redirects=False) as response:
                exchange.status, content = response.status, response.content
                while block := await content.readany():
                    exchange.blocks.append((clock(), block))
                    if content.total_bytes > MOST_REPLY_BYTES:
                        exchange.error = f"the reply is over {MOST_REPLY_BYTES >> 20} MiB"
                        break
                    if b"\ndata: [DONE]" in b"\n" + block[-24:]:  # some servers keep the connection open
                        break
        except asyncio.TimeoutError:
            silence_s = self._session.timeout.sock_read
            raise Hung(f"the server sent nothing for {silence_s:g} s; raise `timeout_s` if it was only slow") from None
        except aiohttp.ClientConnectorError as error:
            exchange.error = f"the server could not be reached ({error.strerror})"
        except (aiohttp.ClientError, OSError):
            exchange.error = "the connection broke before the reply ended"
        self._alive()
        return exchange

    async def at_concurrency(self, prompts: dict[int, Prompt], concurrency: int) -> list[Exchange]:
        """A request is due when a place comes free."""
        waiting = iter([(number, self._body(prompt)) for number, prompt in prompts.items()])
        done = []

        async def user() -> None:
            for number, body in waiting:
                done.append(await self._send(number, body, time.perf_counter()))

        await asyncio.gather(*(user() for _ in range(concurrency)))
        return sorted(done, key=lambda exchange: exchange.prompt)

    async def at_times(self, prompts: dict[int, Prompt], arrivals_s: Sequence[float]) -> list[Exchange]:
        """Each request is due at its time, however many are still under way."""
        bodies = [(number, self._body(prompt)) for number, prompt in prompts.items()]
        began, sending = time.perf_counter(), []
        for (number, body), arrival_s in zip(bodies, arrivals_s, strict=True):
            await asyncio.sleep(began + arrival_s - time.perf_counter())
            sending.append(asyncio.ensure_future(self._send(number, body, began + arrival_s)))
        return list(await asyncio.gather(*sending))


def poisson_arrivals_s(rate: float, count: int, seed: str) -> list[float]:
    """Given their number, Poisson arrivals are uniform over their span. That is fixed, so the rate is as asked."""
    chance, span_s = random.Random(seed), (count - 1) / rate
    return [0.0, *sorted(chance.uniform(0, span_s) for _ in range(count - 2)), span_s][:count]


@contextlib.contextmanager
def watching_strain() -> Iterator[Strain]:
    strain, lags_s = Strain(), []

    async def tick() -> None:
        while True:
            due = time.perf_counter() + TICK_S
            await asyncio.sleep(TICK_S)
            lags_s.append(time.perf_counter() - due)

    timer = asyncio.ensure_future(tick())
    began, cpu_s = time.perf_counter(), time.process_time()
    gc.disable()  # a collection would show as the server's stall
    try:
        yield strain
    finally:
        gc.enable()
        timer.cancel()
        strain.cpu_share = (time.process_time() - cpu_s) / (time.perf_counter() - began)
        strain.lag_s = sorted(lags_s)[len(lags_s) * 9 // 10] if len(lags_s) > 10 else 0
