"""The type of the probe, for editors. A workload need not import it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

T = TypeVar("T")


class Probe(Protocol):
    """What a workload is given first."""

    def steps(self) -> Iterator[int]:
        """Counts from 0, warm-up included. One pass of the loop is one step."""

    def each(self, inputs: Iterable[T]) -> Iterator[T]:
        """In place of `steps`, for a finite set of inputs. Each step gets one, in an order that is spread over the set.

        The accuracy run takes every input once, up to `check_steps`. Rounds take a sample, and a confirmation others.
        """

    def stage(self, name: str) -> AbstractContextManager[object]:
        """Times a part of a step, in a `with` block. Stages may nest, and may repeat within a step."""

    def frames(self, x: Any, range: tuple[float, float] | None = None, layout: str | None = None) -> None:
        """Takes frames, as an array or a tensor. The default layout is `THWC`; uint8 needs no range."""

    def audio(self, samples: Any, rate: int, truth: str | list[str] | None = None) -> None:
        """Takes sound: floats from -1 to 1, or int16, as `[samples]` or `[channels, samples]`. `rate` is in hertz.

        What a step hands over is one clip, so hand each chunk over as it is ready. A list of arrays, or
        `[batch, channels, samples]`, is a clip for each. `truth` is what it should say, for a scorer that transcribes.
        """

    def token(self, token: T, logits: Any = None) -> T:
        """Timestamps a token, or one for each sequence of a batch, and returns what to feed back.

        That is the same token, except in the untimed run that forces the reference's. `logits`, with a row for each
        token, give the KL divergence. Only the accuracy run looks at them.
        """

    def tokenizer(self, tokenizer: Any) -> None:
        """Lets pages show tokens as text. Takes anything with a `decode(ids)` method."""

    def requests(self, count: int) -> None:
        """Says how many requests this step served, if not one."""

    def work(self, *, flops: float = 0, bytes: float = 0) -> None:
        """Says what this step has to compute, or to read and write, for GFLOP/s and GB/s. Several calls add up."""

    def tensor(self, name: str, x: Any) -> None:
        """Takes a tensor to compare with the baseline's. Its rows may come singly, as a list or as a batch."""

    def text(self, name: str, text: str | list[str], truth: str | list[str] | None = None) -> None:
        """Takes a transcript or an answer, or a list of them. With `truth`, both sides are scored against that."""

    def labels(self, name: str, predicted: Any, truth: Any = None) -> None:
        """Takes a label, or a list or an array with one for each item. `name` becomes a pooled score.

        It is the share that equals `truth` or, without that, the baseline's label. Where an item has several labels, as
        a sentence has for its words, give a row for each item.
        """

    def file(self, name: str, path: str | os.PathLike[str]) -> None:
        """Takes a file to compare: as frames, sound or tensors (`.npy`, `.npz`), by a scorer, or byte for byte."""

    def metric(self, name: str, x: Any) -> None:
        """Takes a score of your own: one number, or a list with one for each frame or item."""

    def pin(self, name: str, x: T) -> T:
        """Returns `x`. In the accuracy run, candidates that list the name under `pins` get the baseline's value."""

    def mark(self, name: str) -> None:
        """`window`: the cache is full, from this step on. `reset`: the state is reset, and the first inputs follow."""

    def presented(self, frame_id: int) -> None:
        """Timestamps the display of a frame, from any thread. Ids count the frames given to `frames`, from 0."""

    def resolved(self, **settings: Any) -> None:
        """Records what really took effect. A changed setting that resolves to the baseline's value did not."""
