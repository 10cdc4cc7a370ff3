"""KL divergence from the reference's next-token distribution, of which only a sketch is stored.

A sketch has the likeliest tokens, and a sample of the rest that is drawn in proportion to their probability. So it
takes 3 kB whatever the vocabulary. The divergence is exact for the first and for the rest's total; the sample gives
the divergence within the rest.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..report import Rounding
from .precision import BITS, computed_in, last_place

HEAD, SAMPLED = 256, 128
MOST_ROWS = 100_000
Place = tuple[int, int, int]
"""Step, position and sequence."""
SKETCH = np.dtype(
    [
        ("place", "i4", 3),
        ("vocabulary", "i4"),
        ("rest", "f8"),
        ("ids", "i4", HEAD + SAMPLED),
        ("log_p", "f4", HEAD + SAMPLED),
    ]
)


def _log_sum_exp(values: Any) -> float:
    top = float(values.max(initial=-np.inf))
    return top + math.log(np.exp(values - top).sum()) if math.isfinite(top) else top


def log_softmax(logits: Any) -> Any:
    logits = logits.astype(np.float64)
    with np.errstate(invalid="ignore"):
        return logits - _log_sum_exp(logits)


def sketch(place: Place, log_p: Any) -> Any:
    """One row. The likeliest token comes first, and unused entries have the id -1."""
    row = np.zeros((), SKETCH)
    if len(log_p) <= HEAD + SAMPLED:
        ids = np.argsort(-log_p, kind="stable")
    else:
        head = np.argpartition(-log_p, HEAD)[:HEAD]
        rest = np.exp(log_p)
        rest[head] = 0
        cumulative = rest.cumsum()
        row["rest"] = cumulative[-1]
        offset = np.random.default_rng(place).random()
        sampled = np.searchsorted(cumulative, (np.arange(SAMPLED) + offset) / SAMPLED * cumulative[-1])
        ids = np.concatenate([head[np.argsort(-log_p[head], kind="stable")], sampled if cumulative[-1] else head[:0]])
    row["place"], row["vocabulary"], row["ids"] = place, len(log_p), -1
    row["ids"][: len(ids)], row["log_p"][: len(ids)] = ids, log_p[ids]
    return row


def _of_the_rest(log_ratios: Any, rest_p: float, rest_q: float) -> float:
    """The mean of log(p / q) there. Its spread gives the steadier estimate, unless q has moved to a token not drawn."""
    if not np.isfinite(log_ratios).all():
        return math.inf
    mean = float(log_ratios.mean())
    within = (_log_sum_exp(-log_ratios) - math.log(SAMPLED) + mean) * SAMPLED / (SAMPLED - 1)  # as for a variance
    return max(math.log(rest_p / rest_q) + within, mean - 4 * float(log_ratios.std()) / math.sqrt(SAMPLED))


def divergence(row: Any, log_q: Any) -> float:
    """In nats. Infinite where the candidate rules out a token that the reference does not."""
    used = row["ids"] >= 0
    ids, log_p = row["ids"][used], row["log_p"][used].astype(np.float64)
    exact = len(ids) if row["vocabulary"] <= HEAD + SAMPLED else HEAD
    possible = np.exp(log_p[:exact]) > 0
    head, head_log_p = ids[:exact][possible], log_p[:exact][possible]
    p, log_ratios = np.exp(head_log_p), head_log_p - log_q[head]
    rest_p, rest_q = float(row["rest"]), float(np.delete(np.exp(log_q), head).sum())
    # Adding q - p changes no sum, and keeps the rounding of the stored values out of it.
    total = float((p * log_ratios - p + np.exp(log_q[head])).sum()) - rest_p + rest_q
    if rest_p:
        total += rest_p * _of_the_rest(log_p[exact:] - log_q[ids[exact:]], rest_p, rest_q) if rest_q else math.inf
    return max(total, 0)


def gap(row: Any, token: int) -> float:
    """How far the reference's logit of this token lies under its highest."""
    [found] = np.nonzero(row["ids"] == token)
    return float(row["log_p"][0] - row["log_p"][found[0]]) if len(found) else math.inf


class Logits:
    """Sketches a reference's distributions, or sets a run's against those."""

    def __init__(self, reference_file: str) -> None:
        self.sketches: list[Any] = []
        self._highest: list[float] = []
        self._types: set[str] = set()
        self._reference = np.load(reference_file, mmap_mode="r") if reference_file else None
        places = [] if self._reference is None else self._reference["place"].tolist()
        self._index = {tuple(place): index for index, place in enumerate(places)}

    def take(self, place: Place, logits: Any, token: int, dtype: str) -> tuple[float, float] | None:
        """The divergence and the gap, if the reference has a distribution here. A wider one may be padded."""
        log_p = log_softmax(logits)
        if self._reference is None:
            if len(self.sketches) < MOST_ROWS and not np.isnan(log_p).any():
                self.sketches.append(row := sketch(place, log_p))
                self._highest.append(abs(float(logits.max())))
                self._types.add(computed_in(dtype, logits[row["ids"]]))
            return None
        if place not in self._index or (row := self._reference[self._index[place]])["vocabulary"] > len(logits):
            return None
        if np.isnan(log_p).any():
            return math.nan, math.inf
        return divergence(row, log_p), gap(row, token)

    def rounding(self) -> Rounding:
        """Of the reference's logits. One row may not show its type, so the coarsest that any shows counts."""
        dtype = min(self._types, key=lambda name: BITS.get(name, 0))
        return Rounding(dtype, last_place(dtype, float(np.median(self._highest))))
