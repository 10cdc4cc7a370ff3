"""What the user's own scoring functions are given, and what is made of their answers."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.present import wording
from harness.quality import rows
from harness.quality.comparator import Options
from harness.quality.items import Places, distinct_share
from harness.quality.kinds.scores import score_series
from harness.quality.kinds.sounds import sound_names, sounds_of
from harness.quality.kinds.texts import Texts
from harness.quality.kinds.tokens import sequences
from harness.quality.produced import Produced
from harness.quality.stored_arrays import store_array
from harness.quality.tasks import task_score
from harness.records.outputs import Array, Text
from harness.records.policy import Takes
from harness.records.quality import Item, OutputComparison, Series

ANSWERS = "answers"
"""The name of a server's, as a scorer's output."""
SHOWN_CHARACTERS = 160
Argument = dict[str, Any]
"""As `workloads/scorer.py` reads it: `arrays` to join, a `sound`, a `file`, a plain `value`, or `all` of some."""
Pairs = list[tuple[Argument, Argument]]
Scores = list[list[float | str]] | str
"""What each call returned, or why there is nothing."""


def _texts(produced: Produced) -> dict[str, list[Text]]:
    outputs = produced.outputs
    answers = [Text(text="".join(reply.pieces), truth=reply.truth) for reply in outputs.answers]
    return outputs.texts | ({ANSWERS: answers} if answers else {})


def _joined(produced: Produced, arrays: Sequence[Array], shape: Sequence[int] | None = None) -> Argument:
    return {"arrays": [str(produced.blobs / array.blob) for array in arrays], "shape": shape}


def _arguments(produced: Produced) -> dict[str, list[Argument]]:
    """By output, one for each call. All of a run's frames make one clip, however they were handed over."""
    outputs = produced.outputs
    found: dict[str, list[Argument]] = {}
    if outputs.frames:
        found["frames"] = [_joined(produced, outputs.frames)]
    if outputs.sounds:
        found["sound"] = [{"sound": str(produced.blobs / s.samples.blob), "rate": s.rate} for s in outputs.sounds]
    if outputs.tokens:
        found["tokens"] = [{"value": ids} for ids in sequences(outputs.tokens).values()]
    for name, arrays in outputs.tensors.items():
        found[name] = [_joined(produced, [array], array.shape) for array in arrays]
    for name, texts in _texts(produced).items():
        found[name] = [{"value": text.text} for text in texts]
    for name, files in outputs.files.items():
        found[name] = [{"file": str(produced.blobs / blob)} for blob in files]
    return found


def _pairs(output: str, reference: Produced, candidate: Produced) -> Pairs | str:
    """Tensors that hold the same rows are given in the same shape."""
    expected, got = reference.outputs.tensors.get(output, []), candidate.outputs.tensors.get(output, [])
    if stretches := rows.lined_up([array.shape for array in expected], [array.shape for array in got]):
        return [
            (
                _joined(reference, [expected[call] for call in stretch.expected], stretch.shape),
                _joined(candidate, [got[call] for call in stretch.got], stretch.shape),
            )
            for stretch in stretches
        ]
    ours, theirs = _arguments(reference)[output], _arguments(candidate).get(output, [])
    if len(ours) != len(theirs):
        return f"{output} was given {len(theirs)} times, and the reference's {len(ours)}"
    return list(zip(ours, theirs, strict=True))


def _sets(output: str, pairs: Pairs) -> Pairs:
    if output == "frames":
        return pairs
    return [({"all": [expected for expected, _ in pairs]}, {"all": [got for _, got in pairs]})]


def with_truths(output: str, reference: Produced, candidates: Sequence[Produced]) -> list[Pairs]:
    """Each side's texts, from the reference's on, with the reference's truths."""
    truths = [text.truth for text in _texts(reference)[output]]
    sides = []
    for side in (reference, *candidates):
        texts = zip(_texts(side).get(output, []), truths, strict=False)
        sides.append([({"value": text.text}, {"value": truth}) for text, truth in texts if truth is not None])
    return sides


