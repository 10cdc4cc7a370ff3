"""Stored or upstream outputs, and the facts that a run must share with them to be compared."""

import itertools
import os
import posixpath
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from harness.errors import InputError
from harness.present import wording
from harness.quality.frames.formats import PICTURES, VIDEOS
from harness.quality.kinds.frames import frames_of, has_frames
from harness.quality.kinds.sounds import sound_names, sounds_of
from harness.quality.kinds.tokens import script
from harness.quality.produced import Produced
from harness.quality.stored_arrays import store_array, tensors_of
from harness.records.base import Record, Settings, slug
from harness.records.outputs import Outputs, Text, Token
from harness.records.settings import same_setting

PORT_FACTS = ("weights", "scheduler", "seed", "decode")
"""A port's frames and tensors mean nothing unless these match. For greedy tokens, the weights are enough."""
RECORDED_FACTS = (*PORT_FACTS, "model", "revision", "prompt", "prompts", "prompts_digest", "negative_prompt")


class GoldenCase(Record):
    inputs: Settings = Field(default_factory=dict)
    facts: Settings = Field(default_factory=dict)
    tokens: list[list[int | list[int]]] = Field(default_factory=list)
    """By step, then by position. A batch has a list at each position."""
    pieces: dict[int, str] = Field(default_factory=dict)
    frames: str = ""
    """A video, an array or a folder of frames, from this file's folder."""
    range: tuple[float, float] | None = None
    sounds: dict[str, list[str]] = Field(default_factory=dict)
    """A sound file or a video for each clip. Those for `probe.audio` are named `sound`."""
    tensors: dict[str, list[str]] = Field(default_factory=dict)
    texts: dict[str, list[str]] = Field(default_factory=dict)

    def mismatch(self, inputs: Settings, facts: Settings, *, port: bool, steps: int) -> str:
        """Why a run with these inputs and facts must not be compared with this case."""
        lead = "The golden outputs were refused"
        for name in sorted(self.inputs.keys() | inputs.keys()):
            if not same_setting(self.inputs.get(name), facts.get(name)):
                return f"{lead}: the input {self._versus(name, self.inputs, facts)}"
        for name in self.facts.keys() & facts.keys():
            if not same_setting(self.facts[name], facts[name]):
                return f"{lead}: {self._versus(name, self.facts, facts)}"
        needed = PORT_FACTS if self.frames or self.tensors else ("weights",)
        unknown = [name for name in needed if name not in self.facts or name not in facts]
        if port and unknown:
            return (
                f"{lead}: a port must match in {wording.listing(unknown)}; state each under `facts` in the golden "
                "file, and in the settings or through probe.resolved"
            )
        if 0 < len(self.tokens) < steps:
            return (
                f"{lead}: they hold {wording.count(len(self.tokens), 'step')}, and the run {steps}; record them again"
            )
        return ""

    @staticmethod
    def _versus(name: str, stored: Settings, present: Settings) -> str:
        there, here = wording.setting(stored.get(name))[:80], wording.setting(present.get(name))[:80]
        return f"`{name}` is {there} there and {here} here; make them match, or record again with `harness golden`"

    def _outputs(self, folder: Path, blobs: Path, steps: int) -> Outputs:
        """Copies the arrays in among a result's own."""
        frames = []
        if self.frames:
            from harness.quality.frames.media import read_frames

            frames = [store_array(frame[None], blobs) for frame in read_frames(folder / self.frames, self.range)]
        tokens = []
        for step, positions in enumerate(self.tokens[:steps]):
            tokens += [Token(step=step, ids=ids if isinstance(ids, list) else [ids]) for ids in positions]
        tensors = {}
        for name, files in self.tensors.items():
            tensors[name] = [store_array(_load_array(folder / file), blobs) for file in files]
        texts = {name: [Text(text=text) for text in texts] for name, texts in self.texts.items()}
        return Outputs(frames=frames, tokens=tokens, pieces=self.pieces, tensors=tensors, texts=texts)

    def reference(self, folder: Path, steps: int, baseline: Produced) -> Produced:
        """Whatever kind of output the golden file lacks is still compared with the baseline's."""
        golden = self._outputs(folder, baseline.blobs, steps)
        replaced = {name: value for name, value in golden if value}
        replaced["tensors"] = baseline.outputs.tensors | golden.tensors
        replaced["texts"] = baseline.outputs.texts | golden.texts
        if golden.tokens:
            replaced |= {"logits": None, "rounding": None}
        files, covered = baseline.outputs.files, {*golden.tensors, *(key.rpartition(":")[0] for key in golden.tensors)}
        uncovered = [name for name in files if not golden.frames or name not in baseline.files(PICTURES)]
        replaced["files"] = {name: files[name] for name in uncovered if name not in covered}
        sounds = {"" if name == "sound" else name: [folder / f for f in files] for name, files in self.sounds.items()}
        outputs = baseline.outputs.model_copy(update=replaced)
        return Produced(outputs, baseline.blobs, sound_files=baseline.files(VIDEOS) | sounds)


