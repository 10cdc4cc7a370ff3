"""How far a result is from external references, metric by metric."""

from dataclasses import dataclass
from statistics import fmean

from pydantic import JsonValue

from harness.analysis.timing.arm import Arm
from harness.analysis.timing.conditions import CONDITIONS, same_condition
from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.decision import Summary
from harness.records.base import Settings
from harness.records.manifest import External, Machine

NOT_COMPARABLE = ("duration_s",)


@dataclass(frozen=True)
class Gap:
    measure: str
    reference: External
    baseline: float
    optimized: float

    @property
    def target(self) -> float:
        return self.reference.metrics[self.measure]

    @property
    def left(self) -> float:
        """How many times better the reference still is. Under 1, we are ahead."""
        return MEASURES[self.measure].gain(self.optimized, self.target)

    @property
    def closed(self) -> float | None:
        """The share of the distance from the baseline to the reference. None if the baseline was not behind."""
        if MEASURES[self.measure].gain(self.baseline, self.target) <= 1:
            return None
        return (self.optimized - self.baseline) / (self.target - self.baseline)


@dataclass(frozen=True)
class Difference:
    """What makes a reference less than like for like. Not knowing is a difference too."""

    condition: str
    here: JsonValue = None
    there: JsonValue = None

    @property
    def known(self) -> bool:
        return self.here is not None and self.there is not None


def gaps(references: list[External], baseline: Summary, optimized: Summary) -> list[Gap]:
    found = []
    for name in MEASURES:
        before, after = baseline.measures.get(name), optimized.measures.get(name)
        if before and after and name not in NOT_COMPARABLE:
            found += [Gap(name, reference, before, after) for reference in references if reference.metrics.get(name)]
    return found


def conditions_of(arm: Arm) -> Settings:
    known: Settings = {"model": arm.result.manifest.model}
    steps = [step for sample in arm.samples for step in sample.steps]
    if any(step.tokens for step in steps):
        known["output_tokens"] = round(fmean(step.tokens / max(step.requests, 1) for step in steps))
        known["concurrency"] = round(fmean(step.tokens / len(step.token_s) for step in steps if step.token_s))
    for run in arm.counted_runs[:1]:
        stated = run.resolved.get("prompt_tokens")
        lengths = stated if isinstance(stated, list) else [stated]
        if counts := [length for length in lengths if isinstance(length, int)]:
            known["input_tokens"] = round(fmean(counts))
    for benchmark in arm.benchmarks[:1]:
        known |= benchmark.settings
    return known


def _without_cores(machine: Machine) -> list[str]:
    """As other tools name it, which know no generation."""
    names = (machine.cpu, machine.cpu.partition(" (family")[0])
    return [machine.model_copy(update={"cores": 0, "cpu": name}).key for name in names]


def differences(conditions: Settings, machine: Machine, reference: External) -> list[Difference]:
    found = []
    for name in ("model", "hardware", *CONDITIONS):
        here = machine.key if name == "hardware" else conditions.get(name)
        there = reference.conditions.get(name)
        if name == "model" and here and there:
            here, there = str(here).rpartition("/")[2], str(there).rpartition("/")[2]
        if same_condition(name, here, there):
            continue
        if name == "hardware" and there in _without_cores(machine):
            found.append(Difference("core_count", machine.cores))
        else:
            found.append(Difference(name, here, there))
    return found
