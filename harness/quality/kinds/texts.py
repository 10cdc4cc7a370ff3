"""Transcripts and answers, from `probe.text`. Words are what lies between spaces: case and punctuation count."""

import itertools
from collections.abc import Sequence
from typing import Any

from harness.quality.comparator import Comparator, Stretch
from harness.quality.produced import Produced
from harness.records.outputs import Text
from harness.records.quality import Fault, OutputComparison, Passage, Replay, Series

PASSAGES, STRETCHES, STRETCH_WORDS, TRUTH_WORDS = 12, 60, 24, 200
OTHER_TRUTHS = "Its truths for {} are not the baseline's, which both were scored against. Check that the inputs match."
LONG_TEXT = 4
"""Two texts of this many words, all equal, came from the same input."""


def _aligned(expected: str, got: str) -> Any:
    import jiwer  # slow to import

    return jiwer.process_words(" ".join(expected.split()), " ".join(got.split()))


def word_errors(expected: str, got: str) -> int:
    if expected == got:
        return 0
    counts = _aligned(expected, got)
    return int(counts.substitutions + counts.deletions + counts.insertions)


def _lengths(texts: Sequence[str]) -> list[float]:
    """Where all should be empty, as for silence, each text counts as one word."""
    lengths: list[float] = [len(text.split()) for text in texts]
    return lengths if any(lengths) else [1] * len(texts)


def _shortened(words: Sequence[str], most: int = STRETCH_WORDS) -> str:
    return " ".join(words if len(words) <= most else [*words[: most // 2], "…", *words[-most // 2 :]])[: 40 * most]


def _passage(index: int, expected: Text, got: Text) -> Passage:
    before, after, stretches = expected.text.split(), got.text.split(), []
    chunks = _aligned(expected.text, got.text).alignments[0][:STRETCHES]
    for _, alike in itertools.groupby(chunks, lambda chunk: chunk.type == "equal"):
        run = list(alike)
        spans = before[run[0].ref_start_idx : run[-1].ref_end_idx], after[run[0].hyp_start_idx : run[-1].hyp_end_idx]
        stretches.append((_shortened(spans[0]), _shortened(spans[1])))
    truth = None if expected.truth is None else _shortened(expected.truth.split(), TRUTH_WORDS)
    return Passage(index=index, stretches=stretches, truth=truth)


def _distinct(reference: Sequence[Text], candidate: Sequence[Text]) -> list[int]:
    first: dict[object, int] = {}
    for index, (expected, got) in enumerate(zip(reference, candidate, strict=True)):
        is_long = len(expected.text.split()) >= LONG_TEXT
        first.setdefault((expected.text, expected.truth, got.text) if is_long else index, index)
    return list(first.values())


def compare_texts(name: str, reference: Sequence[Text], candidate: Sequence[Text], *, truths: bool) -> OutputComparison:
    """The truths are the reference's: a candidate cannot bring its own."""
    if len(reference) != len(candidate):
        fault = Fault(kind="size", detail=f"was given {len(candidate)} times, and the reference's {len(reference)}")
        return OutputComparison(kind=Texts.kind, name=name, faults={"wer": [fault]})
    indexes = _distinct(reference, candidate)
    pairs = [(reference[index], candidate[index]) for index in indexes]
    errors = [word_errors(expected.text, got.text) for expected, got in pairs]
    changed = Series(values=[*errors], reference=_lengths([expected.text for expected, _ in pairs]))
    series, tolerances = {"word_errors": changed}, {"wer": 0.0}
    if truths and any(expected.truth is not None for expected in reference):
        series, tolerances = {"word_errors": _against_truth(pairs), "changed_words": changed}, {"changed_words": 0.0}
    worst = sorted(zip(errors, indexes, strict=True), key=lambda pair: -pair[0])[:PASSAGES]
    shown = sorted(index for count, index in worst if count) or indexes[:1]
    repeats = len(reference) - len(indexes)
    return OutputComparison(
        kind=Texts.kind,
        name=name,
        series=series,
        tolerances=tolerances,
        remarks={"wer": f"{repeats:,} of the texts repeat earlier ones, and count once"} if repeats else {},
        hints=[OTHER_TRUTHS.format(name)] if truths and _truths_differ(pairs) else [],
        passages=[_passage(index, reference[index], candidate[index]) for index in shown],
    )


def _truths_differ(pairs: Sequence[tuple[Text, Text]]) -> bool:
    return any(expected.truth not in (None, got.truth) for expected, got in pairs)


def _against_truth(pairs: Sequence[tuple[Text, Text]]) -> Series:
    """Where a text has no truth, the reference's stands in."""
    errors, baseline, truths = [], [], []
    for expected, got in pairs:
        truth = expected.text if expected.truth is None else expected.truth
        errors.append(word_errors(truth, got.text))
        baseline.append(word_errors(truth, expected.text))
        truths.append(truth)
    return Series(values=[*errors], baseline=[*baseline], reference=_lengths(truths))


class Texts(Comparator):
    kind = "text"

    def names(self, produced: Produced) -> list[str]:
        return [name for name, texts in produced.outputs.texts.items() if texts]

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        texts = reference.outputs.texts[name]
        if not any(text.text.split() or text.truth is not None for text in (*texts, *candidate.outputs.texts[name])):
            return OutputComparison(
                kind=self.kind, name=name, unmeasured={"wer": "it has no words"}, tolerances={"wer": 0}
            )
        return compare_texts(name, texts, candidate.outputs.texts[name], truths=True)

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
