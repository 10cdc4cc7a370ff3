"""The one checker of limits. It knows series, faults and metrics, and no kind of output."""

import bisect
import math
from collections.abc import Callable, Iterator
from typing import Any, Literal

from harness.analysis.quality import findings as found
from harness.analysis.quality import scores
from harness.analysis.quality.metrics import METRICS, measured, worst_index
from harness.records.base import Number, Record
from harness.records.finding import AnyFinding, Finding
from harness.records.policy import Policy, ScoreLimit, Terms
from harness.records.quality import Box, Fault, OutputComparison, Quality, Replay, Series
from harness.records.run import Run
from harness.stats.sampling import Bounds
from harness.thresholds import THRESHOLDS

FINGERPRINTS = THRESHOLDS.fingerprints
MORE_SAMPLES = [1.15**power for power in range(1, 50)]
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
    span: found.Span | None = None
    value: Number | None = None
    worst: Number | None = None
    """What the limit applies to."""
    bounds: tuple[Number, Number] | None = None
    """Its 95% interval, where it is pooled over a sample."""
    frame: int | None = None
    box: Box | None = None
    limit: Number | None = None
    rule: scores.Rule | None = None
    """Which of a score's limits that is: the one that comes closest."""
    before: Number | None = None
    after: Number | None = None
    """For a score, or against a truth: the two sides' own figures behind `worst`."""
    floor: Number | None = None
    """The baseline's own worst value, against its second run or the golden outputs."""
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
    def slack(self) -> float:
        """Lowest for the worst of several checks of one metric. Scores differ in scale, so their limits give one."""
        worst = self.worst or 0
        if self.rule and self.limit is not None:
            worst = (worst - self.limit) / (abs(self.limit) or 1)
        if math.isnan(worst):
            return -math.inf
        return worst if self.at_least else -worst


