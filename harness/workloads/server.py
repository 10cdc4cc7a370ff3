"""One launch of a server: it is started, warmed up, put under each load in turn, and stopped."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import os
import resource
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from .command import run_step
from .prompts import read_questions
from .serving import ladder
from .serving.client import Client, Exchange, poisson_arrivals_s, watching_strain
from .serving.dialect import Dialect
from .serving.process import Server
from .serving.stream import Stream
from .serving.texts import Texts

WARM_UP = 10**7
"""The first number of the prompts that only warm up."""
ALONE, LOADED = "alone", "under load"
VERSIONS = {
    "llama.cpp": ("/props", "build_info"),
    "sglang": ("/get_server_info", "version"),
    "ollama": ("/api/version", "version"),
    "text-generation-inference": ("/info", "version"),
    "server": ("/version", "version"),  # vLLM's, which others have copied
}


@dataclass(frozen=True)
class Point:
    concurrency: int | None
    request_rate: float | None
    prompts: Sequence[int]

    @property
    def is_loaded(self) -> bool:
        return self.concurrency != 1


def _points(given: list[dict[str, Any]]) -> list[Point]:
    ends = itertools.accumulate(point["requests"] for point in given)
    return [
        Point(point.get("concurrency"), point.get("request_rate"), range(end - point["requests"], end))
        for point, end in zip(given, ends, strict=True)
    ]


def _further(points: list[Point], wanted: int) -> list[Point]:
    """What it takes to have so many replies alone, and as many under load."""
    start, further = sum(len(point.prompts) for point in points), []
    for model in (Point(1, None, range(0)), *[point for point in points if point.is_loaded][-1:]):
        have = sum(len(point.prompts) for point in points if point.is_loaded == model.is_loaded)
        further.append(Point(model.concurrency, model.request_rate, range(start, start + max(wanted - have, 0))))
        start += len(further[-1].prompts)
    return further


def _request(exchange: Exchange, stream: Stream, began: float) -> dict[str, Any]:
    request: dict[str, Any] = {"due_s": exchange.due - began, "sent_s": max(exchange.sent - exchange.due, 0)}
    last = exchange.blocks[-1][0] if exchange.blocks else exchange.sent
    request["seconds"] = max(stream.ended or last, *stream.times[-1:], exchange.due) - exchange.due
    if stream.error:
        return {**request, "error": stream.error}
    return {
        **request,
        "chunks_s": [round(max(at - exchange.due, 0), 6) for at in stream.times],
        "silent_s": [round(max(at - exchange.due, 0), 6) for at in stream.silent],
        "unsent_tokens": stream.unsent_tokens,
        "first_tokens": stream.first_tokens,
        "input_tokens": stream.input_tokens,
        "output_tokens": stream.length,
    }


class Launch:
    def __init__(self, probe: Any, server: Server, session: aiohttp.ClientSession, load: dict[str, Any]) -> None:
        self._probe, self._server, self._load = probe, server, load
        self._texts = Texts(
            load["prompts"], load["input_tokens"], load["shared_prefix_tokens"], load["seed"], load["salt"]
        )
        chat = load["api"] == "chat" if load["api"] else self._texts.are_conversations
        self._client = Client(session, server.url, chat, self._sign_of_life)
        self._to_its_end: dict[str, Any] = {}
        self._spare = itertools.count(WARM_UP)
        self.report: dict[str, Any] = {"points": [], "replies": {}, "answers": []}

    def _sign_of_life(self) -> None:
        with self._probe.stage("request"):
            pass

    def _prompts(self, numbers: Iterable[int]) -> dict[int, Any]:
        return {number: self._texts[number] for number in numbers}

    async def _try(self, fields: dict[str, Any]) -> Stream:
        self._client.fields = fields
        [exchange] = await self._client.at_concurrency(self._prompts([next(self._spare)]), 1)
        stream = exchange.read()
        self._server.require_alive("while it warmed up", within_s=0 if exchange.status else 1)
        if stream.times:
            self.report.setdefault("first_output_s", stream.times[0] - self._server.began)
        return stream

    async def warm_up(self, body: dict[str, Any], concurrency: int, *, with_probabilities: bool) -> None:
        dialect = Dialect(self._try, body, self._load["output_tokens"])
        await dialect.find()
        self._to_its_end = dialect.fields(to_its_end=True)
        if with_probabilities:
            await dialect.adopt(self._client.asking_for_probabilities())
        self._client.fields = dialect.fields()
        wave = self._prompts(itertools.islice(self._spare, max(concurrency, 2)))
        streams = [exchange.read() for exchange in await self._client.at_concurrency(wave, concurrency)]
        if all(stream.error for stream in streams):
            self._server.require_alive("while it warmed up", within_s=1)
            raise RuntimeError(f"every warm-up request failed ({streams[0].error})")

    async def apply(self, point: Point, *, keep: bool = True) -> dict[str, Any]:
        prompts = self._prompts(point.prompts)
        with watching_strain() as strain:
            if point.request_rate:
                seed = f"{self._load['seed']} {self._load['round']} {point.request_rate}"
                exchanges = await self._client.at_times(
                    prompts, poisson_arrivals_s(point.request_rate, len(prompts), seed)
                )
            else:
                exchanges = await self._client.at_concurrency(prompts, point.concurrency or 1)
        streams = [exchange.read() for exchange in exchanges]
        for stream in streams:
            if stream.at_length and not stream.output_tokens:
                stream.output_tokens = self._load["output_tokens"]
        self._server.require_alive("under load", within_s=0.5 if any(stream.error for stream in streams) else 0)
        if keep:
            self._keep_replies(LOADED if point.is_loaded else ALONE, exchanges, streams)
        began = min((exchange.due for exchange in exchanges), default=0)
        return {
            "requests": [_request(*pair, began) for pair in zip(exchanges, streams, strict=True)],
            "uncounted": any(not (stream.error or stream.output_tokens or stream.tokens) for stream in streams),
            **vars(strain),
        }

    async def find_loads(self) -> None:
        async def apply(concurrency: int) -> list[dict[str, Any]]:
            prompts = list(itertools.islice(self._spare, self._load["requests"] or max(16, 4 * concurrency)))
            return list((await self.apply(Point(concurrency, None, prompts), keep=False))["requests"])

        most = min(self._load["requests"] or ladder.MOST, ladder.MOST)
        self.report["held"] = await ladder.loads_held(apply, self._load["goal"], most)

    def _keep_replies(self, name: str, exchanges: list[Exchange], streams: list[Stream]) -> None:
        for exchange, stream in zip(exchanges, streams, strict=True):
            by_token = "".join(stream.tokens) == "".join(stream.chunks)
            reply = {
                "prompt": exchange.prompt,
                "pieces": stream.tokens if by_token else stream.chunks,
                "likeliest": stream.likeliest if by_token else [],
                "tokens": stream.length,
                "failed": bool(stream.error),
            }
            self.report["replies"].setdefault(name, []).append(reply)

    async def answer(self, file: str, concurrency: int) -> None:
        """The prompts that have a truth, as they are. Each reply ends where the model ends it."""
        questions = read_questions(Path(file))
        self._client.fields = self._to_its_end
        for exchange in await self._client.at_concurrency({n: q.prompt for n, q in questions.items()}, concurrency):
            stream, truth = exchange.read(), questions[exchange.prompt].truth
            reply = {"pieces": ["".join(stream.answer)], "tokens": stream.length, "truth": truth}
            self.report["answers"].append({"prompt": exchange.prompt, "failed": bool(stream.error), **reply})
        self.report["answers"].sort(key=lambda reply: reply["prompt"])
        self._server.require_alive("while it answered")

    async def noise_floor(self, points: list[Point], further: list[Point]) -> None:
        """Prompts that the baseline's first launch answered alone: a few alone again, and the rest under load."""
        alone = [number for point in points + further if not point.is_loaded for number in point.prompts]
        loaded = [point for point in points if point.is_loaded]
        again = len(alone) // 4 if loaded else len(alone)
        await self.apply(Point(1, None, alone[:again]))
        if loaded:
            await self.apply(Point(loaded[-1].concurrency, loaded[-1].request_rate, alone[again:]))


