"""A sweep: the same work under several loads. No figure is blended across them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.timing.measures import MEASURES
from harness.analysis.timing.samples import Sample, by_case, figures
from harness.records.interval import Interval
from harness.records.settings import as_text
from harness.stats import intervals

LOADS = ("concurrency", "request_rate")
Weight = tuple[float, ...]


def load_name(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={as_text(settings[name])}" for name in LOADS if settings.get(name) is not None)


def weight(settings: Mapping[str, object]) -> Weight:
    """Sorts loads from the lightest. One that has no bound, such as a rate of `inf`, is heavier than any that has."""
    amounts = map(settings.get, LOADS)
    return tuple(amount if isinstance(amount, int | float) else math.inf for amount in amounts)


@dataclass(frozen=True)
class Point:
    """One variant under one load, in all its rounds."""

    case: str
    samples: Sequence[Sample]

    @property
    def load(self) -> str:
        return load_name(self.samples[0].work)

    @property
    def weight(self) -> Weight:
        return weight(self.samples[0].work)

    @cached_property
    def measures(self) -> dict[str, float]:
        return figures(self.samples)

    @cached_property
    def counts(self) -> dict[str, float]:
        """In all its rounds together."""
        known = [name for name in ("completed", "failed") if all(name in sample.counts for sample in self.samples)]
        return {name: sum(sample.counts[name] for sample in self.samples) for name in known}

    def interval(self, measure: str) -> Interval | None:
        return intervals.paired([value for sample in self.samples if (value := sample.values.get(measure))])

    def meets(self, goal: Mapping[str, float]) -> bool:
        return meets(self.measures | self.counts, goal)


def meets(values: Mapping[str, float], goal: Mapping[str, float]) -> bool:
    """With no failed request."""
    reached = (name in values and MEASURES[name].meets(values[name], limit) for name, limit in goal.items())
    return all(reached) and not values.get("failed")


def sweep(samples: Sequence[Sample]) -> list[Point]:
    """From the lightest. Empty unless every case states its load."""
    points = [Point(case, rounds) for case, rounds in by_case(samples).items()]
    if not all(point.load for point in points):
        return []
    return sorted(points, key=lambda point: point.weight)


def highest_met(points: Sequence[Point], goal: Mapping[str, float]) -> Point | None:
    """The heaviest load at which every case meets the goal."""
    missed = {point.weight for point in points if not point.meets(goal)}
    return next((point for point in reversed(points) if goal and point.weight not in missed), None)
