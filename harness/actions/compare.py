"""Scores one clip against another, and can store that as a result for the site."""

import functools
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from harness.analysis.quality.checker import Checker
from harness.analysis.quality.checks import Check
from harness.analysis.quality.limits import Limits
from harness.errors import InputError
from harness.privacy import Scrubber
from harness.project import from_the_top
from harness.quality.extra import require_measure
from harness.quality.frames.formats import VIDEOS
from harness.quality.sound.compare import compare_sounds
from harness.quality.sound.media import SOUNDS, Sound, read_sound
from harness.records.manifest import BASELINE, Case, Compared, Variant
from harness.records.policy import Policy, Terms
from harness.records.quality import OutputComparison, PreviewKind, Quality

CASE = Case(name="default")


@dataclass(frozen=True)
class Clips:
    """Two files, and how to compare them."""

    reference: Path
    candidate: Path
    span: tuple[float, float] | None = None
    approximate: bool = False
    window: int | None = None
    lpips: bool = False
    lpips_weights: Path | None = None

    @property
    def terms(self) -> Terms:
        return Terms(kind="approximate" if self.approximate else "exact")

    @property
    def names(self) -> tuple[str, str]:
        """With their folders, where that is what tells them apart."""
        reference, candidate = self.reference.resolve(), self.candidate.resolve()
        if candidate.name in (reference.name, BASELINE):
            return f"{reference.parent.name}/{reference.name}", f"{candidate.parent.name}/{candidate.name}"
        return reference.name, candidate.name

    def command(self, out: Path | None, model: str) -> str:
        words = ["harness", "compare", from_the_top(self.reference), from_the_top(self.candidate)]
        if self.span:
            words += ["--range", f"{self.span[0]:g}", f"{self.span[1]:g}"]
        if self.approximate:
            words.append("--approximate")
        if self.lpips:
            words.append("--lpips")
        if self.window:
            words += ["--window", str(self.window)]
        if self.lpips_weights:
            words += ["--lpips-weights", from_the_top(self.lpips_weights)]
        return shlex.join(
            [*words, *(["--out", from_the_top(out)] if out else []), *(["--model", model] if model else [])]
        )


@dataclass(frozen=True)
class Scored:
    frames: OutputComparison | None
    sound: OutputComparison | None
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.state in ("pass", "shown") for check in self.checks)


def _is_sound(path: Path) -> bool:
    return path.suffix.lower() in SOUNDS


def _frames(clips: Clips, wants_lpips: bool) -> OutputComparison:
    from harness.quality.frames.compare import compare_files

    perceptual = None
    if wants_lpips:
        from harness.quality.frames.perceptual import Lpips

        perceptual = Lpips(clips.lpips_weights)
    frames = compare_files(clips.reference, clips.candidate, clips.span, perceptual)
    return frames.model_copy(update={"window": clips.window})


def _sound_of(path: Path) -> Sound | None:
    return read_sound(path) if path.suffix.lower() in SOUNDS | VIDEOS else None


def _sound(clips: Clips) -> OutputComparison | None:
    """A folder of frames or an array cannot hold sound, so none is asked of it."""
    if clips.candidate.suffix.lower() not in SOUNDS | VIDEOS:
        if _is_sound(clips.reference):
            raise InputError(f"{clips.candidate}: is not a kind of file with sound; use {', '.join(sorted(SOUNDS))}")
        return None
    if not (reference := _sound_of(clips.reference)):
        return None
    found = compare_sounds("", [(reference, _sound_of(clips.candidate))])
    if found.vacuous == "empty" and _is_sound(clips.reference):
        raise InputError(f"{clips.reference}: is silent, so matching it proves nothing; check its export")
    return found


def compare(clips: Clips, out: Path | None = None, model: str = "") -> Scored:
    wants_lpips = clips.lpips or bool(clips.lpips_weights)
    require_measure(lpips=wants_lpips)
    if clips.span and not clips.span[0] < clips.span[1]:
        low, high = clips.span
        raise InputError(f"--range {low:g} {high:g}: the first must be the lower; write it as --range 0 1")
    frames = None if _is_sound(clips.reference) else _frames(clips, wants_lpips)
    sound = _sound(clips)
    quality = Quality(variant=clips.names[1], case=CASE.name, outputs=list(filter(None, (frames, sound))))
    checks = Checker(CASE.name, Limits(clips.terms, Policy())).checks(quality)
    if out:
        _store(clips, quality, checks, out, model)
    return Scored(frames, sound, checks)


def _store(clips: Clips, quality: Quality, checks: list[Check], out: Path, model: str) -> None:
    from harness.actions.conclude import begin, conclude
    from harness.quality.frames.media import frame_rate, read_frames
    from harness.quality.previews import Side, previews
    from harness.runner.provenance import new_id, now

    reference, candidate = clips.names
    created = now()
    manifest = Compared(
        id=new_id("compare", created),
        created=created,
        name=f"{candidate} against {reference}",
        model=model,
        fps=min(frame_rate(clips.reference) or 8, 240),
        command=Scrubber()(clips.command(out, model)),
        cases=[CASE],
        variants=[
            Variant(name=BASELINE, settings={"file": reference}),
            Variant(name=candidate, settings={"file": candidate}, terms=clips.terms),
        ],
        complete=True,
    )
    store = begin(manifest, out)
    sides = []
    for name, path in zip(clips.names, (clips.reference, clips.candidate), strict=True):
        frames = functools.partial(read_frames, path, clips.span) if quality.output("frames") else None
        sides.append(Side(name, frames, {"": [functools.partial(_sound_of, path)]} if quality.output("sound") else {}))
    made = previews(store.folder, get_args(PreviewKind), manifest.fps, quality, checks, *sides)
    store.save(quality.model_copy(update={"previews": made}))
    conclude(store)
