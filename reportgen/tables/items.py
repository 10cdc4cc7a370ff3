"""The items of a task score that only one side has right."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.analysis.verdict.decision import Verdict
from harness.present.quality import items
from harness.records.quality import Quality
from reportgen.html import Table

ANSWERS = ("Truth", "Baseline", "Candidate")
LONG = 20


@dataclass(frozen=True)
class Turned:
    name: str
    right: str
    change: str
    counts: str
    table: Table
    is_cut: bool


def turned(quality: Quality, verdict: Verdict) -> Iterator[Turned]:
    outputs = {output.name: output for output in quality.outputs if "score" in output.series}
    for check in verdict.checks:
        if (tally := check.tally) and check.case == quality.case and (output := outputs.get(check.output)):
            rows = []
            for outcome, listed in (("lost", output.lost), ("gained", output.gained)):
                for item in listed:
                    cells = dict(zip(ANSWERS, (item.truth or "", item.expected, item.got), strict=True))
                    rows.append({"Item": items.place(item), "Outcome": outcome, **cells})
            prose = [name for name in ANSWERS if any(len(row[name]) > LONG for row in rows)]
            table = Table.of(rows, f"Items of {check.output} that were lost and gained", prose=prose)
            is_cut = len(rows) < tally.lost + tally.gained
            yield Turned(check.output, items.right(tally), items.change(tally), items.turned(tally), table, is_cut)
