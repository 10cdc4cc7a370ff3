"""What changed since the previous release. Each version publishes its headlines, for the next to compare with."""

from collections.abc import Iterator

from pydantic import BaseModel, TypeAdapter

from harness.analysis.timing.measures import MEASURES
from harness.present import wording
from harness.present.rows import benchmark_rows, figure
from reportgen.catalogue.answers import Answer
from reportgen.catalogue.entry import Entry
from reportgen.html import Table
from reportgen.pages.environment import differences
from reportgen.pages.page import Page, Site
from reportgen.tables.answers import recommended_text

HEADLINES = "headlines.json"


class Headline(BaseModel):
    """Read by later releases, so a new field needs a default."""

    model: str
    study: str
    stack: str
    hardware: str
    result: str
    facts: dict[str, str]
    used: str = ""
    """The part of the hardware that it ran on."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.model, self.study, self.stack


def _figures(entry: Entry) -> dict[str, str]:
    """Of a result that only lists another tool's."""
    facts: dict[str, str] = {}
    for row in benchmark_rows([(benchmark.case, benchmark) for benchmark in entry.result.benchmarks]):
        case = row.pop("Benchmark")
        facts |= {name if len(entry.manifest.cases) == 1 else f"{name}, {case}": cell for name, cell in row.items()}
    return facts


def _outcome(answer: Answer) -> dict[str, str]:
    entry, measure, best = answer.entry, answer.entry.decision.measure, answer.pick
    return {
        "Recommended": recommended_text(answer),
        "Its speedup": wording.speedup(best.speedup if best else None),
        f"{MEASURES[measure].label} of the baseline": figure(entry.baseline, measure),
        **{f"Status of {verdict.name}": wording.STATUS[verdict.status] for verdict in entry.decision.candidates},
        **{f"Version of {name}": version for name, version in entry.software.items()},
    }


def _headline(answer: Answer) -> Headline:
    entry, manifest = answer.entry, answer.entry.manifest
    facts = _figures(entry) if manifest.is_listing else _outcome(answer)
    hardware = wording.hardware(manifest.machine)
    return Headline(
        model=manifest.model,
        study=manifest.name,
        stack=entry.stack_id,
        hardware=hardware,
        result=manifest.id,
        facts=facts,
        used=entry.hardware,
    )


def pages(site: Site) -> Iterator[Page]:
    adapter = TypeAdapter(list[Headline])
    now = [(answer.entry, _headline(answer)) for model in site.catalogue.models for answer in model.current]
    yield Page(HEADLINES, adapter.dump_json([headline for _, headline in now]).decode())
    if not site.previous:
        return
    version, stored = site.previous
    before = {(headline.key, headline.used): headline for headline in adapter.validate_json(stored)}
    blocks = []
    for entry, headline in now:
        earlier = before.pop((headline.key, headline.used), None) or before.pop((headline.key, ""), None)
        rows = differences(earlier.facts, headline.facts) if earlier else []
        blocks.append((entry, headline, earlier, Table(["What", version, "Now"], rows, "Changes")))
    blocks.sort(key=lambda block: bool(block[2]) and not block[3].rows)  # the unchanged go last
    yield site.page(
        "changes/", "changes.md", f"Changes since {version}", version=version, blocks=blocks, gone=list(before.values())
    )
