"""A result for Python callers. It is apart from the stored records, so that those can change and this need not."""

import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from harness.analysis.verdict.decision import Verdict
from harness.present import verdicts, wording
from harness.present.checks import headline
from harness.present.rows import acceptance_rows
from harness.records.manifest import Manifest

if TYPE_CHECKING:
    import pandas as pd

    from harness.actions.conclude import Judged


@dataclass(frozen=True)
class Speedup:
    """Above 1 is faster."""

    estimate: float
    low: float | None
    """With `high`, its 95% interval. Too few rounds give none."""
    high: float | None
    rounds: int


@dataclass(frozen=True)
class Candidate:
    name: str
    status: Literal["recommended", "opt-in", "rejected", "deferred"]
    speedup: Speedup | None
    reasons: list[str]
    quality: str
    """The deciding check, in a few words."""
    measures: dict[str, float]
    """By name, in seconds, bytes and rates per second."""


@dataclass(frozen=True, repr=False)
class Report:
    """It prints as a table, and shows as one in Jupyter."""

    folder: Path
    name: str
    measure: str
    """The one that speedups are ratios of."""
    baseline: dict[str, float]
    """Its measures."""
    candidates: list[Candidate]
    pick: str | None
    """The name of the Recommended candidate to run."""
    warnings: list[str]
    _rows: list[dict[str, str]] = field(compare=False)

    def to_pandas(self) -> "pd.DataFrame":
        """A row each: `variant`, `status`, `speedup`, `speedup_low`, `speedup_high`, `quality`, and every measure."""
        import pandas as pd

        rows: list[dict[str, object]] = [{"variant": "baseline", **self.baseline}]
        for each in self.candidates:
            rows.append({"variant": each.name, "status": each.status, "quality": each.quality, **each.measures})
            if gain := each.speedup:
                rows[-1] |= {"speedup": gain.estimate, "speedup_low": gain.low, "speedup_high": gain.high}
        first = ["variant", "status", "speedup", "speedup_low", "speedup_high", "quality"]
        return pd.DataFrame(rows, columns=list(dict.fromkeys([*first, *(name for row in rows for name in row)])))

    def _notes(self) -> list[str]:
        reasons = [f"{each.name}: {' '.join(each.reasons)}" for each in self.candidates]
        return [*reasons, *(f"Warning: {warning}" for warning in self.warnings), f"The result is in {self.folder}."]

    def __repr__(self) -> str:
        lines = [list(self._rows[0]), *(list(row.values()) for row in self._rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join([*("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines), "", *self._notes()])

    def _repr_html_(self) -> str:
        def cells(tag: str, texts: list[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        body = "".join(f"<tr>{cells('td', list(row.values()))}</tr>" for row in self._rows)
        table = f"<table><thead><tr>{cells('th', list(self._rows[0]))}</tr></thead><tbody>{body}</tbody></table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{table}{cells("p", self._notes())}</div>'


def _candidate(manifest: Manifest, verdict: Verdict) -> Candidate:
    gain, quality = verdict.speedup, str(headline(verdict.checks))
    return Candidate(
        name=verdict.name,
        status=verdict.status,
        speedup=Speedup(gain.estimate, gain.low, gain.high, gain.rounds) if gain else None,
        reasons=verdicts.reasons(manifest, verdict) + verdicts.notes(verdict),
        quality="" if quality == wording.UNKNOWN else quality,
        measures=dict(verdict.measures),
    )


def report_of(judged: "Judged") -> Report:
    manifest, decision = judged.manifest, judged.decision
    return Report(
        folder=judged.folder.resolve(),
        name=manifest.name,
        measure=decision.measure,
        baseline=dict(decision.baseline.measures),
        candidates=[_candidate(manifest, verdict) for verdict in decision.candidates],
        pick=decision.pick or None,
        warnings=verdicts.all_warnings(decision),
        _rows=acceptance_rows(manifest, decision),
    )
