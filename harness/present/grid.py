"""The grid: a row for each case or machine, a column for each variant or engine, and the winner marked."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.analysis.insights.likeness import Difference
from harness.analysis.timing.measures import WORK_RATES
from harness.analysis.verdict.decision import Crossover, Decision, InCase, Reference, Summary
from harness.analysis.verdict.findings import evidence, parts, speed
from harness.present import findings, wording
from harness.present.quality.checks import headline
from harness.records.finding import Finding
from harness.records.manifest import BASELINE, Manifest, Variant

STAR = "★"


@dataclass(frozen=True)
class Cell:
    figures: InCase = field(default_factory=InCase)
    wins: bool = False
    note: str = ""
    """What holds it back, or why it is empty."""

    def figure(self, measure: str) -> str:
        figure = wording.measure(measure, self.figures.measures.get(measure))
        return f"{STAR} {figure}" if self.wins else figure

    def spread(self, measure: str) -> str:
        """The wider side of the interval or, if that is far, both its ends."""
        interval = self.figures.interval
        if not interval or not interval.low or not interval.high:
            return ""
        share = max(interval.high / interval.estimate - 1, 1 - interval.low / interval.estimate)
        if share >= 0.5:
            return f"({wording.measure(measure, interval.low)} to {wording.measure(measure, interval.high)})"
        return f"±{share:.0%}" if share >= 0.01 else f"±{max(share, 0.001):.1%}"

    def lines(self, measure: str) -> list[str]:
        """From the figure on."""
        figures, lines = self.figures, []
        if measure in figures.measures:
            lines.append(f"{self.figure(measure)} {self.spread(measure)}".strip())
            lines += [wording.speedup(figures.speedup)] if figures.speedup else []
            rates = [name for name in WORK_RATES if name in figures.measures and name != measure]
            lines += [wording.measure(name, figures.measures[name]) for name in rates]
        return [*lines, self.note] if self.note else lines


@dataclass(frozen=True)
class Row:
    """Its figures are of one workload on one machine."""

    labels: Mapping[str, str]
    """By heading."""
    measure: str
    cells: Mapping[str, Cell]
    pick: str = ""


@dataclass(frozen=True)
class Grid:
    rows: Sequence[Row]
    notes: Sequence[str] = ()

    def __bool__(self) -> bool:
        return len(self.rows) > 1

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.cells))

    @property
    def headings(self) -> list[str]:
        """Of the labels that tell rows apart."""
        names = dict.fromkeys(name for row in self.rows for name in row.labels)
        return [name for name in names if len({row.labels.get(name) for row in self.rows}) > 1]

    def cell(self, row: Row, column: str) -> Cell:
        return row.cells.get(column, Cell(note="not measured"))

    @property
    def caption(self) -> str:
        measures = dict.fromkeys(row.measure for row in self.rows)
        text = wording.listing(list(map(wording.measure_name, measures)))
        if "Hardware" not in self.headings and (hardware := self.rows[0].labels.get("Hardware")):
            text += f" on {hardware}"
        legend = f"{STAR} marks a proven winner. Speedups are within a row, and intervals are of 95%."
        return f"{text[0].upper()}{text[1:]}. {legend}"

    def records(self) -> list[dict[str, object]]:
        """One for each cell, in base units."""
        records = []
        for row, column in itertools.product(self.rows, self.columns):
            figures = (cell := self.cell(row, column)).figures
            record: dict[str, object] = {name.lower(): label for name, label in row.labels.items()}
            record |= {"variant": column, "measure": row.measure, "value": figures.measures.get(row.measure)}
            own, gain = figures.interval, figures.speedup
            record |= {"low": own and own.low, "high": own and own.high, "speedup": gain and gain.estimate}
            record |= {"speedup_low": gain and gain.low, "speedup_high": gain and gain.high}
            record |= {name: value for name, value in figures.measures.items() if name != row.measure}
            records.append(record | {"status": figures.status, "winner": cell.wins, "note": cell.note})
        return records

    def text_rows(self, between: str = ", ") -> list[dict[str, str]]:
        rows = []
        for row in self.rows:
            cells = {name: between.join(self.cell(row, name).lines(row.measure)) for name in self.columns}
            labels = {name: row.labels.get(name, "") for name in self.headings}
            pick = {"Pick": row.pick} if any(each.pick for each in self.rows) else {}
            rows.append(labels | {f"{n} (variant)" if n in labels | pick else n: c for n, c in cells.items()} | pick)
        return rows


def _held_back(finding: Finding | None, status: str) -> str:
    match finding:
        case evidence.NotRun():
            return "not run here"
        case evidence.Failed():
            return findings.FAILURES[finding.failure.outcome]
        case evidence.BaselineFailed():
            return "the baseline failed"
        case evidence.UnequalWork():
            return "unequal work"
        case parts.PastPeak():
            return "past the device's peak"
        case speed.StraddlesBar() | speed.MayBeLuck():
            return "undecided"
        case speed.Speed() | None:
            return ""
        case Finding(effect="damage"):
            return "Rejected for its output"
        case Finding(effect="failed"):
            return "Rejected for its failures"
    return status


def _cell(variant: Variant, figures: InCase, winners: Sequence[str]) -> Cell:
    status = {"opt-in": "opt-in", "rejected": "Rejected", "deferred": "Deferred"}.get(figures.status or "", "")
    note = _held_back(figures.finding, status)
    if isinstance(figures.finding, parts.PastPeak) and figures.finding.variant == variant.name:
        figures = figures.model_copy(update={"measures": {}, "speedup": None})
    if not figures.measures:
        note = note or ("not run here" if variant.not_run else "no rounds")
    if winners[1:] and variant.name in winners:
        note = ", ".join(filter(None, ["tied", note]))
    return Cell(figures, variant.name in winners, note)


def _pick(decision: Decision, case: str) -> str:
    pick, winners = decision.picks.get(case), decision.winners.get(case, [])
    if not pick:
        return ""
    text = pick if winners else f"{pick} (no winner)"
    if winners and pick not in winners:
        text += f"; as an opt-in, {winners[0]}"
    own = [each.by_case[case].speedup for each in decision.candidates if each.name in winners and case in each.by_case]
    best = max((speedup.most for speedup in own if speedup), default=1)
    beside = {each.name: each.by_case.get(case, InCase()).speedup for each in decision.references}
    if ahead := [name for name, speedup in beside.items() if speedup and speedup.above(best)]:
        text += f"; {wording.listing(ahead)} {'are' if ahead[1:] else 'is'} faster"
    return text


def column_of(variant: Variant) -> str:
    return f"{variant.name} (reference)" if variant.reference else variant.name


def rows_of(manifest: Manifest, decision: Decision) -> list[Row]:
    """One for each case."""
    rows, heading = [], "Load" if decision.load else "Case"
    measured: list[tuple[Variant, Summary]] = list(zip(manifest.variants, decision.summaries, strict=True))
    for case in decision.baseline.by_case:
        cells = {
            column_of(variant): _cell(variant, summary.by_case.get(case, InCase()), decision.winners.get(case, []))
            for variant, summary in measured
            if not variant.hypothesis
        }
        rows.append(Row({heading: "" if case == "default" else case}, decision.measure, cells, _pick(decision, case)))
    return rows


def crossover(found: Crossover) -> str:
    before, after = ("the baseline" if name == BASELINE else name for name in (found.before, found.after))
    return f"Crossover: {before} is ahead at {found.up_to}, and {after} at {found.since}."


def picks_in_words(decision: Decision) -> str:
    """Nothing where all cases have the same pick."""
    cases: dict[str, list[str]] = {}
    for case, pick in decision.picks.items():
        cases.setdefault("the baseline" if pick == BASELINE else pick, []).append(case)
    parts = [f"{pick} for {wording.listing(own)}" for pick, own in cases.items()]
    return f"Run {'; '.join(parts)}." if parts[1:] else ""


def grid_of(manifest: Manifest, decision: Decision) -> Grid:
    return Grid(rows_of(manifest, decision), list(map(crossover, decision.crossovers)))


def differences(found: Sequence[Difference]) -> str:
    told, unknown = [], []
    for difference in found:
        name = difference.condition.replace("_", " ")
        if difference.known:
            told.append(f"{name} {difference.there} there, {difference.here} here")
        else:
            unknown.append(name)
    if unknown:
        told.append(f"{wording.listing(unknown)} not known on both sides")
    return "; ".join(told)


def about_reference(reference: Reference) -> str:
    if reference.obstacle:
        return f"It is a reference. {findings.explain(reference.obstacle).rstrip('.')}."
    text = "It is a reference, and gets no status."
    if any(check.state == "fail" for check in reference.checks):
        text += f" Its output is not the baseline's: {headline(reference.checks)}."
    unlike = differences(reference.unlike)
    return f"{text} Set-up: {unlike}." if unlike else f"{text} Its type, attention and compilation are like ours."
