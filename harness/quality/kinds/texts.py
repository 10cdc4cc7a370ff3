"""Transcripts and answers, from `probe.text`. Words are what lies between spaces: case and punctuation count."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from harness.quality.comparator import Comparator, Stretch
from harness.quality.items import Places, around_the_difference, distinct_share
from harness.quality.kinds.labels import OTHER_TRUTHS
from harness.quality.kinds.tensors import TOLERANCES
from harness.quality.produced import Produced
from harness.records.outputs import Outputs, Text
from harness.records.quality import Fault, Item, OutputComparison, Passage, Replay, Series

PASSAGES, STRETCHES, STRETCH_WORDS, TRUTH_WORDS = 12, 60, 24, 200
UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)
"""Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese."""
LONGEST_WORD = 20
PRINTED = "stdout"
NUMBER = re.compile(r"(?<![\w.])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?!\.?\d)")


def has_no_spaces(text: str) -> bool:
    """It is in a script that uses none, or is one run that is longer than a word."""
    words = text.split()
    return 2 * len(UNSPACED.findall(text)) > len("".join(words)) or (len(words) == 1 and len(words[0]) > LONGEST_WORD)


class Pair(NamedTuple):
    """As words or, for text without spaces, as characters."""

    expected: list[str]
    got: list[str]
    truth: list[str]
    """Where a text has none, the reference's stands in."""
    by_characters: bool


def _pair(expected: Text, got: Text) -> Pair:
    truth = expected.text if expected.truth is None else expected.truth
    by_characters = has_no_spaces(truth)
    units = [
        list("".join(text.split())) if by_characters else text.split() for text in (expected.text, got.text, truth)
    ]
    return Pair(units[0], units[1], units[2], by_characters)


def _aligned(expected: list[str], got: list[str]) -> Any:
    import jiwer  # slow to import

    return jiwer.process_words(" ".join(expected), " ".join(got))


def _errors(expected: list[str], got: list[str]) -> float:
    if expected == got:
        return 0
    counts = _aligned(expected, got)
    return int(counts.substitutions + counts.deletions + counts.insertions)


def _lengths(texts: Sequence[list[str]]) -> list[float]:
    """Where all should be empty, as for silence, each text counts as one word."""
    return [len(text) for text in texts] if any(texts) else [1] * len(texts)


