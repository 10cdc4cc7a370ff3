"""The one checker of limits. It knows series, faults and metrics, and no kind of output."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

from harness.analysis.findings import outputs as found
from harness.analysis.findings.base import AnyFinding, Finding
from harness.analysis.metrics import METRICS, measured, worst_index
from harness.records.base import Number, Record
from harness.records.policy import Policy, ScoreLimit, Terms
from harness.records.quality import Comparison, Fault, Quality, Replay, Series
from harness.records.run import Run

EQUAL_REPLAY_DB = 80
"""A repeatable workload must replay exactly. This allows for rounding in float frames, and for nothing visible."""
State = Literal["pass", "fail", "missing", "shown"]


class Check(Record):
    metric: str
    case: str
    state: State
    """`shown` is measured but not held to a limit."""
    output: str = ""
    """The name of a tensor, a score or a file."""
    span: found.Span | None = None
    value: Number | None = None
    worst: Number | None = None
    frame: int | None = None
    limit: Number | None = None
    floor: Number | None = None
    """The baseline's own worst value, against its second run or the golden outputs."""
    finding: AnyFinding | None = None
    """Why it did not pass."""


class Checker:
    def __init__(self, case: str, terms: Terms, policy: Policy, *, gating: bool = True) -> None:
        self.case, self.terms, self.policy, self.gating = case, terms, policy, gating
        self.limits = {**policy.defaults.get(terms.kind, {}), **terms.limits}

    def checks(self, quality: Quality) -> list[Check]:
        if quality.refused:
            return [self.missing(found.Refused, "outputs", cause=quality.refused)]
        checks = [check for output in quality.outputs for check in self._output(output)]
        checks += [self._faults(metric, faults) for metric, faults in quality.faults.items()]
        if quality.replay:
            checks.append(self._replay(quality, quality.replay))
        if quality.lacks:
            checks.append(self.missing(found.LacksOutputs, "outputs", outputs=quality.lacks))
        checks.sort(key=lambda check: list(METRICS).index(check.metric))
        return checks + list(self._named_in_vain(checks))

    def fingerprints(self, runs: Sequence[Run]) -> Check:
        """Timed runs are held to the check pass by the same limits as that is to the reference."""
        failures = []
        for run in runs:
            checks = [check for output in run.drift for check in self._output(output)]
            for check in checks:
                if check.state == "fail" and check.finding:
                    facts: dict[str, Any] = {"cause": check.finding, "broken": check.metric == "integrity"}
                    failures.append(
                        found.TimedRunDiffers(case=self.case, metric="fingerprint", round=run.round, **facts)
                    )
        return self._held("fingerprint", max(failures, key=lambda failure: failure.broken, default=None))

    def missing(self, kind: type[found.CheckFinding], metric: str, **facts: Any) -> Check:
        finding = kind(case=self.case, metric=metric, **facts)
        state: State = "missing" if self.gating else "shown"
        return Check(metric=metric, case=self.case, state=state, output=finding.output, finding=finding)

    def _held(self, metric: str, failure: Finding | None, **facts: Any) -> Check:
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

    def _limit(self, metric: str, output: Comparison) -> float | None:
        default = output.tolerances.get(metric) if self.terms.kind == "exact" else None
        return self.limits.get(metric, default)

    def _output(self, output: Comparison) -> Iterator[Check]:
        for metric, faults in output.faults.items():
            yield self._faults(metric, faults, output)
        for metric, series in measured(output).items():
            if metric == "score":
                yield self._score(output.name, series)
            else:
                yield from self._spans(metric, series, output)
        for metric, cause in output.unmeasured.items():
            if self._limit(metric, output) is not None:
                yield self.missing(found.Unmeasured, metric, output=output.name, cause=cause)

    def _faults(self, metric: str, faults: list[Fault], output: Comparison | None = None) -> Check:
        name, kind = (output.name, output.kind) if output else ("", "")
        if not faults:
            return self._held(metric, None, output=name)
        failure = found.Faulty(case=self.case, metric=metric, output=name, output_kind=kind, faults=faults)
        return self._held(metric, failure, output=name, frame=faults[0].frame)

    def _spans(self, metric: str, series: Series, output: Comparison) -> Iterator[Check]:
        first = METRICS[metric].first_frame or 0
        if not output.window or output.window >= first + len(series.values):
            yield self._series(metric, series, output, first)
            return
        if before := output.window - first:
            yield self._series(metric, series.part(slice(before)), output, first, "before")
        yield self._series(metric, series.part(slice(before, None)), output, output.window, "after")

    def _series(
        self, name: str, series: Series, output: Comparison, start: int, span: found.Span | None = None
    ) -> Check:
        metric, limit = METRICS[name], self._limit(name, output)
        values = metric.singly(series)
        index = metric.worst(values)
        facts: dict[str, Any] = {
            "output": output.name,
            "span": span,
            "value": metric.pool(series),
            "worst": values[index],
            "frame": None if metric.first_frame is None else start + index,
            "limit": limit,
        }
        if limit is None:
            return Check(metric=name, case=self.case, state="shown", **facts)
        if metric.meets(facts["value"], limit) and metric.meets(facts["worst"], limit):
            return self._held(name, None, **facts)
        if not self.gating and metric.first_frame is not None:
            first_miss = next((i for i, value in enumerate(values) if not metric.meets(value, limit)), index)
            return self._held(name, found.Drifts(case=self.case, metric=name, frame=start + first_miss), **facts)
        counts = (round(sum(series.values)), round(sum(series.reference))) if metric.unit == "%" else None
        remark = output.remarks.get(name, "") if counts else ""
        failure = found.LimitMissed(case=self.case, metric=name, counts=counts, remark=remark, **facts)
        return self._held(name, failure, **facts)

    def _score(self, name: str, series: Series) -> Check:
        """The user says which way is better, and whether a limit is on the value or on its change."""
        bounds = self.terms.scores.get(name, ScoreLimit())
        values, reference = series.values, series.reference
        relative = bounds.max_drop is not None or bounds.max_rise is not None
        if relative and len(values) != len(reference):
            return self.missing(found.ScoreCount, "score", output=name, baseline=len(reference), candidate=len(values))
        rises = [after - before for before, after in zip(reference, values, strict=False)]
        rules: dict[found.ScoreRule, list[float]] = {
            "min": values,
            "max": values,
            "max_drop": [before - after for before, after in zip(reference, values, strict=False)],
            "max_rise": rises,
        }
        mean, checks = METRICS["score"].pool(series), []
        for rule, amounts in rules.items():
            if (limit := getattr(bounds, rule)) is None:
                continue
            index = worst_index(amounts, higher_is_better=rule == "min")
            facts: dict[str, Any] = {"output": name, "worst": amounts[index], "limit": limit}
            meets = amounts[index] >= limit if rule == "min" else amounts[index] <= limit
            if not meets:
                failure = found.ScoreMissed(case=self.case, metric="score", rule=rule, index=index, **facts)
                return self._held("score", failure, value=mean, **facts)
            checks.append(self._held("score", None, value=mean, **facts))
        if checks:
            return checks[0]
        return Check(metric="score", case=self.case, state="shown", output=name, value=mean)

    def _replay(self, quality: Quality, replay: Replay) -> Check:
        if not replay.compared:
            return self.missing(found.NotProvided, "reset", needs="replay")
        limit: float = EQUAL_REPLAY_DB
        if not quality.repeatable:
            limit = self.policy.defaults.get("exact", {}).get("psnr_db", limit)
        failure = None
        if not replay.psnr_db >= limit:  # NaN fails too
            frames: dict[str, Any] = {"frame": replay.frame, "fresh_frame": _since_reset(quality, replay.frame)}
            failure = found.StateLeak(case=self.case, metric="reset", psnr_db=replay.psnr_db, **frames)
        elif replay.mismatch:
            failure = found.StateLeak(case=self.case, metric="reset", mismatch=replay.mismatch)
        return self._held("reset", failure, value=replay.psnr_db, worst=replay.psnr_db, frame=replay.frame)


def _since_reset(quality: Quality, frame: int | None) -> int | None:
    resets = [start for output in quality.outputs if output.clip for start in output.clip.resets]
    return min((frame - start for start in resets if frame is not None and start <= frame), default=None)


def worst_check(checks: list[Check]) -> Check:
    """Of several checks of one metric."""
    return checks[METRICS[checks[0].metric].worst([check.worst or 0 for check in checks])]


def deciding_check(checks: list[Check]) -> Check | None:
    """The check that stands for a candidate's quality: one that failed, or else the main one that passed."""
    choices = [check for check in checks if check.state == "fail"]
    choices = choices or [check for check in checks if check.state == "pass" and METRICS[check.metric].closeness]
    if not choices:
        return None
    # A figure against a limit tells more than a bare failure.
    with_figure = [check for check in choices if METRICS[check.metric].series]
    if any(check.metric == "integrity" and check.output for check in choices):  # the error of a NaN tells nothing
        with_figure = []
    first = min(with_figure or choices, key=lambda check: list(METRICS).index(check.metric))
    return worst_check([check for check in choices if check.metric == first.metric])
