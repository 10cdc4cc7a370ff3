"""Takes the outputs of the accuracy run: it stores them whole, off the clock, and applies pins and forced tokens."""

from __future__ import annotations

import hashlib
import math
import pickle
import sys
from pathlib import Path
from typing import Any

from ..job import Job
from ..report import Outputs, Run, Sound, Token
from ..timing.clock import Clock
from . import arrays
from .recorder import Recorder, flat_ids
from .storage import Storage

QUEUED_VALUES = 2**26
"""Of logits that wait on a GPU. In float32 they take 256 MiB."""


def _like(original: Any, ids: list[int]) -> Any:
    """The ids in the type, shape and device of the original."""
    if hasattr(original, "new_tensor"):
        return original.new_tensor(ids).reshape(original.shape)
    if hasattr(original, "dtype"):
        return sys.modules["numpy"].asarray(ids, dtype=original.dtype).reshape(original.shape)[()]
    remaining = iter(ids)

    def fill(item: Any) -> Any:
        return type(item)(map(fill, item)) if isinstance(item, (list, tuple)) else next(remaining)

    return fill(original)


def _host(value: Any) -> Any:
    return arrays.on_host(arrays.made_real(value))


def _same(given: Any, pinned: Any) -> bool:
    """False only where arrays are seen to differ."""
    if isinstance(given, dict) and isinstance(pinned, dict):
        given, pinned = list(given.values()), list(pinned.values())
    if isinstance(given, (list, tuple)) and isinstance(pinned, (list, tuple)):
        return len(given) == len(pinned) and all(map(_same, given, pinned))
    if hasattr(given, "dtype") and hasattr(pinned, "dtype"):
        return bool(_host(given).tobytes() == _host(pinned).tobytes())
    return True


