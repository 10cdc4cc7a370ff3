"""A ratio, with how well it is known."""

from harness.records.base import Number, Record


class Interval(Record):
    """A ratio with its 95% interval. Too few observations, or a ratio of sizes, give none."""

    estimate: Number
    low: Number | None = None
    high: Number | None = None
    rounds: int = 1
    """How many observations it rests on. 0 for a preliminary timing."""

    @property
    def least(self) -> float:
        return self.estimate if self.low is None else self.low

    @property
    def most(self) -> float:
        return self.estimate if self.high is None else self.high

    def above(self, bound: float) -> bool:
        return self.low is not None and self.low > bound

    def below(self, bound: float) -> bool:
        return self.high is not None and self.high < bound

    def times(self, factor: float) -> "Interval":
        ends = self.model_dump(exclude={"rounds"}, exclude_none=True)
        return self.model_copy(update={end: value * factor for end, value in ends.items()})