def _clips(produced: Produced, name: str) -> Pairs:
    """Each one's samples, with its channels mixed, and its rate."""
    pairs: Pairs = []
    for sound in filter(None, sounds_of(produced, name) if name in sound_names(produced) else ()):
        mixed = store_array(np.nan_to_num(sound.samples).mean(1), produced.blobs)
        pairs.append((_joined(produced, [mixed]), {"value": sound.rate}))
    return pairs


def is_the_truth(answer: str, truth: str) -> float:
    return float(answer.strip() == truth.strip())


def _without_score(name: str, cause: str) -> OutputComparison:
    return OutputComparison(kind="score", name=name, unmeasured={"score": cause})


def _ending(text: str) -> str:
    """An answer comes last."""
    return text if len(text) <= SHOWN_CHARACTERS else f"…{text[-SHOWN_CHARACTERS:]}"


def against_truths(
    name: str, output: str, reference: Produced, candidate: Produced, own: Scores, scores: Scores
) -> OutputComparison:
    """A string that a scorer returns is the answer that it found in a text."""
    expected, got = _texts(reference)[output], _texts(candidate).get(output, [])
    if failed := sum(reply.failed for side in (reference, candidate) for reply in side.outputs.answers):
        return _without_score(name, f"{wording.count(failed, 'request')} for an answer failed")
    if isinstance(own, str) or isinstance(scores, str):
        return _without_score(name, own if isinstance(own, str) else str(scores))
    if len(got) != len(expected):
        return _without_score(name, f"{output} was given {len(got)} times, and the reference's {len(expected)}")
    if not own or any(len(call) != 1 for call in own + scores):
        return _without_score(name, f"its scorer takes a truth, so {output} needs some, and one result for each")
    if beyond := [value for [value] in own + scores if not isinstance(value, str) and not 0 <= value <= 1]:
        advice = "return an answer as a string, and a score from 0 to 1"
        return _without_score(name, f"its scorer returned {beyond[0]:g}; {advice}")
    indexes = [index for index, text in enumerate(expected) if text.truth is not None]
    places, answers = Places(reference.outputs, f"text {output}"), reference.outputs.answers

    def numbers(found: list[list[float | str]]) -> list[float]:
        pairs = zip(found, (expected[index].truth or "" for index in indexes), strict=True)
        return [is_the_truth(value, truth) if isinstance(value, str) else value for [value], truth in pairs]

    def item(call: int) -> Item:
        index = indexes[call]
        place = Item(unit="prompt", number=answers[index].prompt) if output == ANSWERS else places[index]
        found = {"expected": (own[call][0], expected[index]), "got": (scores[call][0], got[index])}
        shown = {side: _ending(value if isinstance(value, str) else text.text) for side, (value, text) in found.items()}
        return place.model_copy(update={**shown, "truth": _ending(expected[index].truth or "")})

    units = [[*expected[index].text.split(), got[index].text, expected[index].truth] for index in indexes]
    distinct = 1 if output == ANSWERS else distinct_share(reference.outputs, units)
    series = Series(values=numbers(scores), reference=numbers(own), distinct=distinct)
    ranks = {index: rank for rank, index in enumerate(places.in_order(indexes))}
    score = task_score(name, series, lambda calls: sorted(calls, key=lambda call: ranks[indexes[call]]), item)
    return score.model_copy(update={"of": output})


