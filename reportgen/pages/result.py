"""One result in full: every candidate beside the baseline, with its evidence and how to reproduce it."""

import json
import math
from collections.abc import Iterator
from urllib.parse import quote

from harness.analysis.checks import Check
from harness.analysis.metrics import METRICS, per_frame
from harness.analysis.rule import RULE_VERSION
from harness.analysis.verdict import Decision, Verdict
from harness.present import verdicts, wording
from harness.present.checks import check_row, lpips_note, message
from harness.present.rows import interaction_row, moved_rows
from harness.records.base import Record
from harness.records.manifest import BASELINE, AnyManifest, Variant
from harness.records.migrations import SCHEMA_VERSION
from harness.records.quality import Miss, Quality
from harness.records.run import Reported, Run
from reportgen.catalogue.entry import Entry
from reportgen.catalogue.models import Model
from reportgen.catalogue.sweeps import measured_lines
from reportgen.charts import quality as quality_charts
from reportgen.charts import serving, steps, timing
from reportgen.charts.chart import Chart
from reportgen.charts.sweep import sweeps
from reportgen.html import Cell, Links, Table, code
from reportgen.pages.page import Page, Site
from reportgen.tables import devices, external, loads
from reportgen.tables.configuration import configuration
from reportgen.tables.verdicts import acceptance_table, measures_table, published_log, speedup_cell, telling_measures

LOG_CHARACTERS = 3000
PREVIEWS = {
    "video": "Video",
    "side-by-side": "Side by side",
    "difference": "Amplified difference",
    "contact-sheet": "Contact sheet",
    "worst-frames": "Worst frames",
}


class Raw(Record):
    """All of a result's records in one download."""

    schema_version: int
    manifest: AnyManifest
    verdict: Decision
    runs: list[Run | Reported]
    quality: list[Quality]


def _previews(entry: Entry, quality: Quality, to: Links) -> dict[str, object]:
    """Those that were not kept are linked where the whole result was uploaded, if it was."""
    urls, links, absent, layout = {}, {}, [], None
    for preview in quality.previews:
        title = PREVIEWS[preview.kind]
        if entry.file(preview.path):
            links[title] = urls[preview.kind] = to(entry.address + quote(preview.path))
            if preview.kind == "side-by-side":
                layout = preview.layout
        elif entry.manifest.artifact_url:
            links[title] = f"{entry.manifest.artifact_url}/{quote(preview.path)}"
        else:
            absent.append(title.lower())
    return {"urls": urls, "links": links, "absent": absent, "layout": layout}


def _has_no_limit(check: Check) -> bool:
    return check.state == "shown" and check.limit is None


def _misses_table(misses: list[Miss]) -> Table:
    rows = []
    for miss in misses:
        gap = wording.digits(miss.gap) if math.isfinite(miss.gap) else "large"
        tokens = [code(json.dumps(piece, ensure_ascii=False)[1:-1]) for piece in (miss.after, miss.expected, miss.got)]
        rows.append([f"step {miss.step}, token {miss.position}", *tokens, gap, "yes" if miss.is_near_tie else "no"])
    return Table(["Place", "After", "Reference", "Candidate", "Gap in logits", "Near tie"], rows, "Tokens that differ")


def _outputs(entry: Entry, quality: Quality, verdict: Verdict, to: Links) -> dict[str, object]:
    frames, worded = quality.output("frames"), [output for output in quality.outputs if output.excerpt]
    tokens = min(worded, key=lambda output: not (output.excerpt and output.excerpt.first_difference), default=None)
    checks = [check for check in verdict.checks if check.case == quality.case]
    folded = [check for check in checks if frames and _has_no_limit(check) and check.metric != "score"]
    limit = next((check.limit for check in checks if check.metric == "psnr_db"), None)
    psnr = per_frame(frames).get("psnr_db") if frames else None
    return {
        **_previews(entry, quality, to),
        "quality": quality,
        "smoke": quality.case not in entry.manifest.gating_cases,
        "checks": Table.of((check_row(check) for check in checks if check not in folded), "Quality checks"),
        "misses": _misses_table(tokens.excerpt.misses if tokens and tokens.excerpt else []),
        "texts": [output for output in quality.outputs if output.passages],
        "free": Table.of(map(check_row, folded), "Metrics without a limit"),
        "notes": [message(check) for check in checks if check.state == "shown" and check.finding],
        "clip": frames and frames.clip,
        "lpips": frames and lpips_note(frames),
        "served": tokens and tokens.kind == "replies",
        "excerpt": tokens and tokens.excerpt,
        "worst": METRICS["psnr_db"].worst(psnr) if psnr else 0,
        "curve": frames and quality_charts.frame_curve(frames, limit),
    }


def _log(entry: Entry, run: Run) -> str:
    return next(filter(None, (store.log(run) for store in entry.stores)), "")


def _failure_logs(entry: Entry, name: str) -> list[tuple[Run, str]]:
    logs = []
    for run in entry.result.runs:
        found_its_limit = run.purpose == "capacity" and run.outcome == "out-of-memory"
        if run.variant == name and not run.ok and not found_its_limit and run.purpose != "long":
            logs.append((run, _log(entry, run)[-LOG_CHARACTERS:]))
    return logs


