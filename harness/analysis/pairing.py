"""Pairs a candidate's runs with the baseline's, round by round, and gives the ratio of any measure."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean, median

from harness.analysis import stats
from harness.analysis.measures import MEASURES, measures_of, steady, tpot_s
from harness.present import wording
from harness.records.policy import Target
from harness.records.run import Run, Step
from harness.records.verdict import Interval

PER_STEP: dict[str, Callable[[Step], float | None]] = {
    "step_s": lambda step: step.seconds,
    "tpot_s": tpot_s,
    "ttft_s": lambda step: step.token_s[0] if step.token_s else None,
}
"""Measures whose round ratio is the median of step-by-step ratios: steps close in time share their noise."""
RATES = ("fps", "tokens_per_s", "total_tokens_per_s", "input_tokens_per_s", "samples_per_s", "requests_per_s")
CONDITIONS = ("input_tokens", "output_tokens", "concurrency", "request_rate")
"""How much work a benchmark asks for. Figures are like for like only where these agree."""


def gated_measure(target: Target, known: Collection[str]) -> str:
    """The measure that a target is judged on, given what the workload has."""
    choices = {
        "latency": ["tpot_s", "mean_tpot_s", "step_s", "mean_step_s", "request_s", "ttft_s", "itl_s", *RATES, "step_s"],
        "throughput": [*RATES, "step_s", "mean_step_s", "requests_per_s"],
        "cadence": ["gap_p95_s"],
        "capacity": ["capacity"],
    }[target]
    return next((name for name in choices if name in known), choices[-1])


class Pair:
    """Two runs of one case in one round, over the steps that are steady in both."""

    def __init__(self, before: Run, after: Run) -> None:
        self.before, self.after = before, after
        shared = sorted(steady(before).keys() & steady(after).keys())
        self.steps = [(before.steps[index], after.steps[index]) for index in shared]
        self._values = [measures_of(run, {index: run.steps[index] for index in shared}) for run in (before, after)]

    def values(self, name: str) -> tuple[float, float] | None:
        before, after = (values.get(name) for values in self._values)
        return (before, after) if before and after else None

    def gain(self, name: str) -> float | None:
        """Above 1 when the candidate is better."""
        if (read := PER_STEP.get(name)) and not self.after.reported:
            ratios = [a / b for a, b in ((read(a), read(b)) for a, b in self.steps) if a and b]
            if ratios:
                return median(ratios)
        if not (values := self.values(name)):
            return None
        before, after = values
        return after / before if MEASURES[name].higher_is_better else before / after


@dataclass(frozen=True)
class Shift:
    """How one measure moved from the baseline to the candidate."""

    name: str
    gain: Interval
    before: float
    after: float


class Comparison:
    def __init__(self, before: Sequence[Run], after: Sequence[Run], cases: Sequence[str]) -> None:
        """Only rounds in which both sides finished all the cases count."""
        partners = {(run.round, run.case): run for run in before if run.ok}
        rounds: dict[int, list[Pair]] = defaultdict(list)
        for run in after:
            if run.ok and run.case in cases and (partner := partners.get((run.round, run.case))):
                rounds[run.round].append(Pair(partner, run))
        self.rounds = {number: pairs for number, pairs in rounds.items() if len(pairs) == len(cases)}

    @property
    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.rounds.values() for pair in pairs]

    def gains(self, name: str, case: str | None = None) -> dict[int, float]:
        """One ratio for each round. Cases combine by geometric mean."""
        gains = {}
        for number, pairs in self.rounds.items():
            ratios = [pair.gain(name) for pair in pairs if case in (None, pair.after.case)]
            if known := [ratio for ratio in ratios if ratio]:
                gains[number] = geometric_mean(known)
        return gains

    def shift(self, name: str, case: str | None = None) -> Shift | None:
        gain = stats.paired(list(self.gains(name, case).values()))
        values = [both for pair in self.pairs if case in (None, pair.after.case) and (both := pair.values(name))]
        if gain is None or not values:
            return None
        return Shift(name, gain, fmean(before for before, _ in values), fmean(after for _, after in values))

    def unequal_work(self) -> str:
        """Says how the two sides' amounts of work differ, if they do."""
        for pair in self.pairs:
            for name in CONDITIONS if pair.before.reported and pair.after.reported else ():
                theirs, own = (
                    run.reported.settings.get(name) if run.reported else None for run in (pair.before, pair.after)
                )
                if not wording.about_equal(theirs, own, 0.1 * name.endswith("tokens")):
                    return f"{name} is {own} against the baseline's {theirs}"
            for unit in ("frames", "tokens"):
                before, after = (sum(getattr(s, unit) for s in run.steps) for run in (pair.before, pair.after))
                if before != after:
                    return f"{after:,} {unit} against the baseline's {before:,}"
        return ""


class UnpairedComparison(Comparison):
    """For imported files, whose runs are independent: no run has a partner, and their order means nothing."""

    def __init__(self, before: Sequence[Run], after: Sequence[Run], cases: Sequence[str]) -> None:
        super().__init__(before, after, cases)
        self._sides, self._cases = (before, after), cases

    def shift(self, name: str, case: str | None = None) -> Shift | None:
        known = [
            {
                (run.round, run.case): value
                for run in side
                if run.ok and run.reported and (value := run.reported.metrics.get(name))
            }
            for side in self._sides
        ]
        cases = [
            c for c in ([case] if case else self._cases) if all(any(key[1] == c for key in side) for side in known)
        ]
        before, after = (
            [
                geometric_mean(side[number, c] for c in cases)
                for number in {n for n, _ in side}
                if all((number, c) in side for c in cases)
            ]
            for side in (known if cases else [{}, {}])
        )
        if not before or not after:
            return None
        gain = stats.unpaired(after, before) if MEASURES[name].higher_is_better else stats.unpaired(before, after)
        return Shift(name, gain, fmean(before), fmean(after))