@dataclass(frozen=True)
class Scorer:
    name: str
    output: str
    takes: Takes
    call: Callable[[Sequence[Pairs]], list[Scores]]

    def output_of(self, produced: Produced) -> str | None:
        """Unless it is named: the one with the scorer's name, the only one, or the frames."""
        names = self._choices(produced)
        choices = [self.output] if self.output else [self.name, *(names if len(names) == 1 else ["frames"])]
        return next((name for name in choices if name in names), None)

    def _choices(self, produced: Produced) -> list[str]:
        if self.takes == "sound":
            return [name or "sound" for name in sound_names(produced)]
        return list(_texts(produced) if self.takes == "truth" else _arguments(produced))

    def compare(self, reference: Produced, candidates: Sequence[Produced]) -> list[OutputComparison]:
        output = self.output_of(reference)
        if output is None:
            names = wording.listing(self._choices(reference)) or "none"
            cause = f"its scorer has no output to take; name one as its `output` (there are {names})"
            return [_without_score(self.name, cause) for _ in candidates]
        if self.takes == "sound":
            return self._transcribed(output, reference, candidates)
        if self.takes == "truth":
            own, *scores = self.call(with_truths(output, reference, candidates))
            sides = zip(candidates, scores, strict=True)
            return [against_truths(self.name, output, reference, side, own, found) for side, found in sides]
        return self._against_the_reference(output, reference, candidates)

    def _transcribed(self, output: str, reference: Produced, candidates: Sequence[Produced]) -> list[OutputComparison]:
        """Equal clips are transcribed once."""
        name = output if output in reference.outputs.files else ""
        sides = [_clips(side, name) for side in (reference, *candidates)]
        distinct = {repr(pair): pair for pairs in sides for pair in pairs}
        [said] = self.call([list(distinct.values())])
        if isinstance(said, str) or not all(len(words) == 1 and isinstance(words[0], str) for words in said):
            cause = said if isinstance(said, str) else "its scorer takes sound, so it must return a string"
            return [OutputComparison(kind="text", name=self.name, unmeasured={"wer": cause}) for _ in candidates]
        texts = {key: str(words[0]) for key, words in zip(distinct, said, strict=True)}
        truths = [None if name else sound.truth for sound in reference.outputs.sounds] + [None] * len(sides[0])
        steps = {f"text {self.name}": Places(reference.outputs, f"file {name}" if name else "sound").steps}

        def spoken(pairs: Pairs) -> Produced:
            said = [Text(text=texts[repr(pair)], truth=truth) for pair, truth in zip(pairs, truths, strict=False)]
            return Produced(reference.outputs.model_copy(update={"texts": {self.name: said}, "steps": steps}), Path())

        compared = (Texts(Options()).compare(self.name, spoken(sides[0]), spoken(pairs)) for pairs in sides[1:])
        return [found.model_copy(update={"of": output, "tolerances": {}}) for found in compared]

    def _against_the_reference(
        self, output: str, reference: Produced, candidates: Sequence[Produced]
    ) -> list[OutputComparison]:
        """The reference is scored against itself too, which is what a drop is taken from."""
        given = [_pairs(output, reference, candidate) for candidate in candidates]
        wanted: dict[str, Pairs] = {}
        for pairs in given:
            if not isinstance(pairs, str):
                wanted |= {repr(each): each for each in (pairs, _with_itself(pairs))}
        sides = [_sets(output, pairs) if self.takes == "sets" else pairs for pairs in wanted.values()]
        scores = dict(zip(wanted, self.call(sides) if sides else [], strict=True))
        comparisons = []
        for pairs in given:
            if isinstance(pairs, str):
                found = _without_score(self.name, pairs)
            else:
                found = self._comparison(scores[repr(pairs)], scores[repr(_with_itself(pairs))], reference)
            is_all_there_is = output in reference.outputs.files and pairs != _with_itself(
                [] if isinstance(pairs, str) else pairs
            )
            comparisons.append(found.model_copy(update={"of": output, "needs_limit": is_all_there_is}))
        return comparisons

    def _comparison(self, scores: Scores, own: Scores, reference: Produced) -> OutputComparison:
        if isinstance(scores, str):
            return _without_score(self.name, scores)
        values, own_values = (list(itertools.chain(*([] if isinstance(side, str) else side))) for side in (scores, own))
        if not values or any(isinstance(value, str) for value in values + own_values):
            return _without_score(self.name, "its scorer returned no numbers")
        series = score_series([*map(float, values)], [*map(float, own_values)], [*map(len, scores)], reference.outputs)
        return OutputComparison(kind="score", name=self.name, series={"score": series})


def _with_itself(pairs: Pairs) -> Pairs:
    return [(expected, expected) for expected, _ in pairs]
