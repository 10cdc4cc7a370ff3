"""How far a result is from external references, metric by metric."""

import re
from dataclasses import dataclass
from statistics import fmean

from harness.analysis.decide import counted_runs
from harness.analysis.measures import MEASURES, steady
from harness.analysis.pairing import CONDITIONS
from harness.present import wording
from harness.records.base import Settings
from harness.records.manifest import External
from harness.records.result import Result
from harness.records.verdict import Summary

NOT_COMPARABLE = ("duration_s",)


@dataclass(frozen=True)
class Gap:
    measure: str
    reference: External
    baseline: float
    optimized: float

    @property
    def theirs(self) -> float:
        return self.reference.metrics[self.measure]

    def _behind(self, value: float) -> float:
        return self.theirs / value if MEASURES[self.measure].higher_is_better else value / self.theirs

    @property
    def left(self) -> float:
        """How many times better the reference still is. Under 1, we are ahead."""
        return self._behind(self.optimized)

    @property
    def closed(self) -> float | None:
        """The share of the distance from the baseline to the reference. None if the baseline was not behind."""
        return (
            (self.optimized - self.baseline) / (self.theirs - self.baseline)
            if self._behind(self.baseline) > 1
            else None
        )


def gaps(result: Result, baseline: Summary, optimized: Summary) -> list[Gap]:
    return [
        Gap(name, reference, baseline.measures[name], optimized.measures[name])
        for name in MEASURES
        for reference in result.manifest.references
        if name not in NOT_COMPARABLE
        and reference.metrics.get(name)
        and baseline.measures.get(name)
        and optimized.measures.get(name)
    ]


def conditions_of(result: Result, variant: str) -> Settings:
    manifest, runs = result.manifest, counted_runs(result, variant)
    known: Settings = {"model": manifest.model, "hardware": wording.hardware(manifest.machine)}
    steps = [step for run in runs for step in steady(run).values()]
    if any(step.tokens for step in steps):
        known["output_tokens"] = round(fmean(step.tokens / max(step.requests, 1) for step in steps))
        known["concurrency"] = round(fmean(step.tokens / len(step.token_s) for step in steps if step.token_s))
    for run in runs[:1]:
        lengths = run.resolved.get("prompt_tokens")
        if counted := [n for n in (lengths if isinstance(lengths, list) else [lengths]) if isinstance(n, int)]:
            known["input_tokens"] = round(fmean(counted))
        known |= run.reported.settings if run.reported else {}
    return known


def differences(ours: Settings, reference: External) -> list[str]:
    """What makes the two less than like for like. Not knowing is a difference too."""
    found, unknown = [], []
    for name in ("model", "hardware", *CONDITIONS):
        here, there, words = ours.get(name), reference.conditions.get(name), name.replace("_", " ")
        if name == "model" and here and there:
            here, there = (str(side).rpartition("/")[2] for side in (here, there))
        if here is None and there is None:
            continue
        if here is None or there is None:
            unknown.append(words)
        elif name == "hardware" and here != there and re.sub(r", \d+ cores?$", "", str(here)) == there:
            unknown.append("core count")
        elif not wording.about_equal(here, there, 0.1 * name.endswith("tokens")):
            found.append(f"{words} {there} there, {here} here")
    return [*found, *([f"{wording.listing(unknown)} not known on both sides"] if unknown else [])]
