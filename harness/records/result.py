"""A result in memory."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from harness.records.manifest import Manifest
from harness.records.profile import Profile
from harness.records.quality import Quality
from harness.records.run import Purpose, Reported, Run


@dataclass(frozen=True)
class Result:
    manifest: Manifest
    runs: list[Run] = field(default_factory=list)
    """Those that the harness launched."""
    quality: list[Quality] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    imported: list[Reported] = field(default_factory=list)
    """Those that another tool did."""

    @property
    def run_count(self) -> int:
        return len(self.runs) + len(self.imported)

    @cached_property
    def benchmarks(self) -> list[Reported]:
        """All figures from other tools: imported, or in the result files of our own runs."""
        return self.imported + [benchmark for run in self.runs for benchmark in run.benchmarks]

    @cached_property
    def _runs(self) -> dict[tuple[str, Purpose], list[Run]]:
        order = {case.name: index for index, case in enumerate(self.manifest.cases)}
        index = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: (run.round, order.get(run.case, 0), run.size or 0)):
            index[run.variant, run.purpose].append(run)
        return dict(index)

    def runs_of(self, variant: str, *, partner: str = "", purpose: Purpose = "timed") -> list[Run]:
        """A variant's runs in order. Each group has its own runs of the baseline: `partner` picks a candidate's."""
        group = self.manifest.group_of(partner or variant)
        return [run for run in self._runs.get((variant, purpose), []) if not group or run.group == group.name]

    def quality_of(self, variant: str, *, partner: str = "") -> list[Quality]:
        group = self.manifest.group_of(partner or variant)
        records = [quality for quality in self.quality if quality.variant == variant]
        return [quality for quality in records if not group or quality.group == group.name]
