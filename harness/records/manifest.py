"""What was to be measured, and where: `result.json`."""

import json
import re
import shlex
from typing import Annotated, ClassVar, Final, Literal

from pydantic import AwareDatetime, Field

from harness.records.base import Record, Settings, Stored, digest
from harness.records.commits import Judge, Try
from harness.records.policy import Policy, Positive, Target, Terms
from harness.records.search import Search

MANIFEST = "result.json"
BASELINE, TWIN = "baseline", "twin"

Change = Literal["decoder", "cache", "compilation", "cuda-graphs", "attention", "port", "presentation"]
Mode = Literal["turns", "solo"]
INTERLEAVED: Final = "turns"
SEQUENTIAL: Final = "solo"
CompilerCache = Literal["cold", "warm", "once"]
CLASSES = (
    "operator-fusion", "cuda-graph-coverage", "communication-compute-overlap", "kv-cache-layout", "kernel-selection",
    "scheduler-overhead", "compilation", "parallelism", "offload",
    "feature-caching", "sparse-attention", "quantization", "distillation",
)  # fmt: skip
ALWAYS_APPROXIMATE = CLASSES[-4:]


def class_named(text: str) -> str:
    """`KV-cache layout` and `kv_cache_layout` are the same class."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower())).replace("quantisation", "quantization")


def short_name(model: str) -> str:
    """Without its organisation or folder."""
    return model if " " in model else re.split(r"[/\\]", model.rstrip("/\\"))[-1]


def namesakes(models: set[str], others: set[str]) -> list[str]:
    """Those of the others that may be one of these models, loaded from another place."""
    short = {short_name(model).lower() for model in models}
    return sorted(other for other in others - models if short_name(other).lower() in short)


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

    @property
    def hardware(self) -> dict[str, float]:
        """The amounts that it asks for, by key."""
        amounts = {
            "gpus": self.gpus or int(self.cuda),
            "gpu_memory_gb": self.gpu_memory_gb,
            "memory_gb": self.memory_gb,
        }
        return {key: amount for key, amount in amounts.items() if amount}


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
    usage_in_folder: bool = False
    """Whether that command starts in the study's folder."""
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
    judge_changes: list[str] = Field(default_factory=list)
    """In a chain, what it changes of the study, its scorers and the sealed files."""
    history_cut: bool = False
    """In a chain, a shallow clone hid some of the commits that it stands for."""
    failed_tests: str = ""
    """How the study's `tests` ended, if they failed."""
    paths: dict[str, str] = Field(default_factory=dict)
    """In a chain, the fingerprint of each measured path at this commit."""
    variables: list[str] = Field(default_factory=list)
    """Environment variables that its revision reads, and the baseline's does not."""
    unchanged: list[str] = Field(default_factory=list)
    """Settings and variables that it names, with the value that the baseline has too."""
    server: str = ""
    """Its own server's command or address, if not the study's."""
    command: str = ""
    """Its own, if the workload is a command."""
    cache_note: str = ""
    """If it filled a cache of results in an earlier study: the file that notes this."""
    leftovers: list[str] = Field(default_factory=list)
    """Some of that cache's files that are left."""
    twin: bool = False
    """It is the baseline again, as an A/A control."""
    reference: bool = False
    """It is only measured and shown."""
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

    @property
    def key(self) -> str:
        """Tells hardware apart. Published addresses and imports' ids are hashes of it, so it must never change."""
        names = [gpu.name for gpu in self.gpus]
        parts = [f"{names.count(name)} × {name}" for name in dict.fromkeys(names)]
        if self.cpu:
            parts.append(self.cpu)
        if self.cores:
            parts.append("1 core" if self.cores == 1 else f"{self.cores:,} cores")
        return ", ".join(parts) or "unknown hardware"


class Group(Record):
    """Candidates measured together. Each group has its own runs of the baseline, so that ratios are like for like."""

    name: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")]
    mode: Mode
    reason: str = ""
    candidates: list[str]
    machine: Machine = Machine()
    checks: str = ""
    """Its accuracy runs and confirmations are filed under this. Groups on one machine share it. Format 1 had none."""

    @property
    def sequential_name(self) -> str:
        """Of the group on the same machine whose runs come one after another."""
        return self.name.replace(INTERLEAVED, SEQUENTIAL)


