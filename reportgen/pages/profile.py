"""The profiling report: timeline, layers, roofline, and bottlenecks ranked by the most that fixing each could gain."""

from collections.abc import Iterator

from harness.present import profiles, wording
from harness.records.profile import Profile, Timeline
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.charts import profile as charts
from reportgen.html import Table
from reportgen.pages.page import Page, Site
from reportgen.pages.results.downloads import downloads

SHOWN_OPERATORS = 12


def _stages(profile: Profile) -> Table:
    if rows := profiles.roofline_rows(profile):
        return Table.of(rows, "Stages")
    shares = []
    if profile.step_s:
        shares = [[s.name, wording.seconds(s.seconds), f"{s.seconds / profile.step_s:.0%}"] for s in profile.stages]
    return Table(["Stage", "Time", "Of a step"], shares, "Stages")


def _bubbles(timeline: Timeline) -> Table:
    rows = []
    for bubble in timeline.bubbles:
        rows.append(
            [wording.seconds(bubble.start_s), wording.seconds(bubble.seconds), bubble.after[:90], bubble.host[:90]]
        )
    return Table(
        ["Gap at", "Length", "After", "The host was in"], rows, "Largest gaps", prose=["After", "The host was in"]
    )


def _operators(timeline: Timeline) -> Table:
    rows = []
    for cost in timeline.operators[:SHOWN_OPERATORS]:
        if timeline.kernel_s:
            share = cost.seconds / timeline.kernel_s
            rows.append([cost.name[:140], f"{cost.calls:,}", wording.seconds(cost.seconds), f"{share:.1%}"])
    return Table(["Operator", "Calls", "Own time", "Of operator time"], rows, "Operators", prose=["Operator"])


def _block(entry: Entry, profile: Profile) -> dict[str, object]:
    timeline = profile.timeline
    return {
        "entry": entry,
        "profile": profile,
        "revision": entry.manifest.variant(profile.variant).revision,
        "stop": profiles.stop_advice(profile),
        "bottlenecks": Table.of(profiles.bottleneck_rows(profile), "Bottlenecks", prose=["Bottleneck", "Why"]),
        "stages": _stages(profile),
        "roofline": charts.roofline(profile),
        "timeline": timeline and charts.timeline(timeline),
        "totals": timeline and Table.of(profiles.timeline_rows(timeline), "Totals"),
        "bubbles": timeline and _bubbles(timeline),
        "layers": charts.layers(profile),
        "operators": timeline and _operators(timeline),
        "command": wording.in_folder(entry.manifest, entry.manifest.command),
    }


def _page(site: Site, model: Model, entry: Entry, address: str, title: str, older: list[Entry]) -> Page:
    blocks = [_block(entry, profile) for profile in entry.result.profiles]
    listed = address != entry.address
    return site.page(address, "profile.md", title, listed=listed, model=model, entry=entry, blocks=blocks, older=older)


def pages(site: Site, model: Model) -> Iterator[Page]:
    for entry in model.profiles:
        yield _page(site, model, entry, entry.address, f"Profile of {entry.manifest.name}", [])
        yield from downloads(entry)
    if model.profiles:
        yield _page(
            site, model, model.profiles[-1], f"{model.address}profile/", "Profiling report", model.profiles[-2::-1]
        )
