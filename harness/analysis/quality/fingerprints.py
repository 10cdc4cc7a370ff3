"""Holds rounds to their accuracy run, and confirmations to the baseline, by the little that they keep of outputs."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from harness.analysis.quality.checks import FINGERPRINTS, Check, Checker
from harness.analysis.quality.findings import TimedRunDiffers
from harness.analysis.quality.metrics import METRICS
from harness.records.finding import Finding
from harness.records.quality import OutputComparison
from harness.records.run import Run
from harness.stats.sampling import Bounds


class RoundChecker(Checker):
    """A round is too short for an interval, so its figures are held to the limits as they are."""

    def _limit(self, metric: str, output: OutputComparison) -> float | None:
        has_own = metric in self.limits or (metric == "cosine" and "tensor_error" in self.limits)
        if has_own or self.terms.kind == "exact":
            return super()._limit(metric, output)
        return {"cosine": FINGERPRINTS.cosine, "wer": FINGERPRINTS.wer}.get(metric)

    def _sampled(self, check: Check, bounds: Callable[[float], Bounds], miss: Finding, *_: object) -> Check:
        return self._judged(check, None if check.meets(check.worst or 0) else miss.model_copy(update={"bounds": None}))


class ConfirmationChecker(Checker):
    """A sample of other inputs can lie a little past a limit that the change meets, so only a gross miss counts."""

    def _limit(self, metric: str, output: OutputComparison) -> float | None:
        if (limit := super()._limit(metric, output)) is None:
            return None
        if METRICS[metric].unit == " dB":
            return limit - 10 * math.log10(FINGERPRINTS.gross)
        return 1 - (1 - limit) * FINGERPRINTS.gross if METRICS[metric].higher_is_better else limit * FINGERPRINTS.gross

    def _sampled(self, check: Check, bounds: Callable[[float], Bounds], miss: Finding, *_: object) -> Check:
        return self._judged(check, None if any(map(check.meets, check.bounds or ())) else miss)


def fingerprint_check(checker: Checker, runs: Sequence[Run]) -> Check:
    failures = []
    for run in (run for run in runs if run.case == checker.case):
        confirms = run.purpose == "confirm"
        own = (ConfirmationChecker if confirms else RoundChecker)(checker.case, checker.terms, checker.policy)
        for check in (check for output in run.drift for check in own.of_output(output)):
            if check.state == "fail" and check.finding:
                facts: dict[str, Any] = {"in_confirmation": confirms, "broken": check.metric == "integrity"}
                facts |= {"case": run.case, "round": run.round, "cause": check.finding}
                failures.append(TimedRunDiffers(metric="fingerprint", **facts))
    return checker.held("fingerprint", max(failures, key=lambda failure: failure.broken, default=None))
