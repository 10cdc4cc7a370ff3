"""One metric of one output, held to its limit."""

import math
from typing import Literal

from harness.analysis.quality.findings import Span
from harness.analysis.quality.limits import tightest
from harness.analysis.quality.metrics import METRICS
from harness.analysis.quality.scores import Rule, Tally
from harness.records.base import Number, Record
from harness.records.finding import AnyFinding
from harness.records.quality import Box, Moment

ROUNDING = 1e-12
"""0.8 - 0.79 is over 0.01 by less than this."""
State = Literal["pass", "fail", "missing", "shown"]


class Check(Record):
    metric: str
    case: str
    state: State
    """`shown` is measured but not held to a limit."""
    output: str = ""
    """The name of a tensor, a text, a score or a file."""
    span: Span | None = None
    value: Number | None = None
    worst: Number | None = None
    """What the limit applies to."""
    bounds: tuple[Number, Number] | None = None
    """Its 95% interval, where it is pooled over a sample."""
    frame: int | None = None
    box: Box | None = None
    moment: Moment | None = None
    limit: Number | None = None
    rule: Rule | None = None
    """Which of a score's limits that is: the one that comes closest."""
    before: Number | None = None
    after: Number | None = None
    """For a score, or against a truth: the two sides' own figures behind `worst`."""
    tally: Tally | None = None
    """For a score whose items are right or wrong."""
    floor: Number | None = None
    """The baseline's own worst value, against its second run or the golden outputs."""
    by_default: bool = False
    """The limit is an exact change's default, which a control would set."""
    control: Number | None = None
    """The control's own value, where that set the limit."""
    tie: Number | None = None
    """For agreement beyond ties: the widest gap in logits that is one."""
    waived: bool = False
    """The candidate is judged by its scores, so this only says how far the output moved."""
    finding: AnyFinding | None = None
    """Why it did not pass."""

    @property
    def at_least(self) -> bool:
        return self.rule == "min" if self.rule else METRICS[self.metric].higher_is_better

    def meets(self, value: float) -> bool:
        assert self.limit is not None
        allowance = ROUNDING * abs(self.limit)
        return value >= self.limit - allowance if self.at_least else value <= self.limit + allowance

    @property
    def wants_a_control(self) -> bool:
        if not self.by_default or self.limit is None or self.worst is None:
            return False
        return not self.model_copy(update={"limit": tightest(self.metric, self.limit)}).meets(self.worst)

    @property
    def slack(self) -> float:
        """Lowest for the worst of several checks of one metric. Scores differ in scale, so their limits give one."""
        worst = self.worst or 0
        if self.rule and self.limit is not None:
            worst = (worst - self.limit) / (abs(self.limit) or 1)
        if math.isnan(worst):
            return -math.inf
        return worst if self.at_least else -worst
