"""The measures of one load, from its requests. Times count from when a request was due, and leave out failures."""

import itertools
from collections.abc import Mapping, Sequence
from statistics import fmean

from harness.analysis.timing.measures import STATISTICS, statistic_of
from harness.records.run import Request
from harness.stats.intervals import percentile

GOAL_FAMILIES = ("ttft", "tpot", "request")


def _tpot_s(request: Request) -> float | None:
    """A reply of one token, or of one chunk, has none. Tokens without text may come last, so the reply's end counts."""
    times, tokens = request.chunks_s, request.output_tokens - request.unsent_tokens
    if len(times) < tokens <= len(times) + len(request.silent_s):
        times = sorted(times + request.silent_s)[-tokens:]
    if tokens <= request.first_tokens or len(times) < 2:
        return None
    return ((request.seconds if tokens > len(times) else times[-1]) - times[0]) / (tokens - request.first_tokens)


def _own_times_s(request: Request) -> dict[str, float | None]:
    return {"ttft": min(request.chunks_s, default=None), "tpot": _tpot_s(request), "request": request.seconds}


def times_s(requests: Sequence[Request]) -> dict[str, list[float]]:
    """By family. Inter-token latency pools the gaps between chunks, as they are what a reader waits for."""
    completed = [request for request in requests if not request.error]
    own = list(map(_own_times_s, completed))
    found = {family: [time for times in own if (time := times[family]) is not None] for family in GOAL_FAMILIES}
    found["itl"] = [b - a for request in completed for a, b in itertools.pairwise(request.chunks_s)]
    return {family: times for family, times in found.items() if times}


def limits_s(goal: Mapping[str, float]) -> dict[str, float]:
    """What one request must meet to be good. Of a family's goals that is the loosest, which is the one for its tail."""
    limits = {}
    for family in GOAL_FAMILIES:
        if stated := [goal[name] for statistic in STATISTICS if (name := statistic_of(family, statistic)) in goal]:
            limits[family] = max(stated)
    return limits


def _is_good(request: Request, limits: Mapping[str, float]) -> bool:
    """A time that is not known meets no limit, unless there was only one token."""
    times = _own_times_s(request)
    return all(request.output_tokens < 2 if (t := times[name]) is None else t <= limits[name] for name in limits)


def measures_of(requests: Sequence[Request], goal: Mapping[str, float]) -> dict[str, float]:
    completed = [request for request in requests if not request.error]
    duration_s = max(request.due_s + request.seconds for request in requests)
    if not completed or not duration_s:
        return {}
    output_tokens = sum(request.output_tokens for request in completed)
    values = {"requests_per_s": len(completed) / duration_s, "tokens_per_s": output_tokens / duration_s}
    for family, times in times_s(requests).items():
        times.sort()
        for statistic, share in STATISTICS.items():
            values[statistic_of(family, statistic)] = fmean(times) if share is None else percentile(times, share)
    if limits := limits_s(goal):
        good = sum(_is_good(request, limits) for request in completed)
        values |= {"goodput_per_s": good / duration_s, "good_share": good / len(requests)}
    return values
