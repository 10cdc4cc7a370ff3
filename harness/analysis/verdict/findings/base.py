"""Where a kind of finding looks for itself."""

from collections.abc import Iterable
from typing import ClassVar, Self

from harness.analysis.verdict.comparison import Comparison
from harness.records.finding import Effect, Finding


class Found(Finding):
    by_case: ClassVar[bool] = False
    """Whether it is looked for in each case alone too. Otherwise what is found holds for all of them."""

    @classmethod
    def in_comparison(cls, comparison: Comparison) -> Iterable[Self]:
        raise NotImplementedError


class Missing(Found):
    effect: Effect = "missing"


class Cost(Found):
    effect: Effect = "price"
