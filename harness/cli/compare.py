"""`harness compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness.console import Json, print_json

if TYPE_CHECKING:
    from harness.actions.compare import Scored


def compare(
    reference: Annotated[
        Path, Argument(metavar="A", help="The reference: a video, sound file, image, .npy array or folder of frames.")
    ],
    candidate: Annotated[Path, Argument(metavar="B", help="The candidate.")],
    span: Annotated[
        tuple[float, float] | None,
        Option("--range", metavar="LOW HIGH", help="The range of float arrays, such as 0 1."),
    ] = None,
    approximate: Annotated[
        bool, Option("--approximate", help="Apply the limits for approximate changes, not exact ones.")
    ] = False,
    window: Annotated[
        int | None, Option(min=1, metavar="FRAME", help="Score the frames before this one and the rest apart.")
    ] = None,
    lpips: Annotated[bool, Option("--lpips", help="Score LPIPS too, with torchvision's AlexNet.")] = False,
    lpips_weights: Annotated[
        Path | None, Option(metavar="FILE", help="Score LPIPS with these AlexNet weights.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Store a result here, with videos and pictures, for the site.")
    ] = None,
    model: Annotated[
        str, Option(metavar="NAME", help="The model that a stored result is listed under.")
    ] = "Comparisons",
    gate: Annotated[bool, Option("--gate", help="Exit 1 unless every check passes.")] = False,
    as_json: Json = False,
) -> None:
    """Score every frame of B, and its sound, against A."""
    from harness.actions import compare as action

    clips = action.Clips(reference, candidate, span, approximate, window, lpips, lpips_weights)
    scored = action.compare(clips, out, model)
    if as_json:
        print_json({**_document(scored), "result": out})
    else:
        _print(scored, clips.terms.kind)
        if out:
            print(f"The result is in {out}.")
    raise typer.Exit(gate and not scored.passed)


def _document(scored: "Scored") -> dict[str, object]:
    from harness.analysis.quality.metrics import per_frame, pooled
    from harness.present.documents import check_document
    from harness.present.quality.checks import lpips_note

    frames, sound = scored.frames, scored.sound
    document: dict[str, object] = {"passed": scored.passed, "checks": list(map(check_document, scored.checks))}
    metrics: dict[str, float | None] = dict(pooled(sound) if sound else {})
    if frames and (clip := frames.clip):
        metrics |= {"ssim": None, "temporal_mae": None, **pooled(frames)}
        document |= {"frames": clip.count, "width": clip.width, "height": clip.height, "per_frame": per_frame(frames)}
        document |= {"hints": frames.hints, "lpips": lpips_note(frames) or None}
    return {**document, "metrics": metrics, "sound": sound and sound.sounds and sound.sounds.model_dump()}


def _print(scored: "Scored", kind: str) -> None:
    from harness.cli.display import print_table
    from harness.present.quality.checks import check_row, lpips_note, message
    from harness.present.wording import UNKNOWN, count, seconds

    frames, compared = scored.frames, []
    if frames and (clip := frames.clip):
        compared.append(f"{count(clip.count, 'frame')} of {clip.width}×{clip.height}")
    if scored.sound and (sounds := scored.sound.sounds):
        compared.append(f"{seconds(sounds.seconds)} of {'lossy ' if sounds.lossy else ''}sound at {sounds.rate:,} Hz")
    rows = [check_row(check) for check in scored.checks]
    shown = [column for column in rows[0] if any(row[column] != UNKNOWN for row in rows)]
    print_table(
        [{key: row[key] for key in shown} for row in rows], f"{' and '.join(compared)}, against the {kind} limits"
    )
    for check in scored.checks:
        if check.finding:
            print(f"{message(check)}.")
    for hint in frames.hints if frames else ():
        print(hint)
    if note := frames and lpips_note(frames):
        print(f"LPIPS: {note}.")
