"""The keys of a study file. Their docstrings are the reference, in the manual and in editors."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictBool, create_model

from harness.analysis.quality.metrics import METRICS
from harness.analysis.timing.measures import MEASURES, Measure
from harness.records.base import Record, Settings
from harness.records.manifest import Change, CompilerCache, Report, Requires
from harness.records.policy import Finite, Kind, Lowering, Positive, ScoreLimit, Takes, Target
from harness.records.quality import PreviewKind
from harness.study.serving.keys import Endpoint, Load
from harness.study.values import Count, Text, approval, listed

Name = Annotated[Text, Field(max_length=200)]
Share = Annotated[float, Field(ge=0, le=1)]
Error = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _rounds(value: object) -> object:
    if value != "auto" and not (type(value) is int and 1 <= value <= 1000):
        raise ValueError("give `auto`, or a whole number from 1 to 1,000")
    return value


Rounds = Annotated[Annotated[Count, Field(le=1000)] | Literal["auto"], BeforeValidator(_rounds)]


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"it is no regular expression ({error})") from None
    return text


Pattern = Annotated[str, AfterValidator(_pattern)]


class Limits(Record):
    """Frame limits hold for the worst frame as well as for the whole clip. `null` turns a default off."""

    psnr_db: Finite | None = None
    """At least. The default is 40 for exact changes and 30 for approximate ones."""
    ssim: Share | None = None
    """At least. The default is 0.85 for approximate changes."""
    mae: Error | None = None
    """At most, on a 0-255 scale. The default is 4 for approximate changes."""
    rmse: Error | None = None
    """At most, on a 0-255 scale."""
    temporal_mae: Error | None = None
    """At most, on a 0-255 scale. The default is 4 for approximate changes."""
    sharpness: Error | None = None
    """At least, as candidate over reference. The default is 0.7."""
    high_frequency: Error | None = None
    """At least, as candidate over reference."""
    lpips: Error | None = None
    """At most. Naming it turns LPIPS on."""
    patch_error: Error | None = None
    """At most: the mean absolute error in the worst 8×8 pixels, on a 0-255 scale. The default is 32."""
    seam_error: Error | None = None
    """At most: how far the worst row or column stands out from those near it, on that scale. The default is 8."""
    token_agreement: Share | None = None
    """Teacher-forced greedy agreement, at least, with no allowance for ties. Without logits the default is 0.99."""
    clear_agreement: Share | None = None
    """With logits: the same, where a tie counts as agreeing. The default is 0.99, unless `token_agreement` is named."""
    free_agreement: Share | None = None
    """Free-running greedy agreement, at least."""
    kl: Error | None = None
    """For tokens with logits, or a tensor named `logits`: the mean KL divergence from the reference, in nats, at most.
    For tokens, the default is 0.01 for an approximate change that names no `token_agreement`. For an exact one it
    comes from the control or the type."""
    kl_p99: Error | None = None
    """Its 99th percentile over tokens, at most."""
    kl_max: Error | None = None
    """Its largest value, at most."""
    cosine: Share | None = None
    """For tensors, along the last axis: at least, in every row."""
    top1_agreement: Share | None = None
    """The share of rows whose largest value is in the same place, at least."""
    differing: Share | None = None
    """For integer tensors and labels, the share that differs, at most. For exact changes the default is 0."""
    tensor_error: Error | None = None
    """At most. For exact changes the default comes from the control, or the type of the reference's tensor."""
    wer: Error | None = None
    """Word error rate against the reference's text, at most; by default 0 for exact changes. With a truth, how far it
    may rise above the baseline's."""
    cer: Error | None = None
    """The same for text without spaces, by its characters. By default `wer` holds for it."""
    respaced: Share | None = None
    """The share of texts that differ only in their spaces, at most. The default is 0 for exact changes."""
    changed_words: Error | None = None
    """With a truth, the rate against the reference's text, at most. The default is 0 for exact changes."""
    scores: dict[str, ScoreLimit] = Field(default_factory=dict)
    """Limits on your own scores, by the name given to `probe.labels` or `probe.metric`, or under `scorers`."""


class Goal(Record):
    """What a candidate must reach, to be Recommended: in every case that gates or, for a server, at some load."""

    fps: Positive | None = None
    """Frames per second, at least. Also the frame rate that stalls are counted against."""
    stalls: Annotated[int, Field(ge=0)] | None = None
    """Stalls against `fps` in a run, at most."""
    underruns: Annotated[int, Field(ge=0)] | None = None
    """How often streamed sound runs dry in a run, at most."""


