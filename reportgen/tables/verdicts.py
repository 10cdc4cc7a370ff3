"""Cells and tables of verdicts."""

import textwrap
from collections.abc import Iterable

from markupsafe import Markup

from harness.analysis.timing.arm import failure_of
from harness.analysis.timing.measures import MEASURES
from harness.analysis.verdict.decision import Reference, Summary, Verdict
from harness.analysis.verdict.rule import RANK
from harness.present import findings, verdicts, wording
from harness.present.grid import about_reference
from harness.present.quality.checks import headline
from harness.present.rows import figure, measure_heading, memory_measure
from harness.present.usage import in_brief
from harness.records.finding import Finding, having
from harness.records.interval import Interval
from harness.records.manifest import BASELINE, Variant
from reportgen.catalogue.answers import Answer
from reportgen.catalogue.entry import Entry
from reportgen.html import Cell, Links, Table, badge, code, link, sentence, text

REASONS = "reasons/"


def status_cell(verdict: Verdict) -> Cell:
    return Cell(badge(verdict.status), order=RANK.index(verdict.status))


def speedup_cell(speedup: Interval | None, href: str | None = None) -> Cell:
    if not speedup:
        return Cell(wording.UNKNOWN)
    return Cell(wording.ratio(speedup.estimate), wording.bounds(speedup), href, speedup.estimate)


def measure_cell(summary: Summary, name: str) -> Cell:
    return Cell(figure(summary, name), order=summary.measures.get(name))


def quality_cell(verdict: Verdict | Reference) -> Cell:
    quality = headline(verdict.checks)
    return Cell(quality.figure, quality.limit)


def variant_cell(entry: Entry, variant: Variant, to: Links) -> Cell:
    settings = in_brief(variant, entry.manifest.baseline)
    note = "" if settings == variant.name else textwrap.shorten(settings, 60, placeholder=" …")
    return Cell(variant.name, note, to(entry.anchor(variant.name)))


def when_cell(entry: Entry, to: Links, *, with_commit: bool = True) -> Cell:
    created, source = entry.manifest.created, entry.manifest.source
    commit = f"{entry.commit[:8]} + changes" if source.dirty else entry.commit[:8]
    notes = [commit if with_commit else "", "shortened run" if entry.is_shortened else ""]
    return Cell(f"{created:%Y-%m-%d}", ", ".join(filter(None, notes)), to(entry.address), created.timestamp())


def _explanation(finding: Finding, verdict: Verdict, to: Links) -> Markup:
    """A win that has a cost is explained by that."""
    costs = having("price", verdict.findings) if finding.effect == "win" else []
    address = to(f"{REASONS}#{[*costs, finding][0].kind}")
    return Markup(f' <a class="pl-why" href="{text(address)}">Explain</a>')


def reasons(entry: Entry, verdict: Verdict, to: Links) -> list[Markup]:
    grounds = verdicts.grounded(entry.manifest, verdict).items()
    return [sentence(words) + _explanation(finding, verdict, to) for words, finding in grounds]


def reason(entry: Entry, variant: Variant, verdict: Verdict, to: Links) -> Markup:
    """The deciding reason, with the log of a failure or the command that is still to be run."""
    explanation = _explanation(verdict.findings[0], verdict, to)
    if variant.not_run:
        command = wording.in_folder(entry.manifest, entry.manifest.command_for(variant)).replace("\n", " && ", 1)
        return text(f"Not run here: {variant.not_run}. ") + code(command) + explanation
    failure = failure_of(entry.arm(variant.name), entry.arm(BASELINE, variant.name))
    if failure and failure.log and verdict.gate.outcome == "failed" and entry.file(failure.log):
        log = link("Log", to(entry.address + published_log(failure.log)))
        return sentence(f"It {findings.failure(failure, with_log=False)}. ") + log + explanation
    return Markup(" ").join([reasons(entry, verdict, to)[0], *map(sentence, verdicts.notes(verdict))])


def baseline_failure(entry: Entry) -> str:
    """What follows "The baseline"."""
    failure = entry.arm(BASELINE).breakdown
    return findings.failure(failure, with_log=False) if failure else "failed"


def published_log(path: str) -> str:
    """Browsers show a `.txt` file, and download a `.log`."""
    return f"{path.removesuffix('.log')}.txt"


def acceptance_table(entry: Entry, to: Links) -> Table:
    measure = entry.decision.measure

    def row(variant: Variant, summary: Summary) -> dict[str, object]:
        cells: dict[str, object] = {
            "Variant": variant_cell(entry, variant, to),
            "Status": "",
            "Speedup": "",
            "Cumulative": "",
            measure_heading(entry.decision): measure_cell(summary, measure),
            "Quality": "",
            "Start-up": measure_cell(summary, "startup_s"),
            "Memory": measure_cell(summary, memory_measure(summary)),
        }
        if isinstance(summary, Verdict):
            cells["Status"] = status_cell(summary)
            cells["Speedup"] = speedup_cell(summary.speedup, to(entry.anchor(variant.name)))
            cells["Cumulative"] = speedup_cell(summary.cumulative)
            cells["Quality"] = quality_cell(summary)
            cells["Reason"] = reason(entry, variant, summary, to)
        elif isinstance(summary, Reference):
            cells |= {"Speedup": speedup_cell(summary.speedup), "Quality": quality_cell(summary)}
            cells["Reason"] = sentence(about_reference(summary))
        if variant.not_run:
            cells["Speedup"] = "not run here"
        return cells

    rows = map(row, entry.manifest.variants, entry.decision.summaries)
    return Table.of(rows, f"Acceptance table of {entry.manifest.name}", interactive=True, prose=["Reason"])


def opt_ins_table(answer: Answer, to: Links) -> Table:
    entry, rows = answer.entry, []
    for variant, verdict in answer.opt_ins:
        rows.append(
            {
                "Opt-in": variant_cell(entry, variant, to),
                "Against the baseline": speedup_cell(verdict.over_baseline),
                "Quality": quality_cell(verdict),
                "The trade": reasons(entry, verdict, to)[0],
            }
        )
    return Table.of(rows, "Opt-in settings", prose=["The trade"])


def telling_measures(entry: Entry) -> list[str]:
    if not entry.measured:
        return MEASURES.among({*MEASURES, entry.decision.measure})
    deciding = {entry.decision.measure, *entry.manifest.policy.goal}
    return MEASURES.among(deciding | {name for name, measure in MEASURES.items() if not measure.restates})


def measures_table(baseline: Summary, candidate: Summary | None, only: Iterable[str] = MEASURES) -> Table:
    """Baseline and candidate side by side."""
    arms = [baseline, candidate] if candidate else [baseline]
    rows = []
    for name in only:
        if any(name in arm.measures for arm in arms):
            rows.append([MEASURES[name].label, *(figure(arm, name) for arm in arms)])
    headings = ["Baseline" if arm.name == BASELINE else arm.name for arm in arms]
    return Table(["Measure", *headings], rows, "Measures")
