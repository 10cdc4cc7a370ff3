"""A server of OpenAI's API on 127.0.0.1, with known times and faults to order. It needs only the standard library."""

import argparse
import asyncio
import contextlib
import json
import os
import time
import zlib

parser = argparse.ArgumentParser()
for name, default in {
    "port": 0, "ttft": 0.02, "tpot": 0.004, "slots": 1000, "chunk": 1, "flips": 0.0, "batch-flips": 0.0, "stops-at": 0,
    "load-s": 0.0, "hold-mb": 0, "fault": "", "every": 1, "after": 0, "key": "", "log": "", "refuses": "",
}.items():  # fmt: skip
    parser.add_argument(f"--{name}", type=type(default), default=default)


class Mock:
    def __init__(self, options):
        self.options, self.requests, self.active = options, 0, 0
        self.slots = asyncio.Semaphore(options.slots)
        self.ready_at, self.held = time.monotonic() + options.load_s, b"x" * (options.hold_mb << 20)

    async def __call__(self, reader, writer):
        with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError), contextlib.closing(writer):
            start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            body = await reader.readexactly(int(headers.get("content-length", 0)))
            await self.answer(start.split()[1], headers, body and json.loads(body), writer)
            await writer.drain()

    async def answer(self, path, headers, body, writer):
        def reply(status, content=None):
            kind = "text/event-stream" if content is None else "application/json"
            head = f"HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n"
            writer.write((head + ("" if content is None else json.dumps(content))).encode())

        options = self.options
        if options.key and headers.get("authorization") != f"Bearer {options.key}":
            return reply(401, {"error": "no key"})
        if not body:
            ready = time.monotonic() > self.ready_at and options.fault != "never-ready"
            return reply(
                200 if ready else 503, {"version": "1.2"} if path == "/version" else {"data": [{"id": "mock"}]}
            )
        if options.refuses in body:
            return reply(422, {"detail": f"unexpected {options.refuses}"})
        self.requests += 1
        fault = options.fault if self.requests > options.after and self.requests % options.every == 0 else ""
        if options.log:
            with open(options.log, "a") as log:  # noqa: PTH123
                print(
                    json.dumps(
                        {"pid": os.getpid(), "at": time.monotonic(), "connection": headers.get("connection"), **body}
                    ),
                    file=log,
                )
        if fault == "500":
            return reply(500, {"error": {"message": f"overloaded, {headers.get('authorization')}"}})
        reply(200)
        self.active += 1
        try:
            async with self.slots:
                await self.stream(body, "chat" in path, fault, lambda data: writer.write(f"data: {data}\n\n".encode()))
        finally:
            self.active -= 1

    def words(self, body):
        options, state = self.options, zlib.crc32(json.dumps(body.get("prompt") or body["messages"]).encode())
        for _ in range(options.stops_at or body["max_tokens"]):
            state = zlib.crc32(str(state).encode())
            state += state / 2**32 < options.flips + options.batch_flips * (self.active > 1)
            yield f" w{state % 1000}"

    async def stream(self, body, chat, fault, send):
        def chunk(words, reason=None):
            choice = {"delta": {"content": "".join(words)}} if chat else {"text": "".join(words)}
            if body.get("logprobs") and words:
                choice["logprobs"] = {"tokens": words, "top_logprobs": [{word: -0.5, "?": -1} for word in words]}
            send(json.dumps({"choices": [{**choice, "finish_reason": reason}]}))

        options, began, waiting, count = self.options, time.monotonic(), [], 0
        send(json.dumps({"choices": [{"delta": {"role": "assistant"}}]}))
        for count, word in enumerate(self.words(body), 1):
            await asyncio.sleep(began + options.ttft + (count - 1) * options.tpot - time.monotonic())
            waiting.append(word)
            if count % options.chunk == 0:
                chunk(waiting)
                waiting = []
            if count == 2 and fault not in ("", "no-usage"):
                print(f"the mock {fault}", flush=True)
                if fault == "dies":
                    os._exit(0)
                await asyncio.sleep(500 if fault == "hangs" else 0)
                return fault == "error" and send(json.dumps({"error": {"message": "out of blocks"}}))
        chunk(waiting, "length")
        if "stream_options" in body and options.fault != "no-usage":
            send(json.dumps({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": count}}))
        send("[DONE]")


async def main(options):
    server = await asyncio.start_server(Mock(options), "127.0.0.1", options.port, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(parser.parse_args()))
