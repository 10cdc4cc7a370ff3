"""The files that are published beside a result's page."""

from collections.abc import Iterator

from harness.analysis.verdict.decision import Decision
from harness.records.base import Record
from harness.records.manifest import AnyManifest
from harness.records.migrations import SCHEMA_VERSION
from harness.records.profile import Profile
from harness.records.quality import Quality
from harness.records.run import Reported, Run
from reportgen.catalogue.entry import Entry
from reportgen.pages.page import Page
from reportgen.tables.verdicts import published_log


class Raw(Record):
    """All of a result's records in one download."""

    schema_version: int
    manifest: AnyManifest
    verdict: Decision
    runs: list[Run | Reported]
    quality: list[Quality]
    profiles: list[Profile]


def downloads(entry: Entry) -> Iterator[Page]:
    result = entry.result
    raw = Raw.model_construct(
        schema_version=SCHEMA_VERSION,
        manifest=result.manifest,
        verdict=entry.decision,
        runs=[*result.runs, *result.imported],
        quality=result.quality,
        profiles=result.profiles,
    )
    yield Page(f"{entry.address}raw.json", raw.model_dump_json(exclude_unset=True))
    if entry.logs:
        yield Page(f"{entry.address}logs.txt", "\n".join(f"======== {stem}\n{log}" for stem, log in entry.logs.items()))
    for run in result.runs:
        if not run.ok:
            yield Page(entry.address + published_log(run.log), entry.logs.get(run.stem, ""))
    for quality in result.quality:
        for preview in quality.previews:
            if file := entry.file(preview.path):
                yield Page(entry.address + preview.path, file)
