"""The raw measurements of one run: `runs/*.json`."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, with_config

from harness.records.base import Record, Seconds, Settings, Stored, slug
from harness.records.quality import OutputComparison
from harness.records.steps import Steps

Outcome = Literal["ok", "crashed", "hung", "timed-out", "ended-early", "out-of-memory"]
Purpose = Literal["check", "timed", "forced", "control", "capacity", "kernels", "peaks", "confirm", "cold", "long"]
"""`check` is the accuracy run, and `timed` a run of a round. Only format 2 has `long`."""


@with_config(Record.model_config)
@dataclass(frozen=True, slots=True)
class Delivery:
    """Frames that the workload handed over or, with a `frame` id, one frame that it displayed."""

    at_s: Seconds
    step: int
    count: int = 1
    frame: int | None = None
    queue_s: Seconds | None = None


@with_config(Record.model_config)
@dataclass(frozen=True, slots=True)
class Chunk:
    """Sound that the workload handed over."""

    step: int
    at_s: Seconds
    """From the start of its step."""
    seconds: Seconds
    """How long it plays. In a batch, the mean."""
    clips: int = 1


class GpuUse(Record):
    name: str
    uuid: str = ""
    load_allocated_bytes: int | None = None
    load_reserved_bytes: int | None = None
    allocated_bytes: int | None = None
    reserved_bytes: int | None = None
    utilization: float | None = None
    """Mean share of the time in which a kernel ran, from 0 to 1."""
    clock_mhz: float | None = None
    throttled: list[str] = Field(default_factory=list)
    """Why its clocks were held down, if they were."""
    other_processes: int = 0


class Rank(Record):
    """One of a run's processes."""

    steps_s: list[Seconds]
    stages_s: dict[str, Seconds] = Field(default_factory=dict)
    """The mean over the steady steps."""
    rss_bytes: int | None = None
    gpu_allocated_bytes: int | None = None


class Environment(Record):
    python: str = ""
    packages: dict[str, str] = Field(default_factory=dict)
    """Versions of the packages that the workload imported."""
    runtime: dict[str, str] = Field(default_factory=dict)
    """Threads, CUDA, cuDNN and precision switches."""
    variables: dict[str, str] = Field(default_factory=dict)


class Request(Record):
    """To a server. Its times count from when it was due."""

    due_s: Seconds
    """From the start of its load."""
    sent_s: Seconds = 0
    chunks_s: list[Seconds] = Field(default_factory=list)
    """When each chunk with text came."""
    silent_s: list[Seconds] = Field(default_factory=list)
    """And each without, as for a special token."""
    seconds: Seconds
    input_tokens: int | None = None
    output_tokens: int = 0
    unsent_tokens: int = 0
    """Of those, the reasoning that came before the first text, and was not streamed."""
    first_tokens: int = 1
    """In the first chunk. Their time is part of TTFT."""
    error: str = ""


class Reported(Stored):
    """One run of a benchmark, in our vocabulary and base units: another tool's, or one load on a server."""

    variant: str
    case: str
    round: int = 0
    part: str = ""
    """Its name, where a command's result file holds several benchmarks."""
    error: str = ""
    """Why it has no figures."""
    commit: str = ""
    producer: str
    file: str = ""
    sha256: str = ""
    settings: Settings = Field(default_factory=dict)
    metrics: dict[str, Seconds] = Field(default_factory=dict)
    counts: dict[str, int] = Field(default_factory=dict)
    samples_s: dict[str, list[Seconds]] = Field(default_factory=dict)
    stages_s: dict[str, Seconds] = Field(default_factory=dict)
    notes: list[str] = Field(default_factory=list)
    requests: list[Request] = Field(default_factory=list)
    """Of our own load, whose measures all come from these."""

    @property
    def path(self) -> str:
        return f"runs/{slug(self.variant)}.{slug(self.case)}.round{self.round + 1}.json"


class RunKey(Record):
    variant: str
    case: str
    group: str
    round: int = 0
    purpose: Purpose = "timed"
    size: int | None = None
    """The value tried, in a capacity search."""

    @property
    def log(self) -> str:
        return f"logs/{self.stem}.log"

    @property
    def stem(self) -> str:
        """Names this run's record, log and outputs."""
        numbered = {
            "check": f"run{self.round + 1}",
            "timed": f"round{self.round + 1}",
            "confirm": f"confirm{self.round + 1}",
            "cold": f"cold{self.round + 1}",
            "capacity": f"size{self.size}",
            "long": f"long{self.size}",
        }
        last = numbered.get(self.purpose, self.purpose)
        return f"{slug(self.variant)}.{slug(self.case)}.{slug(self.group)}.{last}"


