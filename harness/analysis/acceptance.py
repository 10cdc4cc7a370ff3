"""The acceptance table as text, for the terminal, `summary.md` and generated blocks."""

import re
import shlex
import textwrap
from collections.abc import Sequence

from harness.analysis.evidence import headline
from harness.analysis.measures import MEASURES
from harness.analysis.metrics import METRICS
from harness.present import wording
from harness.records.manifest import Manifest
from harness.records.run import Reported
from harness.records.verdict import Check, Decision, Summary, Verdict


def memory_measure(summary: Summary) -> str:
    return "gpu_allocated_bytes" if "gpu_allocated_bytes" in summary.measures else "rss_bytes"


def rows(manifest: Manifest, decision: Decision) -> list[dict[str, str]]:
    not_run = {variant.name for variant in manifest.variants if variant.not_run}

    def row(summary: Summary) -> dict[str, str]:
        verdict = summary if isinstance(summary, Verdict) else None
        memory = memory_measure(summary)
        return {
            "Variant": summary.name,
            "Status": wording.STATUS[verdict.status] if verdict else "",
            "Speedup": "not run here"
            if summary.name in not_run
            else wording.speedup(verdict.speedup)
            if verdict
            else "",
            **({"Cumulative": wording.speedup(verdict.cumulative) if verdict else ""} if manifest.chain else {}),
            MEASURES[decision.measure].label: wording.measure(decision.measure, summary.measures.get(decision.measure)),
            "Quality": headline(verdict.checks) if verdict else "",
            "Start-up": wording.measure("startup_s", summary.measures.get("startup_s")),
            "Memory": wording.measure(memory, summary.measures.get(memory)),
        }

    return [row(summary) for summary in [decision.baseline, *decision.candidates]]


def all_warnings(decision: Decision) -> list[str]:
    """The result's warnings, then each variant's. One that several variants share is given once."""
    owners: dict[str, list[str]] = {}
    for summary in [decision.baseline, *decision.candidates]:
        for warning in summary.warnings:
            owners.setdefault(warning, []).append(summary.name)
    return [*decision.warnings, *(f"{wording.listing(names, 3)}: {warning}" for warning, names in owners.items())]


def reported_rows(benchmarks: Sequence[tuple[str, Reported, str]]) -> list[dict[str, str]]:
    """For each benchmark, given with its name and error: its counts, and the main measures that any of them has."""
    known = {name for _, report, _ in benchmarks for name in report.metrics}
    tails = [name for name in known if name.startswith(("p9", "mean_")) and name.partition("_")[2] in known]
    hidden = {*tails, "duration_s"} - {"p99_ttft_s", "p99_tpot_s"}
    shown = [name for name in MEASURES if name in known and name not in hidden]
    counts = [
        name
        for name in ("completed", "failed", "samples")
        if any(
            name in report.counts or (name == "failed" and "completed" in report.counts) for _, report, _ in benchmarks
        )
    ]
    noted = any(error or not report.metrics for _, report, error in benchmarks)
    return [
        {
            "Benchmark": name,
            **{
                count.capitalize(): f"{report.counts[count]:,}" if count in report.counts else "unknown"
                for count in counts
            },
            **{MEASURES[measure].label: wording.measure(measure, report.metrics.get(measure)) for measure in shown},
            **({"Note": error or ("" if report.metrics else "not measured")} if noted else {}),
        }
        for name, report, error in benchmarks
    ]


def interaction_rows(decision: Decision) -> list[dict[str, str]]:
    return [
        {
            "Combination": interaction.name,
            "Measured": wording.speedup(interaction.measured),
            "Product of its parts": wording.ratio(interaction.expected.estimate),
            "Measured over product": wording.speedup(interaction.ratio),
            "Finding": interaction.finding,
        }
        for interaction in decision.interactions
    ]


def markdown_text(text: str) -> str:
    """Text that stays text in any Markdown dialect, on one line."""
    text = re.sub(r"[&<>|~{}$]", lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
    return re.sub(r"[\\`*\[\]]|(?<![a-zA-Z0-9&])[#_]|_(?![a-zA-Z0-9])", r"\\\g<0>", text)


def markdown_table(table: Sequence[dict[str, str]]) -> str:
    lines = [list(table[0]), ["---"] * len(table[0]), *(row.values() for row in table)]
    return "\n".join(f"| {' | '.join(map(markdown_text, cells))} |" for cells in lines)


def in_folder(manifest: Manifest, command: str) -> str:
    """A command as it is typed at the top of the repository."""
    folder = manifest.source.folder
    return command if folder == "." else f"cd {shlex.quote(folder)}\n{command}"


def summary_markdown(manifest: Manifest, decision: Decision) -> str:
    source = manifest.source
    commit = f", commit {source.commit[:10]}{' with uncommitted changes' * source.dirty}" if source.commit else ""
    facts = (
        f"{manifest.model} on {wording.hardware(manifest.machine)}; {wording.count(manifest.rounds, 'round')}, "
        f"{manifest.created:%Y-%m-%d}{commit}."
    )
    facts += " Speedups have 95% intervals, and quality is at its worst." * bool(decision.candidates)
    reasons = [
        f"- **{markdown_text(v.name)}**: {markdown_text(' '.join(v.reasons + v.notes))}" for v in decision.candidates
    ]
    warnings = [f"- Warning: {markdown_text(warning)}" for warning in all_warnings(decision)]
    parts = [
        f"# {markdown_text(manifest.name)}",
        markdown_text(facts),
        markdown_table(rows(manifest, decision)),
        "\n".join(reasons + warnings),
        textwrap.indent("\n".join(in_folder(manifest, manifest.command).splitlines()), "    "),
    ]
    return "\n\n".join(parts) + "\n"


def check_row(check: Check) -> dict[str, str]:
    metric = METRICS[check.metric]
    side = "" if check.metric == "score" else "≥ " if metric.higher_is_better else "≤ "
    return {
        "Check": f"{metric.label} {check.part}".strip(),
        "Outcome": {"pass": "Passed", "fail": "Failed", "missing": "Not established", "shown": "No limit"}[check.state],
        "Overall": metric.text(check.value),
        "Worst": metric.text(check.worst),
        "At frame": wording.UNKNOWN if check.frame is None else str(check.frame),
        "Limit": wording.UNKNOWN if check.limit is None else f"{side}{metric.text(check.limit)}",
        "Baseline's own": metric.text(check.floor),
    }
