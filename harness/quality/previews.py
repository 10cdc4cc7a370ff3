"""All that is made of one variant's outputs for people to watch and listen to."""

import functools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.analysis.quality.checks import Check
from harness.quality.frames.media import Frame
from harness.quality.frames.previews import PreviewWriter
from harness.quality.kinds.frames import frames_of, has_frames
from harness.quality.kinds.sounds import count_of, sound_at, sound_names
from harness.quality.produced import Produced
from harness.quality.sound import previews as sound
from harness.quality.sound.media import Sound
from harness.records.quality import Preview, PreviewKind, Quality

MOST_FPS = 240


@dataclass(frozen=True)
class Side:
    """Nothing is read until it is needed."""

    label: str
    frames: Callable[[], Iterator[Frame]] | None
    sounds: dict[str, list[Callable[[], Sound | None]]]

    @classmethod
    def of(cls, label: str, produced: Produced) -> "Side":
        sounds: dict[str, list[Callable[[], Sound | None]]] = {}
        for name in sound_names(produced):
            sounds[name] = [functools.partial(sound_at, produced, name, i) for i in range(count_of(produced, name))]
        return cls(label, functools.partial(frames_of, produced) if has_frames(produced) else None, sounds)

    def clip(self, name: str, index: int) -> Sound | None:
        return self.sounds[name][index]() if name in self.sounds else None

    def track(self) -> Sound | None:
        return sound.track(read() for read in next(iter(self.sounds.values()), []))


def _writer(folder: Path, kinds: Collection[PreviewKind], fps: float, pace: Side, own: Side) -> PreviewWriter:
    """With sound, the frames take as long as that does."""
    if pace.frames and (track := pace.track()) and (rate := sum(1 for _ in pace.frames()) / track.seconds) <= MOST_FPS:
        return PreviewWriter(folder, kinds, rate, track if own is pace else own.track())
    return PreviewWriter(folder, kinds, fps)


def previews(
    folder: Path,
    kinds: Collection[PreviewKind],
    fps: float,
    quality: Quality,
    checks: list[Check],
    reference: Side | None,
    own: Side,
) -> list[Preview]:
    """Without a reference, a variant is shown alone."""
    made = []
    if own.frames:
        writer = _writer(folder, kinds, fps, reference or own, own)
        if not reference:
            made += writer.alone(quality.stem, own.label, own.frames())
        elif reference.frames and (frames := quality.output("frames")):
            labels = (reference.label, own.label)
            made += writer.compared(quality.stem, labels, reference.frames(), own.frames(), frames, checks)
    if "sound" not in kinds:
        return made
    if own.sounds and not own.frames:
        made += sound.sample(folder, quality.stem, own.clip(next(iter(own.sounds)), 0))
    for output in quality.outputs:
        if reference and output.sounds:
            clips = (functools.partial(side.clip, output.name) for side in (reference, own))
            made += sound.excerpts(folder, quality.stem, output, checks, *clips)
    return made
