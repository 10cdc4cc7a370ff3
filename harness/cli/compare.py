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
        Path, Argument(metavar="A", help="The reference: a video, image, .npy array or folder of frames.")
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
    """Score every frame of B against A."""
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

    frames, clip = scored.frames, scored.frames.clip
    assert clip
    return {
        "frames": clip.count,
        "width": clip.width,
        "height": clip.height,
        "metrics": {"ssim": None, "temporal_mae": None, **pooled(frames)},
        "per_frame": per_frame(frames),
        "passed": scored.passed,
        "checks": [check_document(check) for check in scored.checks],
        "hints": frames.hints,
        "lpips": lpips_note(frames) or None,
    }


def _print(scored: "Scored", kind: str) -> None:
    from harness.cli.display import print_table
    from harness.present.quality.checks import check_row, lpips_note, message
    from harness.present.wording import count

    clip = scored.frames.clip
    assert clip
    rows = [check_row(check) for check in scored.checks]
    for row in rows:
        del row["Baseline's own"], row["95% interval"]
    print_table(rows, f"{count(clip.count, 'frame')} of {clip.width}×{clip.height}, against the {kind} limits")
    for check in scored.checks:
        if check.finding:
            print(f"{message(check)}.")
    for hint in scored.frames.hints:
        print(hint)
    if note := lpips_note(scored.frames):
        print(f"LPIPS: {note}.")