class Lineup(Record):
    """Who runs beside the baseline in one round."""

    group: str
    mode: Mode
    number: int
    candidates: list[str]


class Source(Record):
    """Where the measured code came from."""

    commit: str = ""
    dirty: bool = False
    folder: str = "."
    """The study's folder, from the top of its repository. Commands and paths in a result start there."""
    study: str = ""
    """Its file. One given as flags or in Python has none."""
    paths: dict[str, str] = Field(default_factory=dict)
    """The code that was measured, with a fingerprint of each path. When one changes, the result is stale."""
    code_digest: str = ""
    uncommitted: dict[str, str] = Field(default_factory=dict)
    """The files in that digest that the commit does not hold as they are, each with a digest of its own."""
    study_digest: str = ""
    scoring_digest: str = ""
    """Of all that compares outputs, and can change without measuring again."""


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


class Manifest(Stored):
    """What every kind of result has."""

    sparse: ClassVar[bool] = False  # so that a later change of a default cannot change how a result is judged

    id: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]*$", max_length=120)]
    created: AwareDatetime
    origin: str
    name: str
    model: str
    task: str = ""
    description: str = ""
    workload: str = ""
    """The study's, or the tool whose files were imported."""
    command: str = ""
    source: Source = Source()
    machine: Machine = Machine()
    target: Target = "latency"
    policy: Policy = Policy()
    report: Report = Report()
    references: list[External] = Field(default_factory=list)
    cases: Annotated[list[Case], Field(min_length=1)]
    variants: Annotated[list[Variant], Field(min_length=1)]
    """The baseline, then the candidates in the study's order, and then the references."""
    fps: float = 8
    """The frame rate of previews."""
    complete: bool = False
    left_out: list[str] = Field(default_factory=list)
    """Previews that `harness keep` did not copy."""
    keep_texts: bool = False
    """Its texts may be published: the study says so, or they come from the built-in prompts."""
    texts_left_out: bool = False
    artifact_url: Annotated[str, Field(pattern=r"^(https?://\S+)?$")] = ""
    """Where a full copy of the result's folder can be found."""

    @property
    def path(self) -> str:
        return MANIFEST

    @property
    def baseline(self) -> Variant:
        return self.variants[0]

    @property
    def candidates(self) -> list[Variant]:
        return [variant for variant in self.variants[1:] if not variant.reference]

    @property
    def all_cases(self) -> list[Case]:
        """Every case that a run may be of."""
        return self.cases

    @property
    def gating_cases(self) -> list[str]:
        return [case.name for case in self.cases if not case.smoke]

    @property
    def is_chain(self) -> bool:
        return False

    @property
    def is_listing(self) -> bool:
        """Whether it has figures to show, and nothing to decide."""
        return False

    @property
    def terms_digest(self) -> str:
        """Without defaults, so that a later release's new keys leave it as it is."""
        terms = [
            record.model_dump(exclude_defaults=True) for record in (self.policy, *(v.terms for v in self.variants))
        ]
        return digest(json.dumps(terms, sort_keys=True))

    def variant(self, name: str) -> Variant:
        return next(variant for variant in self.variants if variant.name == name)

    def group_of(self, variant: str) -> Group | None:
        return None

    def command_for(self, variant: Variant) -> str:
        """Repeats one candidate's part of the result, from the study's folder."""
        return self.command


class Launched(Manifest):
    """How the harness starts a study's runs."""

    warmup: int = 0
    steps: int = 0
    compiler_cache: CompilerCache = "cold"


