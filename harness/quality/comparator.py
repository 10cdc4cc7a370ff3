"""What each kind of output provides, and the comparison of all of a run's outputs."""

import copy
import importlib
import math
import pkgutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import ClassVar, Protocol

from harness.quality import kinds
from harness.quality.produced import Produced
from harness.records.outputs import Mark
from harness.records.quality import OutputComparison, Replay


class Scoring(Protocol):
    """One of the user's own scorers."""

    def output_of(self, produced: Produced) -> str | None: ...

    def compare(self, reference: Produced, candidates: Sequence[Produced]) -> list[OutputComparison]: ...


@dataclass(frozen=True)
class Options:
    lpips: bool | Path = False
    """A path names the weights."""
    scorers: Sequence[Scoring] = ()


@dataclass(frozen=True)
class Stretch:
    """The outputs between two marks. None is the end of the run."""

    start: Mark
    end: Mark | None


class Comparator:
    kind: ClassVar[str]
    suffixes: ClassVar[Collection[str]] = ()
    """Files of these types, given to `probe.file`, are of this kind."""
    needs_reference: ClassVar[bool] = True
    """Whether only what both sides have is compared, and a candidate must have all that the reference has."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def names(self, produced: Produced) -> list[str]:
        """Of a run's outputs of this kind. A kind that a run has only once has the empty name."""
        return list(produced.files(self.suffixes))

    def compared(self, reference: Produced, candidate: Produced) -> list[str]:
        expected = self.names(reference)
        return [name for name in self.names(candidate) if name in expected or not self.needs_reference]

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        raise NotImplementedError

    def compare_all(self, name: str, reference: Produced, candidates: Sequence[Produced]) -> list[OutputComparison]:
        """For a kind that can share work between candidates."""
        return [self.compare(name, reference, candidate) for candidate in candidates]

    def unreadable(self, produced: Produced) -> str:
        """A file that a workload wrote may be anything. That must cost its own variant, and no other."""
        return ""

    def replay(self, produced: Produced, fresh: Stretch, again: Stretch) -> Replay:
        """What followed a reset, against what began the run."""
        return Replay(compared=0)


@cache
def comparator_types() -> list[type[Comparator]]:
    for module in pkgutil.iter_modules(kinds.__path__):
        importlib.import_module(f"{kinds.__name__}.{module.name}")
    return sorted(Comparator.__subclasses__(), key=lambda comparator: comparator.kind)


class Comparators:
    """All the kinds together."""

    def __init__(self, options: Options) -> None:
        self._scorers = options.scorers
        self._all = [comparator(options) for comparator in comparator_types()]

    def lacking(self, reference: Produced, candidate: Produced) -> list[str]:
        outputs = []
        for comparator in (comparator for comparator in self._all if comparator.needs_reference):
            compared = comparator.compared(reference, candidate)
            outputs += [
                f"{comparator.kind} {name}".strip() for name in comparator.names(reference) if name not in compared
            ]
        return outputs

    def unreadable(self, produced: Produced) -> str:
        return next(filter(None, (comparator.unreadable(produced) for comparator in self._all)), "")

    def compare(self, reference: Produced, candidates: Sequence[Produced]) -> list[list[OutputComparison]]:
        """For each candidate, each of its outputs against the reference's, and what the user's scorers make of them."""
        found: list[list[OutputComparison]] = [[] for _ in candidates]
        for comparator in self._all:
            having: dict[str, list[int]] = {}
            for index, candidate in enumerate(candidates):
                for name in comparator.compared(reference, candidate):
                    having.setdefault(name, []).append(index)
            for name, indexes in having.items():
                comparisons = comparator.compare_all(name, reference, [candidates[index] for index in indexes])
                for index, comparison in zip(indexes, comparisons, strict=True):
                    found[index].append(comparison)
        for scorer in self._scorers if candidates else ():
            for comparisons, comparison in zip(found, scorer.compare(reference, candidates), strict=True):
                comparisons.append(comparison)
        return found

    def for_file(self, name: str, produced: Produced) -> "Comparators":
        """With only the scorers that take this file."""
        other = copy.copy(self)
        other._scorers = [scorer for scorer in self._scorers if scorer.output_of(produced) == name]
        return other

    def replay(self, produced: Produced) -> Replay | None:
        """The worst over all resets."""
        resets = produced.outputs.resets
        if not resets:
            return None
        fresh, replays = Stretch(Mark(), resets[0]), []
        for start, end in zip(resets, [*resets[1:], None], strict=True):
            parts = [comparator.replay(produced, fresh, Stretch(start, end)) for comparator in self._all]
            replays.append(_together(parts))
        return min(replays, key=lambda replay: (not replay.compared, not replay.mismatch, _closeness(replay)))


def _closeness(replay: Replay) -> float:
    return -math.inf if math.isnan(replay.psnr_db) else replay.psnr_db


def _together(parts: list[Replay]) -> Replay:
    compared = sum(part.compared for part in parts)
    mismatch = next((part.mismatch for part in parts if part.mismatch), "")
    return min(parts, key=_closeness).model_copy(update={"compared": compared, "mismatch": mismatch})
