"""Whether requests show that a goal is met, and not only that their figures lie within it."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.analysis.timing.measures import PERCENTILES
from harness.analysis.timing.samples import Sample, pooled_times
from harness.stats.percentiles import count_to_show, is_shown


class Shortfall(NamedTuple):
    measure: str
    requests: int
    needed: int | None
    """None where the figure lies too close to the goal."""


def _shortfall(name: str, limit: float, samples: Sequence[Sample]) -> Shortfall | None:
    """Another tool's summary gives only the number of requests."""
    family, share = PERCENTILES[name]
    requests, times = sum(sample.counts.get("completed", 0) for sample in samples), pooled_times(family, samples)
    count, over = (len(times), sum(time > limit for time in times)) if times else (requests, 0)
    if not count or is_shown(share, count, over):
        return None
    needed = count_to_show(share, over / count)
    return Shortfall(name, requests, needed and max(math.ceil(needed * requests / count), requests + 1))


def shortfall(samples: Sequence[Sample], goal: Mapping[str, float]) -> Shortfall | None:
    """Of one case: the part of the goal that needs the most requests, if any needs more."""
    found = filter(None, (_shortfall(name, limit, samples) for name, limit in goal.items() if name in PERCENTILES))
    return max(found, key=lambda each: each.needed or math.inf, default=None)


def requests_to_show(goal: Mapping[str, float]) -> int:
    """If none of them misses it. A request has many gaps, so those ask for none."""
    shares = [PERCENTILES[name][1] for name in goal if name in PERCENTILES and PERCENTILES[name][0] != "itl"]
    return count_to_show(max(shares)) or 0 if shares else 0