def _candidate(entry: Entry, variant: Variant, verdict: Verdict, to: Links) -> dict[str, object]:
    manifest = entry.manifest
    cases = [[case, speedup_cell(speedup)] for case, speedup in verdict.cases.items() if not verdict.loads]
    moved = [{key: cell for key, cell in row.items() if key != "Candidate"} for row in moved_rows([verdict])]
    measures, command = None, ""
    if verdict.measures:
        measures = measures_table(entry.against(verdict), verdict, telling_measures(entry))
    if entry.measured and not variant.hypothesis:
        command = wording.in_folder(manifest, manifest.command_for(variant))
    return {
        "variant": variant,
        "verdict": verdict,
        "reasons": verdicts.reasons(manifest, verdict),
        "settings": wording.settings(variant.changed),
        "measures": measures,
        "commit_line": verdicts.commit_line(manifest, verdict, entry.decision.measure) if verdict.kept else "",
        "cases": Table(["Case", "Speedup"], cases, "Speedup by case"),
        "moved": Table.of(moved, "What moved"),
        "outputs": [_outputs(entry, quality, verdict, to) for quality in entry.side(variant.name).quality],
        "logs": _failure_logs(entry, variant.name),
        "command": command,
    }


def _search_table(entry: Entry) -> Table:
    tried: dict[str, set[int]] = {}
    too_big: dict[str, set[int]] = {}
    for run in entry.result.runs:
        if run.purpose == "capacity" and run.size:
            tried.setdefault(run.variant, set()).add(run.size)
            too_big.setdefault(run.variant, set())
            if not run.ok:
                too_big[run.variant].add(run.size)
    rows = [[name, _sizes(sizes - too_big[name]), _sizes(too_big[name])] for name, sizes in tried.items()]
    return Table(["Variant", "Fitted", "Did not fit"], rows, "Capacity search")


def _sizes(sizes: set[int]) -> str:
    return ", ".join(map(str, sorted(sizes)))


def _cases_table(entry: Entry) -> Table:
    rows = []
    for case in entry.manifest.cases:
        if case.inputs and not entry.manifest.is_listing:
            rows.append([Cell(case.name, "smoke" if case.smoke else ""), wording.settings(case.inputs)])
    return Table(["Case", "Inputs"], rows, "Cases", prose=["Inputs"])


def _charts(entry: Entry) -> list[Chart]:
    charts: list[Chart | None] = []
    for case in entry.manifest.gating_cases:
        charts += [steps.step_times(entry, case), steps.distribution(entry, case)]
    charts += [*serving.samples(entry), timing.stages(entry), timing.memory(entry)]
    return [chart for chart in charts if chart]


def _page(site: Site, model: Model, entry: Entry) -> Page:
    manifest, decision, to = entry.manifest, entry.decision, site.links(entry.address)
    device_tables = [devices.scaling_table(entry), devices.ranks_table(entry), devices.gpus_table(entry)]
    repeats = [quality for quality in entry.side(BASELINE).quality if quality.reference == "repeat"]
    return site.page(
        entry.address,
        "result.md",
        manifest.name,
        listed=False,
        model=model,
        entry=entry,
        warnings=verdicts.all_warnings(decision),
        earlier_rule=bool(decision.candidates) and decision.rule_version < RULE_VERSION,
        table=None if manifest.is_listing else acceptance_table(entry, to),
        benchmarks=external.benchmarks_table(entry),
        files=external.files_table(entry),
        interactions=Table.of(map(interaction_row, decision.interactions), "Interactions"),
        loads=loads.measured_table(entry),
        sweeps=sweeps(measured_lines(entry), manifest.policy.goal),
        speedups=timing.speedups(entry),
        candidates=[_candidate(entry, variant, verdict, to) for variant, verdict in entry.rows],
        baseline=measures_table(decision.baseline, None, telling_measures(entry)),
        baseline_logs=_failure_logs(entry, BASELINE),
        baseline_outputs=[_previews(entry, quality, to) for quality in repeats],
        charts=_charts(entry),
        search=_search_table(entry),
        devices=[table for table in device_tables if table],
        configuration=[*configuration(entry, manifest.candidates), _cases_table(entry)],
        command=wording.in_folder(manifest, manifest.command),
        format_version=SCHEMA_VERSION,
    )


def _files(entry: Entry) -> Iterator[Page]:
    result = entry.result
    raw = Raw.model_construct(
        schema_version=SCHEMA_VERSION,
        manifest=result.manifest,
        verdict=entry.decision,
        runs=[*result.runs, *result.imported],
        quality=result.quality,
    )
    yield Page(f"{entry.address}raw.json", raw.model_dump_json(exclude_unset=True))
    for run in result.runs:
        if not run.ok:
            yield Page(entry.address + published_log(run.log), _log(entry, run))
    for quality in result.quality:
        for preview in quality.previews:
            if file := entry.file(preview.path):
                yield Page(entry.address + preview.path, file)


def pages(site: Site) -> Iterator[Page]:
    for model in site.catalogue.measured:
        for entry in model.entries:
            yield _page(site, model, entry)
            yield from _files(entry)
