"""One Markdown text for all of a change's results: the gate first, then what moved, with the rest folded."""

from collections.abc import Sequence
from typing import get_args

from harness.analysis.verdict.decision import Decision, GateOutcome
from harness.analysis.verdict.gate import gated, overall, worst
from harness.present import verdicts, wording
from harness.present.markdown import markdown_table, markdown_text, summary_markdown
from harness.present.rows import moved_rows
from harness.records.result import Result

MARKER = "<!-- perfledger's comment -->"
MOST_CHARACTERS = 60_000
"""GitHub refuses a comment of 65,536."""
MOST_MOVED = 40
SIGNS = {"passed": "✅", "failed": "❌", "cannot tell": "⚠️"}
Judgement = tuple[Result, Decision]


def _why_skipped(result: Result) -> str:
    """No change to the code could make it run on this machine."""
    manifest = result.manifest
    return wording.lacking(manifest.baseline.requires, manifest.machine) if manifest.baseline.not_run else ""


def _measured(judged: Sequence[Judgement]) -> list[Judgement]:
    return [(result, decision) for result, decision in judged if not _why_skipped(result)]


def outcome_of(judged: Sequence[Judgement], absent: Sequence[str]) -> GateOutcome | None:
    """None if every study was skipped."""
    outcomes = [overall(gated(result.manifest, decision)) for result, decision in _measured(judged)]
    return worst([*outcomes, "no-evidence"] if absent else outcomes) if outcomes or absent or not judged else None


def _gate_rows(judged: Sequence[Judgement], absent: Sequence[str]) -> list[dict[str, str]]:
    """From the worst."""
    rows: list[tuple[GateOutcome, str, str, str]] = [
        ("no-evidence", name, "", "It has no result; see the job's log.") for name in absent
    ]
    for result, decision in judged:
        manifest, changes = result.manifest, gated(result.manifest, decision)
        rows += [
            (v.gate.outcome, manifest.name, v.name, f"{verdicts.gate_reason(manifest, v).rstrip('.')}.")
            for v in changes
        ]
        if not changes:
            rows.append(("no-evidence", manifest.name, "", "It measured no change."))
    rows.sort(key=lambda row: get_args(GateOutcome).index(row[0]))
    return [
        {"Study": study, "Change": name, "Gate": verdicts.gate_outcome(gate), "Why": why}
        for gate, study, name, why in rows
    ]


def _moved(judged: Sequence[Judgement]) -> list[str]:
    """What got worse comes first."""
    rows = []
    for result, decision in judged:
        rows += [{"Study": result.manifest.name, "Case": "", **row} for row in moved_rows(decision.candidates)]
    if not rows:
        return ["No measure is proven to have moved."] if judged else []
    rows.sort(key=lambda row: row["Change"] != "worse")
    shown = [{name: cell for name, cell in row.items() if any(r[name] for r in rows)} for row in rows[:MOST_MOVED]]
    more = [f"And {wording.count(len(rows) - MOST_MOVED, 'other')}, below."] if len(rows) > MOST_MOVED else []
    return ["### What moved", markdown_table(shown), *more]


def comment_markdown(judged: Sequence[Judgement], absent: Sequence[str]) -> str:
    """`absent` names the studies that were to be measured, and have no result."""
    outcome = outcome_of(judged, absent)
    heading = "## ⏭️ Performance gate: skipped"
    if outcome:
        heading = f"## {SIGNS[verdicts.GATES[outcome][0]]} Performance gate: {verdicts.gate_outcome(outcome)}"
    skipped = [markdown_text(f"Skipped {r.manifest.name}: {why}.") for r, _ in judged if (why := _why_skipped(r))]
    judged = _measured(judged)
    gates = [markdown_table(rows)] if (rows := _gate_rows(judged, absent)) else []
    text = "\n\n".join([MARKER, heading, *gates, *skipped, *_moved(judged)])[:MOST_CHARACTERS]
    for result, decision in judged:
        name = "".join(char if char.isalnum() else f"&#{ord(char)};" for char in result.manifest.name)
        whole = summary_markdown(result, decision, titled=False)
        folded = f"\n\n<details><summary>{name}, in full</summary>\n\n{whole}\n</details>"
        too_long = f"\n\nThe rest of {markdown_text(result.manifest.name)} is in its summary.md."
        text += folded if len(text) + len(folded) < MOST_CHARACTERS else too_long
    return text.replace("@", "@\N{WORD JOINER}") + "\n"  # or a commit's subject could call on anyone
