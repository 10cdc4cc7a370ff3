"""Holds one quality record to a candidate's limits."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from harness.analysis.metrics import FRAME_METRICS, METRICS
from harness.present import wording
from harness.records.manifest import Case
from harness.records.policy import Policy, ScoreLimit, Terms
from harness.records.quality import Fault, FrameScores, Quality, Replay, TensorScore, TokenScores
from harness.records.verdict import Check

TENSOR_LIMITS = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2, "bfloat16": 6e-2}
"""For exact changes. Integer types must be equal."""
EQUAL_REPLAY_DB = 80
"""A repeatable workload must replay exactly. This allows for rounding in float frames, and for nothing visible."""


class Checker:
    def __init__(self, case: Case, terms: Terms, policy: Policy) -> None:
        self.case, self.terms = case, terms
        self.limits = {**policy.defaults.get(terms.kind, {}), **terms.limits}
        self.noisy_replay_db = policy.defaults.get("exact", {}).get("psnr_db", EQUAL_REPLAY_DB)

    def checks(self, quality: Quality) -> list[Check]:
        if quality.refused:
            return [self.missing("outputs", quality.refused)]
        found = list(self._measured(quality))
        measured = {check.metric for check in found}
        for name, limit in self.terms.limits.items():
            if limit is not None and name in METRICS and name not in measured:
                why = quality.frames.lpips_note if name == "lpips" and quality.frames else ""
                why = why or "the workload gives no such outputs; add them, or remove the limit"
                found.append(self.missing(name, f"{METRICS[name].label} has a limit but was not measured: {why}"))
        for name in sorted(self.terms.scores.keys() - quality.scores.keys()):
            found.append(
                self.missing("score", f"'{name}' has a limit but was not measured: call probe.metric('{name}', x)")
            )
        return found

    def _measured(self, quality: Quality) -> Iterator[Check]:
        if quality.frames:
            yield from self._frames(quality.frames)
        if quality.tokens:
            yield from self._tokens(quality.tokens)
        yield from map(self._tensor, quality.tensors)
        for name, (reference, values) in quality.scores.items():
            yield self._score(name, reference, values, self.terms.scores.get(name))
        for name, equal in quality.files.items():
            yield self.finding("file", "" if equal else f"The output file {name} differs", part=name)
        if quality.presentation is not None:
            yield self._faults("presentation", quality.presentation, "Presentation is incomplete or out of order")
        if quality.disagreements is not None:
            differ = wording.listing(quality.disagreements, 3)
            yield self.finding("ranks", differ and f"The ranks disagree: {differ}")
        if quality.replay:
            yield self._replay(quality.replay, quality.repeatable, quality.frames.resets if quality.frames else [])
        if quality.lacks:
            yield self.missing("outputs", f"It gave no {wording.listing(quality.lacks)}; emit what the baseline does")

    def missing(self, metric: str, message: str) -> Check:
        state = "shown" if self.case.smoke else "missing"
        return Check.model_validate({"metric": metric, "case": self.case.name, "state": state, "message": message})

    def finding(self, metric: str, failure: str, *, gates: bool = True, **facts: object) -> Check:
        gates = gates and (metric == "integrity" or not self.case.smoke)
        state = "shown" if not gates else "fail" if failure else "pass"
        return Check.model_validate(
            {"metric": metric, "case": self.case.name, "state": state, "message": failure, **facts}
        )

    def _limited(
        self, name: str, value: float, worst: float, limit: float | None, part: str = "", frame: int | None = None
    ) -> Check:
        metric, failure = METRICS[name], ""
        if limit is not None and not (metric.meets(value, limit) and metric.meets(worst, limit)):
            where = "" if frame is None else f" at frame {frame} ({metric.text(value)} overall)"
            side = "under" if metric.higher_is_better else "over"
            subject = f"{metric.label} {part}".strip()
            failure = f"{subject} is {metric.text(worst)}{where}, {side} the limit of {metric.text(limit)}"
        facts = {"value": value, "worst": worst, "limit": limit, "part": part, "frame": frame}
        return self.finding(name, failure, gates=limit is not None, **facts)

    def _faults(self, metric: str, faults: Sequence[Fault], lead: str) -> Check:
        failure = f"{lead}: {wording.listing([fault.detail for fault in faults], 3)}" if faults else ""
        return self.finding(metric, failure, frame=faults[0].frame if faults else None)

    def _frames(self, scores: FrameScores) -> Iterator[Check]:
        broken = [fault for fault in scores.faults if fault.kind in ("nan", "blank")]
        yield self._faults("integrity", broken, "The output is broken")
        yield self._faults("continuity", [f for f in scores.faults if f not in broken], "The frames do not line up")
        parts = {"": (0, len(scores.mse))}
        if scores.window and scores.window < len(scores.mse):
            parts = {"before the window": (0, scores.window), "after the window": (scores.window, len(scores.mse))}
        for name, metric in FRAME_METRICS.items():
            series = metric.per_frame(scores)
            for part, (start, stop) in parts.items():
                span = slice(max(start - metric.first_frame, 0), max(stop - metric.first_frame, 0))
                if metric.pool and (values := series[span]):
                    worst = metric.worst(values)
                    frame = span.start + metric.first_frame + worst
                    check = self._limited(
                        name, metric.pool(scores, span), values[worst], self.limits.get(name), part, frame
                    )
                    if self.case.smoke and check.message and check.limit is not None:
                        first = next(i for i, value in enumerate(values) if not metric.meets(value, check.limit))
                        drift = f"{metric.label} drifts past its limit at frame {frame - worst + first}"
                        check = check.model_copy(update={"message": drift})
                    yield check
        if scores.mse and "ssim" not in scores.scored and self.limits.get("ssim") is not None:
            yield self.missing("ssim", "SSIM needs frames of 11×11 pixels or more; enlarge them, or set `ssim: null`")

    def _tokens(self, scores: TokenScores) -> Iterator[Check]:
        total = max(scores.reference_count, 1)
        if scores.forced_agreeing is None:
            yield self.missing("token_agreement", f"Teacher-forced agreement was not measured: {scores.note}")
        else:
            forced = scores.forced_agreeing / total
            check = self._limited("token_agreement", forced, forced, self.limits.get("token_agreement"))
            if check.message:
                detail = f"{check.message} ({scores.forced_agreeing} of {total} tokens)"
                check = check.model_copy(update={"message": f"{detail}; {scores.note}" if scores.note else detail})
            yield check
        free = scores.agreeing / total
        yield self._limited("free_agreement", free, free, self.limits.get("free_agreement"))

    def _tensor(self, score: TensorScore) -> Check:
        part = f"of {score.name}"
        if score.mismatch or not score.errors:
            return self.finding("tensor_error", f"The tensor {score.name} {score.mismatch}", part=part)
        by_type = TENSOR_LIMITS.get(score.dtype, 0.0) if self.terms.kind == "exact" else None
        limit = self.limits.get("tensor_error", by_type)
        worst = score.errors[METRICS["tensor_error"].worst(score.errors)]
        if not math.isfinite(worst):
            return self.finding("integrity", f"The tensor {score.name} has a NaN or infinity of its own", part=part)
        return self._limited("tensor_error", fmean(score.errors), worst, limit, part)

    def _score(self, name: str, reference: list[float], values: list[float], limit: ScoreLimit | None) -> Check:
        limit = limit or ScoreLimit()
        relative = limit.max_drop is not None or limit.max_rise is not None
        if not values or (relative and len(values) != len(reference)):
            return self.missing("score", f"'{name}' has {len(values)} values, and the baseline's {len(reference)}")
        rises = [value - before for before, value in zip(reference, values, strict=False)]
        rules = [
            (limit.min, values, -1, "is {}, under the limit of {}"),
            (limit.max, values, 1, "is {}, over the limit of {}"),
            (limit.max_drop, [-rise for rise in rises], 1, "drops by {}, over the limit of {}"),
            (limit.max_rise, rises, 1, "rises by {}, over the limit of {}"),
        ]
        mean = fmean(values) if all(map(math.isfinite, values)) else math.nan
        checks = []
        for bound, series, sign, words in rules:
            if bound is not None:
                index = METRICS["mae" if sign > 0 else "score"].worst(series)
                failure = f"'{name}' {words.format(wording.digits(series[index]), f'{bound:g}')}, at value {index}"
                failure = "" if sign * series[index] <= sign * bound else failure
                checks.append(self.finding("score", failure, part=name, value=mean, worst=series[index], limit=bound))
        shown = self.finding("score", "", gates=False, part=name, value=mean)
        return max(checks, key=lambda check: bool(check.message), default=shown)

    def _replay(self, replay: Replay, repeatable: bool, resets: list[int]) -> Check:
        if not replay.compared:
            return self.missing("reset", "No output follows probe.mark('reset'); replay the first inputs after it")
        limit = EQUAL_REPLAY_DB if repeatable else self.noisy_replay_db
        failure = replay.mismatch
        if not replay.psnr_db >= limit:
            failure = f"frame {replay.frame} is {METRICS['reset'].text(replay.psnr_db)} from a fresh start's"
            since = [replay.frame - start for start in resets if replay.frame is not None and start <= replay.frame]
            failure += f" frame {min(since)}" if since else ""
        failure = failure and f"State may leak through the reset: {failure}"
        return self.finding("reset", failure, value=replay.psnr_db, worst=replay.psnr_db, frame=replay.frame)
