"""What the user's own scoring functions are given, and what is made of their answers."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from harness.present import wording
from harness.quality.kinds.tokens import sequences
from harness.quality.produced import Produced
from harness.records.quality import OutputComparison, Series

Argument = dict[str, Any]
"""As `workloads/scorer.py` reads it: an `array`, some `frames`, a `file` or a plain `value`."""
Pairs = list[tuple[Argument, Argument]]
Answer = list[list[float]] | str
"""The scores of each call, or why there are none."""


def _arguments(produced: Produced) -> dict[str, list[Argument]]:
    """By output, one for each call. All of a run's frames make one clip, however they were handed over."""
    outputs, blobs = produced.outputs, produced.blobs
    found: dict[str, list[Argument]] = {}
    if outputs.frames:
        found["frames"] = [{"frames": [str(blobs / array.blob) for array in outputs.frames]}]
    if outputs.tokens:
        found["tokens"] = [{"value": ids} for ids in sequences(outputs.tokens).values()]
    for name, arrays in outputs.tensors.items():
        found[name] = [{"array": str(blobs / array.blob)} for array in arrays]
    for name, texts in outputs.texts.items():
        found[name] = [{"value": text.text} for text in texts]
    for name, files in outputs.files.items():
        found[name] = [{"file": str(blobs / blob)} for blob in files]
    return found


@dataclass(frozen=True)
class Scorer:
    name: str
    output: str
    call: Callable[[Sequence[Pairs]], list[Answer]]

    def output_of(self, produced: Produced) -> str | None:
        """Unless it is named: the one with the scorer's name, the only one, or the frames."""
        names = list(_arguments(produced))
        choices = [self.output] if self.output else [self.name, *(names if len(names) == 1 else ["frames"])]
        return next((name for name in choices if name in names), None)

    def _without_score(self, cause: str) -> OutputComparison:
        return OutputComparison(kind="score", name=self.name, unmeasured={"score": cause})

    def compare(self, reference: Produced, candidates: Sequence[Produced]) -> list[OutputComparison]:
        """The reference is scored against itself too, which is what a drop is taken from."""
        output = self.output_of(reference)
        if output is None:
            names = wording.listing(list(_arguments(reference))) or "none"
            cause = f"its scorer has no output to take; name one as its `output` (there are {names})"
            return [self._without_score(cause) for _ in candidates]
        expected = _arguments(reference)[output]
        given = [_arguments(candidate).get(output, []) for candidate in candidates]
        own, *answers = self.call([list(zip(expected, side, strict=False)) for side in (expected, *given)])
        comparisons = []
        for arguments, answer in zip(given, answers, strict=True):
            if len(arguments) != len(expected):
                answer = f"{output} was given {len(arguments)} times, and the reference's {len(expected)}"
            is_all_there_is = output in reference.outputs.files and arguments != expected
            comparisons.append(self._comparison(answer, own, needs_limit=is_all_there_is))
        return comparisons

    def _comparison(self, answer: Answer, own: Answer, *, needs_limit: bool) -> OutputComparison:
        if isinstance(answer, str) or not any(answer):
            return self._without_score(answer if isinstance(answer, str) else "its scorer returned no numbers")
        series = Series(
            values=list(itertools.chain(*answer)),
            reference=[] if isinstance(own, str) else list(itertools.chain(*own)),
            sizes=list(map(len, answer)),
        )
        return OutputComparison(kind="score", name=self.name, series={"score": series}, needs_limit=needs_limit)