class Checker:
    def __init__(self, case: str, terms: Terms, policy: Policy, *, gating: bool = True, run: Run | None = None) -> None:
        """`run` is the accuracy run, if there is one."""
        self.case, self.terms, self.policy, self.gating = case, terms, policy, gating
        self.steps, self.inputs = (len(run.steps), run.input_count) if run else (0, None)
        self.limits = {**policy.defaults.get(terms.kind, {}), **terms.limits}

    def checks(self, quality: Quality) -> list[Check]:
        if quality.refused:
            return [self.missing(found.Refused, "outputs", cause=quality.refused)]
        checks = [check for output in quality.outputs for check in self.of_output(output)]
        checks += [self._faults(metric, faults) for metric, faults in quality.faults.items()]
        if quality.replay:
            checks.append(self._replay(quality, quality.replay))
        if quality.lacks:
            checks.append(self.missing(found.LacksOutputs, "outputs", outputs=quality.lacks))
        checks.sort(key=lambda check: list(METRICS).index(check.metric))
        return checks + list(self._named_in_vain(checks))

    def missing(self, kind: type[found.CheckFinding], metric: str, **facts: Any) -> Check:
        finding = kind(case=self.case, metric=metric, **facts)
        state: State = "missing" if self.gating else "shown"
        return Check(metric=metric, case=self.case, state=state, output=finding.output, finding=finding)

    def held(self, metric: str, failure: Finding | None, **facts: Any) -> Check:
        """A case that does not gate still fails on what is broken."""
        state: State = "fail" if failure else "pass"
        if not self.gating and metric != "integrity":
            state = "shown"
        return Check(metric=metric, case=self.case, state=state, finding=failure, **facts)

    def _named_in_vain(self, checks: list[Check]) -> Iterator[Check]:
        """A limit that the study names must be measured. A default need not."""
        made = {check.metric for check in checks}
        for name, limit in self.terms.limits.items():
            if limit is not None and name in METRICS and name not in made:
                yield self.missing(found.Unmeasured, name)
        scores = {check.output for check in checks if check.metric == "score"}
        for name in sorted(self.terms.scores.keys() - scores):
            yield self.missing(found.Unmeasured, "score", output=name)

    def _limit(self, metric: str, output: OutputComparison) -> float | None:
        default = output.tolerances.get(metric) if self.terms.kind == "exact" else None
        return self.limits.get(metric, default)

    def of_output(self, output: OutputComparison) -> Iterator[Check]:
        for metric, faults in output.faults.items():
            yield self._faults(metric, faults, output)
        for metric, series in measured(output).items():
            if metric == "score":
                yield self._score(output, series)
            else:
                yield from self._spans(metric, series, output)
        for metric, cause in output.unmeasured.items():
            if metric == "score" or self._limit(metric, output) is not None:
                yield self.missing(found.Unmeasured, metric, output=output.name, cause=cause)
        if output.clip and output.clip.blank_reference:
            yield self.missing(found.BlankReference, "outputs")

    def _faults(self, metric: str, faults: list[Fault], output: OutputComparison | None = None) -> Check:
        name, kind = (output.name, output.kind) if output else ("", "")
        if not faults:
            return self.held(metric, None, output=name)
        failure = found.Faulty(case=self.case, metric=metric, output=name, output_kind=kind, faults=faults)
        return self.held(metric, failure, output=name, frame=faults[0].frame)

    def _spans(self, metric: str, series: Series, output: OutputComparison) -> Iterator[Check]:
        first = METRICS[metric].first_frame or 0
        if not output.window or output.window >= first + len(series.values):
            yield self._series(metric, series, output, first)
            return
        if before := output.window - first:
            yield self._series(metric, series.part(slice(before)), output, first, "before")
        yield self._series(metric, series.part(slice(before, None)), output, output.window, "after")

    def _series(
        self, name: str, series: Series, output: OutputComparison, start: int, span: found.Span | None = None
    ) -> Check:
        metric, limit = METRICS[name], self._limit(name, output)
        values = metric.singly(series)
        index = metric.worst(values)
        check = Check(
            metric=name,
            case=self.case,
            state="shown",
            output=output.name,
            span=span,
            value=metric.pool(series),
            worst=values[index],
            bounds=metric.bounds(series, 1) if metric.bounds else None,
            frame=None if metric.first_frame is None else start + index,
            box=series.boxes[index] if series.boxes else None,
            limit=limit if metric.applies_to(series) else None,
            **_against_truth(series),
        )
        if check.limit is None:
            return check
        if not self.gating and metric.first_frame is not None and not check.meets(values[index]):
            first_miss = next(i for i, value in enumerate(values) if not check.meets(value))
            return self._judged(check, found.Drifts(case=self.case, metric=name, frame=start + first_miss))
        facts = check.model_dump(include=set(found.LimitMissed.model_fields))
        remark = output.remarks.get(name, "") if metric.first_frame is None else ""
        counts = (round(sum(series.values)), round(sum(series.reference))) if metric.counts else None
        miss = found.LimitMissed(counts=counts, remark=remark, **facts)
        if bounds := metric.bounds:
            same = check.value == (1 if metric.higher_is_better else 0)
            steps = len(series.values) if output.kind == "replies" else self.steps
            return self._sampled(check, lambda times: bounds(series, times), miss, same, steps, remark)
        return self._judged(check, None if check.meets(miss.value) and check.meets(miss.worst) else miss)

    def _judged(self, check: Check, finding: Finding | None) -> Check:
        state: State = "pass"
        if finding:
            state = "missing" if finding.effect == "missing" else "fail"
        return check.model_copy(update={"state": state if self.gating else "shown", "finding": finding})

    def _sampled(
        self,
        check: Check,
        bounds: Callable[[float], Bounds],
        miss: Finding,
        same: bool,
        steps: int,
        remark: str = "",
        /,
    ) -> Check:
        """The whole interval decides. An exact change claims more, so it needs none to pass alike, or to fail."""
        assert check.worst is not None and check.bounds
        if self.terms.kind == "exact" and (same or not check.meets(check.worst)):
            return self._judged(check, None if check.meets(check.worst) else miss)
        low, high = map(check.meets, check.bounds)
        if low == high:
            return self._judged(check, None if low else miss)
        enough = bisect.bisect(MORE_SAMPLES, False, key=lambda times: len(set(map(check.meets, bounds(times)))) == 1)
        facts = check.model_dump(include={"case", "metric", "output", "bounds", "limit", "rule", "before"})
        more = math.ceil(steps * (MORE_SAMPLES[enough] - 1)) if enough < len(MORE_SAMPLES) else None
        facts |= {"more_steps": more, "checked_steps": steps, "inputs": self.inputs, "remark": remark}
        return self._judged(check, found.TooFewSamples(value=check.worst, **facts))

    def _score(self, output: OutputComparison, series: Series) -> Check:
        """The user says which way is better, and whether a limit is on the value or on its change."""
        name, limits = output.name, self.terms.scores.get(output.name, ScoreLimit())
        rules = [rule for rule in scores.RULES if getattr(limits, rule) is not None]
        if len(series.values) != len(series.reference):
            if set(rules) & set(scores.RELATIVE):
                counts = {"baseline": len(series.reference), "candidate": len(series.values)}
                return self.missing(found.ScoreCount, "score", output=name, **counts)
            series = series.model_copy(update={"reference": []})
        if not rules and output.needs_limit:
            return self.missing(found.NoLimit, "score", output=name).model_copy(update=_means(series))
        shown = Check(metric="score", case=self.case, state="shown", output=name, **_means(series))
        held = [shown.model_copy(update={"rule": rule, "limit": getattr(limits, rule)}) for rule in rules]
        checks = [(self._mean_of if limits.pool else self._each_of)(series, check) for check in held]
        return min(checks, key=lambda check: (check.state != "fail", not check.finding, check.slack), default=shown)

    def _each_of(self, series: Series, check: Check) -> Check:
        assert check.rule
        amounts = scores.amounts(series, check.rule)
        index = worst_index(amounts, check.at_least)
        before = series.reference[index] if series.reference else None
        check = check.model_copy(update={"worst": amounts[index], "before": before, "after": series.values[index]})
        return self._judged(check, None if check.meets(amounts[index]) else _score_missed(check, index))

    def _mean_of(self, series: Series, check: Check) -> Check:
        assert check.rule
        pooled = scores.Pooled(distinct := scores.without_repeats(series), check.rule)
        check = check.model_copy(update={"worst": pooled.mean, "bounds": pooled.bounds(), **_means(distinct)})
        same = series.values == series.reference
        return self._sampled(check, pooled.bounds, _score_missed(check, None), same, self.steps)

    def _replay(self, quality: Quality, replay: Replay) -> Check:
        if not replay.compared:
            return self.missing(found.NotProvided, "reset", needs="replay")
        limit = FINGERPRINTS.replay_db
        if not quality.repeatable:
            limit = self.policy.defaults.get("exact", {}).get("psnr_db", limit)
        failure = None
        if not replay.psnr_db >= limit:  # NaN fails too
            frames: dict[str, Any] = {"frame": replay.frame, "fresh_frame": _since_reset(quality, replay.frame)}
            failure = found.StateLeak(case=self.case, metric="reset", psnr_db=replay.psnr_db, **frames)
        elif replay.mismatch:
            failure = found.StateLeak(case=self.case, metric="reset", mismatch=replay.mismatch)
        return self.held("reset", failure, value=replay.psnr_db, worst=replay.psnr_db, frame=replay.frame)


def _against_truth(series: Series) -> dict[str, Any]:
    total = max(sum(series.reference), 1)
    return {"before": sum(series.baseline) / total, "after": sum(series.values) / total} if series.baseline else {}


def _means(series: Series) -> dict[str, Any]:
    after = sum(series.values) / len(series.values)
    before = sum(series.reference) / len(series.reference) if series.reference else None
    return {"value": after, "before": before, "after": after}


def _score_missed(check: Check, index: int | None) -> Finding:
    return found.ScoreMissed(index=index, **check.model_dump(include=set(found.ScoreMissed.model_fields)))


def _since_reset(quality: Quality, frame: int | None) -> int | None:
    resets = [start for output in quality.outputs if output.clip for start in output.clip.resets]
    return min((frame - start for start in resets if frame is not None and start <= frame), default=None)
