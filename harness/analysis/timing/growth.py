"""Memory that grows with the length of a run."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.analysis.timing.confirmation import Confirmation
from harness.analysis.timing.samples import by_case
from harness.thresholds import THRESHOLDS

PEAKS = ("rss_bytes", "gpu_allocated_bytes")


@dataclass(frozen=True)
class Growth:
    """How far a candidate's peak in each confirmation lies above that in its rounds, beyond the baseline's rise."""

    measure: str
    baseline_bytes: float
    extra_bytes: list[float]
    extra_steps: int

    @property
    def proven(self) -> bool:
        deltas = THRESHOLDS.deltas
        return self.extra_bytes[-1] > max(deltas.memory_bytes, (deltas.margin - 1) * self.baseline_bytes)

    @property
    def goes_on(self) -> bool:
        *_, before, now = 0, *self.extra_bytes
        least = max(THRESHOLDS.confirmation.growth_bytes, (THRESHOLDS.deltas.shown - 1) * self.baseline_bytes)
        return now - before > least and not self.proven


def growths(confirmation: Confirmation) -> Iterator[Growth]:
    arms = (confirmation.against, confirmation.candidate, *confirmation.arms)
    for case, samples in by_case(confirmation.arms[1].samples).items():
        for name in PEAKS:
            peaks = [[s.values[name] for s in arm.samples if s.case == case and name in s.values] for arm in arms]
            if all(peaks):
                before, after, *longer = peaks
                extra = [b - max(after) - max(a - min(before), 0) for a, b in zip(*longer, strict=False)]
                in_a_round = next(run for run in confirmation.candidate.counted_runs if run.case == case)
                yield Growth(name, min(before), extra, samples[-1].steps.indexes[-1] + 1 - len(in_a_round.steps))
