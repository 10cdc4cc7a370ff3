"""How far a result is from external references, metric by metric."""

from dataclasses import dataclass

from harness.analysis.insights.likeness import Difference
from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.decision import Summary
from harness.records.manifest import External

NOT_COMPARABLE = ("duration_s",)


@dataclass(frozen=True)
class Gap:
    measure: str
    reference: External
    baseline: float
    optimized: float
    unlike: list[Difference]

    @property
    def elsewhere(self) -> bool:
        """The reference ran on other hardware, so the distance to it is no gap that software could close."""
        return any(each.condition == "hardware" and each.known for each in self.unlike)

    @property
    def target(self) -> float:
        return self.reference.metrics[self.measure]

    @property
    def left(self) -> float:
        """How many times better the reference still is. Under 1, we are ahead."""
        return MEASURES[self.measure].gain(self.optimized, self.target)

    @property
    def closed(self) -> float | None:
        """The share of the distance from the baseline to the reference. None unless the baseline was behind it."""
        if self.elsewhere or MEASURES[self.measure].gain(self.baseline, self.target) <= 1:
            return None
        return (self.optimized - self.baseline) / (self.target - self.baseline)


def gaps(references: list[tuple[External, list[Difference]]], baseline: Summary, optimized: Summary) -> list[Gap]:
    found = []
    for name in MEASURES.among(baseline.measures):
        before, after = baseline.measures.get(name), optimized.measures.get(name)
        if before and after and name not in NOT_COMPARABLE:
            found += [Gap(name, each, before, after, unlike) for each, unlike in references if each.metrics.get(name)]
    return found
