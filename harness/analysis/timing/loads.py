"""A sweep: the same work under several loads. No figure is blended across them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.analysis.timing.goals import shortfall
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

    def reaches(self, goal: Mapping[str, float]) -> bool:
        """By its figures."""
        return meets(self.measures | self.counts, goal)

    def meets(self, goal: Mapping[str, float]) -> bool:
        """With enough requests to show it."""
        return self.reaches(goal) and not shortfall(self.samples, goal)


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


def heaviest(points: Sequence[Point], holds: Callable[[Point], bool]) -> Point | None:
    """The heaviest load at which that holds in every case."""
    missed = {point.weight for point in points if not holds(point)}
    return next((point for point in reversed(points) if point.weight not in missed), None)
