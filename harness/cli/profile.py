"""`harness profile`."""

import shlex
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
    from harness.cli.display import ProgressDisplay
    from harness.measure.profiler import profile_study, profile_trace
    from harness.records.manifest import BASELINE
    from harness.records.store import Store
    from harness.study.plan import read_plan

    store: Store | None
    if source.suffix.lower() in (".yaml", ".yml"):
        plan = read_plan(source, revision=revision, candidates_required=False).narrowed(only=only or [BASELINE])
        flags = [word for name in only or [] for word in ("--only", name)]
        flags += ["--revision", plan.variants[0].revision[:12]] if revision else []
        with ProgressDisplay() as progress:
            command = shlex.join(["harness", "profile", source.name, *flags])
            store, profiles = profile_study(plan, list(dict.fromkeys(only or [BASELINE])), command, out, progress)
    else:
        store, profiles = profile_trace(source, out, model)
    if as_json:
        documents = [_document(found) for found in profiles]
        return print_json({"result": store and str(store.folder), **documents[0], "others": documents[1:]})
    for found in profiles:
        _print(found, source.name if len(profiles) == 1 else found.variant)
    if store:
        print(f"The result is in {store.folder}. See its page with `mkdocs serve`.")


def _document(found: "Profile") -> dict[str, object]:
    from harness.analysis import bottlenecks

    timeline = found.timeline
    gpu = timeline if timeline and timeline.device == "gpu" else None
    return {
        "gpu_busy_s": gpu and gpu.busy_s,
        "gpu_idle_s": gpu and gpu.idle_s,
        "gpu_span_s": gpu and gpu.span_s,
        "kernel_time_s": timeline and timeline.kernel_s,
        "launches": timeline and timeline.launches,
        "bottlenecks": [
            {"what": b.what, "speedup_at_most": b.at_most, "why": b.why} for b in bottlenecks.ranked(found)
        ],
        "roofline": [
            {"stage": r.stage.name, "bound": r.bound, "attained": r.attained} for r in bottlenecks.roofline(found)
        ],
        "abnormal_layers": list(bottlenecks.abnormal(found.layers)),
        "stop": bottlenecks.stop_advice(found) or None,
        **found.model_dump(),
    }


def _print(found: "Profile", title: str) -> None:
    from harness.analysis import bottlenecks, profile_rows
    from harness.cli.display import print_table

    tables = {
        title: profile_rows.timeline_rows(found.timeline) if found.timeline else [],
        "Roofline": profile_rows.roofline_rows(found),
        "Bottlenecks (upper bounds, not promised speedups)": profile_rows.bottleneck_rows(found),
    }
    for heading, rows in tables.items():
        if rows:
            print_table(rows, heading)
    for line in filter(None, [*found.notes, bottlenecks.stop_advice(found)]):
        print(line)