def _goal(measure: Measure) -> tuple[object, object]:
    unit = {"s": " in seconds", "bytes": " in bytes"}.get(measure.unit, "")
    side = "at least" if measure.higher_is_better else "at most"
    return Positive | None, Field(None, description=f"{measure.label}{unit}, {side}.")


def _extended(model: type[Record], keys: dict[str, Any]) -> type[Record]:
    unlisted = {name: field for name, field in keys.items() if name not in model.model_fields}
    return create_model(model.__name__, __base__=model, __doc__=model.__doc__, __module__=__name__, **unlisted)


if not TYPE_CHECKING:  # a new metric takes a limit, and a new measure a goal, without being listed above
    Limits = _extended(
        Limits, {name: (Finite | None, None) for name, m in METRICS.items() if m.series and name != "score"}
    )
    Goal = _extended(Goal, {name: _goal(measure) for name, measure in MEASURES.items() if measure.goal})


class Command(Endpoint):
    """A command, a server, or a server with a command as its load."""

    command: str | list[Text] = ""
    """Run from the study's folder. `{name}` stands for a setting, `{step}` for the step's number
    and `{out}` for an empty folder."""
    shell: StrictBool = False
    """Whether `sh` runs it, as pipes and variables need. Settings are quoted for it."""
    stdout: StrictBool = False
    """Whether what it prints is compared, but for its last line ends."""
    time: Pattern = ""
    """A regular expression whose group takes the command's own time from a line that it prints. That is then the step's
    time, and the rest counts as start-up. Several add up. The rest of such a line is still compared."""
    unit: Literal["s", "ms", "us", "ns"] = "s"
    """Of that time, where none is printed after it."""
    ignore: Pattern = ""
    """A regular expression for other lines that are not compared, such as those with a date."""
    outputs: list[str] = Field(default_factory=list)
    """Files that the command writes, to be compared. They may use the same placeholders."""
    result: str = ""
    """A result file that the command writes, in a format that `harness import` reads. Its figures are then the run's,
    and by default a run is one execution, alone."""


class Scorer(Record):
    function: str
    """`file.py:function` or `module:function`. It returns a number, or a list of them."""
    takes: Takes = "pair"
    """`pair`: one output of the reference's, and the candidate's. `sets`: each side's list of all of them. `truth`: one
    side's text and its truth; it returns the answer that it finds as a string, or a score from 0 to 1. `sound`: one
    clip's samples and their rate; it returns a transcript, which gets a `wer`."""
    output: str = ""
    """The name of a tensor, a text or a file, or `frames`, `sound`, `tokens` or a server's `answers`. By default the
    one with the scorer's name, or else the only one, or the frames."""


class Reference(Record):
    name: Text
    """Such as vLLM."""
    file: str = ""
    """A result file, in a format that `harness import` reads."""
    benchmark: str = ""
    """Which of the file's benchmarks, if it has several."""
    metrics: dict[str, Positive] = Field(default_factory=dict)
    """Typed figures, by measure, in seconds, bytes and rates per second. Pages call them unverified."""
    source: Text = ""
    """Where typed figures come from."""
    note: Text = ""
    """Anything else that makes the comparison less than like for like."""
    model: Text = ""
    """Where the file does not say."""
    hardware: Text = ""
    """Where the file does not say."""
    type: Text = ""
    """Such as bfloat16. Pages say where this differs from ours."""
    attention: Text = ""
    """Likewise."""
    compilation: Text = ""
    """Likewise."""
    input_tokens: Count | None = None
    """For one request."""
    output_tokens: Count | None = None
    """For one request."""
    concurrency: Count | None = None
    """Requests at a time."""
    request_rate: Positive | None = None
    """Requests sent per second."""


class CaseEntry(Record):
    name: Name = ""
    """Derived from the inputs if left out."""
    inputs: Settings = Field(default_factory=dict)
    """Keywords for the workload, on top of the settings."""
    smoke: StrictBool = False
    """Run once and shown. It gates only on a crash, NaN or blankness that the baseline lacks."""


class Capacity(Record):
    setting: str
    """The whole-number setting to search over. The timed rounds use its value in `settings`."""
    max: Count = 4096
    """Where the search stops."""
    memory_gb: Positive | None = None
    """Count a run as out of memory once its resident memory passes this many GiB."""


class Search(Record):
    """Any other key is a setting, with the list of its values. A value may be written as `{value: q8_0, kind:
    approximate}`, with any keys of a candidate."""

    model_config = ConfigDict(extra="allow")

    exclude: list[Settings] = Field(default_factory=list)
    """Combinations to leave out. An entry matches every combination that has all its values."""


class Matrix(Search):
    """Any other key is a setting, with the list of its values, as under `search`."""

    max: Annotated[Count, Field(le=1000)] = 32
    """The most candidates that the matrix may add."""


