"""What makes another engine's figures less than like for like."""

import re
from statistics import fmean

from pydantic import JsonValue

from harness.analysis.timing.arm import Arm
from harness.analysis.timing.conditions import CONDITIONS, same_condition
from harness.records.base import Record, Settings
from harness.records.manifest import External, Machine
from harness.records.settings import as_text, effective

SET_UP = {
    "type": ("dtype", "torch_dtype", "precision", "quantize", "quantization"),
    "attention": ("attention", "attn_implementation", "attention_backend"),
    "compilation": ("compile", "cuda_graphs"),
}
"""The settings that tell each."""


class Difference(Record):
    """Not knowing is a difference too."""

    condition: str
    here: JsonValue = None
    there: JsonValue = None

    @property
    def known(self) -> bool:
        return self.here is not None and self.there is not None


def set_up_in(settings: Settings) -> Settings:
    found: Settings = {}
    for condition, names in SET_UP.items():
        if given := [name for name in names if name in settings]:
            values = [as_text(settings[name]).removeprefix("torch.") for name in given if settings[name]]
            found[condition] = ", ".join(values) or "none"
    return found


def _set_up(arm: Arm) -> Settings:
    """What was seen of it counts before what it was told."""
    runs = [run for run in arm.check_runs if run.ok]
    found = set_up_in(effective(arm.variant, runs[0])) if runs else {}
    if arm.attention_kernels:
        found["attention"] = ", ".join(name.rpartition("::")[2].strip("_") for name in arm.attention_kernels)
    if runs and not any(run.served for run in runs):
        compiles = any(run.compiled or run.steps.total("recompiles") for run in runs)
        found["compilation"] = "yes" if compiles else found.get("compilation", "none")
    return found


def unlike(ours: Arm, reference: Arm) -> list[Difference]:
    """Of a reference that was measured in the same rounds."""
    here, there = _set_up(ours), _set_up(reference)
    found = [Difference(condition=name, here=here.get(name), there=there.get(name)) for name in SET_UP]
    return [each for each in found if not each.known or each.here != each.there]


def conditions_of(arm: Arm) -> Settings:
    known: Settings = {"model": arm.result.manifest.model, **_set_up(arm)}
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


def _may_be(machine: Machine, named: object) -> bool:
    """Others name hardware in part, as "H100", or as their tool has it."""
    own, other = (set(re.findall(r"[a-z0-9]+", str(name).lower())) for name in (machine.key, named))
    return other <= own


def differences(conditions: Settings, machine: Machine, reference: External) -> list[Difference]:
    found = []
    for name in ("model", "hardware", *CONDITIONS, *filter(reference.conditions.__contains__, SET_UP)):
        here = machine.key if name == "hardware" else conditions.get(name)
        there = reference.conditions.get(name)
        if name == "model" and here and there:
            here, there = str(here).rpartition("/")[2], str(there).rpartition("/")[2]
        if same_condition(name, here, there):
            continue
        if name == "hardware" and there and _may_be(machine, there):
            found += [] if machine.gpus else [Difference(condition="core_count", here=machine.cores)]
        else:
            found.append(Difference(condition=name, here=here, there=there))
    return found
