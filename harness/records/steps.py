"""A run's steps. They are stored as a list of objects, and held as columns: a run may have a million."""

import bisect
import copy
import dataclasses
import math
import operator
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args, overload

from pydantic import GetCoreSchemaHandler, with_config
from pydantic_core import core_schema

from harness.records.base import Record, Seconds

Phase = Literal["warmup", "fill", "steady"]
Count = Literal["frames", "tokens", "requests", "recompiles", "flops", "traffic_bytes"]
COUNTS: tuple[Count, ...] = get_args(Count)


@with_config(Record.model_config)
@dataclass(slots=True)
class Step:
    seconds: Seconds
    phase: Phase = "steady"
    stages_s: dict[str, Seconds] = field(default_factory=dict)
    frames: int = 0
    tokens: int = 0
    requests: int = 1
    token_s: list[Seconds] = field(default_factory=list)
    """When each token, or batch of tokens, was emitted, from the start of the step."""
    recompiles: int = 0
    flops: int = 0
    traffic_bytes: int = 0
    """Like `flops`, as given to `probe.work`."""


class Steps(Sequence[Step]):
    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self._seconds = array("d")
        self._phases: list[Phase] = []
        self._counts: dict[Count, list[int]] = {name: [] for name in COUNTS}
        self._token_s, self._token_ends = array("d"), array("q", [0])
        self._stage_s, self._stage_ends = array("d"), array("q", [0])
        self._stage_names: list[str] = []
        for step in steps:
            self._seconds.append(step.seconds)
            self._phases.append(step.phase)
            for name, counts in self._counts.items():
                counts.append(getattr(step, name))
            self._token_s.extend(step.token_s)
            self._token_ends.append(len(self._token_s))
            self._stage_names.extend(step.stages_s)
            self._stage_s.extend(step.stages_s.values())
            self._stage_ends.append(len(self._stage_s))
        self.indexes: Sequence[int] = range(len(self._seconds))
        """Of these steps in their run."""

    def only(self, indexes: Sequence[int]) -> "Steps":
        """Some of the run's steps, by their indexes in it, in order. Nothing is copied."""
        view = copy.copy(self)
        unbroken = indexes and indexes[-1] - indexes[0] + 1 == len(indexes)
        view.indexes = range(indexes[0], indexes[-1] + 1) if unbroken else array("q", indexes)
        return view

    def in_phase(self, *phases: Phase) -> "Steps":
        return self.only([index for index in self.indexes if self._phases[index] in phases])

    def since(self, first: int, end: float = math.inf) -> "Steps":
        """Those from one index in their run, and before another."""
        return self[bisect.bisect_left(self.indexes, first) : bisect.bisect_left(self.indexes, end)]

    @property
    def after_warmup(self) -> "Steps":
        return self[bisect.bisect(self.indexes, False, key=lambda index: self._phases[index] != "warmup") :]

    @property
    def seconds(self) -> list[float]:
        return list(map(self._seconds.__getitem__, self.indexes))

    def total(self, name: Count) -> int:
        return sum(map(self._counts[name].__getitem__, self.indexes))

    def token_times(self) -> Iterator[Sequence[float]]:
        """For each step. A run with no tokens gives nothing."""
        ends = self._token_ends
        for index in self.indexes if self._token_s else ():
            yield self._token_s[ends[index] : ends[index + 1]]

    def mean_stages_s(self) -> dict[str, float]:
        times: dict[str, list[float]] = {}
        for index in self.indexes if self._stage_s else ():
            for place in range(self._stage_ends[index], self._stage_ends[index + 1]):
                times.setdefault(self._stage_names[place], []).append(self._stage_s[place])
        return {name: math.fsum(seconds) / len(self) for name, seconds in times.items()}

    def in_stage(self, name: str) -> list[float]:
        """For each step, the time in that stage."""
        return [step.stages_s.get(name, 0) for step in self]

    def _step(self, index: int) -> Step:
        stages = slice(self._stage_ends[index], self._stage_ends[index + 1])
        return Step(
            seconds=self._seconds[index],
            phase=self._phases[index],
            stages_s=dict(zip(self._stage_names[stages], self._stage_s[stages], strict=True)),
            token_s=self._token_s[self._token_ends[index] : self._token_ends[index + 1]].tolist(),
            **{name: counts[index] for name, counts in self._counts.items()},
        )

    def __len__(self) -> int:
        return len(self.indexes)

    def __iter__(self) -> Iterator[Step]:
        return map(self._step, self.indexes)

    @overload
    def __getitem__(self, place: int) -> Step: ...

    @overload
    def __getitem__(self, place: slice) -> "Steps": ...

    def __getitem__(self, place: int | slice) -> "Step | Steps":
        return self.only(self.indexes[place]) if isinstance(place, slice) else self._step(self.indexes[place])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Steps) and len(self) == len(other) and all(map(Step.__eq__, self, other))

    def _documents(self, info: core_schema.SerializationInfo) -> list[dict[str, Any]]:
        defaults = dataclasses.asdict(Step(seconds=math.nan))
        sparse = info.exclude_defaults or info.exclude_unset
        documents = []
        for values in map(operator.attrgetter(*defaults), self):
            named = zip(defaults.items(), values, strict=True)
            documents.append({name: value for (name, default), value in named if not sparse or value != default})
        return documents

    @classmethod
    def __get_pydantic_core_schema__(cls, _: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        listed = handler.generate_schema(Iterable[Step])  # which is checked lazily, so that no list of them is made
        dump = core_schema.plain_serializer_function_ser_schema(cls._documents, info_arg=True)
        return core_schema.no_info_after_validator_function(cls, listed, serialization=dump)
