"""Looks for the highest concurrency at which a server meets a goal. The rounds then measure at what it finds."""

from __future__ import annotations

import itertools
import math
from collections.abc import Awaitable, Callable
from typing import Any

MOST = 1024
STANDARD_ERRORS = 1.5
"""By so much, a load is within the goal if three rounds like this one would show it."""
CLOSE_ENOUGH = 1.15
Request = dict[str, Any]
Goal = list[tuple[str, float, float]]
"""Each part's family of times, the share of them that it is for, and its limit."""


def _times_s(request: Request, family: str) -> list[float]:
    chunks: list[float] = request["chunks_s"] or [request["seconds"]]
    if family == "itl":
        return [later - earlier for earlier, later in itertools.pairwise(chunks)]
    if family == "tpot":
        return [(chunks[-1] - chunks[0]) / max(request["output_tokens"] - 1, 1)]
    return [chunks[0] if family == "ttft" else request["seconds"]]


def _holds(requests: list[Request], goal: Goal) -> bool:
    if any(request.get("error") for request in requests):
        return False
    for family, share, limit in goal:
        times = sorted(time for request in requests for time in _times_s(request, family))
        margin = STANDARD_ERRORS * math.sqrt(share * (1 - share) / max(len(times), 1))
        if times and times[math.ceil(min(share + margin, 1) * len(times)) - 1] > limit:
            return False
    return True


async def loads_held(apply: Callable[[int], Awaitable[list[Request]]], goal: Goal, most: int) -> dict[int, float]:
    """The tokens a second at each that held. It doubles until the goal is missed, and then bisects."""
    held: dict[int, float] = {}
    concurrency, missed = 1, 0
    while True:
        requests = await apply(concurrency)
        if _holds(requests, goal):
            took_s = max(request["due_s"] + request["seconds"] for request in requests)
            held[concurrency] = sum(request["output_tokens"] for request in requests) / took_s
        else:
            missed = concurrency
        best = max(held, default=0)
        if best >= most or (missed and missed <= max(best + 1, best * CLOSE_ENOUGH)):
            return held
        concurrency = (best + missed) // 2 if missed else min(2 * best, most)
