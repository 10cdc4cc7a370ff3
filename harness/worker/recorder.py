"""Takes the workload's outputs. Arrays are named for their content, so equal ones are stored once."""

from __future__ import annotations

import hashlib
import os
import pickle
import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from .job import STORAGE_FAILED, STORAGE_MESSAGE, Job


def _numpy(value: Any) -> tuple[Any, str]:
    """An array on the host, and the name of the type that it had."""
    import numpy as np

    if hasattr(value, "detach"):
        dtype = str(value.dtype).removeprefix("torch.")
        value = value.detach().cpu()
        return (value.float() if dtype.startswith(("bfloat", "float8")) else value).numpy(), dtype
    array = np.asarray(value)
    return (array.astype(np.float32) if array.dtype.name == "bfloat16" else array), array.dtype.name


def _flat(value: Any) -> list[int]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return [token for item in value for token in _flat(item)] if isinstance(value, (list, tuple)) else [int(value)]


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


def _same(own: Any, pinned: Any) -> bool:
    """False only where arrays are seen to differ."""
    if isinstance(own, dict) and isinstance(pinned, dict):
        own, pinned = list(own.values()), list(pinned.values())
    if isinstance(own, (list, tuple)) and isinstance(pinned, (list, tuple)):
        return len(own) == len(pinned) and all(map(_same, own, pinned))
    arrays = hasattr(own, "dtype") and hasattr(pinned, "dtype")
    return not arrays or bool(_numpy(own)[0].tobytes() == _numpy(pinned)[0].tobytes())


def _write(path: Path, fill: Callable[[BinaryIO], object]) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_ident()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            fill(file)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        print(f"\n{STORAGE_MESSAGE}{error}", file=sys.stderr, flush=True)
        os._exit(STORAGE_FAILED)


