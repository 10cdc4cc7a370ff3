"""Takes the outputs of a timed run."""

from __future__ import annotations

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

from ..job import Job
from ..report import Fingerprints, Labels, Mark, Outputs, Run, Text, Token
from ..timing.clock import Clock
from . import arrays, labels, sounds
from .files import FileKeeper, KeptFile
from .fingerprint import Sampled, Scanner, sample_frames, sample_tensor
from .shelf import Shelf
from .storage import Storage


def flat_ids(value: Any) -> list[int]:
    if type(value) is int:
        return [value]
    if hasattr(value, "tolist"):
        value = value.tolist()
    elif hasattr(value, "__array__"):
        value = arrays.made_real(value).tolist()
    if isinstance(value, (list, tuple)):
        return [token for item in value for token in flat_ids(item)]
    return [int(value)]


def _flat_scores(value: Any) -> list[float]:
    values = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(values, (list, tuple)):
        return [score for item in values for score in _flat_scores(item)]
    return [float(values)]


def _texts(value: Any, what: str, method: str = "text") -> list[str]:
    texts = list(value) if isinstance(value, (list, tuple)) else [value]
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"probe.{method} got {type(text).__name__} as {what}; pass a string, or a list of them")
    return [text.encode(errors="replace").decode() for text in texts]


def _counts(named: dict[str, Any]) -> dict[str, int]:
    return {name: len(calls) for name, calls in named.items()}