async def _model(session: aiohttp.ClientSession, url: str, preferred: str) -> str:
    """The study's, if the server lists it or lists nothing. Otherwise the first that it lists."""
    names = []
    with contextlib.suppress(aiohttp.ClientError, asyncio.TimeoutError, ValueError, LookupError, TypeError):
        async with session.get(f"{url}/v1/models", allow_redirects=False) as response:
            names = [str(entry["id"]) for entry in json.loads(await response.read())["data"]]
    return preferred if preferred in names or not names else names[0]


async def _version(session: aiohttp.ClientSession, url: str) -> dict[str, str]:
    """By the engine's name, if it is one that we know."""
    for engine, (path, key) in VERSIONS.items():
        with contextlib.suppress(aiohttp.ClientError, asyncio.TimeoutError, ValueError, LookupError, TypeError):
            async with session.get(url + path, allow_redirects=False, timeout=aiohttp.ClientTimeout(5)) as response:
                return {engine: str(json.loads(await response.read())[key])[:80]}
    return {}


def _session(key: str, *, timeout_s: float) -> aiohttp.ClientSession:
    """No connection is used twice: llama-server closes one after a stream, unannounced, which fails the next."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2**20), most))
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=True),
        headers={**headers, "Authorization": f"Bearer {key}"} if key else headers,
        timeout=aiohttp.ClientTimeout(sock_connect=timeout_s, sock_read=timeout_s),
    )


async def run(
    probe: Any,
    *,
    server: dict[str, Any],
    load: dict[str, Any],
    own_load: dict[str, Any] | None,
    settings: dict[str, Any],
    purpose: str,
    timeout_s: float,
    scratch: str,
) -> None:
    """`purpose` is `timed`, `check` or `floor`. The first step warms up, and the second is all the loads."""
    process = Server(server["server"], server["url"], settings, Path(scratch))
    key = os.environ.get(server["key_env"], "").strip()
    async with _session(key, timeout_s=timeout_s / 2) as session:
        launch, points = Launch(probe, process, session, load), _points(load["points"])
        further = _further(points, load["checked"])
        concurrency = max((point.concurrency or 4 for point in points), default=1)
        with process.running():
            launch.report["startup_s"] = await process.until_ready(session, server["ready"], 0.75 * timeout_s)
            model = server["model"] or await _model(session, process.url, load["model"])
            launch.report["version"] = await _version(session, process.url)
            for step in probe.steps():
                if not step:
                    fields = {"model": model, **server["body"]}
                    await launch.warm_up(fields, concurrency, with_probabilities=purpose != "timed")
                elif purpose == "floor":
                    await launch.noise_floor(points, further)
                else:
                    launch.report["points"] = [await launch.apply(point) for point in points]
                    for point in further if purpose == "check" else ():
                        await launch.apply(point)
                    if load["goal"]:
                        await launch.find_loads()
                    if load["answers"] and load["prompts"]:
                        await launch.answer(load["prompts"], concurrency)
                    if own_load:
                        try:
                            run_step(probe, 0, **own_load, scratch=scratch, settings={**settings, "port": process.port})
                        finally:
                            process.require_alive("under load")
    Path(scratch, "served").write_text(json.dumps(launch.report), "utf-8")