class Recorder:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._frames: list[dict[str, Any]] = []
        self._tokens: list[dict[str, Any]] = []
        self._tensors: dict[str, list[dict[str, Any]]] = {}
        self._files: dict[str, list[str]] = {}
        self._pin_calls: dict[str, int] = {}
        self.frame_count = 0
        self.scores: dict[str, list[float]] = {}
        self.pinned: dict[str, bool] = {}
        self.window: dict[str, Any] | None = None
        self.resets: list[dict[str, Any]] = []
        self.tokenizer: Any = None
        self.warnings: list[str] = []

    def _warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def _blob(self, name: str, fill: Callable[[BinaryIO], object]) -> str:
        if self._job.blobs and not (path := Path(self._job.blobs, name)).exists():
            _write(path, fill)
        return name

    def _array(self, array: Any, dtype: str) -> dict[str, Any]:
        import numpy as np

        array = np.asarray(array, order="C")
        content = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
        content.update(array.reshape(-1).view(np.uint8).data)
        blob = self._blob(f"{content.hexdigest()[:32]}.npy", lambda file: np.save(file, array, allow_pickle=False))
        return {"blob": blob, "shape": list(array.shape), "dtype": dtype}

    def frames(self, value: Any, span: tuple[float, float] | None, layout: str | None) -> int:
        """Stores `[T, H, W, C]`, as uint8 or as float32 on a 0-255 scale, and returns T."""
        array, dtype = _numpy(value)
        if layout is None:
            layout = {2: "HW", 3: "HWC" if array.shape[-1:] in ((1,), (3,), (4,)) else "THW"}.get(array.ndim, "THWC")
        layout = layout.upper().replace("N", "B").replace("F", "T")
        if (
            len(layout) != array.ndim
            or len(set(layout)) != len(layout)
            or not {"H", "W"} <= set(layout) <= set("BTHWC")
        ):
            raise ValueError(f"probe.frames got shape {array.shape} for layout {layout}; pass layout=, such as 'TCHW'")
        axes = layout + "".join(axis for axis in "BTC" if axis not in layout)
        array = array.reshape(array.shape + (1,) * (5 - array.ndim)).transpose([axes.index(axis) for axis in "BTHWC"])
        array = array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])
        if array.shape[-1] not in (1, 3, 4):
            raise ValueError(
                f"probe.frames got {array.shape[-1]} channels for layout {layout}; pass layout=, such as 'TCHW'"
            )
        if span is None and dtype != "uint8":
            raise ValueError(
                f"probe.frames cannot tell the range of {dtype} values; pass range=, such as (0, 1) or (-1, 1)"
            )
        if span is not None and (dtype != "uint8" or tuple(span) != (0, 255)):
            array = (array.astype("float32") - float(span[0])) * (255 / float(span[1] - span[0]))
            if array.size and (array.min() < -127 or array.max() > 382):
                self._warn(f"Frames reach far outside the stated range {tuple(span)}. Check `range=`.")
        if len(array):
            self._frames.append(self._array(array, dtype))
        self.frame_count += len(array)
        return len(array)

    def tensor(self, name: str, value: Any) -> None:
        self._tensors.setdefault(name, []).append(self._array(*_numpy(value)))

    def file(self, name: str, path: Path) -> None:
        content = hashlib.sha256()
        suffix = path.suffix.lower() if path.suffix[1:].isascii() and path.suffix[1:].isalnum() else ""
        with path.open("rb") as source:
            while block := source.read(2**20):
                content.update(block)
            source.seek(0)
            blob = self._blob(content.hexdigest()[:32] + suffix, lambda file: shutil.copyfileobj(source, file))
        self._files.setdefault(name, []).append(blob)

    def token(self, token: Any, logits: Any, step: int, position: int) -> tuple[Any, int]:
        """Returns what to feed back, and how many tokens this was."""
        ids = _flat(token)
        entry: dict[str, Any] = {"step": step, "ids": ids}
        self._tokens.append(entry)
        script = self._job.forced or []
        if not 0 <= step < len(script) or position >= len(script[step]) or len(script[step][position]) != len(ids):
            return token, len(ids)
        wanted = script[step][position]
        if logits is not None and wanted != ids:
            scores = _numpy(logits)[0]
            rows = scores.reshape(len(ids), -1, scores.shape[-1])[:, -1]
            entry["margins"] = [float(row[a] - row[b]) for row, a, b in zip(rows, ids, wanted, strict=True)]
        return _like(token, wanted), len(ids)

    def pin(self, name: str, value: Any) -> Any:
        call = self._pin_calls[name] = self._pin_calls.get(name, -1) + 1
        path = Path(self._job.pin_folder, f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.{call}.pickle")
        if self._job.pins[name] == "save":
            _write(path, lambda file: pickle.dump(value.detach() if hasattr(value, "detach") else value, file))
        elif self._job.pins[name] == "load":
            self.pinned[name] = self.pinned.get(name, True) and path.exists()
            if path.exists():
                pinned = pickle.loads(path.read_bytes())
                if not _same(value, pinned):
                    self._warn(
                        f"Its own value at the pin '{name}' differs from the baseline's, and quality covers only what "
                        "follows the pin. If it changes anything earlier, measure it without the pin too."
                    )
                return pinned.to(value.device) if hasattr(pinned, "detach") and hasattr(value, "detach") else pinned
        return value

    def position(self) -> dict[str, Any]:
        tensors = {name: len(arrays) for name, arrays in self._tensors.items()}
        return {"frames": self.frame_count, "tokens": len(self._tokens), "tensors": tensors}

    def outputs(self) -> dict[str, Any]:
        ids = sorted({token for entry in self._tokens for token in entry["ids"]}) if self.tokenizer else []
        return {
            "frames": self._frames,
            "tokens": self._tokens,
            "pieces": {token: self.tokenizer.decode([token]) for token in ids},
            "tensors": self._tensors,
            "files": self._files,
            "scores": self.scores,
            "window": self.window,
            "resets": self.resets,
        }
