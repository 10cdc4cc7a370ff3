"""The user's own scores, from `probe.metric`."""

from harness.quality.comparator import Comparator
from harness.quality.produced import Produced
from harness.records.quality import OutputComparison, Series


class Scores(Comparator):
    kind = "score"
    needs_reference = False

    def names(self, produced: Produced) -> list[str]:
        return list(produced.outputs.scores)

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        series = Series(
            values=candidate.outputs.scores[name],
            reference=reference.outputs.scores.get(name, []),
            sizes=candidate.outputs.score_sizes.get(name, []),
        )
        return OutputComparison(kind=self.kind, name=name, series={"score": series})
