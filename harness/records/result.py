"""A result in memory."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from harness.records.manifest import Manifest
from harness.records.profile import Profile
from harness.records.quality import Quality
from harness.records.run import Purpose, Run


@dataclass(frozen=True)
class Result:
    manifest: Manifest
    runs: list[Run] = field(default_factory=list)
    quality: list[Quality] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)

    @cached_property
    def _runs(self) -> dict[tuple[str, str, Purpose], list[Run]]:
        order = {case.name: index for index, case in enumerate(self.manifest.cases)}
        index = defaultdict(list)
        for run in sorted(self.runs, key=lambda run: (run.round, order.get(run.case, 0), run.size or 0)):
            index[run.variant, run.group, run.purpose].append(run)
        return dict(index)

    def runs_of(self, variant: str, *, beside: str = "", purpose: Purpose = "timed") -> list[Run]:
        """A variant's runs in order. `beside` picks the baseline's runs that were made with that candidate's."""
        return self._runs.get((variant, self.manifest.group_of(beside or variant).name, purpose), [])

    def quality_of(self, variant: str, *, beside: str = "") -> list[Quality]:
        group = self.manifest.group_of(beside or variant).name
        return [quality for quality in self.quality if (quality.variant, quality.group) == (variant, group)]
