"""What was to be measured, and where: `result.json`."""

import re
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from harness.records.base import Record, Settings
from harness.records.policy import Policy, Positive, Target, Terms

SCHEMA_VERSION = 1
BASELINE = "baseline"

Change = Literal["decoder", "cache", "compilation", "cuda-graphs", "attention", "port", "presentation"]
Mode = Literal["turns", "solo"]
CLASSES = (
    "operator-fusion", "cuda-graph-coverage", "communication-compute-overlap", "kv-cache-layout", "kernel-selection",
    "scheduler-overhead", "compilation", "parallelism", "offload",
    "feature-caching", "sparse-attention", "quantization", "distillation",
)  # fmt: skip
ALWAYS_APPROXIMATE = CLASSES[-4:]


def class_named(text: str) -> str:
    """`KV-cache layout` and `kv_cache_layout` are the same class."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())).replace("quantisation", "quantization")


class Requires(Record):
    cuda: bool = False
    """A CUDA device."""
    gpus: Annotated[int, Field(ge=0)] = 0
    """This many CUDA devices."""
    memory_gb: Positive | None = None
    """This much main memory, in GiB."""
    gpu_memory_gb: Positive | None = None
    """This much memory on each GPU, in GiB."""
    packages: list[str] = Field(default_factory=list)
    """Packages that the variant's interpreter must have."""


class Case(Record):
    name: str
    inputs: Settings = Field(default_factory=dict)
    smoke: bool = False


class Variant(Record):
    name: str
    settings: Settings = Field(default_factory=dict)
    changed: Settings = Field(default_factory=dict)
    """The settings that differ from the baseline's."""
    terms: Terms = Terms()
    usage: str = ""
    """How a user runs the model this way."""
    why: str = ""
    learned: str = ""
    changes: Change | None = None
    pins: list[str] = Field(default_factory=list)
    requires: Requires = Requires()
    python: str = ""
    env: dict[str, str] = Field(default_factory=dict)
    ranks: Annotated[int, Field(ge=1)] = 1
    revision: str = ""
    """The commit that it ran from, if not the checkout."""
    classes: list[str] = Field(default_factory=list)
    stage: str = ""
    contains: list[str] = Field(default_factory=list)
    """In a chain, the earlier commits whose changes are still in this one."""
    restores: list[str] = Field(default_factory=list)
    """In a chain, the earlier variants whose files it brings back exactly."""
    paths: dict[str, str] = Field(default_factory=dict)
    """In a chain, the fingerprint of each measured path at this commit."""
    variables: list[str] = Field(default_factory=list)
    """Environment variables that its revision reads, and the baseline's does not."""
    twin: bool = False
    hypothesis: bool = False
    not_run: str = ""
    """Why this machine could not run it."""


class Gpu(Record):
    name: str
    memory_bytes: int = 0


class Machine(Record):
    cpu: str = ""
    cores: int = 0
    memory_bytes: int = 0
    system: str = ""
    gpus: list[Gpu] = Field(default_factory=list)
    driver: str = ""


class Group(Record):
    """Candidates measured together. Each group has its own runs of the baseline, so that ratios are like for like."""

    name: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")]
    mode: Mode
    reason: str = ""
    candidates: list[str]
    machine: Machine = Machine()


class Source(Record):
    """Where the measured code came from."""

    commit: str = ""
    dirty: bool = False
    folder: str = "."
    """The study's folder, from the top of its repository. Commands and paths in a result start there."""
    study: str = ""
    paths: dict[str, str] = Field(default_factory=dict)
    """The code that was measured, with a fingerprint of each path. When one changes, the result is stale."""
    code_digest: str = ""
    study_digest: str = ""


class Report(Record):
    """What the final comparison cannot derive."""

    untested: list[str] = Field(default_factory=list)
    """Paths that were not tested."""
    interfaces: list[str] = Field(default_factory=list)
    """New interfaces or configuration."""
    variables: list[str] = Field(default_factory=list)
    """New environment variables."""
    dependencies: dict[str, str] = Field(default_factory=dict)
    """For each new dependency, why it is worth having."""


class External(Record):
    """Someone else's figures, to set a result beside."""

    name: str
    source: str
    note: str = ""
    imported: bool = False
    """Otherwise they were typed in, and are unverified."""
    metrics: dict[str, float]
    conditions: Settings = Field(default_factory=dict)


class Manifest(Record):
    schema_version: Literal[1] = 1
    id: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=120)]
    created: AwareDatetime
    origin: Literal["measured", "compared", "profiled", "imported"] = "measured"
    name: str
    model: str
    task: str = ""
    description: str = ""
    workload: str = ""
    target: Target = "latency"
    rounds: int = 1
    warmup: int = 0
    steps: int = 0
    chain: bool = False
    """The candidates are successive commits, each timed against the last one kept."""
    quick: bool = False
    partial: bool = False
    """Only some of the study's candidates, or fewer rounds or steps than it asks for."""
    compiler_cache: Literal["cold", "warm"] = "cold"
    capacity_setting: str = ""
    fps: float = 8
    """The frame rate of previews."""
    command: str = ""
    source: Source = Source()
    policy: Policy = Policy()
    report: Report = Report()
    references: list[External] = Field(default_factory=list)
    cases: Annotated[list[Case], Field(min_length=1)]
    variants: Annotated[list[Variant], Field(min_length=1)]
    """The baseline, then the candidates in the study's order."""
    groups: Annotated[list[Group], Field(min_length=1)]
    complete: bool = False
    left_out: list[str] = Field(default_factory=list)
    """Previews that `harness keep` did not copy."""
    artifact_url: Annotated[str, Field(pattern=r"^(https?://\S+)?$")] = ""
    """Where a full copy of the result's folder can be found."""

    @property
    def baseline(self) -> Variant:
        return self.variants[0]

    @property
    def candidates(self) -> list[Variant]:
        return self.variants[1:]

    @property
    def machine(self) -> Machine:
        return self.groups[0].machine

    def group_of(self, variant: str) -> Group:
        return next((group for group in self.groups if variant in group.candidates), self.groups[0])
