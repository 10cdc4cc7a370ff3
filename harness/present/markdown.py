"""Markdown that reads the same wherever it is shown."""

import re
import textwrap
from collections.abc import Sequence

from harness.analysis.verdict.decision import Decision
from harness.analysis.verdict.gate import gated, overall
from harness.present import verdicts, wording
from harness.present.grid import Grid, about_reference, grid_of
from harness.present.rows import Row, acceptance_rows, load_rows, moved_rows
from harness.records.result import Result


def markdown_text(text: str) -> str:
    """Text that stays text in any Markdown dialect, on one line."""
    text = re.sub(r"[&<>|~{}$]", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
    return re.sub(r"[\\`*\[\]]|(?<![a-zA-Z0-9&])[#_]|_(?![a-zA-Z0-9])", r"\\\g<0>", text)


def markdown_table(table: Sequence[Row]) -> str:
    lines = [list(table[0]), ["---" for _ in table[0]], *(row.values() for row in table)]
    return "\n".join(f"| {' | '.join(map(markdown_text, cells))} |" for cells in lines)


def grid_markdown(grid: Grid) -> str:
    return "\n\n".join([markdown_table(grid.text_rows()), markdown_text(" ".join([*grid.notes, grid.caption]))])


def _provenance(result: Result) -> str:
    manifest = result.manifest
    facts = [verdicts.rounds_made(result), f"{manifest.created:%Y-%m-%d}"]
    if manifest.source.commit:
        changes = " with uncommitted changes" if manifest.source.dirty else ""
        facts.append(f"commit {manifest.source.commit[:10]}{changes}")
    text = f"{manifest.model} on {wording.hardware(manifest.machine)}; {', '.join(facts)}."
    if manifest.candidates:
        text += " Speedups have 95% intervals, and quality is at its worst."
    return text


def summary_markdown(result: Result, decision: Decision, *, titled: bool = True) -> str:
    manifest, items = result.manifest, []
    for verdict in decision.candidates:
        sentences = verdicts.reasons(manifest, verdict) + verdicts.notes(verdict)
        items.append(f"- **{markdown_text(verdict.name)}**: {markdown_text(' '.join(sentences))}")
    items += [
        f"- **{markdown_text(each.name)}**: {markdown_text(about_reference(each))}" for each in decision.references
    ]
    if pick := verdicts.pick(decision):
        items.append(f"- {markdown_text(pick)}")
    items += [f"- Warning: {markdown_text(warning)}" for warning in verdicts.all_warnings(decision)]
    command = "\n".join(wording.in_folder(manifest, manifest.command).splitlines())
    parts = [
        *([f"# {markdown_text(manifest.name)}"] if titled else []),
        *([f"**Gate: {verdicts.gate_outcome(overall(gated(manifest, decision)))}.**"] if manifest.is_chain else []),
        markdown_text(_provenance(result)),
        markdown_table(acceptance_rows(manifest, decision)),
        "\n".join(items),
    ]
    if grid := grid_of(manifest, decision):
        parts += [f"## By {grid.headings[0].lower()}", grid_markdown(grid)]
    if loads := load_rows(manifest, decision):
        parts += filter(
            None,
            ["## Each load in detail", markdown_table(loads), markdown_text(verdicts.about_loads(manifest, decision))],
        )
    if moved := moved_rows(decision.candidates):
        parts += ["## What moved", markdown_table(moved)]
    parts.append(textwrap.indent(command, "    "))
    return "\n\n".join(parts) + "\n"
