"""A result in memory."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from harness.records.manifest import INTERLEAVED, SEQUENTIAL, Manifest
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
        gating = self.manifest.gating_cases
        runs = [run for run in self.runs if run.purpose == "timed" or run.case not in gating]
        return self.imported + [benchmark for run in runs for benchmark in run.benchmarks]

    @cached_property
    def _runs(self) -> dict[tuple[str, Purpose], list[Run]]:
        order = {case.name: index for index, case in enumerate(self.manifest.cases)}
        index = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: (run.round, order.get(run.case, 0), run.size or 0)):
            index[run.variant, run.purpose].append(run)
        return dict(index)

    def _filed_under(self, variant: str, purpose: Purpose) -> str | None:
        group = self.manifest.group_of(variant)
        if not group:
            return None
        return group.name if purpose in ("timed", "capacity") else group.checks or group.name

    def runs_of(self, variant: str, *, partner: str = "", purpose: Purpose = "timed") -> list[Run]:
        """A variant's runs in order. Each group has its own runs of the baseline: `partner` picks a candidate's."""
        group = self._filed_under(partner or variant, purpose)
        return [run for run in self.every_run(variant, purpose) if group in (None, run.group)]

    def every_run(self, variant: str, purpose: Purpose = "timed") -> list[Run]:
        """With those that give no figures, such as interleaved ones of a variant that then ran sequentially."""
        return self._runs.get((variant, purpose), [])

    def runs_beside(self, variant: str, *, partner: str = "") -> list[Run]:
        """Its timed runs in either mode. In a result of several parts, `partner` picks the part."""
        group = self.manifest.group_of(partner or variant)
        if not group or not group.checks:
            return self.runs_of(variant, partner=partner)
        part = group.checks.removesuffix("check")
        return [run for run in self.every_run(variant) if run.group in (part + INTERLEAVED, part + SEQUENTIAL)]

    def quality_of(self, variant: str, *, partner: str = "") -> list[Quality]:
        group = self._filed_under(partner or variant, "check")
        return [quality for quality in self.quality if quality.variant == variant and group in (None, quality.group)]
