"""The player on a result's page, which switches between two sides' sound."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from harness.analysis.quality.checks import Check
from harness.analysis.quality.metrics import METRICS
from harness.present import wording
from harness.present.quality import items
from harness.present.quality.deciding_checks import moment_checks
from harness.records.quality import Heard, Quality
from reportgen.catalogue.entry import Entry
from reportgen.html import Links


@dataclass(frozen=True)
class Excerpt:
    title: str
    sound: str
    picture: str
    start_s: float
    seconds: float
    places: list[dict[str, object]]


def _title(heard: Heard) -> str:
    named = [heard.output, items.place(heard.item) if heard.item else ""]
    return ", ".join(filter(None, [*named, f"{heard.start_s:,.1f} to {heard.start_s + heard.seconds:,.1f} s"]))


def _places(heard: Heard, checks: list[Check]) -> Iterator[dict[str, object]]:
    for check in moment_checks(checks, heard.output):
        if check.moment and check.moment.at_s is not None and heard.holds(check.moment):
            figure = "" if check.worst is None else f" {wording.metric(check.metric, check.worst)}"
            yield {"label": f"{METRICS[check.metric].label}{figure}", "at_s": check.moment.at_s}


def player(entry: Entry, quality: Quality, checks: list[Check], to: Links) -> dict[str, object] | None:
    """It opens at the moment that decided."""
    kept = [preview for preview in quality.previews if entry.file(preview.path)]
    excerpts = []
    for heard in dict.fromkeys(p.heard.model_dump_json() for p in kept if p.heard):
        own = [p for p in kept if p.heard and p.heard.model_dump_json() == heard]
        urls, part = {p.kind: to(entry.address + quote(p.path)) for p in own}, Heard.model_validate_json(heard)
        files = urls.get("sound", ""), urls.get("spectrogram", "")
        excerpts.append(Excerpt(_title(part), *files, part.start_s, part.seconds, list(_places(part, checks))))
    labels = ["golden outputs" if quality.reference == "golden" else "baseline", quality.variant]
    settings = json.dumps({"labels": labels, "excerpts": list(map(vars, excerpts))})
    return {"settings": settings, "first": excerpts[0]} if excerpts else None
