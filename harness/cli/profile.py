"""`harness profile`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harness.console import Json, print_json

if TYPE_CHECKING:
    from harness.records.profile import Profile


def profile(
    source: Annotated[
        Path, Argument(metavar="STUDY_OR_TRACE", help="A study, a PyTorch trace (.json, .json.gz) or `nsys stats` CSV.")
    ],
    only: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Profile this variant, in place of the baseline. May be repeated."),
    ] = None,
    revision: Annotated[str, Option(metavar="COMMIT", help="Profile the code as it was at this commit.")] = "",
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The result's folder. A trace's profile is stored only with this.")
    ] = None,
    model: Annotated[str, Option(metavar="NAME", help="The model that a stored trace is listed under.")] = "Traces",
    as_json: Json = False,
) -> None:
    """Find where the time goes, and rank the bottlenecks."""
    from harness.actions.profile import profile_study, profile_trace
    from harness.cli.display import progress_display
    from harness.present.documents import profile_document

    if source.suffix.lower() in (".yaml", ".yml"):
        with progress_display() as progress:
            made = profile_study(source, only or [], revision, out, progress)
    else:
        made = profile_trace(source, out, model)
    if as_json:
        first, *others = map(profile_document, made.profiles)
        return print_json({"result": made.folder, **first, "others": others})
    for each in made.profiles:
        _print(each, source.name if len(made.profiles) == 1 else each.variant)
    if made.folder:
        print(f"The result is in {made.folder}. See its page with `reportgen serve`.")


def _print(profile: "Profile", title: str) -> None:
    from harness.cli.display import print_table
    from harness.present import profiles

    tables = {
        title: profiles.timeline_rows(profile.timeline) if profile.timeline else [],
        "Roofline": profiles.roofline_rows(profile),
        "Bottlenecks (upper bounds, not promised speedups)": profiles.bottleneck_rows(profile),
    }
    for heading, rows in tables.items():
        if rows:
            print_table(rows, heading)
    for line in filter(None, [*profile.notes, profiles.stop_advice(profile)]):
        print(line)