class CheckRecorder(Recorder):
    def __init__(self, job: Job, storage: Storage, clock: Clock) -> None:
        super().__init__(job, storage, clock)
        self._clock = clock
        self._logits: Any = None
        self._queued_logits: list[tuple[Token, Any, Any, list[int] | None, int]] = []
        self._queued_values = 0
        self._pin_calls: dict[str, int] = {}
        self._pinned: dict[str, bool] = {}
        self._warnings: dict[str, None] = {}

    def frames(self, clips: list[Any], scale: arrays.Range | None, *, batched: bool) -> int:
        """Stores `[T, H, W, C]`, as uint8 or as float32 on a 0-255 scale."""
        with self._clock.stopped():
            start = self.frame_count
            for clip in clips:
                batch, frames, *picture = clip.shape
                if batched:
                    self.outputs.cuts += [start + index * frames for index in range(batch)]
                start += batch * frames
                array = arrays.scaled(arrays.on_host(clip).reshape(batch * frames, *picture), scale)
                if len(array):
                    self.outputs.frames.append(stored := self._storage.array(array, arrays.dtype_of(clip)))
                    self._note(stored.blob)
            return super().frames(clips, scale, batched=batched)

    def sound(self, chunks: list[Any], rate: int, truth: Any) -> None:
        with self._clock.stopped():
            super().sound(chunks, rate, truth)

    def _store_sounds(self) -> None:
        for clip in self._sounds[len(self.outputs.sounds) :]:
            samples = self._storage.array(clip.take(), clip.dtype)
            self.outputs.sounds.append(Sound(samples, clip.rate, " ".join(clip.truths) if clip.truths else None))

    def tensor(self, name: str, array: Any) -> None:
        with self._clock.stopped():
            real = arrays.made_real(array) if arrays.is_long_list(array) else array
            stored = self._storage.array(arrays.on_host(real), arrays.dtype_of(real))
            self.outputs.tensors.setdefault(name, []).append(stored)
            self._note(stored.blob)
            self._placed(f"tensor {name}", self.step)
            super().tensor(name, array)

    def file(self, name: str, path: Path) -> None:
        with self._clock.stopped():
            self.outputs.files.setdefault(name, []).append(blob := self._storage.file(path))
            self._note(blob)
            self._placed(f"file {name}", self.step)

    def fed_back(self, token: Any, logits: Any, position: int) -> Any:
        script, wanted = self._job.forced or [], None
        if 0 <= self.step < len(script) and position < len(script[self.step]):
            wanted = script[self.step][position]
        if logits is not None and self.step >= 0:
            self._keep_logits(token, logits, wanted, position)
        return _like(token, wanted) if wanted and len(wanted) == len(flat_ids(token)) else token

    def _keep_logits(self, token: Any, logits: Any, wanted: list[int] | None, position: int) -> None:
        """Those on a GPU are copied there and read later. A wait at each token would hide what removing one gains."""
        entry = self.outputs.tokens[-1]
        if self._clock.devices.index_of(logits) is None:
            with self._clock.stopped():
                self._take_logits(entry, token, arrays.made_real(logits), wanted, position)
            return
        token = token.detach().clone() if arrays.is_torch(token) else flat_ids(token)
        self._queued_logits.append((entry, token, logits.detach().clone(), wanted, position))
        self._queued_values += math.prod(logits.shape)
        if self._queued_values > QUEUED_VALUES:
            self._read_logits()

    def end_step(self) -> None:
        self._read_logits()
        if len(self._sounds) > len(self.outputs.sounds):
            with self._clock.stopped():
                self._store_sounds()

    def _read_logits(self) -> None:
        if self._queued_logits:
            with self._clock.stopped():
                for queued in self._queued_logits:
                    self._take_logits(*queued)
            self._queued_logits, self._queued_values = [], 0

    def _take_logits(self, entry: Token, token: Any, given: Any, wanted: list[int] | None, position: int) -> None:
        from .logits import Logits

        logits, ids = arrays.on_host(given), flat_ids(token)
        if not ids or not logits.ndim or not logits.size or logits.size % (len(ids) * logits.shape[-1]):
            self._warnings["The logits given to probe.token do not have a row for each token, and were left out."] = (
                None
            )
            return
        rows = logits.reshape(len(ids), -1, logits.shape[-1])[:, -1]
        if wanted and len(wanted) == len(ids) and wanted != ids and max(*ids, *wanted) < rows.shape[1]:
            margins = [float(row[a] - row[b]) for row, a, b in zip(rows, ids, wanted, strict=True)]
            entry.margins = margins
        if self._job.logits is not None:
            self._logits = self._logits or Logits(self._job.logits)
            for sequence, (row, chosen) in enumerate(zip(rows, ids, strict=True)):
                if found := self._logits.take((entry.step, position, sequence), row, chosen, arrays.dtype_of(given)):
                    self.outputs.divergences.append((entry.step, position, sequence, found[0], found[1]))

    def pin(self, name: str, value: Any) -> Any:
        if name not in self._job.pins:
            return value
        call = self._pin_calls[name] = self._pin_calls.get(name, -1) + 1
        path = Path(self._job.pin_folder, f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.{call}.pickle")
        with self._clock.stopped():
            if self._job.pins[name] == "save":
                self._storage.write(
                    path, lambda file: pickle.dump(value.detach() if arrays.is_torch(value) else value, file)
                )
                return value
            self._pinned[name] = self._pinned.get(name, True) and path.exists()
            return self._loaded(name, path, value) if path.exists() else value

    def _loaded(self, name: str, path: Path, value: Any) -> Any:
        pinned = pickle.loads(path.read_bytes())
        if not _same(value, pinned):
            warning = (
                f"Its own value at the pin '{name}' differs from the baseline's, and quality covers only what "
                "follows the pin. If it changes anything earlier, measure it without the pin too."
            )
            self._warnings[warning] = None
        return pinned.to(value.device) if arrays.is_torch(pinned) and arrays.is_torch(value) else pinned

    def finish(self, run: Run) -> Outputs:
        self.end_step()
        outputs = super().finish(run)
        if self._logits and self._logits.sketches:
            outputs.logits = self._storage.array(sys.modules["numpy"].stack(self._logits.sketches), "sketch")
            outputs.rounding = self._logits.rounding()
        self._storage.finish()
        outputs.fingerprints.files = {name: list(blobs) for name, blobs in outputs.files.items()}
        if self.tokenizer:
            ids = sorted({token for entry in outputs.tokens for token in entry.ids})
            outputs.pieces = {token: self.tokenizer.decode([token]) for token in ids}
        run.pinned = [name for name, always in self._pinned.items() if always]
        run.warnings += self._warnings
        return outputs
