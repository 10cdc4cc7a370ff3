"""Labels, from `probe.labels`: a pooled score against their truth, or else against the reference's."""

import itertools
from collections.abc import Sequence

from harness.quality.comparator import Comparator
from harness.quality.items import Places, distinct_share
from harness.quality.produced import Produced
from harness.quality.tasks import task_score
from harness.records.outputs import Labels as Given
from harness.records.outputs import Outputs
from harness.records.quality import Fault, Item, OutputComparison, Series

OTHER_TRUTHS = "Its truths for {} are not the baseline's, which both were scored against. Check that the inputs match."


def _by_step(places: Places, values: Sequence[tuple[str | None, ...]]) -> list[list[tuple[str | None, ...]]]:
    steps = itertools.groupby(zip(places.steps, values, strict=False), lambda pair: pair[0])
    return [[value for _, value in step] for _, step in steps]


def changes(name: str, expected: Sequence[str], got: Sequence[str]) -> OutputComparison:
    if len(expected) != len(got):
        fault = Fault(kind="size", detail=f"are {len(got):,}, and the reference's {len(expected):,}")
        return OutputComparison(kind=Labels.kind, name=name, faults={"differing": [fault]})
    count = sum(map(str.__ne__, expected, got))
    series = {"differing": Series(values=[count], reference=[len(expected)])}
    return OutputComparison(
        kind=Labels.kind, name=name, series=series, tolerances={"differing": 0}, differs=bool(count)
    )


def compare_labels(name: str, reference: Outputs, got: Given) -> OutputComparison:
    """The truths are the reference's: a candidate cannot bring its own."""
    expected, places = reference.labels[name], Places(reference, f"labels {name}")
    changed = changes(name, expected.predicted, got.predicted)
    if changed.faults or not expected.predicted:
        return changed if changed.faults else changed.model_copy(update={"vacuous": "empty"})
    rows = list(zip(expected.predicted, got.predicted, expected.truth, strict=True))

    is_the_whole_set = max(reference.inputs, default=-1) < len(reference.inputs)
    numbers = {index: number for number, index in enumerate(places.in_order(range(len(rows))))}

    def item(index: int) -> Item:
        place = Item(unit="item", number=numbers[index]) if is_the_whole_set and places.steps else places[index]
        return place.model_copy(update=dict(zip(("expected", "got", "truth"), rows[index], strict=True)))

    before = [float(truth in (None, label)) for label, _, truth in rows]
    after = [float(label == (own if truth is None else truth)) for own, label, truth in rows]
    distinct = distinct_share(reference, _by_step(places, rows))
    series = Series(values=after, reference=before, sizes=expected.sizes, distinct=distinct)
    score = task_score(name, series, places.in_order, item)
    first = places.in_order(index for index, (own, label, _) in enumerate(rows) if own != label)[:1]
    update = {
        "series": changed.series | score.series,
        "first": item(first[0]) if first else None,
        "hints": [OTHER_TRUTHS.format(name)] if got.truth != expected.truth else [],
    }
    return score.model_copy(update=changed.model_dump(include={"kind", "tolerances", "differs"}) | update)


class Labels(Comparator):
    kind = "labels"

    def names(self, produced: Produced) -> list[str]:
        return list(produced.outputs.labels)

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        return compare_labels(name, reference.outputs, candidate.outputs.labels[name])
