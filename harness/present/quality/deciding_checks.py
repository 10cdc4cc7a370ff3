"""Which of a candidate's checks stand for its quality."""

from collections.abc import Sequence

from harness.analysis.quality import findings as found
from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import METRICS


def worst_check(checks: list[Check]) -> Check:
    """Of several checks of one metric."""
    return min(checks, key=lambda check: check.slack)


def deciding_check(checks: list[Check]) -> Check | None:
    """The check that stands for a candidate's quality: one that failed, is unsettled, passed, or has no limit."""
    close = [check for check in checks if METRICS[check.metric].closeness]
    choices = (
        [check for check in checks if check.state == "fail"]
        or [check for check in checks if isinstance(check.finding, found.TooFewSamples) and check.state == "missing"]
        or [check for check in close if check.state == "pass" and check.metric == "score"]  # the user's own measure
        or [check for check in close if check.tally and check.state != "missing"]
        or [check for check in close if check.state == "pass"]
    )
    if not choices and any(isinstance(check.finding, found.NoLimit) for check in checks):
        choices = [check for check in close if check.value is not None and check.limit is None]
        choices = [check for check in choices if check.state == "missing"] or choices
    if not choices:
        return None
    stricter = {check.output for check in choices if check.metric == "tensor_error" and check.state == "pass"}
    choices = [check for check in choices if check.metric != "cosine" or check.output not in stricter]
    # A figure against a limit tells more than a bare failure.
    with_figure = [check for check in choices if METRICS[check.metric].series]
    if any(check.metric == "integrity" and check.output for check in choices):  # the error of a NaN tells nothing
        with_figure = []
    first = min(with_figure or choices, key=lambda check: list(METRICS).index(check.metric))
    return worst_check([check for check in choices if check.metric == first.metric])


def how_far_it_moved(checks: list[Check]) -> list[Check]:
    """Of a candidate that its scores judge: for each output that differs, the first metric of closeness.

    Cosine and top-1 agreement are no distances: both are 1 for a tensor that is twice as large.
    """
    leading: dict[str, list[Check]] = {}
    for check in checks:
        if check.metric in ("cosine", "top1_agreement"):
            continue
        if check.waived and (check.finding or (METRICS[check.metric].closeness and check.before is None)):
            leading.setdefault(check.output, []).append(check)
    return [worst_check([each for each in own if each.metric == own[0].metric]) for own in leading.values()]


def frame_checks(checks: list[Check]) -> list[Check]:
    """Those that point at a frame: the one that decides, and then each other metric's worst failure."""
    placed = [check for check in checks if check.frame is not None and check.metric != "score"]
    failed = [check for check in placed if check.state == "fail"]
    metrics = dict.fromkeys(check.metric for check in failed)
    worst = [worst_check([check for check in failed if check.metric == metric]) for metric in metrics]
    first = deciding_check(placed) or next((check for check in placed if check.metric == "psnr_db"), None)
    return [first, *(check for check in worst if check is not first)] if first else worst


def moment_checks(checks: Sequence[Check], output: str) -> list[Check]:
    """Those that point into one output's sound: what failed or, if nothing did, the worst windows."""
    placed = [check for check in checks if check.moment and check.output == output]
    failed = [check for check in placed if check.state == "fail" or check.finding]
    windows = [check for check in placed if check.metric.startswith("window_")]
    return failed or [check for check in windows if check.limit is not None] or windows or placed
