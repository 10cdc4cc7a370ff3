"""What each variant was asked to run with, and what really took effect."""

from dataclasses import dataclass

from harness.analysis.timing.arm import Arm
from harness.present import wording
from harness.records.manifest import Variant
from reportgen.catalogue.entry import Entry
from reportgen.html import Table


@dataclass(frozen=True)
class Setting:
    requested: str = ""
    resolved: str = ""


def _requested(arm: Arm, with_ranks: bool) -> dict[str, object]:
    variant = arm.variant
    facts: dict[str, object] = {**arm.settings, **{f"${name}": value for name, value in variant.env.items()}}
    process = {"interpreter": variant.python, "commit": variant.revision[:12], "pins": ", ".join(variant.pins)}
    facts |= {name: value for name, value in process.items() if value}
    if with_ranks:
        facts["ranks"] = variant.ranks
    return facts


def _differing(values: dict[str, str], baseline: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in values.items() if baseline.get(name) != value}


def _resolved(entry: Entry, arm: Arm) -> dict[str, object]:
    """What the workload reported, and whatever in its software differs from the baseline's."""
    environment, baseline = entry.environment(arm.name), entry.environment()
    facts: dict[str, object] = dict(next((run.resolved for run in arm.runs if run.ok), {}))
    facts |= _differing(environment.packages, baseline.packages if environment.python else {})  # a server's has none
    if arm.attention_kernels is not None:
        facts["attention kernels"] = ", ".join(arm.attention_kernels) or "no fused kernel"
    if environment.python not in ("", baseline.python):
        facts["python"] = environment.python
    return facts | _differing(environment.runtime, baseline.runtime)


def _settings(entry: Entry, variant: Variant, with_ranks: bool) -> dict[str, Setting]:
    arm = entry.arm(variant.name)
    requested = {name: wording.setting(value) for name, value in _requested(arm, with_ranks).items()}
    resolved = {name: wording.setting(value) for name, value in _resolved(entry, arm).items()}
    return {name: Setting(requested.get(name, ""), resolved.get(name, "")) for name in requested | resolved}


def configuration(entry: Entry, candidates: list[Variant]) -> list[Table]:
    """The baseline's settings in full, then whatever differs in the candidates."""
    with_ranks = any(variant.ranks > 1 for variant in (entry.manifest.baseline, *candidates))
    baseline = _settings(entry, entry.manifest.baseline, with_ranks)
    rows = [{"Setting": name, "Requested": s.requested, "Took effect": s.resolved} for name, s in baseline.items()]
    changes = []
    for variant in candidates:
        for name, setting in _settings(entry, variant, with_ranks).items():
            before = baseline.get(name, Setting())
            if setting.requested != before.requested or setting.resolved not in ("", before.resolved):
                changes.append(
                    {
                        "Candidate": variant.name,
                        "Setting": name,
                        "Baseline": before.requested or before.resolved or entry.environment().packages.get(name, ""),
                        "Requested": setting.requested,
                        "Took effect": setting.resolved,
                    }
                )
    return [Table.of(rows, "The baseline's settings"), Table.of(changes, "The candidates' settings")]
