"""Sound: from `probe.audio`, and from the sound files and videos given to `probe.file`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness.errors import InputError
from harness.quality.comparator import Comparator, Stretch
from harness.quality.extra import require_measure
from harness.quality.frames.formats import VIDEOS
from harness.quality.items import Places
from harness.quality.produced import Produced
from harness.quality.sound.compare import KIND, compare_sounds, of_unlike_counts
from harness.quality.sound.media import SOUNDS, Sound, has_track, read_sound
from harness.records.quality import Item, OutputComparison, Replay


def _files(produced: Produced) -> dict[str, list[Path]]:
    return produced.files(SOUNDS | VIDEOS) | produced.sound_files


def sound_names(produced: Produced) -> list[str]:
    """That of `probe.audio` is empty."""
    if files := _files(produced):
        require_measure(then="add --resume")
    names = [name for name, paths in files.items() if paths[0].suffix in SOUNDS or any(map(has_track, paths))]
    return list(dict.fromkeys([""] * bool(produced.outputs.sounds) + names))


def count_of(produced: Produced, name: str) -> int:
    return len(_files(produced).get(name, produced.outputs.sounds))


def sound_at(produced: Produced, name: str, index: int) -> Sound | None:
    if paths := _files(produced).get(name):
        return read_sound(paths[index])
    stored = produced.outputs.sounds[index]
    return Sound(np.load(produced.blobs / stored.samples.blob), stored.rate)


def sounds_of(produced: Produced, name: str) -> Iterator[Sound | None]:
    return (sound_at(produced, name, index) for index in range(count_of(produced, name)))


def places_of(produced: Produced, name: str) -> list[Item]:
    places = Places(produced.outputs, f"file {name}" if name else KIND)
    return [places[index] for index in range(count_of(produced, name))]


class Sounds(Comparator):
    kind = KIND
    suffixes = SOUNDS

    def names(self, produced: Produced) -> list[str]:
        return sound_names(produced)

    def compared(self, reference: Produced, candidate: Produced) -> list[str]:
        """A video that has lost its sound track is no missing evidence, but a wrong output."""
        given = {*self.names(candidate), *_files(candidate)}
        return [name for name in self.names(reference) if name in given]

    def unreadable(self, produced: Produced) -> str:
        try:
            for name in filter(None, self.names(produced)):
                for _ in sounds_of(produced, name):
                    pass
        except InputError as error:
            return str(error).partition(": ")[2]  # without the blob's path
        return ""

    def compare(self, name: str, reference: Produced, candidate: Produced) -> OutputComparison:
        if (expected := count_of(reference, name)) != (got := count_of(candidate, name)):
            return of_unlike_counts(name, expected, got)
        pairs = zip(sounds_of(reference, name), sounds_of(candidate, name), strict=True)
        return compare_sounds(name, pairs, places_of(reference, name))

    def replay(self, produced: Produced, fresh: Stretch, again: Stretch) -> Replay:
        first, second = (
            produced.outputs.sounds[stretch.start.sounds : stretch.end.sounds if stretch.end else None]
            for stretch in (fresh, again)
        )
        equal = [a.samples.blob == b.samples.blob for a, b in zip(first, second, strict=False)]
        return Replay(compared=len(equal), mismatch="" if all(equal) else "the sound differs from a fresh start's")
