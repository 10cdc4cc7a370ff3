"""95% intervals for shares and means of a clustered sample, in which the items of one group go together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.stats import student

Bounds = tuple[float, float]
Z = 1.959964
UNSEEN = 1.5
"""Rare changes are counted with so many more of the worst kind. That gives the exact Poisson bound within 6%."""


@dataclass(frozen=True)
class Groups:
    sums: Sequence[float]
    sizes: Sequence[float]
    times: float = 1
    """As if there were so many times as many, like these. Under 1, where some only repeat others."""

    @property
    def count(self) -> int:
        return round(len(self.sums) * self.times)

    @cached_property
    def items(self) -> float:
        return max(sum(self.sizes), 1) * self.times

    @cached_property
    def mean(self) -> float:
        return sum(self.sums) * self.times / self.items

    @property
    def t(self) -> float:
        return student.critical(min(self.count - 1, 500))

    @cached_property
    def variance(self) -> float:
        """Of the total, from how the groups differ."""
        mean = self.mean
        squares = sum((total - mean * size) ** 2 for total, size in zip(self.sums, self.sizes, strict=True))
        return squares * self.times * self.count / (self.count - 1)

    def design_effect(self, correlation: float) -> float:
        return 1 + (sum(size**2 for size in self.sizes) / max(sum(self.sizes), 1) - 1) * correlation


def _lowest_share(share: float, items: float) -> float:
    """Clopper and Pearson's."""
    if share in (0, 1):
        return float(share * 0.025 ** (1 / items))
    from scipy.special import betaincinv  # slow to import

    return float(betaincinv(share * items, (1 - share) * items + 1, 0.025))


def share(groups: Groups, correlation: float) -> Bounds:
    """Of good items, with the effective sample size of Korn and Graubard (1998).

    A sample that has no bad group cannot show that misses go together. So the lower bound assumes this correlation at
    the least.
    """
    good, items = groups.mean, groups.items
    assumed = items / max(groups.design_effect(correlation), 1)
    effective = assumed if groups.count < 2 else items
    if groups.count > 1 and groups.variance > 1e-9:
        observed = good * (1 - good) * items**2 / groups.variance * (Z / groups.t) ** 2
        effective = min(max(observed, groups.count), items)
    return _lowest_share(good, min(effective, assumed)), 1 - _lowest_share(1 - good, effective)


def _wilson(part: int, whole: int, z: float) -> Bounds:
    middle = (part + z**2 / 2) / (whole + z**2)
    reach = z * math.sqrt(part * (whole - part) / whole + z**2 / 4) / (whole + z**2)
    return middle - reach, middle + reach


def difference_of_shares(first: tuple[int, int], second: tuple[int, int], z: float = Z) -> Bounds:
    """Each is a part and its whole, from a sample of its own. The method is Newcombe's (1998)."""
    a, b = first[0] / first[1], second[0] / second[1]
    (a_low, a_high), (b_low, b_high) = _wilson(*first, z), _wilson(*second, z)
    return a - b - math.hypot(a - a_low, b_high - b), a - b + math.hypot(a_high - a, b - b_low)


def positive_mean(groups: Groups) -> Bounds:
    """For a skewed quantity, a t-interval on the logarithm."""
    if not groups.mean or not math.isfinite(groups.mean):
        return groups.mean, groups.mean
    if groups.count < 2:
        return 0, math.inf
    factor = math.exp(groups.t * math.sqrt(groups.variance) / groups.items / groups.mean)
    return groups.mean / factor, groups.mean * factor


def mean(groups: Groups, unseen: Bounds = (0, 0), items: Groups | None = None) -> Bounds:
    """A t-interval over the groups, and no narrower than that over the single `items`.

    Where values seldom differ, their spread says too little. `unseen` is then how far down and up one may lie.
    """
    if not math.isfinite(groups.mean):
        return groups.mean, groups.mean
    levels = [level for level in (groups, items) if level and level.count > 1]
    if not levels:
        return -math.inf, math.inf

    def reach(jump: float) -> float:
        widest = max(level.t * math.sqrt(level.variance + UNSEEN * jump**2) for level in levels)
        return (UNSEEN * jump + widest) / groups.items

    return groups.mean - reach(unseen[0]), groups.mean + reach(unseen[1])
