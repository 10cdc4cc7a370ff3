"""Holds rounds to their accuracy run, and confirmations to the baseline, by the little that they keep of outputs."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from harness.analysis.quality.checker import FINGERPRINTS, Checker, Sample
from harness.analysis.quality.checks import Check
from harness.analysis.quality.findings import TimedRunDiffers
from harness.analysis.quality.limits import Limit
from harness.analysis.quality.metrics import METRICS
from harness.records.finding import Finding
from harness.records.quality import OutputComparison
from harness.records.run import Run


class TimedChecker(Checker):
    def __init__(self, checker: Checker, checked: Sequence[Check]) -> None:
        """`checked` are the checks of the accuracy run."""
        super().__init__(checker.case, checker.limits)
        self.scored = checker.scored
        self._checked = {(check.metric, check.output): check for check in checked}

    def _limit(self, metric: str, output: OutputComparison) -> Limit:
        """Tokens that were judged by their logits are held to the agreement that went with those."""
        limit, checked = self.limits.of(metric, output).value, self._checked.get((metric, output.name))
        if limit is not None and metric == "token_agreement" and checked and checked.state == "shown":
            return Limit(min(limit, checked.worst or 0))
        return Limit(limit)


class RoundChecker(TimedChecker):
    """A round is too short for an interval, so its figures are held to the limits as they are."""

    def __init__(self, checker: Checker, checked: Sequence[Check]) -> None:
        """However it is judged, a variant must give its own outputs again."""
        super().__init__(checker, checked)
        self.limits = dataclasses.replace(self.limits, terms=self.terms.model_copy(update={"judged_by": []}))
        self.scored = set()

    def _limit(self, metric: str, output: OutputComparison) -> Limit:
        limit = super()._limit(metric, output)
        is_named = self.limits.named(metric) or (metric == "cosine" and self.limits.named("tensor_error"))
        if limit.value is not None or is_named or (self.terms.kind == "exact" and output.kind != "labels"):
            return limit
        words = dict.fromkeys(["wer", "cer", *(["differing"] if output.kind == "labels" else [])], FINGERPRINTS.wer)
        return Limit({"cosine": FINGERPRINTS.cosine, "si_sdr_db": FINGERPRINTS.si_sdr_db, **words}.get(metric))

    def _sampled(self, check: Check, sample: Sample, miss: Finding) -> Check:
        return self._judged(check, None if check.meets(check.worst or 0) else miss.model_copy(update={"bounds": None}))


class ConfirmationChecker(TimedChecker):
    """A sample of other inputs can lie a little past a limit that the change meets, so only a gross miss counts."""

    def _limit(self, metric: str, output: OutputComparison) -> Limit:
        if (limit := super()._limit(metric, output).value) is None:
            return Limit(None)
        if METRICS[metric].unit == " dB" and METRICS[metric].higher_is_better:
            return Limit(limit - 10 * math.log10(FINGERPRINTS.gross))
        if METRICS[metric].higher_is_better:
            return Limit(1 - (1 - limit) * FINGERPRINTS.gross)
        most = limit + 10 * math.log10(FINGERPRINTS.gross) if METRICS[metric].unit == " dB" else math.inf
        return Limit(min(limit * FINGERPRINTS.gross, most))

    def _sampled(self, check: Check, sample: Sample, miss: Finding) -> Check:
        return self._judged(check, None if any(map(check.meets, check.bounds or ())) else miss)


def fingerprint_check(checker: Checker, checked: Sequence[Check], runs: Sequence[Run]) -> Check:
    failures = []
    for run in (run for run in runs if run.case == checker.case and run.drift):
        confirms = run.purpose == "confirm"
        own = (ConfirmationChecker if confirms else RoundChecker)(checker, checked)
        for check in (check for output in run.drift for check in own.of_output(output)):
            if check.state == "fail" and check.finding:
                facts: dict[str, Any] = {"in_confirmation": confirms, "broken": check.metric == "integrity"}
                facts |= {"case": run.case, "round": run.round, "cause": check.finding}
                failures.append(TimedRunDiffers(metric="fingerprint", **facts))
    return checker.held("fingerprint", max(failures, key=lambda failure: failure.broken, default=None))
