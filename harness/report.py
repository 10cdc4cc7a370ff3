"""A result for Python callers. It is apart from the stored records, so that those can change and this need not."""

import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from harness.analysis.verdict.decision import Verdict
from harness.present import verdicts, wording
from harness.present.grid import Grid, about_reference, crossover, grid_of
from harness.present.quality.checks import headline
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
    cases: dict[str, Speedup]
    """The speedup in each, if there are several."""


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
    picks: dict[str, str]
    """For each case, the variant to run: one that is Recommended there, or else `baseline`."""
    crossovers: list[str]
    """A sentence for each change of winner along a numeric input."""
    references: dict[str, dict[str, float]]
    """The measures of each."""
    warnings: list[str]
    _rows: list[dict[str, str]] = field(compare=False)
    _grid: Grid = field(compare=False)
    _remarks: list[str] = field(compare=False)

    def to_pandas(self, *, by_case: bool = False) -> "pd.DataFrame":
        """A row each: `variant`, `status`, `speedup`, `speedup_low`, `speedup_high`, `quality`, and every measure.

        With `by_case`, each variant has one for each `case`, with the deciding measure as `value`, and `winner`.
        """
        import pandas as pd

        if by_case:
            return pd.DataFrame(self._grid.records())
        rows: list[dict[str, object]] = [{"variant": "baseline", **self.baseline}]
        for each in self.candidates:
            rows.append({"variant": each.name, "status": each.status, "quality": each.quality, **each.measures})
            if gain := each.speedup:
                rows[-1] |= {"speedup": gain.estimate, "speedup_low": gain.low, "speedup_high": gain.high}
        first = ["variant", "status", "speedup", "speedup_low", "speedup_high", "quality"]
        return pd.DataFrame(rows, columns=list(dict.fromkeys([*first, *(name for row in rows for name in row)])))

    def _notes(self) -> list[str]:
        reasons = [f"{each.name}: {' '.join(each.reasons)}" for each in self.candidates]
        reasons += [*self._remarks, *self.crossovers, *([self._grid.caption] if self._grid else [])]
        return [*reasons, *(f"Warning: {warning}" for warning in self.warnings), f"The result is in {self.folder}."]

    def _tables(self) -> list[list[list[str]]]:
        tables = [self._rows, self._grid.text_rows()] if self._grid else [self._rows]
        return [[list(rows[0]), *(list(row.values()) for row in rows)] for rows in tables]

    def __repr__(self) -> str:
        text = []
        for lines in self._tables():
            widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
            text += [*("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines), ""]
        return "\n".join([*text, *self._notes()])

    def _repr_html_(self) -> str:
        def cells(tag: str, texts: list[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        tables = ""
        for head, *rows in self._tables():
            body = "".join(f"<tr>{cells('td', row)}</tr>" for row in rows)
            tables += f"<table><thead><tr>{cells('th', head)}</tr></thead><tbody>{body}</tbody></table>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{tables}{cells("p", self._notes())}</div>'


def _candidate(manifest: Manifest, verdict: Verdict) -> Candidate:
    gain, quality = verdict.speedup, str(headline(verdict.checks))
    return Candidate(
        name=verdict.name,
        status=verdict.status,
        speedup=Speedup(**gain.model_dump()) if gain else None,
        reasons=verdicts.reasons(manifest, verdict) + verdicts.notes(verdict),
        quality="" if quality == wording.UNKNOWN else quality,
        measures=dict(verdict.measures),
        cases={case: Speedup(**each.model_dump()) for case, each in verdict.cases.items()},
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
        picks=dict(decision.picks),
        crossovers=list(map(crossover, decision.crossovers)),
        references={each.name: dict(each.measures) for each in decision.references},
        warnings=verdicts.all_warnings(decision),
        _rows=acceptance_rows(manifest, decision),
        _grid=grid_of(manifest, decision),
        _remarks=[f"{each.name}: {about_reference(each)}" for each in decision.references],
    )
