"""The one checker of limits. It knows series, faults and metrics, and no kind of output."""

import bisect
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from harness.analysis.quality import findings as found
from harness.analysis.quality import scores
from harness.analysis.quality.checks import Check, State
from harness.analysis.quality.limits import Limit, Limits, is_too_far
from harness.analysis.quality.metrics import METRICS, measured, worst_index
from harness.records.finding import Finding
from harness.records.policy import ScoreLimit
from harness.records.quality import Fault, OutputComparison, Quality, Replay, Series
from harness.records.run import Run
from harness.stats.sampling import Bounds
from harness.thresholds import THRESHOLDS

FINGERPRINTS = THRESHOLDS.fingerprints
MORE_SAMPLES = [1.15**power for power in range(1, 50)]


class Sample(NamedTuple):
    """What a pooled figure comes from."""

    output: OutputComparison
    series: Series
    bounds: Callable[[float], Bounds]
    """With so many times as much of it."""
    by_estimate: bool
    """It needs no interval to pass."""


class Checker:
    def __init__(self, case: str, limits: Limits, *, gating: bool = True, run: Run | None = None) -> None:
        """`run` is the accuracy run, if there is one."""
        self.case, self.limits, self.terms, self.gating, self._run = case, limits, limits.terms, gating, run
        self.scored: set[str] = set()
        """The outputs that a scorer with a limit judges."""

    def checks(self, quality: Quality) -> list[Check]:
        if quality.refused:
            return [self.missing(found.Refused, "outputs", cause=quality.refused)]
        self.scored |= {output.of for output in quality.outputs if output.of and output.name in self.terms.scores}
        checks = [check for output in quality.outputs for check in self.of_output(output)]
        checks += [self._faults(metric, faults) for metric, faults in quality.faults.items()]
        if quality.overwritten:
            checks.append(
                self.held("inputs", found.Overwrites(case=self.case, metric="inputs", inputs=quality.overwritten))
            )
        if quality.replay:
            checks.append(self._replay(quality, quality.replay))
        if quality.lacks:
            checks.append(self.missing(found.LacksOutputs, "outputs", outputs=quality.lacks))
        checks.sort(key=lambda check: list(METRICS).index(check.metric))
        return [*_naming_items_once(checks), *(() if quality.lacks else self._named_in_vain(checks))]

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
        made = {key for check in checks for key in (check.metric, METRICS[check.metric].limit)} | {"respaced"}
        for name, limit in self.terms.limits.items():
            if limit is not None and name in METRICS and name not in made:
                yield self.missing(found.Unmeasured, name)
        scores = {check.output for check in checks if check.metric == "score"}
        wanted = {*self.terms.scores, *(name for name in self.limits.judged_by if name not in self.terms.limits)}
        for name in sorted(wanted - scores):
            yield self.missing(found.Unmeasured, "score", output=name)

    def _limit(self, metric: str, output: OutputComparison) -> Limit:
        return self.limits.of(metric, output)

    def of_output(self, output: OutputComparison) -> Iterator[Check]:
        for metric, faults in output.faults.items():
            yield self._faults(metric, faults, output)
        if output.vacuous in ("nan", "wrong"):
            yield self.missing(found.ProvesNothing, "outputs", output=output.name, cause=output.vacuous)
        for metric, series in measured(self.limits.with_ties(output)).items() if not output.vacuous else ():
            if metric == "score":
                yield self._score(output, series)
            else:
                yield from self._spans(metric, series, output)
        for metric, cause in output.unmeasured.items():
            if metric == "score" or self._limit(metric, output).value is not None:
                yield self.missing(found.Unmeasured, metric, output=output.name, cause=cause)
        if output.clip and output.clip.blank_reference:
            yield self.missing(found.BlankReference, "outputs")

    def _faults(self, metric: str, faults: list[Fault], output: OutputComparison | None = None) -> Check:
        """An approximate change may give other shapes or bytes, where scores judge them."""
        name, kind, first = (output.name, output.kind, output.first) if output else ("", "", None)
        if not faults:
            if output and output.vacuous:
                return Check(metric=metric, case=self.case, state="shown", output=name)
            return self.held(metric, None, output=name)
        failure = found.Faulty(case=self.case, metric=metric, output=name, output_kind=kind, faults=faults, first=first)
        check = self.held(metric, failure, output=name, frame=faults[0].frame, moment=faults[0].moment)
        by_scores = (
            output and self.terms.kind == "approximate" and (self.limits.judged_by or output.title in self.scored)
        )
        if by_scores and all(fault.kind in ("shape", "differs") for fault in faults):
            return check.model_copy(update={"state": "shown", "waived": True})
        return check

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
            bounds=metric.bounds(series, series.distinct) if metric.bounds else None,
            frame=None if metric.first_frame is None else start + index,
            box=series.boxes[index] if series.boxes else None,
            moment=series.moment,
            limit=limit.value if metric.applies_to(series) else None,
            by_default=limit.default is not None and limit.control is None,
            control=limit.control,
            tie=self.limits.tie(output) if name == "clear_agreement" else None,
            waived=limit.value is None and output.differs and bool(self.limits.judged_by),
            **_against_truth(series),
        )
        if check.limit is None:
            return check
        if not self.gating and metric.first_frame is not None and not check.meets(values[index]):
            first_miss = next(i for i, value in enumerate(values) if not check.meets(value))
            return self._judged(check, found.Drifts(case=self.case, metric=name, frame=start + first_miss))
        facts = check.model_dump(include=set(found.LimitMissed.model_fields))
        remark = output.remarks.get(name, output.remarks.get(metric.series, "")) if metric.first_frame is None else ""
        counts = (round(sum(series.values)), round(sum(series.reference))) if metric.counts else None
        dtype = output.rounding.dtype if output.rounding else output.dtype
        miss = found.LimitMissed(counts=counts, remark=remark, first=output.first, dtype=dtype, **facts)
        if too_far := self._by_too_far_a_control(check, limit):
            return too_far
        if bounds := metric.bounds:
            same = check.value == (1 if metric.higher_is_better else 0)
            # Where there are logits, every token is evidence, and not only the few that differ.
            by_logits = name == "clear_agreement" or (name == "kl" and limit.default is not None)
            by_estimate = by_logits or (self.terms.kind == "exact" and same)
            return self._sampled(check, Sample(output, series, lambda times: bounds(series, times), by_estimate), miss)
        return self._judged(check, None if check.meets(miss.value) and check.meets(miss.worst) else miss)

    def _by_too_far_a_control(self, check: Check, limit: Limit) -> Check | None:
        assert check.worst is not None
        if limit.control is None or not is_too_far(check.metric, limit.control) or not check.meets(check.worst):
            return None
        check = check.model_copy(update={"limit": limit.default})
        facts = check.model_dump(include={"case", "metric", "output", "worst", "control"})
        return self._judged(check, None if check.meets(check.worst or 0) else found.ControlTooFar(**facts))

    def _judged(self, check: Check, finding: Finding | None) -> Check:
        state: State = "pass"
        if finding:
            state = "missing" if finding.effect == "missing" else "fail"
        return check.model_copy(update={"state": state if self.gating else "shown", "finding": finding})

    def _sampled(self, check: Check, sample: Sample, miss: Finding) -> Check:
        """The whole interval decides. An exact change claims more, so it needs none to fail."""
        assert check.worst is not None and check.bounds
        meets = check.meets(check.worst)
        if (sample.by_estimate and meets) or (self.terms.kind == "exact" and not meets):
            return self._judged(check, None if meets else miss)
        low, high = map(check.meets, check.bounds)
        if low == high:
            return self._judged(check, None if low else miss)
        return self._judged(check, self._too_few(check, sample))

    def _too_few(self, check: Check, sample: Sample) -> Finding:
        assert check.worst is not None
        output, distinct = sample.output, sample.series.distinct

        def settles(times: float) -> bool:
            return len(set(map(check.meets, sample.bounds(distinct * times)))) == 1

        steps, inputs = (len(self._run.steps), self._run.input_count) if self._run else (0, None)
        if output.kind == "replies":
            steps, inputs = len(sample.series.values), None
        elif not self._run or self._run.served:  # answers are all the prompts that have a truth
            steps = inputs = len(sample.series.values)
        enough = bisect.bisect(MORE_SAMPLES, False, key=settles)
        return found.TooFewSamples(
            **check.model_dump(include={"case", "metric", "output", "bounds", "limit", "rule", "before", "tally"}),
            value=check.worst,
            more_steps=math.ceil(steps * distinct * (MORE_SAMPLES[enough] - 1)) if enough < len(MORE_SAMPLES) else None,
            checked_steps=steps,
            inputs=inputs,
            repeated=1 - distinct,
            remark=output.remarks.get(check.metric, ""),
        )

    def _score(self, output: OutputComparison, series: Series) -> Check:
        """The user says which way is better, and whether a limit is on the value or on its change."""
        name, limits = output.name, self.terms.scores.get(output.name, ScoreLimit())
        rules = [rule for rule in scores.RULES if getattr(limits, rule) is not None]
        if len(series.values) != len(series.reference):
            if set(rules) & set(scores.RELATIVE):
                counts = {"baseline": len(series.reference), "candidate": len(series.values)}
                return self.missing(found.ScoreCount, "score", output=name, **counts)
            series = series.model_copy(update={"reference": []})
        is_pooled = output.pooled or bool(limits.pool)
        shown = Check(metric="score", case=self.case, state="shown", output=name, **_means(series, is_pooled))
        if not rules and (output.needs_limit or name in self.limits.judged_by):
            return self._judged(shown, found.NoLimit(case=self.case, metric="score", output=name))
        held = [shown.model_copy(update={"rule": rule, "limit": getattr(limits, rule)}) for rule in rules]
        checks = [(self._mean_of if is_pooled else self._each_of)(output, series, check) for check in held]
        return min(checks, key=lambda check: (check.state != "fail", not check.finding, check.slack), default=shown)

    def _each_of(self, output: OutputComparison, series: Series, check: Check) -> Check:
        assert check.rule
        amounts = scores.amounts(series, check.rule)
        index = worst_index(amounts, check.at_least)
        before = series.reference[index] if series.reference else None
        check = check.model_copy(update={"worst": amounts[index], "before": before, "after": series.values[index]})
        missed = _score_missed(check, index=index if len(amounts) > 1 else None)
        return self._judged(check, None if check.meets(amounts[index]) else missed)

    def _mean_of(self, output: OutputComparison, series: Series, check: Check) -> Check:
        assert check.rule
        pooled = scores.Pooled(series, check.rule)
        check = check.model_copy(update={"worst": pooled.mean, "bounds": pooled.bounds(series.distinct)})
        if check.rule not in scores.RELATIVE:
            check = check.model_copy(update={"value": pooled.mean, "after": pooled.mean})
        sample = Sample(output, series, pooled.bounds, self.terms.kind == "exact" and series.values == series.reference)
        return self._sampled(check, sample, _score_missed(check, index=None, first=next(iter(output.lost), None)))

    def _replay(self, quality: Quality, replay: Replay) -> Check:
        if not replay.compared:
            return self.missing(found.NotProvided, "reset", needs="replay")
        limit = FINGERPRINTS.replay_db
        if not quality.repeatable:
            limit = self.limits.policy.defaults.get("exact", {}).get("psnr_db", limit)
        failure = None
        if not replay.psnr_db >= limit:  # NaN fails too
            frames: dict[str, Any] = {"frame": replay.frame, "fresh_frame": _since_reset(quality, replay.frame)}
            failure = found.StateLeak(case=self.case, metric="reset", psnr_db=replay.psnr_db, **frames)
        elif replay.mismatch:
            failure = found.StateLeak(case=self.case, metric="reset", mismatch=replay.mismatch)
        return self.held("reset", failure, value=replay.psnr_db, worst=replay.psnr_db, frame=replay.frame)


