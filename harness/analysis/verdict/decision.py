"""What was decided, and from which figures: `verdict.json`. It is here, and not in `records`, as it holds checks."""

from typing import ClassVar, Literal

from pydantic import Field

from harness.analysis.insights.likeness import Difference
from harness.analysis.quality.checks import Check
from harness.analysis.timing.pairing import Delta
from harness.records.base import Number, Record, Stored
from harness.records.finding import AnyFinding
from harness.records.interval import Interval
from harness.records.policy import Status
from harness.records.store import VERDICT

GateOutcome = Literal["failed", "quality", "slower", "no-evidence", "noisy", "passed"]
"""From worst to best. `noisy` and `no-evidence` both mean that the result cannot tell."""
Standing = Literal["ruled-out", "settled", "open", "hopeless", "at-last-look"]
"""`ruled-out` by something that no round can mend; `hopeless` where it stopped for futility."""
Outcome = Literal["independent", "degrades", "worse-than-a-part"]


class InCase(Record):
    """One variant in one case."""

    measures: dict[str, Number] = Field(default_factory=dict)
    """The deciding one, and rates of work."""
    interval: Interval | None = None
    """Of the deciding one's figure."""
    speedup: Interval | None = None
    status: Status | None = None
    """A candidate's, as far as this case goes."""
    finding: AnyFinding | None = None
    """What keeps it from being the pick, or why there is no figure."""


class Summary(Record):
    name: str
    measures: dict[str, Number] = Field(default_factory=dict)
    stages_s: dict[str, Number] = Field(default_factory=dict)
    loads: dict[str, dict[str, Number]] = Field(default_factory=dict)
    """In a sweep, the measures at each load, with how many requests `failed` and `completed` in all rounds."""
    load_met: str = ""
    """The heaviest of them at which it meets the goal."""
    loads_unsettled: list[str] = Field(default_factory=list)
    """Those at which its figures lie within the goal, and its requests are too few to show that."""
    by_case: dict[str, InCase] = Field(default_factory=dict)
    findings: list[AnyFinding] = Field(default_factory=list)


class Reference(Summary):
    """It was measured beside the others, and gets no status."""

    speedup: Interval | None = None
    """Over the baseline."""
    checks: list[Check] = Field(default_factory=list)
    obstacle: AnyFinding | None = None
    """Why it has no speedup."""
    unlike: list[Difference] = Field(default_factory=list)
    """How it differs from the variant to run."""


class Gate(Record):
    """Whether a change did harm."""

    outcome: GateOutcome
    finding: AnyFinding


class Verdict(Summary):
    """Its first finding gave its status."""

    status: Status
    gate: Gate
    against: str = "baseline"
    """What the speedup and status are against. In a chain, the last commit kept."""
    against_measures: dict[str, Number] = Field(default_factory=dict)
    """Its figures, from the runs that were made together with this candidate's."""
    speedup: Interval | None = None
    measure: str = ""
    """Under version 2 of the rule: what the speedup is a ratio of, where that is not the result's measure."""
    cases: dict[str, Interval] = Field(default_factory=dict)
    """The speedup in each, if there are several."""
    shifts: list[Delta] = Field(default_factory=list)
    moved: list[Delta] = Field(default_factory=list)
    """Those of the deltas that are worth a reader's time."""
    cumulative: Interval | None = None
    """In a chain, the speedup against the baseline."""
    scaling: Interval | None = None
    """With another number of ranks than the baseline: the speedup, over the ratio of those numbers."""
    checks: list[Check] = Field(default_factory=list)
    standing: Standing | None = None
    """With `rounds: auto`, whether more rounds could change it."""

    def speedup_at(self, load: str) -> Interval | None:
        return self.cases.get(load) if len(self.loads) > 1 else self.speedup

    @property
    def over_baseline(self) -> Interval | None:
        """Its speedup against the baseline, in a chain too."""
        return self.cumulative or self.speedup

    @property
    def kept(self) -> bool:
        return self.status in ("recommended", "opt-in")


class Interaction(Record):
    name: str
    parts: tuple[str, str]
    measured: Interval
    expected: Interval
    """The product of the parts' gains."""
    ratio: Interval
    outcome: Outcome


class Crossover(Record):
    """One variant wins up to a case, and another from a larger one on."""

    before: str
    up_to: str
    after: str
    since: str


class Decision(Stored):
    sparse: ClassVar[bool] = False

    id: str
    rule_version: int
    runs: int
    """How many runs it was decided from, so that a lost one is noticed."""
    terms_digest: str = ""
    """Of the limits and goals that it applied, so that it is not shown beside others."""
    measure: str
    """The measure that speedups are ratios of."""
    load: str = ""
    """In a sweep, the load that speedups and overall figures are of: the heaviest."""
    baseline: Summary
    baseline_failed: bool = False
    candidates: list[Verdict]
    pick: str = ""
    """The Recommended candidate to run."""
    equals: list[str] = Field(default_factory=list)
    """Other Recommended candidates, which cannot be told apart from the fastest either."""
    picks: dict[str, str] = Field(default_factory=dict)
    """For each case, the variant to run: one that is Recommended there, or else the baseline."""
    winners: dict[str, list[str]] = Field(default_factory=dict)
    """For each case, the variant that is proven fastest, which may be an opt-in, and those that tie with it."""
    crossovers: list[Crossover] = Field(default_factory=list)
    references: list[Reference] = Field(default_factory=list)
    interactions: list[Interaction] = Field(default_factory=list)
    findings: list[AnyFinding] = Field(default_factory=list)

    @property
    def path(self) -> str:
        return VERDICT

    @property
    def summaries(self) -> list[Summary]:
        return [self.baseline, *self.candidates, *self.references]