class Slurm(Record):
    jobs: Count | None = None
    """How many jobs share the candidates. The default is one for every five."""
    partition: Text = ""
    """By default the cluster's."""
    gpus: Annotated[int, Field(ge=0, strict=True)] = 0
    """For each job."""
    time_min: Annotated[Count, Field(ge=3)] = 60
    """For each job. One that runs out of time is queued again, up to 10 times, and goes on where it was."""
    setup: list[str] = Field(default_factory=list)
    """Shell lines to run first, such as `module load cuda`."""
    options: dict[Annotated[str, Field(pattern=r"^[a-z][a-z_-]*$")], StrictBool | Text] = Field(default_factory=dict)
    """Any other options of `sbatch`, such as `account` or `constraint`. `exclusive` is on unless set to false."""


class Process(Record):
    revision: str = ""
    """A git revision to run, from a temporary copy, in place of the checkout."""
    python: str = ""
    """Another interpreter, or a virtual environment's folder. It does not need perfledger."""
    env: dict[str, Text] = Field(default_factory=dict)
    """Environment variables to set."""
    ranks: Annotated[Count, Field(le=256)] = 1
    """Processes on one machine. More than one launches through torchrun."""
    requires: Requires = Requires()
    """What a machine must have. Where it has not, the row reads "not run here"."""
    limits: Limits = Limits()
    """Quality limits. A candidate's override the study's, key by key."""
    judged_by: Annotated[list[str], BeforeValidator(listed)] = Field(default_factory=list)
    """For an approximate change: the scores, or metrics such as `wer`, that decide. Each needs a limit. Closeness to
    the baseline is then only shown, unless the candidate itself names a limit on it."""


class Candidate(Process, Endpoint):
    name: Name = ""
    """Derived from the settings if left out, such as `dtype=bfloat16`."""
    set: Settings = Field(default_factory=dict)
    """The settings that differ from the baseline's."""
    command: str | list[Text] = ""
    """Its own, in place of the workload's."""
    kind: Kind = "exact"
    """Whether the change is meant to keep the output. It selects the default limits."""
    changes: Change | None = None
    """What the candidate changes, which selects the checks that it must provide."""
    pins: list[str] = Field(default_factory=list)
    """Names given to `probe.pin` at which this candidate gets the baseline's value."""
    why: Text = ""
    """The hypothesis: why this should help."""
    stage: Text = ""
    """The stage that it should shrink. A gain that comes from elsewhere is flagged."""
    classes: str | list[str] = Field(default_factory=list, alias="class")
    """Its class of change, from a closed list. A change of two classes is to be split."""
    learned: Text = ""
    """Your reading of the outcome, for the learnings page."""
    approved: Annotated[Text, AfterValidator(approval)] = ""
    """Who or what agreed to an approximate change. Without it, or with "no", "pending" or the like, such a change is at
    best opt-in."""
    prewarm: Text = ""
    """A manual step that users would have to take first. It counts as a cost."""
    lower: Lowering | None = None
    """Lowers the status, with a reason. A study can never raise one."""
    reference: StrictBool = False
    """It is an upstream implementation or another engine: measured in the same rounds and shown, with no status."""
    hypothesis: StrictBool = False
    """Record the idea as Deferred, and measure nothing."""