class Measured(Launched):
    """By `harness run`. Its machine is that of its first group."""

    origin: Literal["measured"] = "measured"
    launcher: Literal["local", "slurm"] = "local"
    rounds: int = 1
    """For each candidate. With `rounds: auto`, the most that one may get."""
    calibrated: list[Literal["warmup", "steps"]] = Field(default_factory=list)
    """What the study leaves to us. `warmup` and `steps` are then those of the accuracy run."""
    check_steps: int = 0
    """The measured steps of the accuracy run, if the study gives them or its workload needs more."""
    stopping: Literal["fixed", "looks"] = "fixed"
    """`looks` is `rounds: auto`: each candidate stops once it is settled, and the intervals allow for that."""
    budget_s: Positive | None = None
    gives_up: bool = True
    """Whether a candidate may stop for futility. Resuming such a one turns this off."""
    rivals: int = 0
    """In one part of a result, how many candidates the other parts have. For a try, the earlier ones of its base."""
    short_turns: bool = True
    cases_apart: bool = False
    """A shared launch gave something else than a fresh one, so no more are made."""
    latest_round: Lineup | None = None
    """While it is unfinished. A round that was cut short is run again with the same candidates."""
    reached: dict[str, int] = Field(default_factory=dict)
    """By case, the steps of the longest confirmation that was begun. One that was cut short has still met inputs."""
    ran_out: dict[str, int] = Field(default_factory=dict)
    """By case, after how many steps the baseline stopped, in a run that was longer than the study asks for."""
    chain: bool = False
    """The candidates are successive commits, each timed against the last one kept."""
    judge: Judge | None = None
    tried: Try | None = None
    quick: bool = False
    partial: bool = False
    """Only some of the study's candidates, or fewer rounds or steps than it asks for."""
    capacity_setting: str = ""
    servers: Literal["", "started", "running"] = ""
    """Whether the workload is a server, and whether any was one that we did not start."""
    of_commands: bool = False
    """Whether each step is one execution of a command."""
    of_functions: bool = False
    """Whether each step calls a function, which sees no input before its step."""
    groups: Annotated[list[Group], Field(min_length=1)]
    control: Settings = Field(default_factory=dict)
    """The settings of a harmless variation of the baseline, which sets the scale for exact changes."""
    search: Search | None = None
    """The one whose finalists these are."""
    checked: bool = False
    """The accuracy runs have been scored."""
    measured_in_format: int = 3
    """Results before format 3 have no confirmations, and cannot be resumed."""
    vouched: list[str] = Field(default_factory=list)
    """In format 2, the candidates that passed its own checks of timing, which stand in for a confirmation."""
    retired: Settings = Field(default_factory=dict)
    """What an earlier format recorded, and nothing reads any more."""

    @property
    def stops_early(self) -> bool:
        return self.stopping == "looks"

    @property
    def is_chain(self) -> bool:
        return self.chain

    def group_of(self, variant: str) -> Group:
        return next((group for group in self.groups if variant in group.candidates), self.groups[0])

    def command_for(self, variant: Variant) -> str:
        if self.chain or not self.source.study:
            return self.command
        words = ["harness", "run", self.source.study, *(["--twin"] if variant.twin else ["--only", variant.name])]
        flags = iter(shlex.split(self.command)[3:])
        for flag in flags:
            if flag == "--only":
                next(flags, "")
            elif flag != "--twin":
                words.append(flag)
        return shlex.join(words)


class Imported(Manifest):
    """By `harness import`. Each benchmark of the files is a case, and each repeat of it an independent run."""

    origin: Literal["imported"] = "imported"
    label: str = ""
    folder: str = ""
    """The name of the folder that its file lay in."""
    series: str = ""
    """What its file's path says of the engine. Without a label, that tells one sweep from another."""
    imported: AwareDatetime | None = None
    """`created` is when it was measured, where the file says."""
    unmatched: list[Case] = Field(default_factory=list)
    """Benchmarks that only one side has. They are shown, and decide nothing."""

    @property
    def all_cases(self) -> list[Case]:
        return self.cases + self.unmatched

    @property
    def is_listing(self) -> bool:
        return not self.candidates


class Compared(Manifest):
    """By `harness compare`: the quality of one clip against another, with no runs."""

    origin: Literal["compared"] = "compared"


class Profiled(Launched):
    """By `harness profile`: one run of each variant, or a trace with none."""

    origin: Literal["profiled"] = "profiled"


AnyManifest = Annotated[Measured | Imported | Compared | Profiled, Field(discriminator="origin")]
