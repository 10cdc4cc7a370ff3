"""`harness compare`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harness.console import Json, print_json
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.records.verdict import Check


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
    from harness.quality.extra import require_measure

    require_measure(lpips=lpips or bool(lpips_weights))

    from harness.analysis.checks import Checker
    from harness.analysis.metrics import FRAME_METRICS, pooled
    from harness.measure.comparison import store_comparison
    from harness.quality.compare import compare_files
    from harness.records.manifest import Case
    from harness.records.policy import Policy, Terms
    from harness.records.quality import Quality

    if span and not span[0] < span[1]:
        raise InputError(f"--range {span[0]:g} {span[1]:g}: the first must be the lower; write it as --range 0 1")
    perceptual = None
    if lpips or lpips_weights:
        from harness.quality.perceptual import Lpips

        perceptual = Lpips(lpips_weights)
    scores = compare_files(reference, candidate, span, perceptual).model_copy(update={"window": window})
    terms = Terms(kind="approximate" if approximate else "exact")
    quality = Quality(variant=candidate.resolve().name, case="default", group="files", frames=scores)
    checks = Checker(Case(name=quality.case), terms, Policy()).checks(quality)
    passed = all(check.state in ("pass", "shown") for check in checks)
    if out:
        flags = ["--range", *(f"{end:g}" for end in span)] if span else []
        flags += ["--approximate"] * approximate + ["--lpips"] * lpips + (["--window", str(window)] if window else [])
        flags += ["--lpips-weights", lpips_weights.name] if lpips_weights else []
        command = shlex.join(["harness", "compare", reference.name, candidate.name, *flags])
        store_comparison(out, (reference, candidate), span, quality, terms, model, command)
    if as_json:
        print_json(
            {
                "frames": scores.count,
                "width": scores.width,
                "height": scores.height,
                "metrics": {"ssim": None, "temporal_mae": None, **pooled(scores)},
                "per_frame": {
                    name: values for name, metric in FRAME_METRICS.items() if (values := metric.per_frame(scores))
                },
                "passed": passed,
                "checks": [check.model_dump() for check in checks],
                "hints": scores.hints,
                "lpips": scores.lpips_note or None,
                "result": out and str(out),
            }
        )
    else:
        _print_checks(
            checks, f"{scores.count} frames of {scores.width}×{scores.height}, against the {terms.kind} limits"
        )
        notes = [
            *scores.hints,
            scores.lpips_note and f"LPIPS: {scores.lpips_note}.",
            out and f"The result is in {out}.",
        ]
        print(*filter(None, notes), sep="\n")
    raise typer.Exit(gate and not passed)


def _print_checks(checks: list["Check"], title: str) -> None:
    from harness.analysis.acceptance import check_row
    from harness.cli.display import print_table

    print_table([{k: v for k, v in check_row(check).items() if k != "Baseline's own"} for check in checks], title)
    for check in checks:
        if check.message:
            print(f"{check.message}.")
