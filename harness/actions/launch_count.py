"""What a study would cost, for `--dry-run`."""

from dataclasses import dataclass

from harness.actions.run import Request
from harness.analysis.verdict.stopping import LEAST_ROUNDS
from harness.records.manifest import Measured


@dataclass(frozen=True)
class Launches:
    """How many times a workload is started."""

    least: int
    """With `rounds: auto`, the check pass alone: a candidate that fails it gets no rounds."""
    usual: int
    """If all pass it, and settle at the first look."""
    longest: int
    """If all take every round."""
    most: int
    """With every run that may turn out to be needed."""


def count_launches(request: Request, manifest: Measured) -> Launches:
    if not request.slurm and manifest.baseline.not_run:
        return Launches(0, 0, 0, 0)
    parts = request.shares or [[name for group in manifest.groups for name in group.candidates]]
    variants = sum(len(candidates) + 1 for candidates in parts)
    cases, looks = len(manifest.gating_cases), manifest.stopping == "looks"
    checks, round_ = variants * len(manifest.cases), variants * cases
    longest = checks + round_ * manifest.rounds
    noise_floors, forced, kernels = len(parts) * cases, checks + len(parts) * len(manifest.cases), variants
    long_runs = 2 * (variants - len(parts)) * cases
    most = longest + noise_floors + forced + kernels + long_runs
    if request.slurm or manifest.groups[0].mode == "turns":  # a round to find out, and then all the rounds solo
        most += round_ * (1 + manifest.rounds)
    if search := request.plan.study.capacity:
        most += round_ * 2 * search.max.bit_length()
    usual = checks + round_ * LEAST_ROUNDS if looks else longest
    return Launches(checks if looks and variants > len(parts) else usual, usual, longest, most)
