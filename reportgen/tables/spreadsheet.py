"""Results as CSV, in seconds, bytes and rates per second."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import pandas as pd

from harness.analysis.timing.conditions import CONDITIONS
from harness.analysis.verdict.decision import Reference, Summary, Verdict
from harness.present import verdicts, wording
from harness.present.quality.checks import headline
from harness.present.usage import in_brief
from harness.records.manifest import BASELINE, Manifest, Variant
from reportgen.cache import Cache
from reportgen.catalogue.answers import DOUBTS
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model

Row = dict[str, object]
VERDICT_COLUMNS = (
    "status", "against", "speedup", "speedup_low", "speedup_high", "cumulative", "cumulative_low", "cumulative_high",
    "quality", "reasons",
)  # fmt: skip


def _variant_row(manifest: Manifest, variant: Variant, summary: Summary) -> Row:
    row: Row = {
        "variant": variant.name,
        "settings": in_brief(variant, manifest.baseline),
        **dict.fromkeys(VERDICT_COLUMNS),
    }
    if isinstance(summary, Verdict):
        row["status"] = summary.status
        row["quality"] = str(headline(summary.checks))
        row["reasons"] = " ".join(verdicts.reasons(manifest, summary))
        row["against"] = summary.against
        for name, gain in {"speedup": summary.speedup, "cumulative": summary.cumulative}.items():
            if gain:
                row |= {name: gain.estimate, f"{name}_low": gain.low, f"{name}_high": gain.high}
    elif isinstance(summary, Reference) and (gain := summary.speedup):
        row |= {"against": BASELINE, "speedup": gain.estimate, "speedup_low": gain.low, "speedup_high": gain.high}
    return {**row, **summary.measures}


def _each_row(entry: Entry) -> Iterator[Row]:
    manifest = entry.manifest
    shared: Row = {
        "model": manifest.model,
        "study": manifest.name,
        "origin": manifest.origin,
        "result": manifest.id,
        "measured": f"{manifest.created:%Y-%m-%dT%H:%M:%SZ}",
        "commit": manifest.source.commit,
        "hardware": wording.hardware(manifest.machine),
    }
    if manifest.is_listing:
        for benchmark in entry.result.benchmarks:
            load = {name: value for name, value in benchmark.settings.items() if name in CONDITIONS}
            yield {**shared, "variant": benchmark.case, **load, **benchmark.counts, **benchmark.metrics}
    else:
        for variant, summary in zip(manifest.variants, entry.decision.summaries, strict=True):
            yield (
                shared
                | {"commit": entry.commit_of(variant), "load": entry.decision.load or None}
                | _variant_row(manifest, variant, summary)
            )


def _rows(entry: Entry) -> list[Row]:
    return list(_each_row(entry))


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@") else value


def as_csv(rows: Iterable[Row]) -> str:
    inert = [{name: _inert(value) for name, value in row.items()} for row in rows]
    return pd.DataFrame(inert).to_csv(index=False, float_format="%.12g", lineterminator="\n")


def _load(row: Row) -> list[float]:
    """No limit is the heaviest load."""
    values = [row.get(name) for name in ("concurrency", "request_rate")]
    return [value if isinstance(value, int | float) else math.inf for value in values] if any(values) else []


def _standing(model: Model, entry: Entry, row: Row) -> Row:
    """A status that no longer holds must not pass a filter."""
    answer, notes = model.answer_from(entry), ["shortened run"] * entry.is_shortened
    notes += ["replaced by a later result"] * model.is_superseded(entry)
    notes += [DOUBTS[doubt.kind] for doubt in answer.doubts if doubt.kind != "outdated"] if answer else []
    notes += [str(loss) for loss in answer.losses if loss.name == row["variant"]] if answer else []
    if stale := model.stale_paths(entry):
        notes.append(f"outdated, as {wording.listing(stale)} changed since")
        row = row | {"status": "outdated", "reasons": None} if row.get("status") else row
    return row | {"note": "; ".join(notes)}


def results_csv(entries: Iterable[tuple[Model, Entry]], cache: Cache) -> str:
    """One row for each variant of each result. A model's imported sweeps come last, in order of load."""
    rows = []
    for model, entry in entries:
        rows += [_standing(model, entry, row) for row in cache.get(("rows", entry.stamp), partial(_rows, entry))]
    rows.sort(key=lambda row: (str(row["model"]).lower(), _load(row)))
    return as_csv(rows)