class Golden(Record):
    cases: dict[str, GoldenCase]


def _load_array(path: Path) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{path}: cannot be read as a .npy array ({error}); record the golden outputs again") from None


def read_golden(path: Path) -> Golden:
    if not path.is_file():
        raise InputError(f"{path}: the golden file does not exist; record it with `harness golden STUDY`")
    try:
        golden = Golden.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "JSON"
        raise InputError(
            f"{path}: {place}: {first['msg']}; correct it, or record it with `harness golden STUDY`"
        ) from None
    for name, case in golden.cases.items():
        for file in itertools.chain([case.frames], *case.sounds.values(), *case.tensors.values()):
            if not (path.parent / file).exists():
                raise InputError(
                    f"{path}: cases.{name}: '{file}' does not exist; paths start at the golden file's folder"
                )
    return golden


def record_case(path: Path, name: str, produced: Produced, inputs: Settings, facts: Settings) -> GoldenCase:
    """Writes a case's arrays to a folder beside the golden file."""
    from scipy.io import wavfile

    folder = path.with_suffix("") / slug(name)

    def save(file: Path, array: NDArray[Any]) -> str:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(file, array)
        return Path(os.path.relpath(file, path.parent)).as_posix()

    frames = ""
    if has_frames(produced):
        for stale in folder.glob("frames/frame*.npy"):
            stale.unlink()
        for index, frame in enumerate(frames_of(produced)):
            frames = posixpath.dirname(save(folder / "frames" / f"frame{index}.npy", frame))
    tokens: list[list[int | list[int]]] = []
    for positions in script(produced.outputs.tokens):
        tokens.append([ids if len(ids) > 1 else ids[0] for ids in positions])
    tensors: dict[str, list[str]] = {}
    for key, arrays in tensors_of(produced).items():
        for index, array in enumerate(arrays):
            file = save(folder / f"{slug(key)}-{index}.npy", array.load())
            tensors.setdefault(key, []).append(file)
    sounds: dict[str, list[str]] = {}
    for key in sound_names(produced):
        for index, sound in enumerate(filter(None, sounds_of(produced, key))):
            folder.mkdir(parents=True, exist_ok=True)
            stem = folder / f"sound-{slug(key)}-{index}" if key else folder / f"sound-{index}"
            if key:
                blob = produced.outputs.files[key][index]
                kept = Path(shutil.copyfile(produced.blobs / blob, f"{stem}{Path(blob).suffix}"))
            else:
                wavfile.write(kept := Path(f"{stem}.wav"), sound.rate, sound.samples)
            sounds.setdefault(key or "sound", []).append(Path(os.path.relpath(kept, path.parent)).as_posix())
    return GoldenCase(
        sounds=sounds,
        inputs=inputs,
        facts={key: facts[key] for key in RECORDED_FACTS if key in facts},
        tokens=tokens,
        pieces=produced.outputs.pieces,
        frames=frames,
        range=(0, 255) if frames else None,
        tensors=tensors,
        texts={name: [text.text for text in texts] for name, texts in produced.outputs.texts.items()},
    )
