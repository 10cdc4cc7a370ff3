"""The profiling report: timeline, layers, roofline, and bottlenecks ranked by the most that fixing each could gain."""

from collections.abc import Iterator

from harness.analysis import acceptance, bottlenecks, profile_rows
from harness.present import wording
from harness.records.profile import Profile
from reportgen.catalogue.entry import Entry
from reportgen.charts import profile as charts
from reportgen.html import Table
from reportgen.pages.page import Page, Site

SHOWN_OPERATORS = 12


def _block(entry: Entry, profile: Profile) -> dict[str, object]:
    timeline = profile.timeline
    bubbles = [
        [wording.seconds(b.start_s), wording.seconds(b.seconds), b.after[:90], b.host[:90]]
        for b in (timeline.bubbles if timeline else [])
    ]
    operators = [
        [cost.name[:140], f"{cost.calls:,}", wording.seconds(cost.seconds), f"{cost.seconds / timeline.kernel_s:.1%}"]
        for cost in (timeline.operators[:SHOWN_OPERATORS] if timeline else [])
        if timeline and timeline.kernel_s
    ]
    stages = [
        [s.name, wording.seconds(s.seconds), f"{s.seconds / profile.step_s:.0%}"]
        for s in profile.stages
        if profile.step_s
    ]
    return {
        "entry": entry,
        "profile": profile,
        "revision": next(variant.revision for variant in entry.manifest.variants if variant.name == profile.variant),
        "stop": bottlenecks.stop_advice(profile),
        "bottlenecks": Table.of(profile_rows.bottleneck_rows(profile), "Bottlenecks", prose=["Bottleneck", "Why"]),
        "stages": Table.of(profile_rows.roofline_rows(profile), "Stages")
        or Table(["Stage", "Time", "Of a step"], stages, "Stages"),
        "roofline": charts.roofline(profile),
        "timeline": timeline and charts.timeline(timeline),
        "totals": Table.of(profile_rows.timeline_rows(timeline) if timeline else [], "Totals"),
        "bubbles": Table(
            ["Gap at", "Length", "After", "The host was in"],
            bubbles,
            "Largest gaps",
            prose=["After", "The host was in"],
        ),
        "layers": charts.layers(profile),
        "operators": Table(
            ["Operator", "Calls", "Own time", "Of operator time"], operators, "Operators", prose=["Operator"]
        ),
        "command": acceptance.in_folder(entry.manifest, entry.manifest.command),
    }


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.models:
        for entry in model.profiles:
            blocks = [_block(entry, profile) for profile in entry.result.profiles]
            yield site.page(
                entry.address,
                "profile.md",
                f"Profile of {entry.manifest.name}",
                listed=False,
                model=model,
                blocks=blocks,
                older=[],
            )
        if model.profiles:
            latest = model.profiles[-1]
            blocks = [_block(latest, profile) for profile in latest.result.profiles]
            yield site.page(
                f"{model.address}profile/",
                "profile.md",
                "Profiling report",
                model=model,
                blocks=blocks,
                older=model.profiles[-2::-1],
            )
