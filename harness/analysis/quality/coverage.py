"""Whether a candidate's checks, taken together, vouch for all of its outputs."""

from collections.abc import Iterator

from harness.analysis.quality import findings as found
from harness.analysis.quality.checker import Checker
from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import METRICS, measured
from harness.records.quality import OutputComparison, Quality


def _is_held(check: Check) -> bool:
    return METRICS[check.metric].closeness and check.state != "shown"


def _is_covered(checker: Checker, output: OutputComparison, checks: list[Check]) -> bool:
    """A limit of `null` says that the study has thought of it."""
    if not output.differs or output.kind == "score" or output.title in checker.scored:
        return True
    if any(METRICS[name].closeness and checker.limits.named(name) for name in measured(output)):
        return True
    own = {*measured(output), *output.faults, *output.unmeasured, "outputs"}
    return any(
        check.output == output.name and check.metric in own and (_is_held(check) or check.finding) for check in checks
    )


def gaps(checker: Checker, quality: Quality, checks: list[Check], *, of_command: bool) -> Iterator[Check]:
    if quality.lacks:
        return
    if not quality.outputs:
        yield checker.missing(found.NoOutputs, "outputs", of_command=of_command)
        return
    telling = [output for output in quality.outputs if output.kind != "score" or output.name in checker.terms.scores]
    if telling and all(output.vacuous == "empty" for output in telling):
        yield checker.missing(found.ProvesNothing, "outputs", output=telling[0].name, cause="empty")
        return
    if checker.limits.judged_by:
        return
    uncovered = [output for output in quality.outputs if not _is_covered(checker, output, checks)]
    for output in uncovered:
        yield checker.missing(found.NoLimit, "outputs", output=output.name, output_kind=output.kind)
    if not uncovered and not any(_is_held(check) or check.state == "missing" for check in checks):
        yield checker.missing(found.NoLimit, "outputs")