class Recorder:
    def __init__(self, job: Job, storage: Storage, clock: Clock) -> None:
        self._job, self._storage = job, storage
        self._keeper = FileKeeper(job.scratch, storage)
        self._scan = Scanner(math.inf if job.check else job.scanned_values, clock, job.takes_turns)
        self._shelf = Shelf()
        self._frames: list[Sampled] = []
        self._sounds: list[sounds.Clip] = []
        self._playing: dict[tuple[int, ...], sounds.Clip] = {}
        self._tensors: dict[str, list[Sampled]] = {}
        self._files: dict[str, list[KeptFile]] = {}
        self._queued_tokens: list[tuple[Token, Any]] = []
        self._queued_scores: list[tuple[str, Any]] = []
        self._labels: list[tuple[int, str, Any, Any]] = []
        self._label_counts: dict[str, int] = defaultdict(int)
        self._given: list[tuple[int, Any]] = []
        """What each step handed over, in a run that tells which steps repeat."""
        self.outputs = Outputs()
        self.frame_count = 0
        self.step = -1
        self.tokenizer: Any = None

    @property
    def _is_last(self) -> bool:
        """Of a confirmation. What goes wrong only as a run goes on is most likely to show there."""
        return bool(self._job.first_new) and self.step == self._job.all_steps - 1

    def _note(self, output: object) -> None:
        if self._job.check or self._job.first_new:
            self._given.append((self.step, output))

    def _kept(self, sample: Sampled) -> Sampled:
        sample.values = self._shelf.hold(sample.values)
        self._note(sample)
        return sample

    def _placed(self, output: str, step: int, count: int = 1) -> None:
        if self._job.check:
            self.outputs.steps.setdefault(output, []).extend([step] * count)

    def frames(self, clips: list[Any], scale: arrays.Range | None, *, batched: bool) -> int:
        """Returns how many they were."""
        before = self.frame_count
        for clip in clips:
            if count := clip.shape[0] * clip.shape[1]:
                self._frames.append(self._kept(sample_frames(clip, scale, self._scan(clip, 1 / len(clips)))))
                self.frame_count += count
        return self.frame_count - before

    def sound(self, chunks: list[Any], rate: int, truth: Any) -> None:
        truths = [] if truth is None else _texts(truth, "truth", "audio")
        if truths and len(truths) != len(chunks):
            raise ValueError(f"probe.audio got {len(chunks)} clips and {len(truths)} truths; pass one for each")
        for index, chunk in enumerate(chunks):
            if not (clip := self._playing.get(key := (self.step, index, rate, chunk.shape[1]))):
                clip = self._playing[key] = sounds.Clip(self.step, rate, chunk.shape[1], arrays.dtype_of(chunk))
                self._sounds.append(clip)
                self._note(clip)
                self._placed("sound", self.step)
            clip.add(chunk, self._scan(chunk), self._shelf, whole=self._job.check or self._is_last)
            clip.truths += truths[index : index + 1]

    def tensor(self, name: str, array: Any) -> None:
        self._tensors.setdefault(name, []).append(self._kept(sample_tensor(array, self._scan, is_last=self._is_last)))

    def file(self, name: str, path: Path) -> None:
        self._files.setdefault(name, []).append(kept := self._keeper.keep(path))
        self._note(kept)

    def text(self, name: str, text: Any, truth: Any) -> None:
        texts = _texts(text, "text")
        truths = [None] * len(texts) if truth is None else _texts(truth, "truth")
        if len(truths) != len(texts):
            raise ValueError(f"probe.text got {len(texts)} texts and {len(truths)} truths; pass one for each")
        self.outputs.texts.setdefault(name, []).extend(map(Text, texts, truths))
        self._note(tuple(texts))
        self._placed(f"text {name}", self.step, len(texts))

    def labels(self, name: str, predicted: Any, truth: Any) -> None:
        """Both are copies."""
        count = labels.count(predicted)
        if truth is not None and labels.count(truth) != count:
            raise ValueError(
                f"probe.labels got {count} labels and {labels.count(truth)} truths; pass one for each, and not logits"
            )
        self._labels.append((self.step, name, predicted, truth))
        self._label_counts[name] += count

    def token(self, token: Any, *, queued: bool) -> int:
        """Returns how many tokens this was. One that a GPU still owes is copied there, since graphs reuse memory."""
        entry = Token(self.step, [] if queued else flat_ids(token))
        self.outputs.tokens.append(entry)
        if not queued:
            return len(entry.ids)
        self._queued_tokens.append((entry, token.detach().clone()))
        return int(token.numel())

    def fed_back(self, token: Any, logits: Any, position: int) -> Any:
        return token

    def end_step(self) -> None:
        """The devices are idle."""

    def score(self, name: str, value: Any, *, queued: bool) -> None:
        self._queued_scores.append((name, value.detach().clone() if queued else _flat_scores(value)))

    def pin(self, name: str, value: Any) -> Any:
        return value

    def position(self) -> Mark:
        counts = _counts(self._tensors), _counts(self.outputs.texts), _counts(self.outputs.files)
        return Mark(self.frame_count, len(self.outputs.tokens), *counts, dict(self._label_counts), len(self._sounds))

    def _content(self, output: Any) -> object:
        if isinstance(output, (Sampled, sounds.Clip)):
            return output.fingerprint().sample
        return (output.stored(self._storage) or id(output)) if isinstance(output, KeptFile) else output

    def by_step(self) -> dict[int, list[object]]:
        """After `finish`: values that are equal for steps whose outputs are."""
        outputs: dict[int, list[object]] = defaultdict(list)
        for step, output in self._given:
            outputs[step].append(self._content(output))
        for token in self.outputs.tokens:
            outputs[token.step].append(tuple(token.ids))
        return outputs

    def finish(self, run: Run) -> Outputs:
        """After the workload has ended, and so off the clock."""
        run.scanned_s = self._scan.stopped_s
        for entry, token in self._queued_tokens:
            entry.ids = flat_ids(token)
        for name, value in self._queued_scores:
            self.outputs.scores.setdefault(name, []).extend(scores := _flat_scores(value))
            self.outputs.score_sizes.setdefault(name, []).append(len(scores))
        for step, name, predicted, truth in self._labels:
            count = labels.add(self.outputs.labels.setdefault(name, Labels()), predicted, truth)
            self._placed(f"labels {name}", step, count)
        fingerprints = self.outputs.fingerprints = Fingerprints([sample.fingerprint() for sample in self._frames])
        fingerprints.sounds = [clip.fingerprint() for clip in self._sounds]
        for name, samples in self._tensors.items():
            fingerprints.tensors[name] = [sample.fingerprint() for sample in samples]
        for name, files in self._files.items():
            fingerprints.files[name] = [file.stored(self._storage) for file in files]
        return self.outputs
