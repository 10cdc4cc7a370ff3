"""What a study would cost, for `--dry-run`."""

from dataclasses import dataclass

from harness.actions.run import Request
from harness.records.manifest import INTERLEAVED, Measured
from harness.thresholds import THRESHOLDS


@dataclass(frozen=True)
class Launches:
    """How many times a workload is started."""

    least: int
    """With `rounds: auto`, the accuracy run alone: a candidate that fails it gets no rounds."""
    usual: int
    """If all pass it, and are settled by the first interim analysis. Confirmations come on top."""
    longest: int
    """If all take every round."""
    most: int
    """With every run that may turn out to be needed."""


def count_launches(request: Request, manifest: Measured) -> Launches:
    if not request.slurm and manifest.baseline.not_run:
        return Launches(0, 0, 0, 0)
    parts = request.shares or [[name for group in manifest.groups for name in group.candidates]]
    variants = sum(len(candidates) + 1 for candidates in parts)
    cases, stops_early = len(manifest.gating_cases), manifest.stops_early
    checks, round_ = variants * len(manifest.cases), variants * cases
    longest = checks + round_ * manifest.rounds
    noise_floors, forced, kernels = (
        len(parts) * cases * (2 if manifest.control else 1),
        checks + len(parts) * len(manifest.cases),
        variants,
    )
    confirmations = round_ * (1 + THRESHOLDS.confirmation.most)  # one may find that the inputs have run out
    cold = variants * (THRESHOLDS.rounds.most_cold - 1) if manifest.compiler_cache == "once" else 0
    most = longest + noise_floors + forced + kernels + confirmations + cold
    if (
        request.slurm or manifest.groups[0].mode == INTERLEAVED
    ):  # a round to find out, and then all the rounds sequentially
        most += round_ * (1 + manifest.rounds)
    if search := request.plan.study.capacity:
        most += round_ * 2 * search.max.bit_length()
    usual = checks + round_ * THRESHOLDS.rounds.least if stops_early else longest
    return Launches(checks if stops_early and variants > len(parts) else usual, usual, longest, most)
