"""The settings that a variant really ran with."""

import json

from harness.records.base import Settings
from harness.records.manifest import Case, Variant
from harness.records.run import Run


def requested(variant: Variant, run: Run | None, case: Case | None = None) -> Settings:
    """What the workload was called with. Its own defaults are known only from a run."""
    defaults = run.defaults if run else {}
    inputs = case.inputs if case else {}
    return {**defaults, **variant.settings, **inputs}


def effective(variant: Variant, run: Run, case: Case | None = None) -> Settings:
    """What the workload reported through `probe.resolved` wins over what it was asked for."""
    return {**requested(variant, run, case), **run.resolved}


def as_text(value: object) -> str:
    """A value as it is typed in a study or on a command line."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def same_setting(a: object, b: object) -> bool:
    """Workloads often report `torch.float32` for a study's `float32`."""
    return a == b or as_text(a).removeprefix("torch.") == as_text(b).removeprefix("torch.")
