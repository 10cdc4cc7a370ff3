"""Results as CSV, in seconds, bytes and rates per second."""

from collections.abc import Iterable, Iterator

import pandas as pd

from harness.analysis.verdict import Summary, Verdict
from harness.present import verdicts, wording
from harness.present.checks import headline
from harness.records.manifest import Manifest, Variant
from reportgen.catalogue.entry import Entry

Row = dict[str, object]
VERDICT_COLUMNS = ("status", "speedup", "speedup_low", "speedup_high", "quality", "reasons")


def _variant_row(manifest: Manifest, variant: Variant, summary: Summary) -> Row:
    row: Row = {
        "variant": variant.name,
        "settings": wording.settings(variant.changed),
        **dict.fromkeys(VERDICT_COLUMNS),
    }
    if isinstance(summary, Verdict):
        row["status"] = summary.status
        row["quality"] = str(headline(summary.checks))
        row["reasons"] = " ".join(verdicts.reasons(manifest, summary))
        if speedup := summary.speedup:
            row |= {"speedup": speedup.estimate, "speedup_low": speedup.low, "speedup_high": speedup.high}
    return {**row, **summary.measures}


def _rows(entry: Entry) -> Iterator[Row]:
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
            yield {**shared, "variant": benchmark.case, **benchmark.counts, **benchmark.metrics}
    else:
        for variant, summary in zip(manifest.variants, entry.decision.summaries, strict=True):
            yield shared | _variant_row(manifest, variant, summary)


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in ("=", "+", "-", "@") else value


def results_csv(entries: Iterable[Entry]) -> str:
    """One row for each variant of each result."""
    records = []
    for entry in entries:
        for row in _rows(entry):
            records.append({name: _inert(value) for name, value in row.items()})
    return pd.DataFrame(records).to_csv(index=False, float_format="%.12g", lineterminator="\n")
