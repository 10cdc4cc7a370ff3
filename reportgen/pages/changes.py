"""What changed since the previous release. Each version publishes its headlines, for the next to compare with."""

from collections.abc import Iterator

from pydantic import BaseModel, TypeAdapter

from harness.analysis.measures import MEASURES
from harness.present import wording
from harness.present.rows import figure
from reportgen.catalogue.entry import Entry
from reportgen.html import Table
from reportgen.pages.environment import differences
from reportgen.pages.page import Page, Site

HEADLINES = "headlines.json"


class Headline(BaseModel):
    """Read by later releases, so a new field needs a default."""

    model: str
    study: str
    stack: str
    hardware: str
    result: str
    facts: dict[str, str]

    @property
    def key(self) -> tuple[str, str, str]:
        return self.model, self.study, self.stack


def _headline(entry: Entry) -> Headline:
    manifest, measure = entry.manifest, entry.decision.measure
    best = entry.best
    facts = {
        "Recommended": best.name if best else "the baseline",
        "Its speedup": wording.speedup(best.speedup if best else None),
        f"{MEASURES[measure].label} of the baseline": figure(entry.baseline, measure),
        **{f"Status of {verdict.name}": wording.STATUS[verdict.status] for verdict in entry.decision.candidates},
        **{f"Version of {name}": version for name, version in entry.software.items()},
    }
    hardware = wording.hardware(manifest.machine)
    return Headline(
        model=manifest.model,
        study=manifest.name,
        stack=entry.stack_id,
        hardware=hardware,
        result=manifest.id,
        facts=facts,
    )


def pages(site: Site) -> Iterator[Page]:
    adapter = TypeAdapter(list[Headline])
    now = [(entry, _headline(entry)) for model in site.catalogue.models for entry in model.current]
    yield Page(HEADLINES, adapter.dump_json([headline for _, headline in now]).decode())
    if not site.previous:
        return
    version, stored = site.previous
    before = {headline.key: headline for headline in adapter.validate_json(stored)}
    blocks = []
    for entry, headline in now:
        earlier = before.pop(headline.key, None)
        rows = differences(earlier.facts, headline.facts) if earlier else []
        blocks.append((entry, headline, earlier, Table(["What", version, "Now"], rows, "Changes")))
    blocks.sort(key=lambda block: bool(block[2]) and not block[3].rows)  # the unchanged go last
    yield site.page(
        "changes/", "changes.md", f"Changes since {version}", version=version, blocks=blocks, gone=list(before.values())
    )
