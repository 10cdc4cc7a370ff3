"""The user's own scores, from `probe.metric`."""

import itertools
from collections.abc import Sequence

from harness.quality.comparator import Comparator
from harness.quality.items import distinct_share
from harness.quality.produced import Produced
from harness.records.outputs import Outputs
from harness.records.quality import OutputComparison, Series


def score_series(values: Sequence[float], own: Sequence[float], sizes: Sequence[int], reference: Outputs) -> Series:
    """`own` are the reference's scores, and `sizes` say how many values each call gave."""
    pairs = list(itertools.zip_longest(values, own))
    calls = [pairs[start:end] for start, end in itertools.pairwise(itertools.accumulate(sizes, initial=0))]
    return Series(values=[*values], reference=[*own], sizes=[*sizes], distinct=distinct_share(reference, calls))


class Scores(Comparator):
    kind = "score"
    needs_reference = False

    def names(self, produced: Produced) -> list[str]:
        return list(produced.outputs.scores)

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        expected, got = reference.outputs, candidate.outputs
        series = score_series(got.scores[name], expected.scores.get(name, []), got.score_sizes.get(name, []), expected)
        return OutputComparison(kind=self.kind, name=name, series={"score": series})