class Run(RunKey, Stored):
    outcome: Outcome = "ok"
    error: str = ""
    commit: str = ""
    startup_s: Seconds | None = None
    """From launch to the first step."""
    first_output_s: Seconds | None = None
    teardown_s: Seconds | None = None
    """From the last step until the workload had returned, and its threads and exit handlers had ended."""
    untimed_s: Seconds = 0
    """By the harness's own clock, how much longer its measured steps took than the worker says."""
    rounding: float | None = None
    """Where a command prints its own time: by what share the printed digits may be off."""
    steps_done: int = 0
    """In a run that failed."""
    first_new: int = 0
    """In a confirmation, the step from which its times count."""
    input_count: int | None = None
    """How many inputs the workload gave to `probe.each`."""
    pause_points: int = 0
    """The tokens and ends of stages at which a turn may end: in a usual step of the accuracy run, or else as told."""
    follows: bool = False
    """Another case came before it in its process. Its start-up is then only its own set-up."""
    calls: int = 1
    """With `harness.ab`, the calls in each step. A step's time is that of one call."""
    call_s: float | None = None
    """In its accuracy run: what one call takes without the probe, if many can be made in a step."""
    same_object: bool = False
    """Two such calls returned the very same object."""
    compiled: bool = False
    """In the accuracy run, whether it found its compiler cache empty, and left something in it."""
    steps: Steps = Field(default_factory=Steps)
    produced: list[Delivery] = Field(default_factory=list)
    presented: list[Delivery] = Field(default_factory=list)
    chunks: list[Chunk] = Field(default_factory=list)
    marks: dict[str, list[int]] = Field(default_factory=dict)
    """The steps at which each mark took effect."""
    load_rss_bytes: int | None = None
    rss_bytes: int | None = None
    """The peak of its process tree, over the measured steps."""
    scanned_s: float = 0
    """How long the clock was stopped to search outputs for NaN."""
    rss_is_ours: bool = False
    """A command's peak is only known to be no more than that, which is the peak of the process that started it."""
    has_children: bool = False
    """Whether other processes ran beside its steps."""
    background: bool = False
    """Whether its threads or children kept working while its steps waited."""
    gpus: list[GpuUse] = Field(default_factory=list)
    ranks: list[Rank] = Field(default_factory=list)
    """With several, a step is its slowest rank's, and resident memory is their sum."""
    disagreements: list[str] | None = None
    """Outputs in which ranks differ. None if no output came from more than one."""
    kernels: list[str] = Field(default_factory=list)
    """The attention operators that were called, in a run made to find that out."""
    defaults: Settings = Field(default_factory=dict)
    """The workload's own defaults, for settings that the study left out."""
    resolved: Settings = Field(default_factory=dict)
    pinned: list[str] = Field(default_factory=list)
    """The pins at which this run was given the baseline's value."""
    ignored_code: list[str] = Field(default_factory=list)
    """The Python files that a revision loaded, and its commit does not hold."""
    foreign_code: list[str] = Field(default_factory=list)
    """The project's modules that came from outside the revision under test."""
    benchmarks: list[Reported] = Field(default_factory=list)
    """Its loads, or those in its command's result file. They stand for the run, which only timed a client."""
    served: bool = False
    """Start-up, memory and GPUs are a server's."""
    loads_held: dict[int, float] = Field(default_factory=dict)
    """With `concurrency: auto`: the tokens a second at each concurrency at which an accuracy run met the goal."""
    outputs_digest: str = ""
    """Without the user's own scores."""
    drift: list[OutputComparison] = Field(default_factory=list)
    """In a timed run, the outputs whose fingerprints differ from the accuracy run's or, in a confirmation, from
    the baseline's."""
    repeats: list[int] = Field(default_factory=list)
    """In an accuracy run or a confirmation, the steps that repeat an earlier one's outputs and, if known, its input."""
    busy_cores: float | None = None
    """Cores that other programs used during this run's round."""
    warnings: list[str] = Field(default_factory=list)
    environment: Environment | None = None
    """Recorded in the accuracy run, and in the first round after a study is resumed."""
    retired: Settings = Field(default_factory=dict)
    """What an earlier format recorded, and nothing reads any more."""

    @property
    def ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def path(self) -> str:
        return f"runs/{self.stem}.json"

    @property
    def peak_rss_bytes(self) -> int:
        """Loading included."""
        return max(self.rss_bytes or 0, self.load_rss_bytes or 0)

    def wall_s(self, steps: Steps) -> float:
        """How long those of its steps took."""
        return sum(steps.seconds) * self.calls

    @property
    def measured(self) -> Steps:
        """The steps after warm-up."""
        return self.steps.after_warmup

    @property
    def steady(self) -> Steps:
        """The steps that count."""
        return self.steps.in_phase("steady")


class Failure(Record):
    """A run that did not get through."""

    outcome: Outcome
    case: str
    round: int
    error: str
    in_check: bool = False
    in_confirmation: bool = False
    size: int | None = None
    """In a capacity search."""
    log: str = ""
    """Its path in the result."""
    file: str = ""
    """Where another tool's result file is what reports the failure."""

    @classmethod
    def of_run(cls, run: Run) -> "Failure":
        file = run.benchmarks[0].file if run.benchmarks else ""
        facts = run.model_dump(include={"outcome", "case", "round", "error", "size"})
        return cls(
            **facts, in_check=run.purpose == "check", in_confirmation=run.purpose == "confirm", log=run.log, file=file
        )

    @classmethod
    def of_benchmark(cls, benchmark: Reported) -> "Failure":
        return cls(outcome="crashed", **benchmark.model_dump(include={"case", "round", "error", "file"}))
