"""A model's measures over commits. Machines drift, so only a paired measurement marks a gain or a regression."""

from collections.abc import Iterator

from harness.present import wording
from harness.present.rows import figure
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Stack
from reportgen.charts.history import history, paired_findings
from reportgen.html import Cell, Links, Table
from reportgen.pages.page import Page, Site
from reportgen.tables.verdicts import when_cell

ALWAYS_CHARTED = ("ttft_s", "startup_s", "rss_bytes")


def _software_changes(stack: Stack) -> dict[str, str]:
    """By result: the versions that differ from the one before."""
    changes, before = {}, dict[str, str]()
    for entry in stack.entries:
        upgraded = {name: version for name, version in entry.software.items() if before.get(name, version) != version}
        told = [f"{name} {before[name]} → {version}" for name, version in upgraded.items()]
        changes[entry.manifest.id] = wording.listing(told, 4)
        before = entry.software or before
    return changes


def _row(entry: Entry, software: str, to: Links) -> dict[str, object]:
    measure = entry.decision.measure
    paired = [f"{kind}: {verdict.name}, {wording.speedup(verdict.speedup)}" for kind, verdict in paired_findings(entry)]
    return {
        "Measured": when_cell(entry, to),
        "Study": entry.manifest.name,
        "Stack": wording.hardware(entry.manifest.machine),
        "Baseline": Cell(figure(entry.decision.baseline, measure), wording.measure_name(measure)),
        "Paired findings": "; ".join(paired),
        "Software changes": software,
    }


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.measured:
        address = f"{model.address}history/"
        software = {key: words for stack in model.stacks for key, words in _software_changes(stack).items()}
        deciding = [entry.decision.measure for entry in model.entries]
        measures = dict.fromkeys([*deciding, *ALWAYS_CHARTED])
        charts = [chart for measure in measures if (chart := history(model, measure, software))]
        rows = (_row(entry, software[entry.manifest.id], site.links(address)) for entry in reversed(model.entries))
        table = Table.of(rows, "Results", interactive=True, prose=["Paired findings", "Software changes"])
        yield site.page(address, "history.md", "History", model=model, charts=charts, table=table)
