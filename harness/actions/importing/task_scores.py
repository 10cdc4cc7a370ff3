"""Pairs two sides' per-sample logs, as a result that holds only quality."""

import math
import shlex
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from harness.errors import InputError
from harness.importers.lm_eval import Place, Sample, read_logs
from harness.importers.results import Facts
from harness.present import wording
from harness.privacy import Scrubber
from harness.project import from_the_top
from harness.quality.tasks import task_score
from harness.records.base import digest
from harness.records.manifest import BASELINE, Case, Compared, Variant
from harness.records.policy import ScoreLimit, Terms
from harness.records.quality import Item, OutputComparison, Quality, Series
from harness.records.result import Result

OTHER_PROMPTS = "The two sides had other prompts for {}. Check the chat template, and the few-shot examples."


def _refuse_unpaired(name: str, before: dict[Place, Sample], after: dict[Place, Sample]) -> None:
    if unpaired := before.keys() ^ after.keys():
        path = (before | after)[min(unpaired)].path
        raise InputError(
            f"{path}: the baseline has {wording.count(len(before), 'document')} for {name}, and the candidate "
            f"{len(after):,}, of which {len(before.keys() & after.keys()):,} are the same; run both with the same tasks"
        )
    for place, sample in after.items():
        if math.isnan(sample.score):
            raise InputError(f"{sample.path}: document {place[1]} has no score from 0 to 1 for {name}; run it again")
        if (sample.document, sample.truth) != (before[place].document, before[place].truth):
            raise InputError(f"{sample.path}: document {place[1]} is not the baseline's; run both on the same data")


def _paired(name: str, before: dict[Place, Sample], after: dict[Place, Sample]) -> OutputComparison:
    places = sorted(before)
    has_several_tasks = places[0][0] != places[-1][0]

    def item(index: int) -> Item:
        (task, number), own, other = places[index], before[places[index]], after[places[index]]
        unit = f"{task} document" if has_several_tasks else "document"
        return Item(unit=unit, number=number, expected=own.answer, got=other.answer, truth=own.truth)

    series = Series(values=[after[place].score for place in places], reference=[before[p].score for p in places])
    score = task_score(name, series, sorted, item)
    if any(before[place].prompt != after[place].prompt for place in places):
        score.hints.append(OTHER_PROMPTS.format(name.partition(" ")[0]))
    return score


def arguments(baseline: list[Path], candidate: list[Path]) -> list[str]:
    return [*map(from_the_top, candidate), *(word for path in baseline for word in ("--baseline", from_the_top(path)))]


def of_logs(
    baseline: list[Path], candidate: list[Path], facts: Facts, terms: Terms, max_drop: float, say: Callable[[str], None]
) -> Result:
    if not baseline or not candidate:
        raise InputError(f"{[*baseline, *candidate][0]}: only one side has per-sample logs; name the other's too")
    before, after = read_logs(baseline), read_logs(candidate)
    if {path.resolve() for path in baseline} == {path.resolve() for path in candidate}:
        raise InputError(f"{candidate[0]}: is the baseline's file too; name each side's own")
    scores, left_out = (
        [],
        {name for name, own in before.scores.items() if any(math.isnan(s.score) for s in own.values())},
    )
    for name in [name for name in before.scores | after.scores if name not in left_out]:
        _refuse_unpaired(name, before.scores.get(name, {}), after.scores.get(name, {}))
        scores.append(_paired(name, before.scores[name], after.scores[name]))
    for name in sorted(left_out):
        say(f"{name}: is no mean of scores from 0 to 1")
    telling = [score for score in scores if not score.vacuous]
    for score in scores:
        if score.vacuous:
            say(f"{score.name}: the baseline gets nothing right")
    if not telling:
        raise InputError(f"{baseline[0]}: has no score that could judge a change; run a task with accuracy or matches")
    limits = {score.name: ScoreLimit(max_drop=max_drop) for score in telling}
    label = "candidate" if facts.label in ("", BASELINE) else Scrubber()(facts.label)
    manifest = Compared(
        id=f"lm-eval-{digest(repr([before.sha256, after.sha256, facts.flags]))[:12]}",
        created=datetime.now(UTC),
        name=f"{label} against {BASELINE}",
        model=facts.model or "Comparisons",
        workload="lm-evaluation-harness",
        command=Scrubber()(shlex.join(["harness", "import", *arguments(baseline, candidate), *facts.flags])),
        cases=[Case(name="default")],
        variants=[
            Variant(name=BASELINE),
            Variant(name=label, terms=terms.model_copy(update={"scores": limits, "judged_by": list(limits)})),
        ],
        complete=True,
    )
    return Result(manifest, quality=[Quality(variant=label, case="default", outputs=telling)])
