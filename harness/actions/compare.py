"""Scores one clip against another, and can store that as a result for the site."""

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

    @property
    def command(self) -> str:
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
        return shlex.join(words)


@dataclass(frozen=True)
class Scored:
    frames: OutputComparison
    checks: list[Check]

    @property
    def passed(self) -> bool:
        return all(check.state in ("pass", "shown") for check in self.checks)


def compare(clips: Clips, out: Path | None = None, model: str = "") -> Scored:
    wants_lpips = clips.lpips or bool(clips.lpips_weights)
    require_measure(lpips=wants_lpips)
    from harness.quality.frames.compare import compare_files

    if clips.span and not clips.span[0] < clips.span[1]:
        low, high = clips.span
        raise InputError(f"--range {low:g} {high:g}: the first must be the lower; write it as --range 0 1")
    perceptual = None
    if wants_lpips:
        from harness.quality.frames.perceptual import Lpips

        perceptual = Lpips(clips.lpips_weights)
    frames = compare_files(clips.reference, clips.candidate, clips.span, perceptual)
    frames = frames.model_copy(update={"window": clips.window})
    quality = Quality(variant=clips.names[1], case=CASE.name, outputs=[frames])
    checks = Checker(CASE.name, Limits(clips.terms, Policy())).checks(quality)
    if out:
        _store(clips, quality, checks, out, model)
    return Scored(frames, checks)


def _store(clips: Clips, quality: Quality, checks: list[Check], out: Path, model: str) -> None:
    from harness.actions.conclude import begin, conclude
    from harness.quality.frames.media import frame_rate, read_frames
    from harness.quality.frames.previews import PreviewWriter
    from harness.runner.provenance import new_id, now

    reference, candidate = clips.names
    created = now()
    manifest = Compared(
        id=new_id("compare", created),
        created=created,
        name=f"{candidate} against {reference}",
        model=model,
        fps=min(frame_rate(clips.reference) or 8, 240),
        command=Scrubber()(clips.command),
        cases=[CASE],
        variants=[
            Variant(name=BASELINE, settings={"file": reference}),
            Variant(name=candidate, settings={"file": candidate}, terms=clips.terms),
        ],
        complete=True,
    )
    store = begin(manifest, out)
    previews = PreviewWriter(store.folder, get_args(PreviewKind), manifest.fps).compared(
        quality.stem,
        clips.names,
        read_frames(clips.reference, clips.span),
        read_frames(clips.candidate, clips.span),
        quality.outputs[0],
        checks,
    )
    store.save(quality.model_copy(update={"previews": previews}))
    conclude(store)