class Study(Process):
    workload: str | Command
    """`file.py:function` from the study's folder, `module:function`, `transformers`, `transformers-task`, `diffusers`,
    or the keys of a command or a server."""
    candidates: Annotated[list[Candidate], Field(max_length=1000)] = Field(default_factory=list)
    """The changes to try. Required, unless `matrix` or `--commits` supplies them."""
    matrix: Matrix | None = None
    """Settings to toggle independently. Each combination becomes a candidate."""
    search: Search | None = None
    """For `harness tune`: the values to try."""
    name: Name = ""
    """The file's name if left out."""
    model: Name = ""
    """Groups results on the site, and is passed to a workload that takes `model`."""
    task: Text = ""
    """Such as "text generation"."""
    description: Text = ""
    """A sentence or two on what is measured."""
    usage: str = ""
    """The command that your users run, with `{name}` for a setting. The model card fills in the recommended values.
    For true or false, `--flag {name}` gives the flag or nothing, and `--flag={name}` the word."""
    paths: list[str] = Field(default_factory=list)
    """The code that is measured, from the study's folder; by default the workload's file, or those that its commands
    name. When it changes, the result is outdated."""
    target: Target = "latency"
    """What the speedup is a ratio of."""
    measure: str = ""
    """Any name from the [measures](format.md#measures), such as `ttft_s`, in place of the target's own. `stage:NAME`
    is the mean time in that stage."""
    goal: Goal = Goal()
    """A candidate that misses a goal is at best opt-in."""
    settings: Settings = Field(default_factory=dict)
    """The baseline's keywords for the workload."""
    load: Load = Load()
    """The requests that a server gets."""
    cases: list[CaseEntry] = Field(default_factory=list)
    """Several inputs, gated together."""
    rounds: Rounds = "auto"
    """Fresh processes of each variant. `auto` stops each candidate once it is settled, after 3 to 20. A number gives
    every candidate exactly that many, and a verdict needs 3."""
    budget_s: Positive | None = None
    """With `rounds: auto`, no round starts after this many seconds. `--resume` has the same again."""
    warmup: Annotated[int, Field(ge=0, le=1_000_000, strict=True)] | None = None
    """Steps before the measured ones. By default the accuracy runs show how many are slow, and it is at least 1."""
    steps: Annotated[Count, Field(le=1_000_000)] | None = None
    """Measured steps in each round. By default [calibrated](../method.md#calibration) from the accuracy runs."""
    check_steps: Annotated[Count, Field(le=1_000_000)] | None = None
    """Measured steps in the accuracy run, to settle quality on more outputs. By default `steps`, or else 8; with
    `probe.each`, all the inputs; for `transformers` with an approximate candidate or a control, enough for 2,048
    tokens and 32 prompts. For a server it counts prompts, alone and again under load, and the default is 32; all those
    with a `truth` are answered besides."""
    timeout_s: Positive | None = None
    """For a run's own work: each step gets this long or, where the study gives `steps`, each so many steps. By default
    a run is stopped only after 5 idle minutes, or once it has worked for 2 hours with no step or stage ending."""
    min_speedup: Positive = 1.05
    """The bar that a speedup's whole interval must clear."""
    mode: Literal["auto", "turns", "solo"] = "auto"
    """`turns` interleaves the runs of a round, and `solo` makes them sequential. `auto` goes by the target and by what
    the variants do. One that fails beside the others runs alone in any case."""
    short_turns: StrictBool = True
    """Whether a turn may end within a long step, at a token or at the end of a stage."""
    threads: Count | None = None
    """Threads for OpenMP, MKL and OpenBLAS, in each process. In a study with ranks, the default shares the cores
    evenly among a run's ranks."""
    compiler_cache: CompilerCache | None = None
    """For Inductor, Triton, CUDA and Numba. `cold` gives every run an empty cache. With `once`, each variant's
    accuracy run fills one for its rounds, and gives its cold start-up; `warm` does the same, and leaves the cold
    start-up out. The default is `once` with `rounds: auto`, and otherwise `cold`."""
    capacity: Capacity | None = None
    """The search that `target: capacity` makes."""
    slurm: Slurm = Slurm()
    """For `--launcher slurm`."""
    golden: str = ""
    """A file of stored or upstream outputs to compare with, in place of the baseline's."""
    sealed: Annotated[list[str], BeforeValidator(listed)] = Field(default_factory=list)
    """With commits and `harness try`: files and folders that every revision gets from the base, such as the driver, its
    data and the tests. A change to one earns no speedup."""
    tests: str = ""
    """For `harness try`: a line for `sh`, such as `pytest -q`, that must pass before an edit is measured."""
    control: Settings | None = None
    """Settings that vary the baseline harmlessly, such as a wider type. How far that moves the outputs sets the limits
    of exact changes. It is never timed. A built-in workload in half precision has `{dtype: float32}`; `{}` is none."""
    scorers: dict[str, str | Scorer] = Field(default_factory=dict)
    """Your own functions of outputs, by the name of their score. Text alone is the `function`."""
    lpips: StrictBool | str = False
    """`true` scores LPIPS with torchvision's AlexNet; a path names a file with those weights."""
    previews: list[PreviewKind] = Field(
        default=["video", "side-by-side", "difference", "contact-sheet", "worst-frames", "sound"]
    )
    """The pictures and the sound to keep for each candidate."""
    keep_texts: StrictBool = False
    """Whether `harness keep` may publish your own prompts, replies, transcripts, labels and logs."""
    fps: Annotated[float, Field(ge=0.1, le=240)] | None = None
    """The frame rate of previews. The default is the goal's, or 8. Those with sound keep its pace."""
    report: Report = Report()
    """What the final comparison lists, beyond what it derives."""
    references: list[Reference] = Field(default_factory=list)
    """Other engines' figures. Pages show how much of the gap to each has closed."""

    @property
    def distributed(self) -> bool:
        return any(entry.ranks > 1 for entry in (self, *self.candidates))