def _passage(index: int, pair: Pair, has_truth: bool) -> Passage:
    def shortened(units: Sequence[str], most: int = STRETCH_WORDS) -> str:
        kept = units if len(units) <= most else [*units[: most // 2], "…", *units[-most // 2 :]]
        return ("" if pair.by_characters else " ").join(kept)[: 40 * most]

    stretches, chunks = [], _aligned(pair.expected, pair.got).alignments[0][:STRETCHES]
    for _, alike in itertools.groupby(chunks, lambda chunk: chunk.type == "equal"):
        run = list(alike)
        before = pair.expected[run[0].ref_start_idx : run[-1].ref_end_idx]
        stretches.append((shortened(before), shortened(pair.got[run[0].hyp_start_idx : run[-1].hyp_end_idx])))
    return Passage(index=index, stretches=stretches, truth=shortened(pair.truth, TRUTH_WORDS) if has_truth else None)


def _series(pairs: Sequence[Pair], distinct: float, *, has_truths: bool) -> dict[str, Series]:
    name = "character_errors" if _mostly_characters(pairs) else "word_errors"
    errors = [_errors(pair.expected, pair.got) for pair in pairs]
    changed = Series(values=errors, reference=_lengths([pair.expected for pair in pairs]), distinct=distinct)
    if not has_truths:
        return {name: changed}
    against_truth = Series(
        values=[_errors(pair.truth, pair.got) for pair in pairs],
        baseline=[_errors(pair.truth, pair.expected) for pair in pairs],
        reference=_lengths([pair.truth for pair in pairs]),
        distinct=distinct,
    )
    return {name: against_truth, "changed_words": changed}


def _mostly_characters(pairs: Sequence[Pair]) -> bool:
    return 2 * sum(len(pair.truth) for pair in pairs if pair.by_characters) > sum(len(pair.truth) for pair in pairs)


def _with_equal_numbers(expected: Text, got: Text) -> Text:
    """A number that differs from the reference's only by rounding, or in how it is written, becomes the reference's."""
    lines = got.text.split("\n")
    for index, theirs in enumerate(expected.text.split("\n")[: len(lines)]):
        before, after = NUMBER.split(theirs), NUMBER.split(lines[index])
        for at in range(1, len(after), 2) if len(before) == len(after) else ():
            are_whole = before[at].lstrip("+-").isdigit() and after[at].lstrip("+-").isdigit()
            numbers = float(before[at]), float(after[at])
            if not are_whole and math.isfinite(numbers[0]) and math.isclose(*numbers, rel_tol=TOLERANCES["float32"]):
                after[at] = before[at]
        lines[index] = "".join(after)
    return got.model_copy(update={"text": "\n".join(lines)})


def _first_difference(place: Item, expected: str, got: str) -> Item:
    """In a text of several lines, that is a line."""
    lines = itertools.zip_longest(expected.split("\n"), got.split("\n"), fillvalue="")
    found = next(((number, a, b) for number, (a, b) in enumerate(lines, 1) if a != b), None)
    if not found or "\n" not in expected + got:
        return place.model_copy(update=around_the_difference(expected, got))
    return place.model_copy(update={"line": found[0], **around_the_difference(*found[1:])})


def compare_texts(
    name: str, reference: Sequence[Text], candidate: Sequence[Text], *, truths: bool, outputs: Outputs | None = None
) -> OutputComparison:
    """The truths are the reference's: a candidate cannot bring its own. `outputs` are all of the reference's."""
    if len(reference) != len(candidate):
        fault = Fault(kind="size", detail=f"was given {len(candidate)} times, and the reference's {len(reference)}")
        return OutputComparison(kind=Texts.kind, name=name, faults={"wer": [fault]})
    if name == PRINTED:
        candidate = [_with_equal_numbers(*texts) for texts in zip(reference, candidate, strict=True)]
    both, outputs = list(zip(reference, candidate, strict=True)), outputs or Outputs()
    pairs, places = [_pair(*texts) for texts in both], Places(outputs, f"text {name}")
    has_truths = truths and any(expected.truth is not None for expected in reference)
    units = [[*pair.expected, (got.text, expected.truth)] for pair, (expected, got) in zip(pairs, both, strict=True)]
    series = _series(pairs, distinct_share(outputs, units), has_truths=has_truths)
    changed = list(series.values())[-1].values
    differing = places.in_order(index for index, (expected, got) in enumerate(both) if expected.text != got.text)
    if respaced := sum(not changed[index] for index in differing):
        series["respaced"] = Series(values=[respaced], reference=[len(both)])
    first = None
    for index in differing[:1]:
        first = _first_difference(places[index], reference[index].text, candidate[index].text)
    shown = sorted(sorted((i for i in differing if changed[i]), key=lambda i: -changed[i])[:PASSAGES]) or [0]
    other_truths = truths and any(expected.truth not in (None, got.truth) for expected, got in both)
    hints = [OTHER_TRUTHS.format(name)] if other_truths else []
    if respaced:
        hints.append(f"{respaced:,} of its texts for {name} differ only in their spaces, which WER does not count.")
    return OutputComparison(
        kind=Texts.kind,
        name=name,
        series=series,
        tolerances=dict.fromkeys(["changed_words", "respaced"] if has_truths else ["wer", "cer", "respaced"], 0.0),
        hints=hints,
        passages=[_passage(index, pairs[index], reference[index].truth is not None) for index in shown if pairs],
        first=first,
        differs=bool(differing),
    )


class Texts(Comparator):
    kind = "text"

    def names(self, produced: Produced) -> list[str]:
        return [name for name, texts in produced.outputs.texts.items() if texts]

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        expected, got = reference.outputs.texts[name], candidate.outputs.texts[name]
        found = compare_texts(name, expected, got, truths=True, outputs=reference.outputs)
        says_nothing = [not any(text.text.strip() for text in side) for side in (expected, got)]
        if says_nothing[0] and not found.differs and any(text.truth != "" for text in expected):
            return found.model_copy(update={"vacuous": "empty"})
        if says_nothing == [False, True] and any(text.truth != "" for text in expected):
            return found.model_copy(update={"faults": {"integrity": [Fault(kind="blank", detail="is always empty")]}})
        return found

    def replay(self, produced: Produced, fresh: Stretch, again: Stretch) -> Replay:
        compared = 0
        for name, texts in produced.outputs.texts.items():
            for first, second in zip(_within(name, texts, fresh), _within(name, texts, again), strict=False):
                compared += 1
                if first.text != second.text:
                    return Replay(compared=compared, mismatch=f"the text {name} differs from a fresh start's")
        return Replay(compared=compared)


def _within(name: str, texts: list[Text], stretch: Stretch) -> list[Text]:
    return texts[stretch.start.texts.get(name, 0) : stretch.end.texts.get(name, 0) if stretch.end else None]
