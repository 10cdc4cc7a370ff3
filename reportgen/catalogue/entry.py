"""One result, as the site sees it."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness.analysis.side import Side, Sides
from harness.analysis.verdict import Decision, Summary, Verdict
from harness.records.base import digest, slug
from harness.records.manifest import BASELINE, Manifest, Measured, Variant
from harness.records.result import Result
from harness.records.run import Environment
from harness.records.store import Store


@dataclass
class Entry:
    result: Result
    decision: Decision
    stores: list[Store]
    """Its kept copy and its fresh one."""
    stale: list[str] = field(default_factory=list)
    """The measured paths that have changed since."""

    @property
    def manifest(self) -> Manifest:
        return self.result.manifest

    @property
    def measured(self) -> Measured | None:
        """The manifest, if the harness timed this result itself."""
        return self.manifest if isinstance(self.manifest, Measured) else None

    @property
    def has_rounds(self) -> bool:
        return any(run.purpose == "timed" for run in self.result.runs)

    @property
    def address(self) -> str:
        return f"results/{self.manifest.id}/"

    def anchor(self, variant: str) -> str:
        """Leads to a variant's evidence."""
        return f"{self.address}#timing" if variant == BASELINE else f"{self.address}#candidate-{slug(variant)}"

    @property
    def rows(self) -> list[tuple[Variant, Verdict]]:
        return list(zip(self.manifest.candidates, self.decision.candidates, strict=True))

    @cached_property
    def side(self) -> Sides:
        """Called with a variant's name, it gives that variant's raw evidence."""
        return Sides(self.result)

    @property
    def sides(self) -> list[Side]:
        return [self.side(variant.name) for variant in self.manifest.variants]

    def against(self, verdict: Verdict) -> Summary:
        """What a candidate was timed against, as it ran beside it. Format 1 stored only the first group's figures."""
        stored = next(summary for summary in self.decision.summaries if summary.name == verdict.against)
        if not verdict.against_measures or verdict.against_measures == stored.measures:
            return stored
        return Summary(name=f"{verdict.against}, beside it", measures=verdict.against_measures)

    @property
    def tried(self) -> int:
        return sum(not (variant.twin or variant.hypothesis or variant.not_run) for variant in self.manifest.candidates)

    @cached_property
    def best(self) -> Verdict | None:
        """The decision's pick. In a chain, its speedup is given against the baseline."""
        for verdict in self.decision.candidates:
            if verdict.name == self.decision.pick:
                return verdict.model_copy(update={"speedup": verdict.cumulative or verdict.speedup})
        return None

    @property
    def answer(self) -> Summary:
        """What to run: the best candidate, or else the baseline."""
        return self.best or self.decision.baseline

    @property
    def answer_variant(self) -> Variant:
        return self.manifest.variant(self.answer.name)

    @property
    def baseline(self) -> Summary:
        """As it ran beside the best candidate."""
        if self.best and self.best.against == BASELINE:
            return self.against(self.best)
        return self.decision.baseline

    def environment(self, variant: str = BASELINE) -> Environment:
        return next((run.environment for run in self.side(variant).all_runs if run.environment), Environment())

    @cached_property
    def software(self) -> dict[str, str]:
        environment = self.environment()
        return {"python": environment.python, **environment.packages} if environment.python else {}

    @cached_property
    def stack_id(self) -> str:
        """The hardware and the workload. Software is left out, so that an upgrade does not start a new history."""
        manifest = self.manifest
        inputs = [case.inputs for case in manifest.cases if not case.smoke]
        return digest(json.dumps([manifest.machine.key, manifest.workload, inputs], sort_keys=True))[:8]

    def file(self, relative: str) -> Path | None:
        paths = (store.file(relative) for store in self.stores)
        return next((path for path in paths if path.is_file()), None)
