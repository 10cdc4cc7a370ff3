"""What changed since the previous release. Each version publishes its headlines, for the next to compare with."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pydantic import BaseModel, TypeAdapter

from harness.analysis.identity import Listed, series_of
from harness.analysis.timing.measures import MEASURES
from harness.analysis.timing.samples import figures, sample_of_benchmark
from harness.present import wording
from harness.present.rows import benchmark_rows, figure
from harness.records.base import digest
from reportgen.catalogue.answers import Answer
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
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
    identity: str = ""
    """The same for a later result that takes its place."""


def _outcome(answer: Answer) -> dict[str, str]:
    entry, measure, best = answer.entry, answer.entry.decision.measure, answer.pick
    return {
        "Recommended": recommended_text(answer),
        "Its speedup": wording.speedup(best.speedup if best else None),
        f"{MEASURES[measure].label} of the baseline": figure(entry.baseline, measure),
        **{f"Status of {verdict.name}": wording.STATUS[verdict.status] for verdict in entry.decision.candidates},
        **{f"Version of {name}": version for name, version in entry.software.items()},
    }


def _headline(entry: Entry, study: str, facts: dict[str, str], identity: object) -> Headline:
    manifest = entry.manifest
    return Headline(
        model=manifest.model,
        study=study,
        stack=entry.stack_id,
        hardware=wording.hardware(manifest.machine),
        result=manifest.id,
        facts=facts,
        used=entry.hardware,
        identity=digest(repr((manifest.model, identity))),
    )


def _figures(runs: list[Listed]) -> dict[str, str]:
    """Medians of repeats."""
    places, facts = defaultdict(list), dict[str, str]()
    for run in runs:
        places[run.place].append(run.benchmark)
    for place, repeats in places.items():
        medians = repeats[-1].model_copy(update={"metrics": figures(list(map(sample_of_benchmark, repeats)))})
        [row] = benchmark_rows([("", medians)])
        facts |= {name if len(places) == 1 else f"{name}, {place}": cell for name, cell in row.items() if cell}
    return facts


def _headlines(model: Model) -> Iterator[tuple[list[Entry], Headline]]:
    """Each with the results that it stands for."""
    for answer in model.judged:
        entry = answer.entry
        name = f"{entry.manifest.name}, commit by commit" if entry.manifest.is_chain else entry.manifest.name
        yield (
            [entry],
            _headline(entry, name, _outcome(answer), (entry.study, entry.hardware, entry.stack_id)),
        )
    series = series_of(model.imported)
    engines = Counter(runs[-1].engine for runs in series.values())
    for name, runs in series.items():
        ids, engine = {run.manifest.id for run in runs}, runs[-1].engine
        entries = [entry for entry in model.listings if entry.manifest.id in ids]
        yield (
            entries,
            _headline(entries[-1], name, _figures(runs), (engine, runs[-1].settings if engines[engine] > 1 else "")),
        )


def _earlier(entries: list[Entry], now: Headline, before: list[Headline]) -> list[Headline]:
    """Format 2 published no identity. Its names serve only where they are of one study."""
    if same := [each for each in before if each.identity == now.identity]:
        return same
    unknown = [each for each in before if not each.identity]
    if same := [each for each in unknown if each.result in {entry.manifest.id for entry in entries}]:
        return same
    named = [
        each
        for each in unknown
        if (each.model, each.study, each.stack) == (now.model, entries[0].manifest.name, now.stack)
    ]
    named = [each for each in named if each.used in ("", now.used)]
    return named if len(named) == 1 and not entries[0].manifest.is_listing else []


def pages(site: Site) -> Iterator[Page]:
    adapter = TypeAdapter(list[Headline])
    now = [each for model in site.catalogue.models for each in _headlines(model)]
    yield Page(HEADLINES, adapter.dump_json([headline for _, headline in now]).decode())
    if not site.previous:
        return
    version, stored = site.previous
    before, blocks = adapter.validate_json(stored), []
    shown = {each.result for each in before}
    for entries, headline in sorted(now, key=lambda each: each[1].result not in shown):
        earlier = _earlier(entries, headline, before)
        before = [each for each in before if each not in earlier]
        is_alike = earlier and (earlier[-1].identity or not entries[0].manifest.is_listing)
        rows = differences(earlier[-1].facts, headline.facts) if is_alike else []
        blocks.append(
            (entries[-1], headline, earlier and earlier[-1], Table(["What", version, "Now"], rows, "Changes"))
        )
    blocks.sort(key=lambda block: bool(block[2]) and not block[3].rows)  # the unchanged go last
    yield site.page("changes/", "changes.md", f"Changes since {version}", version=version, blocks=blocks, gone=before)