def _naming_items_once(checks: list[Check]) -> Iterator[Check]:
    """An output's first failure names its first difference, and the others need not."""
    named = set()
    for check in checks:
        if not isinstance(miss := check.finding, found.LimitMissed):
            yield check
            continue
        again = miss.model_copy(update={"first": None, "by_default": False})
        yield check.model_copy(update={"finding": again}) if check.output in named else check
        named |= {check.output} if miss.first else set()


def _against_truth(series: Series) -> dict[str, Any]:
    total = max(sum(series.reference), 1)
    return {"before": sum(series.baseline) / total, "after": sum(series.values) / total} if series.baseline else {}


def _means(series: Series, is_pooled: bool) -> dict[str, Any]:
    after = sum(series.values) / len(series.values)
    before = sum(series.reference) / len(series.reference) if series.reference else None
    return {"value": after, "before": before, "after": after, "tally": scores.tally(series) if is_pooled else None}


def _score_missed(check: Check, **facts: Any) -> Finding:
    return found.ScoreMissed(**facts, **check.model_dump(include=set(found.ScoreMissed.model_fields)))


def _since_reset(quality: Quality, frame: int | None) -> int | None:
    resets = [start for output in quality.outputs if output.clip for start in output.clip.resets]
    return min((frame - start for start in resets if frame is not None and start <= frame), default=None)
