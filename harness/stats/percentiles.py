"""Whether a sample shows that a percentile is within a limit, by the rule of MLPerf's early stopping."""

import bisect
import math

CONFIDENCE = 0.99
MOST = 10**7


def is_shown(share: float, count: int, over: int) -> bool:
    """`over` of `count` values are past the limit. One is assumed: a p90 then takes 64, and a p99 662."""
    from scipy.special import bdtr  # slow to import

    return count > 1 and bool(bdtr(min(max(over, 1), count), count, 1 - share) <= 1 - CONFIDENCE)


def count_to_show(share: float, over_share: float = 0) -> int | None:
    """If that share of the values stays past the limit. None where no sample would do."""
    count = bisect.bisect(range(MOST), False, key=lambda n: is_shown(share, n, math.ceil(n * over_share)))
    return count if count < MOST else None
