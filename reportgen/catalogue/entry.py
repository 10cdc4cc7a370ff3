"""One result, as the site sees it."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.analysis.identity import study_of
from harness.analysis.timing.arm import Arm, Arms
from harness.analysis.verdict.decision import Decision, Summary, Verdict
from harness.present import wording
from harness.records.base import digest, slug
from harness.records.manifest import BASELINE, Imported, Manifest, Measured, Variant
from harness.records.result import Result
from harness.records.run import Environment
from harness.records.store import Store


@dataclass(eq=False)
class Entry:
    result: Result
    decision: Decision
    stores: list[Store]
    """Its kept copy and its fresh one."""
    stamp: str
    """Differs when any of their files does."""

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
        is_judged = variant != BASELINE and not self.manifest.variant(variant).reference
        return f"{self.address}#candidate-{slug(variant)}" if is_judged else f"{self.address}#timing"

    @property
    def rows(self) -> list[tuple[Variant, Verdict]]:
        return list(zip(self.manifest.candidates, self.decision.candidates, strict=True))

    @cached_property
    def arm(self) -> Arms:
        """Called with a variant's name, it gives that variant's raw evidence."""
        return Arms(self.result)

    @property
    def arms(self) -> list[Arm]:
        return [self.arm(variant.name) for variant in self.manifest.variants]

    def against(self, verdict: Verdict) -> Summary:
        """What a candidate was timed against, as it ran beside it. Format 1 stored only the first group's figures."""
        stored = next(summary for summary in self.decision.summaries if summary.name == verdict.against)
        if not verdict.against_measures or verdict.against_measures == stored.measures:
            return stored
        return Summary(name=f"{verdict.against}, beside it", measures=verdict.against_measures)

    @property
    def tried(self) -> int:
        if self.measured and self.measured.search:
            return len(self.measured.search.screened)
        return sum(not (variant.twin or variant.hypothesis or variant.not_run) for variant in self.manifest.candidates)

    @cached_property
    def best(self) -> Verdict | None:
        """The decision's pick, which an `Answer` may withdraw. In a chain, its speedup is against the baseline."""
        for verdict in self.decision.candidates:
            if verdict.name == self.decision.pick:
                return verdict.model_copy(update={"speedup": verdict.over_baseline})
        return None

    @property
    def baseline(self) -> Summary:
        """As it ran beside the best candidate."""
        if self.best and self.best.against == BASELINE:
            return self.against(self.best)
        return self.decision.baseline

    def environment(self, variant: str = BASELINE) -> Environment:
        return next((run.environment for run in self.arm(variant).all_runs if run.environment), Environment())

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

    @cached_property
    def machine_id(self) -> str:
        return digest(self.manifest.machine.key)[:8]

    @cached_property
    def hardware(self) -> str:
        """What the baseline ran on. A study with `device: cpu` leaves its machine's GPUs out."""
        baseline, machine = self.manifest.baseline, self.manifest.machine
        if baseline.not_run:
            return f"{wording.listing(wording.needs(baseline.requires)) or 'other hardware'}, not run here"
        device = str(self.arm(BASELINE).settings.get("device") or "").partition(":")[0]
        if device == "cpu" and machine.cpu:
            return wording.hardware(machine.model_copy(update={"gpus": []}))
        return f"{wording.hardware(machine)} ({device})" if device and not machine.gpus else wording.hardware(machine)

    @cached_property
    def study(self) -> tuple[str, ...]:
        """What makes a later result take this one's place. Measuring commits does not unseat a study's candidates."""
        manifest = self.manifest
        inputs = self.stack_id if isinstance(manifest, Imported) else ""  # a file may hold any other benchmark next
        return *study_of(manifest), inputs, "commits" if manifest.is_chain else ""

    @property
    def start(self) -> str:
        """Speedups of results that share it are over the same thing: one code, on the same inputs and settings."""
        manifest, baseline = self.manifest, self.manifest.baseline
        code = sorted(manifest.source.paths.values()) or (manifest.source.folder if ":" in manifest.workload else "")
        setup = baseline.model_dump(include={"settings", "env", "python", "revision", "ranks"})
        work = [manifest.workload.rpartition("/")[2], code, [case.inputs for case in manifest.cases]]
        return json.dumps([work, setup, self.decision.measure, self.decision.load], sort_keys=True)

    @property
    def is_shortened(self) -> bool:
        return bool(self.measured and not self.measured.tried and (self.measured.quick or self.measured.partial))

    @property
    def use(self) -> tuple[str, ...]:
        return self.hardware, self.manifest.task.lower(), self.manifest.target, self.manifest.origin

    @property
    def use_id(self) -> str:
        return f"use-{digest(repr(self.use))[:6]}"

    @property
    def commit(self) -> str:
        """The latest that it measured."""
        variant = self.manifest.variants[-1] if self.manifest.is_chain else self.manifest.baseline
        return self.commit_of(variant)

    def commit_of(self, variant: Variant) -> str:
        return variant.revision or self.manifest.source.commit

    @cached_property
    def logs(self) -> dict[str, str]:
        """By run, of those that printed anything."""
        logs: dict[str, str] = {}
        for store in reversed(self.stores):
            if store.file("logs").is_dir():
                logs |= {run.stem: log for run in self.result.runs if (log := store.log(run))}
        return logs

    def file(self, relative: str) -> Path | None:
        paths = (store.file(relative) for store in self.stores)
        return next((path for path in paths if path.is_file()), None)
