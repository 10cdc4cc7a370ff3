"""Many tests that share one alpha."""

from collections.abc import Sequence


def family_size(own: float, family: Sequence[float], unseen: int = 0) -> int | None:
    """None if Hochberg's step-up procedure (1988) rejects the null hypothesis. Otherwise how many share its alpha.

    The values are p-values over their alphas, and `family` includes `own`. The `unseen` tests are taken to be the least
    clear of all. Going from the largest value, the first that is within its share carries all smaller ones with it.
    """
    ranked = [value for value in sorted(family, reverse=True) if value >= own]
    if any(value <= 1 / rank for rank, value in enumerate(ranked, 1 + unseen)):
        return None
    return unseen + len(ranked)
